package index

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/btree"
)

const (
	// smallDelayedLane is how many delays a lane has before it buffers any.
	smallDelayedLane = 8192
	// bufferedDelaySize is about what a delay takes in a buffer's pages.
	bufferedDelaySize = 56
	// delaysAtOnce is how many are moved out of a buffer, or read from it, in one go.
	delaysAtOnce = 256
)

// Delays is a second copy of the notes that have a Due, in the order that they are due.
// It is not in a checkpoint, since loading the notes makes it again. One goroutine
// may change it while any number read. Its lock is never held during I/O.
//
// Where messages have different delays, each insert in a large tree would cost a page
// from disk. So those go to a buffer, a tree that is small enough to stay in the cache,
// and move on from there in order, many to a page.
type Delays struct {
	pager *btree.Pager
	// These are the writer's: how many more delays the buffers may take, and the lanes whose buffers take turns to be emptied.
	room      int64
	buffering []*delayedLane

	// The writer takes mu to change the map and the counts, but not to read them.
	mu    sync.Mutex
	lanes map[journal.LaneID]*delayedLane
}

// A delayedLane has each of its delays in one of its two trees.
type delayedLane struct {
	tree, buffer  *btree.Tree
	count, weight int64

	// highest is the last key that was ever added.
	highest delayKey
	// buffered counts the buffer, and next is where its emptying goes on.
	buffered    int64
	next        delayKey
	isBuffering bool
}

// delayKey is a journal.DueKey that sorts as bytes.
type delayKey [16]byte

// A delay is an entry of a tree. Its value is the note's attempts and weight.
type delay struct {
	key   delayKey
	value [8]byte
}

func keyOf(due int64, seq uint64) (key delayKey) {
	binary.BigEndian.PutUint64(key[:], uint64(due))
	binary.BigEndian.PutUint64(key[8:], seq)
	return key
}

func visitDelay(key, value []byte, visit func(seq uint64, note journal.Note) bool) bool {
	return visit(binary.BigEndian.Uint64(key[8:]), journal.Note{
		Due:      int64(binary.BigEndian.Uint64(key)),
		Attempts: binary.LittleEndian.Uint32(value),
		Weight:   binary.LittleEndian.Uint32(value[4:]),
	})
}

// NewDelays returns an empty table, whose buffers may take that much of the pager's cache.
func NewDelays(pager *btree.Pager, bufferBytes int64) *Delays {
	return &Delays{pager: pager, room: bufferBytes / bufferedDelaySize, lanes: map[journal.LaneID]*delayedLane{}}
}

// Add takes a message's note. Any that the message had before must have been removed.
func (t *Delays) Add(id journal.LaneID, seq uint64, note journal.Note) error {
	l := t.lanes[id]
	if l == nil {
		l = &delayedLane{tree: t.pager.NewTree(), buffer: t.pager.NewTree()}
	}
	d := delay{key: keyOf(note.Due, seq)}
	binary.LittleEndian.PutUint32(d.value[:], note.Attempts)
	binary.LittleEndian.PutUint32(d.value[4:], note.Weight)
	isLast := bytes.Compare(d.key[:], l.highest[:]) > 0
	if isLast {
		l.highest = d.key
	}
	var err error
	if isLast || l.count < smallDelayedLane {
		err = l.tree.Put(d.key[:], d.value[:])
	} else {
		err = t.addToBuffer(l, &d)
	}
	t.count(id, l, 1, int64(note.Weight))
	return err
}

func (t *Delays) addToBuffer(l *delayedLane, d *delay) error {
	if !l.isBuffering {
		l.isBuffering, t.buffering = true, append(t.buffering, l)
	}
	t.countBuffered(l, 1)
	err := l.buffer.Put(d.key[:], d.value[:])
	for err == nil && t.room < 0 {
		err = t.flushSome()
	}
	return err
}

func (t *Delays) countBuffered(l *delayedLane, count int64) {
	l.buffered += count
	t.room -= count
}

