package index

import (
	"encoding/binary"
	"sync"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/btree"
)

// Delays is a second copy of the notes that have a Due, in the order that they are due.
// It is not in a checkpoint, since loading the notes makes it again. One goroutine
// may change it while any number read. Its lock is never held during I/O.
type Delays struct {
	pager *btree.Pager

	mu    sync.Mutex
	lanes map[journal.LaneID]*delayedLane
}

// A delayedLane maps each journal.DueKey to the note's attempts and weight.
type delayedLane struct {
	tree          *btree.Tree
	count, weight int64
}

// NewDelays returns an empty table.
func NewDelays(pager *btree.Pager) *Delays {
	return &Delays{pager: pager, lanes: map[journal.LaneID]*delayedLane{}}
}

func encodeDueKey(due int64, seq uint64) (key [16]byte) {
	binary.BigEndian.PutUint64(key[:], uint64(due))
	binary.BigEndian.PutUint64(key[8:], seq)
	return key
}

// Add takes a message's note. Any that the message had before must have been removed.
func (t *Delays) Add(id journal.LaneID, seq uint64, note journal.Note) error {
	// Only this goroutine changes the map, so it can read it with no lock.
	l := t.lanes[id]
	if l == nil {
		l = &delayedLane{tree: t.pager.NewTree()}
	}
	key := encodeDueKey(note.Due, seq)
	var value [8]byte
	binary.LittleEndian.PutUint32(value[:], note.Attempts)
	binary.LittleEndian.PutUint32(value[4:], note.Weight)
	if err := l.tree.Put(key[:], value[:]); err != nil {
		return err
	}
	t.count(id, l, 1, int64(note.Weight))
	return nil
}

// Remove takes out a note that was added.
func (t *Delays) Remove(id journal.LaneID, seq uint64, note journal.Note) error {
	l := t.lanes[id]
	if l == nil {
		return nil
	}
	key := encodeDueKey(note.Due, seq)
	found, err := l.tree.Delete(key[:])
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
	if l == nil {
		return nil
	}
	first := encodeDueKey(from.Due, from.Seq)
	return l.tree.Ascend(first[:], func(key, value []byte) bool {
		return visit(binary.BigEndian.Uint64(key[8:]), journal.Note{
			Due:      int64(binary.BigEndian.Uint64(key)),
			Attempts: binary.LittleEndian.Uint32(value),
			Weight:   binary.LittleEndian.Uint32(value[4:]),
		})
	})
}
