// Package queue is the logic of one queue: order, priorities, limits, expiry,
// retries and the sharing of messages among consumers.
//
// It has no locks, clock, goroutines or I/O. A Step brings the time and takes
// away the records to store, and the caller reads back what NextLoad asks for.
package queue

import (
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// Queue is not safe for concurrent use. After any change, call Advance.
type Queue struct {
	// Allowance is how much memory its messages may take. Past it they are only stored.
	Allowance int64

	id       uint64
	durable  bool
	settings Settings

	lanes   []*lane // highest priority first
	delayed timetable
	leaving Entries // on their way to an exchange
	parked  Entries // could not leave, sorted
	seen    *window
	claims  *claims // nil while there are none

	// taken counts the messages that have left the lanes, and swapped is room for inTurn.
	taken   uint64
	swapped [2]*lane

	consumers consumers

	lastSeq uint64
	// Up to suspect, an earlier leader may have delivered what it left behind.
	suspect uint64
	// lastDelivered is the highest logged message that was handed out.
	lastDelivered uint64

	ready, readyBytes, unacked, moving int64
	resident                           int64 // the footprint of the messages that its entries hold
	readAhead                          int64
	totals                             Totals
}

// Totals count what has happened to a queue.
type Totals struct {
	Published, Delivered, Redelivered, Acknowledged, Died, Duplicates int64
}

// Add adds another queue's totals.
func (t *Totals) Add(other Totals) {
	t.Published += other.Published
	t.Delivered += other.Delivered
	t.Redelivered += other.Redelivered
	t.Acknowledged += other.Acknowledged
	t.Died += other.Died
	t.Duplicates += other.Duplicates
}

// Counts says what a queue holds.
type Counts struct {
	Ready, ReadyBytes, Unacked int64
	// Delayed messages wait for their time, or for somewhere to go.
	Delayed   int64
	Consumers int64
	Resident  int64 // bytes of memory
}

// Held is the number of messages that deleting the queue would lose.
func (c Counts) Held() int64 { return c.Ready + c.Unacked + c.Delayed }

// New returns an empty queue. The id is below 2^56 and names its streams.
func New(id uint64, durable bool, settings Settings) *Queue {
	return &Queue{id: id, durable: durable, settings: settings}
}

// Lane names the stream of one priority of a queue.
func Lane(id uint64, priority uint8) journal.LaneID {
	return journal.LaneID(id<<8 | uint64(priority))
}

// Owner is the id of the queue that a stream belongs to.
func Owner(stream journal.LaneID) uint64 { return uint64(stream >> 8) }

// Settings returns the settings in force.
func (q *Queue) Settings() *Settings { return &q.settings }

// Configure changes the settings with the messages kept. A new time to live
// applies to them too; their priorities stay as they were.
func (q *Queue) Configure(settings Settings) {
	ttlChanged := settings.MessageTTL != q.settings.MessageTTL
	q.settings = settings
	for _, l := range q.lanes {
		for i := 0; ttlChanged && i < l.wholeHead().Len(); i++ {
			q.resetDeadline(l.head.At(i))
		}
	}
	q.electConsumers()
}

// Counts says what the queue holds.
func (q *Queue) Counts() Counts {
	delayed := int64(q.delayed.count+q.leaving.Len()+q.parked.Len()) + q.moving
	return Counts{q.ready, q.readyBytes, q.unacked, delayed, int64(q.consumers.all.Len()), q.resident}
}

// Totals returns the running totals.
func (q *Queue) Totals() Totals { return q.totals }

// LastSeq is the number of the latest message.
func (q *Queue) LastSeq() uint64 { return q.lastSeq }

// LastDelivered is the highest logged message that may have been delivered.
func (q *Queue) LastDelivered() uint64 { return max(q.lastDelivered, q.suspect) }

// hold gives an entry a reference to its message.
func (q *Queue) hold(e *Entry, m *message.Message) {
	e.Message = m
	q.resident += m.Footprint()
}

// letGo drops an entry's message, if it has one.
func (q *Queue) letGo(e *Entry) {
	if e.Message != nil {
		q.resident -= e.Message.Footprint()
		e.Message.Release()
		e.Message = nil
	}
}

// shed drops an entry's message if it can be read back.
func (q *Queue) shed(e *Entry) {
	if e.Home() != InMemory {
		q.letGo(e)
	}
}

// remove ends an entry that is in no list.
func (q *Queue) remove(s *Step, e *Entry) {
	q.erase(s, e)
	q.letGo(e)
}

// erase takes an entry's message out of storage, and frees its id.
func (q *Queue) erase(s *Step, e *Entry) {
	if home := e.Home(); home != InMemory {
		s.settle(home, Lane(q.id, e.Priority), e.Seq, e.Size)
	}
	if q.claims != nil {
		q.unclaim(s, e.Seq)
	}
}

// unknownDeadline is the deadline of an entry whose message has to be read to find it.
const unknownDeadline = 0

func (q *Queue) resetDeadline(e *Entry) {
	if e.deadline = unknownDeadline; e.Message != nil {
		e.deadline = q.deadline(e.Message)
	}
}

func (q *Queue) deadline(m *message.Message) int64 {
	ttl := q.settings.MessageTTL
	if properties := m.Properties(); properties.Has(wire.Expiration) {
		if own, err := message.ParseExpiration(properties.Get(wire.Expiration)); err == nil {
			ttl = min(ttl, own)
		}
	}
	if ttl == Unlimited {
		return Unlimited
	}
	return m.Time() + ttl
}

// Purge removes every message that is not with a consumer, and returns their number.
func (q *Queue) Purge(s *Step) int64 {
	before := q.Counts().Held()
	q.unclaimIf(s, q.inTail)
	for _, l := range q.lanes {
		q.removeAll(s, l.wholeHead())
		l.tail.settle(s, Lane(q.id, l.priority))
	}
	q.removeAll(s, &q.leaving)
	q.removeAll(s, &q.parked)
	q.delayed.drain(func(e *Entry) { q.remove(s, e) })
	q.ready, q.readyBytes = 0, 0
	return before - q.Counts().Held()
}

func (q *Queue) removeAll(s *Step, entries *Entries) {
	for entries.Len() > 0 {
		e := entries.PopFront()
		q.remove(s, &e)
	}
}

// Destroy removes all that the queue has stored. Deliveries that are still out
// must be settled with Abandon.
func (q *Queue) Destroy(s *Step) {
	q.unclaimIf(s, anyClaim)
	q.Purge(new(Step))
	for _, l := range q.lanes {
		if q.durable {
			s.log.Drop(Lane(q.id, l.priority))
		}
		if l.tail.everSpilled {
			s.batch(InScratch).Settle(Lane(q.id, l.priority), 0, q.lastSeq, 0)
		}
	}
	q.forget(s, Unlimited)
}
