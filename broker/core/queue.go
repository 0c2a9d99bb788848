package core

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/internal/workers"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/stream"
)

// role tells declared queues from the broker's own.
type role uint8

const (
	declared role = iota
	replies       // of a direct reply-to consumer
	holding       // an exchange's delayed messages
)

// Queue puts a lock, a timer and storage around a queue.Queue. An idle one has
// no goroutine and no timer.
type Queue struct {
	// These never change.
	vhost  *VHost
	id     uint64
	name   string
	owner  *Session  // of an exclusive queue
	holder *Exchange // of a holding queue
	// stream is nil unless it is one. What it points to is guarded by mu.
	stream *stream.Stream
	role   role
	logged bool // its definition is in the log

	// The small fields are together, since every queue pays for padding. Those that are not atomic are guarded by mu.
	metered, autoDelete, exclusiveConsumer bool
	// ended is set when the queue is deleted or the broker closes.
	ended bool
	// uncopied says that CopyAhead has yet to finish with it.
	uncopied                        atomic.Bool
	consumed, submitted, timerFired atomic.Bool

	// These are guarded as the virtual host's topology is.
	endpoint  endpoint
	spec      QueueSpec
	ownership ownership
	declaration
	deadLetter *queue.DeadLetter

	mu    sync.Mutex
	state *queue.Queue
	// operation is the one that has the lock.
	operation *operation
	// restored is nil unless a restore has begun since it was last purged.
	restored *restoreProgress
	// ticket covers all that has been logged of the queue.
	ticket journal.Ticket
	// movedTicket covers the moves that have brought it messages.
	movedTicket journal.Ticket
	// The records of its horizons, and of the ones before, are committed at these tickets.
	horizonTicket, previousHorizonTicket journal.Ticket
	// account pays for the queue, and has been charged this much.
	account    *budget.Account
	charged    queue.Footprint
	chargedIDs int64
	// reported is the counts that reports give. The change log last listed the queue at countsRevision.
	reported       queue.Counts
	countsRevision uint64

	// counted is what a reply queue's totals were when it first answered a control call.
	counted *queue.Totals

	declaredAt   atomic.Uint64
	gets         atomic.Pointer[Consumer] // nil until getter is called
	consumers    int
	lastUsed     int64
	lastDelivery int64
	caughtUp     chan struct{} // nil unless publishers wait for the consumers
	// waitingReason says why messages cannot leave, while any wait.
	waitingReason string
	// sources are the queues whose messages wait for room in this one, each with the size of its first.
	sources map[*Queue]int64

	timer *time.Timer
	// wakeAt is 0 while the timer is not set.
	wakeAt, touchedAt, cachedAt, rereadAt int64
	job                                   workers.Job

	// These each allow one at a time of a job that runs mostly outside mu.
	loadMu, forwardMu, scanMu sync.Mutex
	// obstacles is nil until a message has been forwarded.
	obstacles *obstacles
	// stored is guarded by the broker's meter.
	stored stored
}

// ID is never that of another queue.
func (q *Queue) ID() uint64 { return q.id }

// Declared is the ticket that covers the queue's definition.
func (q *Queue) Declared() journal.Ticket { return journal.Ticket(q.declaredAt.Load()) }

// Name is the queue's name.
func (q *Queue) Name() string { return q.name }

func (q *Queue) String() string { return describe("queue", q.name, q.vhost) }

// deleted needs the topology's lock.
func (q *Queue) deleted() bool {
	if q.role == holding {
		return q.vhost.exchanges[q.name] != q.holder
	}
	return q.vhost.queues[q.name] != q
}

// updateCounts charges the locked queue's memory, and notes its counts for reports.
func (q *Queue) updateCounts() {
	q.startMetering()
	q.charge(q.footprint(), q.state.IDBytes())
	if counts := q.heldCounts(); counts != q.reported {
		q.reported = counts
		q.noteChange()
		q.noticeCatchingUp()
	}
	if q.reported.Waiting == 0 {
		q.waitingReason = ""
	}
}

func (q *Queue) setWaitingReason(reason string) {
	if reason != q.waitingReason {
		q.waitingReason = reason
		q.noteChange()
	}
}

// noteChange has the next report include the locked queue.
func (q *Queue) noteChange() {
	changes := &q.vhost.broker.changes
	if q.countsRevision != changes.revision.Load() && q.owner == nil {
		q.countsRevision = changes.add(q.objectID())
	}
}

// reportedCounts are the locked queue's counts, as control calls give them.
func (q *Queue) reportedCounts() control.Counts {
	c := &q.reported
	return control.Counts{
		Ready: c.Ready, Unacked: c.Unacked, Delayed: c.Delayed, Consumers: c.Consumers,
		Waiting: c.Waiting, WaitingReason: q.waitingReason, Damaged: c.Damaged, Dropped: q.state.Totals().Dropped,
	}
}

// settle takes back deliveries of the locked queue.
func (q *Queue) settle(op *operation, settlements []queue.Settlement) {
	switch {
	case q.ended:
		for _, settlement := range settlements {
			q.state.Abandon(settlement.Entry)
		}
	case q.stream != nil:
		q.settleStream(op, settlements)
	default:
		q.state.Settle(&op.step, settlements)
	}
}

// end stops the locked queue's own activity.
func (q *Queue) end() {
	q.ended = true
	if q.timer != nil {
		q.timer.Stop()
	}
	if q.metered {
		q.vhost.broker.meter.assign(q, nil)
	}
	q.wakeSources()
}

// stop ends a queue because the broker is closing.
func (q *Queue) stop(op *operation) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.ended {
		q.state.ShrinkHorizons(&op.step)
		q.end()
	}
}

// fence is the ticket that must be committed before a consumer sees the entry.
func (q *Queue) fence(e *queue.Entry) journal.Ticket {
	switch {
	case e.Home() != queue.InLog:
		// If a crash undid the move, the message would come again with no mark of this delivery.
		return q.movedTicket
	case q.state.BehindPreviousHorizon(e):
		return max(e.Message.Ticket, q.previousHorizonTicket)
	default:
		return max(e.Message.Ticket, q.horizonTicket)
	}
}
