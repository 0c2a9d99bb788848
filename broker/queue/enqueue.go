package queue

import (
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// quorumHighPriority is where "high" starts on a quorum queue with no x-max-priority.
const quorumHighPriority = 5

// sharesTurns reports whether the queue has those two priorities, which are served two to one.
func (s *Settings) sharesTurns() bool { return s.Type == Quorum && s.MaxPriority == 0 }

// Enqueue adds a message. If the placement has a Seq, the caller must put the
// message there in the log, ahead of the step's records.
func (q *Queue) Enqueue(s *Step, m *message.Message) journal.Placement {
	e := q.newEntry(m, q.logs(m))
	l := q.lane(e.Priority)
	q.ready++
	q.readyBytes += int64(e.Size)
	if q.settings.Subscriber {
		q.weigh(m)
	}
	if q.settings.UniqueIDs {
		q.holdID(s, &e, m)
	}
	if s.Spill {
		q.spill(s, &e, m)
	}
	switch {
	case q.groups != nil && q.sortsAtOnce():
		q.hold(&e, m.Retain())
		e.deadline = q.deadline(m)
		q.sortIn(s, e)
	case l.tail.count == 0 && q.fits(m):
		q.pushHead(l, e, m)
	case l.tail.count == 0 && (q.consumers.waiting() != nil || q.deadline(m) <= s.Now):
		// There is no room to keep it, but it may not have to be kept. Reading it back could outlast its time to live.
		q.spill(s, &e, m)
		q.pushHead(l, e, m)
		q.dispatch(s)
		if last := l.head.Len() - 1; last >= 0 && l.head.At(last).Seq == e.Seq {
			q.shed(l.head.At(last))
		}
	default:
		q.spill(s, &e, m)
		l.tail.add(&e)
		q.untrackID(e.Seq)
	}
	return q.placement(&e)
}

func (q *Queue) pushHead(l *lane, e Entry, m *message.Message) {
	q.hold(&e, m.Retain())
	e.deadline = q.deadline(m)
	l.head.push(e)
}

// EnqueueDelayed adds a message that is to leave, with the reason Due, at that time.
func (q *Queue) EnqueueDelayed(s *Step, m *message.Message, due int64) journal.Placement {
	e := q.newEntry(m, q.durable)
	q.spill(s, &e, m)
	q.delay(s, e, due)
	return q.placement(&e)
}

// Refuse deals with a message that there was no room for.
func (q *Queue) Refuse(s *Step, m *message.Message) journal.Placement {
	q.trouble().refusals++
	// While dead letters cannot leave, more of them would fill the queue past any limit. The publisher has its nack.
	if q.settings.Overflow != RejectPublishDLX || q.waiting.count > 0 {
		return journal.Placement{}
	}
	return q.DeadLetterUnqueued(s, m)
}

// DeadLetterUnqueued sends a message that is not to be queued to the dead-letter exchange, if there is one.
func (q *Queue) DeadLetterUnqueued(s *Step, m *message.Message) journal.Placement {
	if q.settings.DeadLetter == nil {
		return journal.Placement{}
	}
	e := q.newEntry(m, q.logs(m))
	if q.fits(m) {
		q.hold(&e, m.Retain())
	} else {
		q.spill(s, &e, m)
	}
	q.lane(e.Priority).tail.exclude()
	q.kill(s, e, MaxLength)
	return q.placement(&e)
}

// logs reports whether a message goes in the log. With groups a transient one does too: if it went with a
// lost leader while a consumer had it, the next leader would hand out its successor at the same time.
func (q *Queue) logs(m *message.Message) bool {
	return q.durable && (q.settings.Type != Classic || q.groups != nil || m.Persistent())
}

func (q *Queue) newEntry(m *message.Message, logged bool) Entry {
	q.lastSeq++
	q.totals.Published++
	e := Entry{Seq: q.lastSeq, Size: uint32(len(m.Body()))}
	if logged {
		e.flags = uint8(InLog)
	}
	if q.settings.MaxPriority > 0 {
		e.Priority = min(m.Properties().Octet(wire.Priority), q.settings.MaxPriority)
	} else if q.settings.sharesTurns() && m.Properties().Octet(wire.Priority) >= quorumHighPriority {
		e.Priority = 1
	}
	q.lane(e.Priority) // This makes the lane, so that Destroy drops it from storage.
	return e
}

// spill gives a message a home, if it has none.
func (q *Queue) spill(s *Step, e *Entry, m *message.Message) {
	if e.Home() == InMemory {
		e.flags |= uint8(InScratch)
		q.lane(e.Priority).tail.everSpilled = true
		s.spill(m, journal.Placement{Lane: Lane(q.id, e.Priority), Seq: e.Seq})
	}
}

func (q *Queue) placement(e *Entry) journal.Placement {
	if e.Home() != InLog {
		return journal.Placement{}
	}
	return journal.Placement{Lane: Lane(q.id, e.Priority), Seq: e.Seq}
}
