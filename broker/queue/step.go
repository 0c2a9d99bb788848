package queue

import (
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
)

// Step is one moment's work on any number of queues: the time that it happens
// at, and the records that it gives rise to, which the caller must store.
type Step struct {
	Now   int64 // Unix milliseconds
	Level journal.Level
	// Spill says that no new message may be only in memory.
	Spill        bool
	log, scratch journal.Batch
	run          run
	// spilled is on its way to scratch, where it is stored once for all its places.
	spilled *message.Message
	places  []journal.Placement
}

// run gathers neighbouring settlements into one record.
type run struct {
	home     Home
	lane     journal.LaneID
	from, to uint64
	weight   int64
}

// Records returns what is to be stored. The caller empties the batches.
func (s *Step) Records() (log, scratch *journal.Batch) {
	s.endRun()
	return &s.log, s.batch(InScratch)
}

func (s *Step) batch(home Home) *journal.Batch {
	if home == InLog {
		return &s.log
	}
	s.endSpill()
	return &s.scratch
}

func (s *Step) spill(m *message.Message, place journal.Placement) {
	if s.spilled != m {
		s.endSpill()
		s.spilled = m.Retain()
	}
	s.places = append(s.places, place)
}

func (s *Step) endSpill() {
	if m := s.spilled; m != nil {
		s.scratch.Put(m.Payload(), uint32(len(m.Body())), s.places...)
		m.Release()
		s.spilled, s.places = nil, s.places[:0]
	}
}

func (s *Step) settle(home Home, lane journal.LaneID, seq uint64, weight uint32) {
	if r := &s.run; r.to+1 == seq && r.lane == lane && r.home == home {
		r.to = seq
		r.weight += int64(weight)
		return
	}
	s.endRun()
	s.run = run{home, lane, seq, seq, int64(weight)}
}

func (s *Step) endRun() {
	if r := s.run; r.home != InMemory {
		s.batch(r.home).Settle(r.lane, r.from, r.to, r.weight)
		s.run = run{}
	}
}
