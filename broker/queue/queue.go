// Package queue is the logic of one queue: order, priorities, limits, expiry,
// retries and the sharing of messages among consumers.
//
// It has no locks, clock, goroutines or I/O. A Step brings the time and takes
// away the records to store, and the caller reads back what NextLoad asks for.
package queue

import (
	"sync/atomic"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// Queue is not safe for concurrent use. After any change, call Advance.
type Queue struct {
	// Allowance is how much memory its messages may take. Past it they are only stored.
	Allowance int64
	// GroupAllowance is how much its groups may take. Past it messages wait unsorted.
	GroupAllowance int64

	id uint64
	// settings may be shared with other queues, and so is only ever replaced.
	settings *Settings
	// usesIDs follows the settings, for callers that have not locked the queue.
	usesIDs            atomic.Bool
	durable, evictable bool

	lanes   []*lane // highest priority first
	delayed delays
	leaving Entries // on their way to an exchange
	waiting waiting // could not leave
	out     *Packed // nil until KeepOut
	groups  *groups // nil unless it has x-group-by
	ids     *ids    // nil unless it deduplicates
	// written covers the records that it has given the log, if it has timers.
	written journal.Ticket

	// taken counts the messages that have left the lanes, and swapped is room for inTurn.
	taken   uint64
	swapped *[2]*lane

	consumers consumers

	lastSeq uint64

	ready, readyBytes, unacked, unackedBytes int64
	// moving counts the messages that TakeLeaving and TakeWaiting have handed out.
	moving int64
	// leavingBytes is the size of their bodies, and of those in leaving.
	leavingBytes       int64
	resident, unstored int64 // the footprint of the messages that its entries hold, and of those with no other home
	readAhead          int64
	totals             usualTotals
	troubles           *troubles // nil until it has any
	// meanEnvelope is about what each message of a subscriber's queue takes besides its body.
	meanEnvelope float64
}

// Totals count what has happened to a queue.
type Totals struct {
	Published, Delivered, Redelivered, Acknowledged, Died, Duplicates int64
	// Dropped counts those of Died that a length limit pushed out.
	Dropped int64
	// DeliveredNoAck, Fetched and FetchedNoAck count those of Delivered that went to a consumer
	// that does not acknowledge, and to basic.get with and without an acknowledgement.
	DeliveredNoAck, Fetched, FetchedNoAck int64
	// Requeued counts the deliveries that consumers gave back, and Refusals the messages that there was no room for.
	Requeued, Refusals int64
	// DeadLettered and Discarded divide Died by whether the queue had a dead-letter exchange.
	DeadLettered, Discarded Deaths
}

// Deaths counts messages by the Reason that they died for.
type Deaths [Due]int64

// Add adds another queue's totals.
func (t *Totals) Add(other Totals) {
	t.Published += other.Published
	t.Delivered += other.Delivered
	t.DeliveredNoAck += other.DeliveredNoAck
	t.Fetched += other.Fetched
	t.FetchedNoAck += other.FetchedNoAck
	t.Redelivered += other.Redelivered
	t.Acknowledged += other.Acknowledged
	t.Died += other.Died
	t.Dropped += other.Dropped
	t.Duplicates += other.Duplicates
	t.Requeued += other.Requeued
	t.Refusals += other.Refusals
	for reason := range Due {
		t.DeadLettered[reason] += other.DeadLettered[reason]
		t.Discarded[reason] += other.Discarded[reason]
	}
}

// Counts says what a queue holds.
type Counts struct {
	Ready, ReadyBytes, Unacked int64
	// Delayed messages wait for their time, or for somewhere to go.
	Delayed int64
	// Waiting is the part of Delayed that has nowhere to go.
	Waiting int64
	// Damaged messages cannot be read, and have been set aside.
	Damaged   int64
	Consumers int64
	Resident  int64 // bytes of memory
}

// Held is the number of messages that deleting the queue would lose.
func (c Counts) Held() int64 { return c.Ready + c.Unacked + c.Delayed + c.Damaged }

// New returns an empty queue. The id is below 2^52 and names its lanes.
func New(id uint64, durable bool, settings Settings) *Queue {
	q := &Queue{id: id, durable: durable, settings: new(Settings)}
	q.Configure(settings)
	return q
}

// Lane is the id in storage of a queue's messages of one priority.
func Lane(id uint64, priority uint8) journal.LaneID {
	return journal.LaneID(id<<8 | uint64(priority))
}

// Owner is the id of the queue that a lane or a side lane belongs to.
func Owner(lane journal.LaneID) uint64 {
	main, _ := lane.Main()
	return uint64(main >> 8)
}

// Settings returns the settings in force, which must not be changed.
func (q *Queue) Settings() *Settings { return q.settings }

// Configure changes the settings with the messages kept. A new time to live
// applies to them too; their priorities stay as they were.
func (q *Queue) Configure(settings Settings) {
	ttlChanged := settings.MessageTTL != q.settings.MessageTTL
	regroups := settings.GroupBy != q.settings.GroupBy
	q.settings = share(settings)
	if regroups {
		q.regroup()
	}
	if ttlChanged && q.groups != nil {
		q.eachHeadEntry(q.resetDeadline)
	}
	q.usesIDs.Store(settings.DeduplicationWindow > 0 || settings.UniqueIDs)
	for _, l := range q.lanes {
		for i := 0; ttlChanged && i < l.head.Len(); i++ {
			q.resetDeadline(l.head.At(i))
		}
	}
	q.electConsumers()
}

// Counts says what the queue holds.
func (q *Queue) Counts() Counts {
	return Counts{
		Ready: q.ready, ReadyBytes: q.readyBytes, Unacked: q.unacked,
		Delayed: q.delayed.count + int64(q.leaving.Len()) + q.moving + q.waiting.count, Waiting: q.waiting.count,
		Damaged: int64(len(q.damaged())), Consumers: int64(q.consumers.all.Len()), Resident: q.resident,
	}
}

// Totals returns the running totals.
func (q *Queue) Totals() Totals {
	u := &q.totals
	all := Totals{
		Published: u.Published, Delivered: u.Delivered, Redelivered: u.Redelivered, Acknowledged: u.Acknowledged, Duplicates: u.Duplicates,
		DeliveredNoAck: u.DeliveredNoAck, Fetched: u.Fetched, FetchedNoAck: u.FetchedNoAck,
	}
	if t := q.troubles; t != nil {
		all.Died, all.Dropped, all.Requeued, all.Refusals = t.died, t.dropped, t.requeued, t.refusals
		all.DeadLettered, all.Discarded = t.deadLettered, t.discarded
	}
	return all
}

// usualTotals are those of Totals that every queue has room for.
type usualTotals struct {
	Published, Delivered, Redelivered, Acknowledged, Duplicates int64
	DeliveredNoAck, Fetched, FetchedNoAck                       int64
}

// troubles are the rest of Totals, and what else most queues never need.
type troubles struct {
	died, dropped, requeued, refusals int64
	deadLettered, discarded           Deaths
	// unclaimed times the deliveries that belong to no running consumer.
	unclaimed stall
	// damaged messages cannot be read, and have been set aside.
	damaged []Entry
}

func (q *Queue) damaged() []Entry {
	if q.troubles == nil {
		return nil
	}
	return q.troubles.damaged
}

func (q *Queue) trouble() *troubles {
	if q.troubles == nil {
		q.troubles = new(troubles)
	}
	return q.troubles
}

// unknownDeadline is the deadline of an entry whose message has to be read to find it.
const unknownDeadline = 0

func (q *Queue) resetDeadline(e *Entry) {
	e.deadline = unknownDeadline
	if e.Message != nil {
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
