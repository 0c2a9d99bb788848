// Package index is the state that the log's records add up to: the metadata, and
// where each live message lies.
//
// A lane is a run of blocks (block.go, lane.go). The blocks in use are in memory,
// and the rest are in a B+tree in a temporary file (paging.go), so that memory
// does not grow with the backlog.
//
// One goroutine at a time may call the methods that are marked as the writer's.
// Any number may call the others meanwhile, and never wait for the writer's I/O.
// After an error from the writer's methods the Index must not be used.
package index

import (
	"math"
	"sync"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/btree"
	"github.com/warren-mq/warren/broker/store/disk"
)

// Emptied lanes are kept for reuse, since a queue whose consumers keep up empties all the time.
const maxSpareLanes = 256

// maxPutOff bounds the changes that wait for catchUp.
const maxPutOff = 4096

// Index is the state.
type Index struct {
	// These have locks of their own, and only the Index changes them.
	IDs    *IDs
	Delays *Delays

	pager     *btree.Pager
	pagedOut  *btree.Tree
	bulkCount int // a settlement of more messages than this is finished in the background

	// The writer holds mu while it works, and lets go of it for I/O: see unlocked.
	mu          sync.RWMutex
	lanes       map[journal.LaneID]*lane
	metadata    metadata
	usage       usage
	count       int64
	encodedSize int64                       // of every block
	changed     map[journal.LaneID]struct{} // nil unless changes are being tracked
	raisedTo    journal.Level

	// The rest is the writer's alone.
	resident     residentLanes
	sharing      sharing
	delayChanges []delayChange
	detached     []*lane
	spare        []*lane
	lastKey      uint64
	entries      []Entry
	decoder      journal.Decoder
	buffer       []byte
}

// New returns an empty Index that keeps about cacheBytes in memory, beside its
// metadata and a hundred bytes for each lane, and half as much again if it has many ids.
// It calls createFile if it outgrows that.
func New(createFile func() (disk.TempFile, error), cacheBytes int64) *Index {
	pager := btree.NewPager(createFile, cacheBytes/2)
	return &Index{
		IDs:       NewIDs(pager, cacheBytes/2),
		Delays:    NewDelays(pager, cacheBytes/4),
		pager:     pager,
		pagedOut:  pager.NewTree(),
		bulkCount: int(min(cacheBytes/256, 1<<16)),
		lanes:     map[journal.LaneID]*lane{},
		resident:  residentLanes{limit: cacheBytes * 3 / 8},
		sharing:   newSharing(pager.NewTree(), cacheBytes/8),
	}
}

// OnUnreadable sets who is told when the temporary file cannot be read. It must be called before all else.
func (x *Index) OnUnreadable(tell func(error)) { x.pager.OnUnreadable = tell }

// Close gives up the temporary file, as soon as no View needs it.
func (x *Index) Close() { x.pager.Close() }

// write runs a change as the writer.
func (x *Index) write(change func() error) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := change(); err != nil {
		return err
	}
	return x.catchUp()
}

// unlocked runs I/O in the midst of a change. Readers go on meanwhile, and see the change so far.
func (x *Index) unlocked(io func() error) error {
	x.mu.Unlock()
	defer x.mu.Lock()
	return io()
}

// catchUp does the work that a change has put off because it may need I/O. Any
// lane may be paged out by it.
func (x *Index) catchUp() error {
	if err := x.countSharers(); err != nil {
		return err
	}
	if err := x.updateDelays(); err != nil {
		return err
	}
	return x.evict()
}

// pace calls catchUp if much has been put off.
func (x *Index) pace() error {
	if len(x.sharing.pending)+len(x.delayChanges) < maxPutOff && x.resident.bytes <= x.resident.limit {
		return nil
	}
	return x.catchUp()
}

