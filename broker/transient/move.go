package transient

import (
	"math"

	"github.com/warren-mq/warren/broker/journal"
)

// StepSize is about how many bytes one step of a move writes to the log.
const StepSize = 1 << 20

// Move moves the first messages that a lane has in the scratch files to the log, and returns the
// size of their records. That is 0 once none is left. It follows StartLogging, from one goroutine.
// The function gives a payload's weight.
func (s *Store) Move(id journal.LaneID, weigh func(payload []byte) uint32) (moved int, err error) {
	missed := new(journal.Batch)
	s.mu.Lock()
	l := s.lane(id)
	l.missed = missed
	from := l.last[movedSide] + 1
	s.mu.Unlock()

	records, last, err := s.readStep(id, from, weigh)

	s.placeMu.Lock()
	defer s.placeMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	l.missed = nil
	if err != nil || last == 0 {
		return 0, err
	}
	l.last[movedSide] = last
	s.toLog.Data = append(records.Data, missed.Data...)
	s.toFiles.Settle(id, from, last, 0)
	s.cover(&l.ticket)
	s.write()
	return len(records.Data), nil
}

// readStep returns the records that put some messages in the side lane, and the number of the last.
func (s *Store) readStep(id journal.LaneID, from uint64, weigh func([]byte) uint32) (records journal.Batch, last uint64, err error) {
	const recordOverhead = 32
	side, size, notes := id.Side(movedSide), 0, map[uint64]journal.Note{}
	records.Data = make([]byte, 0, 4<<10)
	err = s.Scratch.Select(id, from, math.MaxUint64, func(seq uint64, payloadSize int, note journal.Note) journal.Choice {
		if size >= StepSize {
			return journal.Stop
		}
		size += payloadSize + recordOverhead
		if note != (journal.Note{}) {
			notes[seq] = note
		}
		return journal.Take
	}, func(seq uint64, payload []byte) bool {
		// A damaged message goes on with no bytes, so that its queue sets it aside as it would have here.
		records.Put(payload, weigh(payload), journal.Placement{Lane: side, Seq: seq})
		if note, noted := notes[seq]; noted {
			records.Annotate(side, seq, note)
		}
		last = seq
		return true
	})
	return records, last, err
}