// flushSome moves the next few delays of the lane whose turn it is from its buffer to its tree.
func (t *Delays) flushSome() error {
	l := t.buffering[0]
	var room [delaysAtOnce]delay
	delays, next, err := l.readBuffer(room[:0], l.next)
	if err != nil {
		return err
	}
	for i := range delays {
		d := &delays[i]
		if err := l.tree.Put(d.key[:], d.value[:]); err != nil {
			return err
		}
		if _, err := l.buffer.Delete(d.key[:]); err != nil {
			return err
		}
	}
	t.countBuffered(l, -int64(len(delays)))
	if next != nil {
		l.next = *next
		return nil
	}
	t.buffering, l.next, l.isBuffering = t.buffering[1:], delayKey{}, l.buffered > 0
	if l.isBuffering {
		t.buffering = append(t.buffering, l)
	}
	return nil
}

// readBuffer fills delays from a key on. It also returns the key after them, or nil.
func (l *delayedLane) readBuffer(delays []delay, from delayKey) (_ []delay, next *delayKey, err error) {
	err = l.buffer.Ascend(from[:], func(key, value []byte) bool {
		if len(delays) == cap(delays) {
			next = new(delayKey(key))
			return false
		}
		delays = append(delays, delay{delayKey(key), [8]byte(value)})
		return true
	})
	return delays, next, err
}

// Remove takes out a note that was added.
func (t *Delays) Remove(id journal.LaneID, seq uint64, note journal.Note) error {
	l := t.lanes[id]
	if l == nil {
		return nil
	}
	key := keyOf(note.Due, seq)
	found, err := l.tree.Delete(key[:])
	if !found && err == nil {
		found, err = l.buffer.Delete(key[:])
		if found {
			t.countBuffered(l, -1)
		}
	}
	if found {
		t.count(id, l, -1, -int64(note.Weight))
	}
	return err
}

// Drop takes out all of a lane's notes, without reading them.
func (t *Delays) Drop(id journal.LaneID) error {
	l := t.lanes[id]
	if l == nil {
		return nil
	}
	t.count(id, l, -l.count, -l.weight)
	t.countBuffered(l, -l.buffered)
	if err := l.buffer.Drop(); err != nil {
		return err
	}
	return l.tree.Drop()
}

func (t *Delays) count(id journal.LaneID, l *delayedLane, count, weight int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.count == 0 {
		t.lanes[id] = l
	}
	l.count += count
	l.weight += weight
	if l.count == 0 {
		delete(t.lanes, id)
	}
}

// Sum is the number of a lane's delayed messages, and their weight. It does no I/O.
func (t *Delays) Sum(id journal.LaneID) (count, weight int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.lanes[id]; l != nil {
		return l.count, l.weight
	}
	return 0, 0
}

// Delayed implements journal.DelayReader.
func (t *Delays) Delayed(id journal.LaneID, from journal.DueKey, visit func(seq uint64, note journal.Note) bool) error {
	t.mu.Lock()
	l := t.lanes[id]
	t.mu.Unlock()
	var room [delaysAtOnce]delay
	for first := new(keyOf(from.Due, from.Seq)); l != nil && first != nil; {
		// A delay moves from the buffer to the tree and never back, so the buffer is read first.
		buffered, next, err := l.readBuffer(room[:0], *first)
		if err != nil {
			return err
		}
		stopped, err := l.merge(buffered, *first, next, visit)
		if stopped || err != nil {
			return err
		}
		first = next
	}
	return nil
}

// merge visits buffered delays together with those of the tree, from a key on and before end, unless that is nil.
func (l *delayedLane) merge(buffered []delay, from delayKey, end *delayKey, visit func(seq uint64, note journal.Note) bool) (stopped bool, err error) {
	err = l.tree.Ascend(from[:], func(key, value []byte) bool {
		if end != nil && bytes.Compare(key, end[:]) >= 0 {
			return false
		}
		for ; !stopped && len(buffered) > 0 && bytes.Compare(buffered[0].key[:], key) <= 0; buffered = buffered[1:] {
			stopped = buffered[0].key != delayKey(key) && !visitDelay(buffered[0].key[:], buffered[0].value[:], visit)
		}
		stopped = stopped || !visitDelay(key, value, visit)
		return !stopped
	})
	for ; err == nil && !stopped && len(buffered) > 0; buffered = buffered[1:] {
		stopped = !visitDelay(buffered[0].key[:], buffered[0].value[:], visit)
	}
	return stopped, err
}
