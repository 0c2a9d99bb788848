package core

import (
	"sync"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/internal/chans"
)

// An operation is one goroutine's pass over some queues. It locks them, and on unlocking
// each does what follows from the change: records, deliveries, timers, reads.
type operation struct {
	broker *Broker
	step   queue.Step
	// ticket covers all that it has logged.
	ticket journal.Ticket
	// own is how many messages the client behind it has published or settled. It forwards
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

var operationPool = sync.Pool{New: func() any { return new(operation) }}

func (b *Broker) newOperation() *operation {
	op := operationPool.Get().(*operation)
	op.broker, op.ticket, op.step.Now, op.step.Level = b, 0, now(), b.log.Level()
	op.step.Spill = b.handingOver.Load()
	return op
}

// with runs change on a locked queue, and returns the ticket of what that logged.
func (q *Queue) with(change func(op *operation)) journal.Ticket {
	op := q.vhost.broker.newOperation()
	op.lock(q)
	change(op)
	op.unlock(q)
	return op.finish()
}

func (op *operation) lock(q *Queue) {
	q.mu.Lock()
	q.operation = op
	q.startMetering()
	q.state.Allowance = q.allowance(op.step.Now)
	if q.state.Grouped() {
		// Groups take no more than they leave, so they alone never block the publishers.
		q.state.GroupAllowance = q.account.Room(budget.State)
	}
}

func (op *operation) unlock(q *Queue) {
	defer q.mu.Unlock()
	var wanted due
	if q.ended {
		q.updateCounts()
	} else {
		wake := q.state.Advance(&op.step)
		if q.stream != nil {
			wake = min(wake, q.advanceStream(op))
		}
		op.flush(q)
		op.noteWritten(q)
		q.updateCounts()
		q.touchedAt = op.step.Now
		q.noteCached(op.step.Now)
		q.schedule(op.step.Now, wake)
		q.wakeSources()
		wanted = q.due(op.step.Now)
	}
	q.operation = nil
	switch {
	case q == op.stepping:
		op.due = wanted
	case wanted.forward && op.own > 0:
		op.leaving = append(op.leaving, leaving{q, q.state.Leaving()})
	case wanted != due{}:
		q.submit()
	}
}

// flush stores the step's records, and then sends the deliveries that depend on them.
func (op *operation) flush(q *Queue) {
	extended := q.state.ExtendHorizons(&op.step)
	if op.store() {
		q.ticket = op.ticket
	}
	if extended {
		q.horizonTicket, q.previousHorizonTicket = op.ticket, q.horizonTicket
	}
	if q.state.Flush() {
		q.lastDelivery = op.step.Now
	}
}

// records is where to add records that belong with the step's.
func (op *operation) records() *journal.Batch {
	log, _ := op.step.Records()
	return log
}

// store writes the step's records, and reports whether any went to the log.
func (op *operation) store() bool {
	log, scratch := op.step.Records()
	if len(scratch.Data) > 0 {
		op.broker.transient.Apply(scratch)
		scratch.Data, op.spilled = scratch.Data[:0], true
	}
	if len(log.Data) == 0 {
		return false
	}
	op.end(op.broker.log.Begin())
	return true
}

// end adds the step's records to an atomic unit of the log, and ends it.
func (op *operation) end(unit *journal.Batch) {
	log := op.records()
	unit.Data = append(unit.Data, log.Data...)
	log.Data = log.Data[:0]
	op.ticket = op.broker.log.End()
}

// send starts the deliveries on their way. No queue may be locked.
func (op *operation) send() {
	for i, sink := range op.served {
		sink.Send(len(op.served) == 1)
		op.served[i] = nil
	}
	op.served = op.served[:0]
}

// forwardOwn moves the dead letters that the client's own messages have caused, and leaves the rest to the workers.
func (op *operation) forwardOwn() {
	// Chains of dead-letter exchanges can multiply a message without bound.
	const mostMoves = 64
	for i := 0; i < len(op.leaving); i++ { //nolint:intrange // the list grows on the way
		q, count := op.leaving[i].queue, op.leaving[i].count
		switch {
		case i >= mostMoves || chans.Closed(op.broker.closed):
			q.submit()
			continue
		case count > 4*maxLeaving:
			// The workers cannot keep up with this client.
			q.forwardMu.Lock()
		case !q.forwardMu.TryLock():
			q.submit()
			continue
		}
		op.stepping, op.due = q, due{}
		q.forwardLeaving(op, op.own)
		q.forwardMu.Unlock()
		// If another took the messages first, that one has seen what is due.
		if op.due != (due{}) {
			q.submit()
		}
	}
}

// finish does what had to wait until no queue was locked, and recycles the operation.
func (op *operation) finish() journal.Ticket {
	op.send()
	op.forwardOwn()
	ticket := op.ticket
	op.broker, op.own, op.leaving, op.stepping, op.due, op.spilled = nil, 0, nil, nil, due{}, false
	// A busy pool is never emptied, so it must not keep the largest buffers there ever were.
	const largest = 4 << 20
	if log, scratch := op.step.Records(); cap(log.Data)+cap(scratch.Data) <= largest {
		operationPool.Put(op)
	}
	return ticket
}