// Apply takes the records of a batch whose bytes are stored at base. It is the writer's.
func (x *Index) Apply(batch []byte, base Position) error {
	return x.write(func() error {
		d := &x.decoder
		defer d.Reset(nil)
		for d.Reset(batch); d.Next(); {
			if err := x.apply(d, base); err != nil {
				return err
			}
			if err := x.pace(); err != nil {
				return err
			}
		}
		return d.Err()
	})
}

func (x *Index) apply(d *journal.Decoder, base Position) error {
	switch d.Kind {
	case journal.KindPut:
		m := Locate(d, base)
		for _, p := range d.Placements {
			m.Seq = p.Seq
			if err := x.put(p.Lane, m, d.Weight); err != nil {
				return err
			}
		}
	case journal.KindSettle:
		return x.settle(d.Lane, d.From, d.To, d.Weight)
	case journal.KindDrop:
		return x.settle(d.Lane, 0, math.MaxUint64, 0)
	case journal.KindAnnotate:
		return x.annotate(d.Lane, d.From, d.Note)
	case journal.KindLevel:
		x.raisedTo = max(x.raisedTo, d.Level)
	case journal.KindSet, journal.KindUnset:
		return x.applyKey(&d.Record)
	}
	return nil
}

func (x *Index) applyKey(record *journal.Record) error {
	var isID bool
	err := x.unlocked(func() (err error) {
		isID, err = x.IDs.Apply(record)
		return err
	})
	switch {
	case isID:
	case record.Kind == journal.KindSet:
		x.metadata.set(record.Key, record.Value)
	default:
		x.metadata.unset(record.Key)
	}
	return err
}

// Put adds one message. It is the writer's.
func (x *Index) Put(id journal.LaneID, m Message, weight int64) error {
	return x.write(func() error { return x.put(id, m, weight) })
}

// Settle does what the record of that name does. It is the writer's.
func (x *Index) Settle(id journal.LaneID, from, to uint64, weight int64) error {
	return x.write(func() error { return x.settle(id, from, to, weight) })
}

func (x *Index) put(id journal.LaneID, m Message, weight int64) error {
	l := x.lanes[id]
	if l == nil {
		l = x.newLane(id)
	}
	x.makeResident(l)
	before := l.count
	if l.count == 0 || m.Seq > l.lastBlock().last {
		x.append(l, m)
	} else if err := x.insert(l, m); err != nil {
		return err
	}
	l.weight += weight
	x.count += l.count - before
	x.noteChange(id, l)
	return nil
}

// putEntry is put for a message that may have a note.
func (x *Index) putEntry(id journal.LaneID, e Entry) error {
	err := x.put(id, e.Message, 0)
	if err == nil && e.Noted {
		err = x.annotate(id, e.Seq, e.Note)
	}
	return err
}

func (x *Index) newLane(id journal.LaneID) (l *lane) {
	if n := len(x.spare); n > 0 {
		l, x.spare = x.spare[n-1], x.spare[:n-1]
	} else {
		l = &lane{resident: new(resident)}
	}
	x.lastKey++
	*l = lane{id: id, key: x.lastKey, resident: l.resident}
	x.resident.add(l)
	x.lanes[id] = l
	return l
}

func (x *Index) settle(id journal.LaneID, from, to uint64, weight int64) error {
	l := x.lanes[id]
	if l == nil {
		return nil
	}
	l.weight -= weight
	if done, err := x.settleInBulk(id, l, from, to); done || err != nil {
		return err
	}
	before := l.count
	err := x.remove(l, from, to)
	x.count -= before - l.count
	x.noteChange(id, l)
	if l.count == 0 {
		delete(x.lanes, id)
		x.recycle(l)
	}
	return err
}

func (x *Index) recycle(l *lane) {
	x.resident.remove(l)
	if len(x.spare) < maxSpareLanes && cap(l.blocks) <= 4 {
		x.spare = append(x.spare, l)
	}
}

// Metadata freezes the metadata as it is.
func (x *Index) Metadata() Metadata {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.metadata.freeze()
}

// RaisedTo is the highest feature level in the records applied, or zero. It is the writer's.
func (x *Index) RaisedTo() journal.Level { return x.raisedTo }
