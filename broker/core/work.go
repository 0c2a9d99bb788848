package core

import (
	"sync"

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
	// leaving lists the queues with messages for an exchange. Routing those
	// takes other locks, so it waits for finish.
	leaving []*Queue
	// served lists the sinks that have deliveries to send.
	served []Sink
}

var workPool = sync.Pool{New: func() any { return new(work) }}

func (b *Broker) newWork() *work {
	w := workPool.Get().(*work)
	w.broker, w.ticket, w.step.Now = b, 0, now()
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
	q.state.Allowance = q.allowance()
}

func (w *work) unlock(q *Queue) {
	if !q.ended {
		wake := q.state.Advance(&w.step)
		w.flush(q)
		q.schedule(w.step.Now, wake)
		if q.state.HasLeaving() {
			w.leaving = append(w.leaving, q)
		} else if !q.loading && q.state.WantsLoad() {
			q.loading = true
			go q.readAhead()
		}
	}
	q.updateCounts()
	q.work = nil
	q.mu.Unlock()
}

// flush stores the step's records, and then sends the deliveries that depend on them.
func (w *work) flush(q *Queue) {
	extended := q.extendHorizon(w)
	if w.store() {
		q.ticket = w.ticket
	}
	if extended {
		q.horizon.ticket = w.ticket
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
		w.broker.config.Scratch.Apply(scratch)
		scratch.Data = scratch.Data[:0]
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

// finish forwards the messages that are leaving, and recycles the work. No lock may be held.
func (w *work) finish() journal.Ticket {
	w.send()
	for len(w.leaving) > 0 && !chans.Closed(w.broker.closed) {
		q := w.leaving[0]
		w.leaving = w.leaving[1:]
		q.forward(w, (*queue.Queue).TakeLeaving)
	}
	ticket := w.ticket
	w.broker, w.leaving = nil, nil
	// A busy pool is never emptied, so it must not keep the largest buffers there ever were.
	const largest = 4 << 20
	if log, scratch := w.step.Records(); cap(log.Data)+cap(scratch.Data) <= largest {
		workPool.Put(w)
	}
	return ticket
}
