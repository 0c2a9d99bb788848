// Package transient stores the transient messages that do not fit in memory, and gets
// them across a planned change of leader.
//
// They are normally in the leader's scratch files. Before it steps down, the leader moves them into
// side lanes of the log, and writes new ones there. The next leader reads them where they lie. To a
// queue all that is one journal.Scratch, in which a message keeps its lane and its number.
package transient

import (
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/journal"
)

// A side lane takes only rising numbers. So one side is for what is moved out of the scratch
// files, and any other message goes to the first of the rest that has no later one.
const movedSide = 1

// Store lasts for one leadership.
type Store struct {
	// Scratch is the node's own files.
	journal.Scratch
	log journal.Log
	// usesLog is set once anything may be in the log. Until then records only pass through.
	usesLog atomic.Bool

	// placeMu is held for reading by a read, and for writing while something changes its place.
	placeMu sync.RWMutex

	// mu is taken after placeMu, and before the log's batch.
	mu sync.Mutex
	// logging says that new messages go to the log.
	logging bool
	lanes   map[journal.LaneID]*lane
	sets    map[journal.IDSet]*idSet
	decoder journal.Decoder
	// toLog, toFiles and places are room for Apply.
	toLog, toFiles journal.Batch
	places         []journal.Placement
	// tickets point to those that are to cover toLog.
	tickets []*journal.Ticket
}

// lane is what a lane has in the log.
type lane struct {
	// last is, for each side, the highest number that was put there, or 0.
	last [journal.Sides + 1]uint64
	// ticket covers its records.
	ticket journal.Ticket
	// missed is nil unless a move is reading the lane. It gathers the changes that the read may not see.
	missed *journal.Batch
}

// New returns a store that has nothing in the log.
func New(files journal.Scratch, log journal.Log) *Store {
	return &Store{Scratch: files, log: log, lanes: map[journal.LaneID]*lane{}, sets: map[journal.IDSet]*idSet{}}
}

// Inherit takes over the side lanes that the last leader left for one lane, and sums them up.
// The weight is only an upper bound, since a settlement does not say which side its weight is from.
func (s *Store) Inherit(sides []journal.LaneInfo) (sum journal.LaneInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.usesLog.Store(true)
	sum.First = sides[0].First
	for _, info := range sides {
		id, side := info.ID.Main()
		s.lane(id).last[side] = info.Last
		sum = journal.LaneInfo{
			ID: id, Count: sum.Count + info.Count, Weight: sum.Weight + info.Weight,
			First: min(sum.First, info.First), Last: max(sum.Last, info.Last),
			Delayed: sum.Delayed + info.Delayed, DelayedWeight: sum.DelayedWeight + info.DelayedWeight,
		}
	}
	return sum
}

// StartLogging sends every message and id that comes from now on to the log. It needs journal.Level2.
func (s *Store) StartLogging() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logging = true
	s.usesLog.Store(true)
}

func (s *Store) lane(id journal.LaneID) *lane {
	l := s.lanes[id]
	if l == nil {
		l = new(lane)
		s.lanes[id] = l
	}
	return l
}

// Throttle implements journal.Scratch.
func (s *Store) Throttle(done <-chan struct{}) {
	s.Scratch.Throttle(done)
	if s.usesLog.Load() {
		s.log.Throttle()
	}
}

// Apply implements journal.Scratch.
func (s *Store) Apply(batch *journal.Batch) {
	if !s.usesLog.Load() {
		s.Scratch.Apply(batch)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	start := 0
	for s.decoder.Reset(batch.Data); s.decoder.Next(); start = s.decoder.Offset() {
		if !s.divert(&s.decoder.Record) {
			s.toFiles.Data = append(s.toFiles.Data, batch.Data[start:s.decoder.Offset()]...)
		}
	}
	s.decoder.Reset(nil)
	s.write()
}

// divert gives the log its part of a record, and reports whether that leaves none for the files.
func (s *Store) divert(r *journal.Record) bool {
	switch r.Kind {
	case journal.KindPut:
		if s.logging {
			s.put(r)
			return true
		}
	case journal.KindSet, journal.KindUnset:
		s.changeID(r)
	default:
		s.change(r)
	}
	return false
}

func (s *Store) put(r *journal.Record) {
	s.places = s.places[:0]
	for _, place := range r.Placements {
		l, side := s.lane(place.Lane), movedSide+1
		// A queue puts its new messages, its head and its last stragglers each in order, so three sides are enough.
		for l.last[side] >= place.Seq {
			side++
		}
		l.last[side] = place.Seq
		s.places = append(s.places, journal.Placement{Lane: place.Lane.Side(side), Seq: place.Seq})
		s.cover(&l.ticket)
	}
	s.toLog.Put(r.Value, uint32(r.Weight), s.places...)
}

// change repeats a Settle, an Annotate or a Drop for each side that it may bear on.
func (s *Store) change(r *journal.Record) {
	l := s.lanes[r.Lane]
	if l == nil {
		return
	}
	for side, last := range l.last {
		if last > 0 && (r.Kind == journal.KindDrop || r.From <= last) {
			repeat(&s.toLog, r, side)
			s.cover(&l.ticket)
		}
	}
	if l.missed != nil {
		repeat(l.missed, r, movedSide)
	} else if r.Kind == journal.KindDrop {
		delete(s.lanes, r.Lane)
	}
}

func repeat(to *journal.Batch, r *journal.Record, side int) {
	switch id := r.Lane.Side(side); r.Kind {
	case journal.KindSettle:
		to.Settle(id, r.From, r.To, 0)
	case journal.KindAnnotate:
		to.Annotate(id, r.From, r.Note)
	case journal.KindDrop:
		to.Drop(id)
	}
}

// cover has write set a ticket.
func (s *Store) cover(ticket *journal.Ticket) {
	if last := len(s.tickets) - 1; last < 0 || s.tickets[last] != ticket {
		s.tickets = append(s.tickets, ticket)
	}
}

// write hands on the records that have gathered.
func (s *Store) write() {
	if len(s.toFiles.Data) > 0 {
		s.Scratch.Apply(&s.toFiles)
	}
	if len(s.toLog.Data) > 0 {
		unit := s.log.Begin()
		unit.Data = append(unit.Data, s.toLog.Data...)
		ticket := s.log.End()
		for _, covered := range s.tickets {
			*covered = ticket
		}
	}
	s.tickets = s.tickets[:0]
	empty(&s.toFiles)
	empty(&s.toLog)
}

// empty keeps a batch's buffer, unless a large message has made it grow.
func empty(batch *journal.Batch) {
	batch.Data = batch.Data[:0]
	if cap(batch.Data) > 2*StepSize {
		batch.Data = nil
	}
}
