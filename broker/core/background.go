package core

import (
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/internal/chans"
)

// What a queue must do of its own accord (expire, dead-letter, release delays, read ahead) is done
// by the broker's workers, a bounded step at a time. Virtual hosts take turns, and so do their queues.

// Times in milliseconds.
const (
	// idleAfter is when a queue that has delivered nothing gives its memory back.
	idleAfter = 10_000
	// rereadAfter is the pause after the disk has failed a read.
	rereadAfter = 5_000
)

// maxLeaving is how many messages may be on their way to an exchange before the queue stops reading more.
const maxLeaving = 4096

// workerCount is small enough for each worker to hold the largest message, and its dead letter.
func workerCount(config Config) int {
	return int(min(max(config.MemoryLimit/8/int64(config.MaxMessageSize), 2), 8))
}

// background runs work that no client waits for, unless the broker has closed.
func (b *Broker) background(run func()) {
	b.open.RLock()
	defer b.open.RUnlock()
	if !chans.Closed(b.closed) {
		run()
	}
}

// submit has a worker look at the queue. It may be called with any lock held.
func (q *Queue) submit() {
	if !q.submitted.Swap(true) {
		q.vhost.broker.workers.Submit(q.vhost, &q.job, (*queueRunner)(q))
	}
}

// queueRunner is a Queue as the workers see it.
type queueRunner Queue

func (r *queueRunner) Step() {
	q := (*Queue)(r)
	q.submitted.Store(false)
	q.vhost.broker.background(q.step)
}

func (q *Queue) step() {
	b := q.vhost.broker
	op := b.newOperation()
	defer op.finish()
	op.stepping = q
	op.lock(q)
	if q.wakeAt <= op.step.Now || q.timerFired.Swap(false) {
		q.wakeAt = 0
	}
	if q.idleAt() <= op.step.Now {
		q.evict(op)
	}
	expired, blocked := q.expiry() <= op.step.Now, q.state.Counts().Waiting > 0
	op.unlock(q)
	if op.spilled {
		b.transient.Throttle(b.closed)
	}
	if expired {
		b.deleteIf(func(q *Queue) bool { return q.expiry() <= now() }, q)
	}
	if blocked {
		q.retryWaiting(op)
	}
	if op.due.forward {
		q.forwardMu.Lock()
		q.forwardLeaving(op, moveBatch)
		q.forwardMu.Unlock()
	}
	if op.due.load {
		_ = q.load(op, false) // it logs its error, and sets the time to try again
	}
	if op.due.scan {
		q.scan(op)
	}
	if op.due.stream {
		q.stepStream(op)
	}
	if op.due != (due{}) {
		q.submit()
	}
}

// due is what a queue wants done with no lock held.
type due struct{ forward, load, scan, stream bool }

func (q *Queue) due(now int64) due {
	return due{q.state.Leaving() > 0, q.state.WantsLoad() && q.mayLoad(now), q.wantsScan(now), q.streamDue(now)}
}

// mayLoad keeps a backlog that is expiring from being read faster than it can leave, or be remembered.
func (q *Queue) mayLoad(now int64) bool {
	if q.consumers == 0 && q.reported.Waiting > 0 && q.account.Alarm().Has(budget.LowOnMemory) {
		return false
	}
	return q.state.Leaving() < maxLeaving && q.rereadAt <= now
}

// schedule sets the timer if something is due before it would fire.
func (q *Queue) schedule(now, wake int64) {
	wake = min(wake, q.expiry(), q.idleAt())
	if q.reported.Waiting > 0 {
		wake = min(wake, now+recheckInterval)
	}
	if q.rereadAt > now {
		wake = min(wake, q.rereadAt)
	}
	if wake == queue.Unlimited || q.wakeAt != 0 && q.wakeAt <= wake {
		return
	}
	// Timers ignore changes of the wall clock, so look again now and then.
	const longest = 60_000
	q.wakeAt = min(wake, now+longest)
	wait := time.Duration(q.wakeAt-now) * time.Millisecond
	if q.timer != nil {
		q.timer.Reset(wait)
		return
	}
	q.timer = time.AfterFunc(wait, func() {
		q.timerFired.Store(true)
		q.submit()
	})
}

// expiry is when x-expires deletes the queue.
func (q *Queue) expiry() int64 {
	if after := q.state.Settings().Expires; after != queue.Unlimited && q.consumers == 0 {
		return q.lastUsed + after
	}
	return queue.Unlimited
}
