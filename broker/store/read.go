package store

import (
	"errors"
	"fmt"
	"sync"
	"syscall"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

const (
	// One read from disk covers neighbours up to maxRunBytes, or one larger message.
	// A caller that does not say what it wants starts at minRunBytes, and doubles.
	minRunBytes = 8 << 10
	maxRunBytes = 256 << 10
	// A run goes on over a gap of up to this and half of the next payload.
	maxRunGap = 512
	// The index is asked for few messages at first, and then for twice as many each time.
	minLookup = 32
	maxLookup = 1024
)

// A reading is one call of Select.
type reading struct {
	set   *segmentSet
	lane  journal.LaneID
	visit func(seq uint64, payload []byte) bool

	found    []index.Entry
	run      []index.Message // chosen but not yet read; they lie close together in one segment
	runLimit index.Position
	buffer   []byte
}

var readings = sync.Pool{New: func() any { return &reading{buffer: make([]byte, maxRunBytes)} }}

// errStopped ends a reading at the caller's wish.
var errStopped = errors.New("the visitor has stopped")

// Read implements journal.Reader.
func (s *segmentSet) Read(lane journal.LaneID, from, to uint64, visit func(seq uint64, payload []byte) bool) error {
	return s.Select(lane, from, to, nil, visit)
}

// Select implements journal.Reader. No lock is held while it reads, chooses or visits.
func (s *segmentSet) Select(lane journal.LaneID, from, to uint64, choose journal.Chooser, visit func(seq uint64, payload []byte) bool) error {
	r := readings.Get().(*reading)
	defer readings.Put(r)
	r.set, r.lane, r.visit, r.run, r.runLimit = s, lane, visit, r.run[:0], maxRunBytes
	if choose == nil {
		r.runLimit = minRunBytes
	}
	err := r.scan(from, to, choose)
	if err == nil {
		err = r.flush()
	}
	r.set, r.visit = nil, nil
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

// scan adds the chosen messages of a range to runs, and reads all but the last run.
func (r *reading) scan(from, to uint64, choose journal.Chooser) (err error) {
	for limit := minLookup; ; limit = min(2*limit, maxLookup) {
		r.found, err = r.set.lookup(r.found[:0], r.lane, from, to, limit)
		if err != nil {
			return err
		}
		for _, m := range r.found {
			choice := journal.Take
			if choose != nil {
				choice = choose(m.Seq, int(m.Size), m.Note)
			}
			if choice == journal.Stop {
				return nil
			}
			if choice == journal.Skip {
				continue
			}
			if !r.continues(m.Message) {
				if err := r.flush(); err != nil {
					return err
				}
			}
			r.run = append(r.run, m.Message)
		}
		if len(r.found) < limit || r.found[limit-1].Seq == to {
			return nil
		}
		from = r.found[limit-1].Seq + 1
	}
}

// continues reports whether m can be read together with the run.
func (r *reading) continues(m index.Message) bool {
	if len(r.run) == 0 {
		return true
	}
	// Positions are unsigned, so a step back is a huge gap too.
	gap := m.At - r.run[len(r.run)-1].End()
	return gap <= maxRunGap+index.Position(m.Size/2) && m.End()-r.run[0].At <= r.runLimit
}

func (r *reading) flush() error {
	run := r.run
	if len(run) == 0 {
		return nil
	}
	r.run, r.runLimit = run[:0], min(2*r.runLimit, maxRunBytes)
	return r.read(run)
}

// read fetches a run and visits its messages.
func (r *reading) read(run []index.Message) error {
	start := run[0].At
	file := r.set.acquireShared(start.Segment())
	if file == nil {
		return each(run, r.readMoved)
	}
	data := r.buffer
	if size := int(run[len(run)-1].End() - start); size <= len(data) {
		data = data[:size]
	} else {
		data = make([]byte, size)
	}
	err := r.set.noteDamage(start.Segment(), file.Fill(data, start.Offset()))
	file.Release()
	switch {
	case err == nil:
	case !segment.IsDamage(err) && !errors.Is(err, syscall.EIO):
		return err
	case len(run) == 1:
		return r.deliver(run[0].Seq, nil)
	default: // A bad sector must cost only the messages that lie in it.
		return each(run, func(m index.Message) error { return r.read([]index.Message{m}) })
	}
	for _, m := range run {
		payload := data[m.At-start : m.End()-start : m.End()-start]
		if segment.Sum(payload) != m.Sum {
			reason := fmt.Sprintf("message %d of lane %d fails its checksum", m.Seq, r.lane)
			_ = r.set.noteDamage(start.Segment(), file.Damage(m.At.Offset(), reason))
			payload = nil
		}
		if err := r.deliver(m.Seq, payload); err != nil {
			return err
		}
	}
	return nil
}

// readMoved reads a message whose segment has been removed since it was looked up.
func (r *reading) readMoved(m index.Message) error {
	now, err := r.set.lookup(nil, r.lane, m.Seq, m.Seq, 1)
	switch {
	case err != nil || len(now) == 0:
		return err
	case now[0].At == m.At:
		return r.deliver(m.Seq, nil) // Only Check goes on without a file that the index names.
	}
	return r.read([]index.Message{now[0].Message})
}

func (r *reading) deliver(seq uint64, payload []byte) error {
	if !r.visit(seq, payload) {
		return errStopped
	}
	return nil
}

func each(messages []index.Message, do func(index.Message) error) error {
	for _, m := range messages {
		if err := do(m); err != nil {
			return err
		}
	}
	return nil
}

// lookup appends the first messages of a range to found, until it holds limit.
func (s *segmentSet) lookup(found []index.Entry, lane journal.LaneID, from, to uint64, limit int) ([]index.Entry, error) {
	if s.released.Load() {
		return found, ErrClosed
	}
	return s.currentIndex().Lookup(found, lane, from, to, limit)
}

// acquireShared is acquire for a caller that does not hold mu.
func (s *segmentSet) acquireShared(id uint32) *segment.File {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.acquire(id)
}
