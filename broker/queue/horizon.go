package queue

import (
	"encoding/binary"
	"strconv"

	"github.com/warren-mq/warren/broker/journal"
)

// A lane's horizon is a promise in the log that no later message of the lane has been
// delivered, so that the next leader knows which to mark as redelivered. It runs ahead
// of the deliveries, which spares them from waiting for the disk.
type horizon struct {
	seq uint64
	// previous is the one before, whose record is more likely to be committed already.
	previous uint64
	// delivered is the highest logged message that was handed out, by this leader or perhaps by an earlier one.
	delivered uint64
	// inherited is the horizon that the last leader left.
	inherited uint64
}

// horizonLead bounds how many undelivered messages of a lane a crash marks as redelivered.
const horizonLead = 4096

// HorizonPrefix starts the key of a queue's horizons, which ends in its id. The value is the
// highest of them, as 8 big-endian bytes. From feature level 2, a queue with several lanes
// adds each one's priority and horizon.
const HorizonPrefix = "horizon/"

// ExtendHorizons keeps them ahead of what was handed out, and reports whether it added a record to the step.
func (q *Queue) ExtendHorizons(s *Step) bool {
	consumed, extended := q.consumers.all.Len() > 0, false
	for _, l := range q.lanes {
		h := &l.horizon
		extended = extended || h.delivered > h.seq || consumed && h.delivered > 0 && h.delivered+horizonLead/2 > h.seq
	}
	if extended {
		q.moveHorizons(s, func(h *horizon) uint64 {
			switch {
			case h.delivered == 0:
				return 0
			case consumed:
				return h.delivered + horizonLead
			default:
				return max(h.seq, min(h.delivered+horizonLead, q.lastSeq))
			}
		})
	}
	return extended
}

// ShrinkHorizons makes them exact, for when no more deliveries are expected.
func (q *Queue) ShrinkHorizons(s *Step) {
	for _, l := range q.lanes {
		if l.horizon.delivered < l.horizon.seq {
			q.moveHorizons(s, func(h *horizon) uint64 { return h.delivered })
			return
		}
	}
}

func (q *Queue) moveHorizons(s *Step, to func(*horizon) uint64) {
	var highest uint64
	var own []byte
	for _, l := range q.lanes {
		h := &l.horizon
		next := to(h)
		h.seq, h.previous, highest = next, min(h.seq, next), max(highest, next)
		if len(q.lanes) > 1 && s.Level >= journal.Level2 {
			own = binary.BigEndian.AppendUint64(append(own, l.priority), next)
		}
	}
	value := append(binary.BigEndian.AppendUint64(nil, highest), own...)
	s.log.Set(HorizonPrefix+strconv.FormatUint(q.id, 10), value)
}

// BehindPreviousHorizon reports whether the entry was covered before the horizons last moved.
func (q *Queue) BehindPreviousHorizon(e *Entry) bool {
	return e.Seq <= q.lane(e.Priority).horizon.previous
}

// RestoreHorizons takes the value under the queue's HorizonPrefix. It follows Restore.
func (q *Queue) RestoreHorizons(value []byte) {
	if len(value) < 8 {
		return
	}
	highest, own := binary.BigEndian.Uint64(value), value[8:]
	q.lastSeq = max(q.lastSeq, highest)
	inherit := func(l *lane, seq uint64) { l.horizon = horizon{seq, seq, seq, seq} }
	for _, l := range q.lanes {
		if len(own) == 0 {
			inherit(l, highest)
		}
	}
	for ; len(own) >= 9; own = own[9:] {
		inherit(q.lane(own[0]), binary.BigEndian.Uint64(own[1:]))
	}
}

// SuspectAll marks all that was restored as redelivered, for a queue whose horizons are lost.
func (q *Queue) SuspectAll() { q.RestoreHorizons(binary.BigEndian.AppendUint64(nil, q.lastSeq)) }
