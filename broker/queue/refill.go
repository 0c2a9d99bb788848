package queue

import (
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
)

// Refill is Enqueue for a message from a backup, which keeps the attempts and the delay of its note.
func (q *Queue) Refill(s *Step, m *message.Message, note journal.Note) journal.Placement {
	if note.Attempts == 0 {
		return q.Enqueue(s, m)
	}
	// Like any message that has come back, it goes ahead of those that were never delivered once it is due.
	e := q.newEntry(m, q.logs(m))
	e.setAttempts(note.Attempts)
	if q.settings.UniqueIDs {
		q.holdID(s, &e, m)
	}
	if q.groups != nil {
		// The later messages of its key must wait for it.
		holder := e
		holder.Message = m
		q.holdGroup(q.groupOf(&holder), &holder, s.Now)
	}
	q.spill(s, &e, m)
	q.lane(e.Priority).tail.exclude()
	q.delay(s, e, max(note.Due, s.Now))
	return q.placement(&e)
}

// RefillID remembers a deduplication id from a backup, unless its time has passed.
func (q *Queue) RefillID(s *Step, id journal.ID) {
	if until := int64(id.Value); until > s.Now && q.durable {
		q.putMoved(s, InLog, id.Digest, until)
	}
}
