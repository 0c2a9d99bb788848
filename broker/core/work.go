package core

import (
	"sync"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/internal/chans"
)

// work is one goroutine's pass over some queues. It locks them, and on unlocking
// each does what follows from the change: records, deliveries, timers, reads.
type work struct {
	broker *Broker
	step   queue.Step
	// ticket covers all that the work has logged.
	ticket journal.Ticket
	// own is how many messages the client behind the work has published or settled. It forwards
	// as many dead letters from each queue, so that they have moved when it hears back.
	own int
	// leaving lists the queues that have some. Routing takes other locks, so it waits for finish.
	leaving []leaving
	// stepping is the queue whose due work is being done, and due what it wanted at its last unlock.
	stepping *Queue
	due      due
	// spilled says that messages went to the scratch files.
	spilled bool
	// served lists the sinks that have deliveries to send.
	served []Sink
}

type leaving struct {
	queue *Queue
	count int
}

var workPool = sync.Pool{New: func() any { return new(work) }}

func (b *Broker) newWork() *work {
	w := workPool.Get().(*work)
	w.broker, w.ticket, w.step.Now, w.step.Level = b, 0, now(), b.log.Level()
	w.step.Spill = b.handingOver.Load()
	return w
}

// with runs change on a locked queue, and returns the ticket of what that logged.
func (q *Queue) with(change func(w *work)) journal.Ticket {
	w := q.vhost.broker.newWork()
	w.lock(q)
	change(w)
	w.unlock(q)
	return w.finish()
}

func (w *work) lock(q *Queue) {
	q.mu.Lock()
	q.work = w
	q.startMetering()
	q.state.Allowance = q.allowance(w.step.Now)
	if q.state.Grouped() {
		// Groups take no more than they leave, so they alone never block the publishers.
		q.state.GroupAllowance = q.account.Room(budget.State)
	}
}

func (w *work) unlock(q *Queue) {
	defer q.mu.Unlock()
	var wanted due
	if q.ended {
		q.updateCounts()
	} else {
		wake := q.state.Advance(&w.step)
		if q.stream != nil {
			wake = min(wake, q.advanceStream(w))
		}
		w.flush(q)
		w.noteWritten(q)
		q.updateCounts()
		q.touchedAt = w.step.Now
		q.noteCached(w.step.Now)
		q.schedule(w.step.Now, wake)
		q.wakeSources()
		wanted = q.due(w.step.Now)
	}
	q.work = nil
	switch {
	case q == w.stepping:
		w.due = wanted
	case wanted.forward && w.own > 0:
		w.leaving = append(w.leaving, leaving{q, q.state.Leaving()})
	case wanted != due{}:
		q.submit()
	}
}

// flush stores the step's records, and then sends the deliveries that depend on them.
func (w *work) flush(q *Queue) {
	extended := q.state.ExtendHorizons(&w.step)
	if w.store() {
		q.ticket = w.ticket
	}
	if extended {
		q.horizonTicket, q.previousHorizonTicket = w.ticket, q.horizonTicket
	}
	if q.state.Flush() {
		q.lastDelivery = w.step.Now
	}
}

// records is where to add records that belong with the step's.
func (w *work) records() *journal.Batch {
	log, _ := w.step.Records()
	return log
}

// store writes the step's records, and reports whether any went to the log.
func (w *work) store() bool {
	log, scratch := w.step.Records()
	if len(scratch.Data) > 0 {
		w.broker.transient.Apply(scratch)
		scratch.Data, w.spilled = scratch.Data[:0], true
	}
	if len(log.Data) == 0 {
		return false
	}
	w.end(w.broker.log.Begin())
	return true
}

// end adds the step's records to an atomic unit of the log, and ends it.
func (w *work) end(unit *journal.Batch) {
	log := w.records()
	unit.Data = append(unit.Data, log.Data...)
	log.Data = log.Data[:0]
	w.ticket = w.broker.log.End()
}

// send starts the deliveries on their way. No queue may be locked.
func (w *work) send() {
	for i, sink := range w.served {
		sink.Send(len(w.served) == 1)
		w.served[i] = nil
	}
	w.served = w.served[:0]
}

// forwardOwn moves the dead letters that the client's own messages have caused, and leaves the rest to the workers.
func (w *work) forwardOwn() {
	// Chains of dead-letter exchanges can multiply a message without bound.
	const mostMoves = 64
	for i := 0; i < len(w.leaving); i++ { //nolint:intrange // the list grows on the way
		q, count := w.leaving[i].queue, w.leaving[i].count
		switch {
		case i >= mostMoves || chans.Closed(w.broker.closed):
			q.submit()
			continue
		case count > 4*maxLeaving:
			// The workers cannot keep up with this client.
			q.forwardMu.Lock()
		case !q.forwardMu.TryLock():
			q.submit()
			continue
		}
		w.stepping, w.due = q, due{}
		q.forwardLeaving(w, w.own)
		q.forwardMu.Unlock()
		// If another took the messages first, that one has seen what is due.
		if w.due != (due{}) {
			q.submit()
		}
	}
}

// finish does what had to wait until no queue was locked, and recycles the work.
func (w *work) finish() journal.Ticket {
	w.send()
	w.forwardOwn()
	ticket := w.ticket
	w.broker, w.own, w.leaving, w.stepping, w.due, w.spilled = nil, 0, nil, nil, due{}, false
	// A busy pool is never emptied, so it must not keep the largest buffers there ever were.
	const largest = 4 << 20
	if log, scratch := w.step.Records(); cap(log.Data)+cap(scratch.Data) <= largest {
		workPool.Put(w)
	}
	return ticket
}
