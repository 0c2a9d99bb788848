package core

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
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
	role   role
	owner  *Session  // of an exclusive queue
	holder *Exchange // of a holding queue
	getter Consumer  // stands for everyone who uses basic.get

	// These are guarded by Broker.mu.
	endpoint   endpoint
	spec       QueueSpec
	mark       mark
	deadLetter *queue.DeadLetter

	mu    sync.Mutex
	state *queue.Queue
	// work is the one that has the lock.
	work *work
	// ended is set when the queue is deleted or the broker closes.
	ended bool
	// ticket covers all that has been logged of the queue.
	ticket  journal.Ticket
	horizon horizon
	// account pays for the queue.
	account *budget.Account
	// charged is the memory that has been counted against the budget.
	charged int64
	// reported is the counts as they stood at countsRevision.
	reported       queue.Counts
	countsRevision uint64

	// counted is what a reply queue's totals were when it first answered a control call.
	counted *queue.Totals

	autoDelete        bool
	consumers         int
	exclusiveConsumer bool
	lastUsed          int64
	lastDelivery      int64
	caughtUp          chan struct{} // nil unless publishers wait for the consumers
	timer             *time.Timer
	wakeAt            int64 // 0 while the timer is not set
	loading           bool
	parking           parking

	// These each allow one at a time of a job that runs mostly outside mu.
	loadMu, forwardMu sync.Mutex
}

// Name is the queue's name.
func (q *Queue) Name() string { return q.name }

func (q *Queue) String() string { return describe("queue", q.name, q.vhost) }

// deleted needs Broker.mu.
func (q *Queue) deleted() bool {
	if q.role == holding {
		return q.vhost.exchanges[q.name] != q.holder
	}
	return q.vhost.queues[q.name] != q
}

// updateCounts charges the locked queue's memory, and notes its counts for reports.
func (q *Queue) updateCounts() {
	b, counts := q.vhost.broker, q.state.Counts()
	if counts.Resident != q.charged {
		q.account.Charge(budget.Cache, counts.Resident-q.charged)
		q.charged = counts.Resident
	}
	if counts != q.reported {
		q.reported, q.countsRevision = counts, b.history.clock.Load()
		q.noticeCatchingUp()
	}
}

// schedule sets the timer if something is due before it would fire.
func (q *Queue) schedule(now, wake int64) {
	wake = min(wake, q.expiry())
	if q.state.Parked() > 0 {
		wake = min(wake, max(q.parking.retryAt, now+1))
	}
	if wake == queue.Unlimited || q.wakeAt != 0 && q.wakeAt <= wake {
		return
	}
	// Timers ignore changes of the wall clock, so look again now and then.
	const longest = 60_000
	q.wakeAt = min(wake, now+longest)
	if wait := time.Duration(q.wakeAt-now) * time.Millisecond; q.timer == nil {
		q.timer = time.AfterFunc(wait, func() { q.vhost.broker.background(q.tick) })
	} else {
		q.timer.Reset(wait)
	}
}

// setAccount has another account pay for the queue, and for all that it holds.
func (q *Queue) setAccount(account *budget.Account) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.account.Charge(budget.Cache, -q.charged)
	q.account = account
	q.account.Charge(budget.Cache, q.charged)
}

// expiry is when x-expires deletes the queue.
func (q *Queue) expiry() int64 {
	if after := q.state.Settings().Expires; after != queue.Unlimited && q.consumers == 0 {
		return q.lastUsed + after
	}
	return queue.Unlimited
}

func (q *Queue) tick() {
	var expired, retry bool
	q.with(func(w *work) {
		q.wakeAt = 0
		expired = q.expiry() <= w.step.Now
		if retry = q.state.Parked() > 0 && q.parking.retryAt <= w.step.Now; retry {
			q.parking.retryAt = w.step.Now + parkedRetryInterval
		}
	})
	if expired {
		q.vhost.broker.deleteIf(func(q *Queue) bool { return q.expiry() <= now() }, q)
	} else if retry {
		q.retryParked()
	}
}

// end stops the queue's own activity.
func (q *Queue) end() {
	if q.ended = true; q.timer != nil {
		q.timer.Stop()
	}
}

// stop ends a queue because the broker is closing.
func (q *Queue) stop(w *work) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.ended {
		q.shrinkHorizon(w)
		q.end()
	}
}

// horizon is a promise in the log that no later message has been delivered, so
// that the next leader knows which to mark as redelivered. It runs ahead of the
// deliveries, which spares them from waiting for the disk.
type horizon struct {
	seq    uint64
	ticket journal.Ticket
	// The one before, which is more likely to be committed already.
	oldSeq    uint64
	oldTicket journal.Ticket
}

// horizonLead bounds how many undelivered messages a crash marks as redelivered.
const horizonLead = 4096

// extendHorizon reports whether it added a record, whose ticket the caller must fill in.
func (q *Queue) extendHorizon(w *work) bool {
	delivered := q.state.LastDelivered()
	switch {
	case q.consumers > 0 && delivered > 0 && delivered+horizonLead/2 > q.horizon.seq:
		q.setHorizon(w, delivered+horizonLead)
	case delivered > q.horizon.seq:
		q.setHorizon(w, min(delivered+horizonLead, q.state.LastSeq()))
	default:
		return false
	}
	return true
}

// shrinkHorizon makes the horizon exact.
func (q *Queue) shrinkHorizon(w *work) {
	if delivered := q.state.LastDelivered(); delivered < q.horizon.seq {
		q.setHorizon(w, delivered)
	}
}

func (q *Queue) setHorizon(w *work, seq uint64) {
	q.horizon = horizon{seq, q.horizon.ticket, min(q.horizon.seq, seq), q.horizon.ticket}
	w.records().Set(idKey(horizonPrefix, q.id), binary.BigEndian.AppendUint64(nil, seq))
}

// fence is the ticket that must be committed before a consumer sees the entry.
func (q *Queue) fence(e *queue.Entry) journal.Ticket {
	switch {
	case e.Home() != queue.InLog:
		return 0
	case e.Seq <= q.horizon.oldSeq:
		return max(e.Message.Ticket, q.horizon.oldTicket)
	default:
		return max(e.Message.Ticket, q.horizon.ticket)
	}
}
