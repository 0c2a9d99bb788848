package core

import (
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// Batch gathers publishes and settlements, and applies them with one lock of
// each queue and one atomic append to the log. It serves for all that one read
// from a socket brought, for a transaction, and for a move between queues.
type Batch struct {
	// Recorder, unless it is nil, is asked for a record if the batch logs anything.
	Recorder Recorder
	// Borrows says that the publisher keeps its references to the messages, at least until Commit returns.
	Borrows bool

	broker *Broker
	// held is the virtual host whose topology the batch has locked for reading, or nil.
	held *VHost
	// awaitedAt is when it first saw a change wait for that, if it has.
	awaitedAt time.Time
	router    router
	last      lastRoute

	deduplicated deduplicatedRoutes
	ids          idLookups

	publications []publication
	watchers     []watchers
	targets      []*Queue
	placements   []journal.Placement
	settlements  []queue.Settlement
	runs         []settlementRun
	bytes        int64
	// requeues counts the settlements that give a message back.
	requeues int
	// copies is the number of queues that the messages go to, added up.
	copies int
	// copyBytes is the size of those copies.
	copyBytes int64
	// account pays for the messages.
	account *budget.Account
	hasSlot bool
	// restoring is set while a moved message is published, whose user_id has been judged by other rules.
	restoring bool
	// session published them, if one did.
	session *Session
	// ticket covers the batch, and spilled says that some of it went to the scratch files.
	ticket  journal.Ticket
	spilled bool
	refusal error
	// latestInStreams is the latest arrival time in any of its streams, where times must not go back when a clock does.
	latestInStreams int64
	// appliedAt is when it was committed, in Unix milliseconds.
	appliedAt int64
	// took is how long that took, if the batch is large.
	took time.Duration

	// queues are those to lock. recent keeps most repeats out of it.
	queues []*Queue
	recent [128]*Queue
}

type publication struct {
	message *message.Message
	// moved is nil unless a shovel brought it.
	moved *moved
	// Its queues are targets[from:to], and its placements end at placed.
	from, to, placed int32
	// branches is 1 + the place of its first branch, if it passes a deduplicating exchange.
	branches int32
	// watchers is 1 + the place of those who are to see it, if there are any.
	watchers int32
	// fresh is set on a message from a publisher, which may be a duplicate.
	fresh bool
	// unrouted says that it matched no queue, and refused that one was full.
	unrouted, refused bool
	past              Past
}

// settlementRun says that settlements[start:end] are one queue's.
type settlementRun struct {
	queue      *Queue
	start, end int
}

var batchPool = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns an empty batch, which Close recycles.
func (b *Broker) NewBatch() *Batch {
	batch := batchPool.Get().(*Batch)
	batch.broker = b
	return batch
}

// Size is the memory that the batch's messages take.
func (b *Batch) Size() int64 { return b.bytes }

func (b *Batch) holdTopology(v *VHost) {
	if b.held == nil {
		v.routing.RLock()
		v.mu.RLock()
		b.held = v
	}
}

// Pause lets the topology change. It or Commit must be called before the goroutine
// that has published to a batch waits, or calls anything else in this package.
// Only CommitAll makes up for a queue that is deleted after a Pause.
func (b *Batch) Pause() {
	if b.held != nil {
		b.last.end()
		b.held.mu.RUnlock()
		b.held.routing.RUnlock()
		b.held, b.awaitedAt = nil, time.Time{}
	}
}

func (b *Batch) involve(queues ...*Queue) {
	for _, q := range queues {
		if slot := &b.recent[q.id%uint64(len(b.recent))]; *slot != q {
			*slot = q
			b.queues = append(b.queues, q)
		}
	}
}

func (b *Batch) add(p publication) {
	b.publications = append(b.publications, p)
	const perCopy = 48 // an entry and a placement
	b.copies += int(p.to - p.from)
	b.copyBytes += int64(p.to-p.from) * int64(len(p.message.Payload()))
	b.bytes += p.message.Footprint() + int64(p.to-p.from)*perCopy
}

// Settle adds the outcome of a delivery.
func (b *Batch) Settle(d *Delivery, outcome queue.Outcome) {
	if outcome == queue.Failed && b.broker.isStopping() {
		outcome = queue.Interrupted
	}
	if outcome == queue.Returned || outcome == queue.Failed {
		b.requeues++
	}
	b.settle(d.Consumer.queue, queue.Settlement{Entry: d.Entry, Consumer: d.Consumer.state, Outcome: outcome})
}

func (b *Batch) settle(q *Queue, settlement queue.Settlement) {
	b.settlements = append(b.settlements, settlement)
	if last := len(b.runs) - 1; last >= 0 && b.runs[last].queue == q {
		b.runs[last].end++
		return
	}
	b.runs = append(b.runs, settlementRun{q, len(b.settlements) - 1, len(b.settlements)})
	b.involve(q)
}

// Refusal is the error of CommitAll, which a Recorder may need before that returns.
func (b *Batch) Refusal() error { return b.refusal }

// Refused reports, after Commit, whether a queue refused the nth message.
func (b *Batch) Refused(n int) bool { return b.publications[n].refused }

// Unrouted returns, after Commit, the nth message if no queue matched it, and otherwise nil.
func (b *Batch) Unrouted(n int) *message.Message {
	if p := &b.publications[n]; p.unrouted {
		return p.message
	}
	return nil
}

// Settlements is the number of outcomes.
func (b *Batch) Settlements() int { return len(b.settlements) }

// Len is the number of messages.
func (b *Batch) Len() int { return len(b.publications) }

// Commit applies the batch, and does not wait for the log. What it did is safe once the log has committed the ticket.
func (b *Batch) Commit() journal.Ticket {
	op := b.broker.newOperation()
	b.lock(op)
	return b.commitLocked(op)
}

func (b *Batch) commitLocked(op *operation) journal.Ticket {
	// Publishes are applied before settlements, but a client may end a message and then send its id again.
	for _, run := range b.runs {
		run.queue.state.FreeIDs(&op.step, b.settlements[run.start:run.end])
	}
	op.own = len(b.publications) + len(b.settlements)
	b.applyTimed(op)
	b.ticket, b.spilled, b.appliedAt = op.ticket, op.spilled, op.step.Now
	if len(b.publications) == 0 {
		return op.finish()
	}
	// That a message missed a queue is safe only once the queue's deletion or unbinding is.
	return max(op.finish(), b.broker.TopologyTicket())
}

// CommitAll is Commit for a transaction. If a queue has no room for its share,
// nothing is published, and the deliveries go back to their queues.
func (b *Batch) CommitAll() (journal.Ticket, error) {
	op := b.broker.newOperation()
	b.replaceDeleted()
	b.lock(op)
	if full := b.firstFull(op); full != nil {
		b.refusal = wire.Errorf(wire.PreconditionFailed, "partial tx completion: nothing was committed, because %s is full", full)
		b.cancelPublications()
		for i := range b.settlements {
			b.settlements[i].Outcome = queue.Failed
		}
	}
	return b.commitLocked(op), b.refusal
}

func (b *Batch) cancelPublications() {
	for i := range b.publications {
		b.publications[i].to, b.publications[i].watchers = b.publications[i].from, 0
	}
}

func (b *Batch) firstFull(op *operation) *Queue {
	var shares map[*Queue]volume
	for _, p := range b.publications {
		for _, q := range b.targets[p.from:p.to] {
			if q.ended || q.state.Settings().Overflow == queue.DropHead {
				continue
			}
			if shares == nil {
				shares = map[*Queue]volume{}
			}
			s := volume{shares[q].count + 1, shares[q].bytes + int64(len(p.message.Body()))}
			shares[q] = s
			if !q.state.HasRoom(&op.step, s.count, s.bytes) {
				return q
			}
		}
	}
	return nil
}

// lock lets the topology go only afterwards, so that no queue is deleted between routing and enqueuing.
func (b *Batch) lock(op *operation) {
	b.lookUpIDs(op)
	if len(b.queues) > 1 {
		b.queues = distinct(b.queues)
	}
	b.latestInStreams = 0
	for _, q := range b.queues {
		op.lock(q)
		if q.stream != nil {
			b.latestInStreams = max(b.latestInStreams, q.stream.LastTime())
		}
	}
	b.Pause()
	b.useIDs()
}

func (b *Batch) applyTimed(op *operation) {
	if !b.heavy() {
		b.apply(op)
		b.took = 0
		return
	}
	began := time.Now()
	b.apply(op)
	b.took = time.Since(began)
}

// apply does the batch's work on its locked queues, and unlocks them.
func (b *Batch) apply(op *operation) {
	for i := range b.publications {
		b.enqueue(op, &b.publications[i])
	}
	for _, run := range b.runs {
		run.queue.settle(op, b.settlements[run.start:run.end])
	}
	if b.Recorder != nil && (len(b.placements) > 0 || len(op.records().Data) > 0) {
		b.Recorder.Record(op.records(), 0)
	}
	if len(b.placements) > 0 {
		b.log(op)
	}
	for _, q := range b.queues {
		op.unlock(q)
	}
}

func (b *Batch) enqueue(op *operation, p *publication) {
	m, step := p.message, &op.step
	m.SetTime(max(step.Now, b.latestInStreams))
	size, targets := int64(len(m.Body())), b.openTargets(op, p)
	if p.moved != nil {
		targets = b.admitMoved(op, p, targets)
	}
	for _, q := range targets {
		var placement journal.Placement
		switch {
		case q.ended:
		case p.fresh && q.state.Duplicate(step, m):
			// Its confirm vouches for the original, which may not be committed yet.
			op.ticket = max(op.ticket, q.ticket)
		case q.stream != nil:
			placement = q.stream.Append(m)
			q.noteArrival(op)
			if p.fresh {
				q.state.Remember(step, m)
			}
		case p.fresh && q.state.IDInUse(m):
			p.refused, placement = true, q.state.DeadLetterUnqueued(step, m)
		case !q.state.Accepts(step, 1, size):
			p.refused = true
			b.broker.totals.refused.Add(1)
			placement = q.state.Refuse(step, m)
		case p.past == Taken && !q.state.Logs(m, q.role == holding):
		default:
			if q.role == holding {
				placement = q.state.EnqueueDelayed(step, m, step.Now+delayOf(m.Properties()))
			} else {
				placement = q.state.Enqueue(step, m)
			}
			q.noteArrival(op)
			if p.past == Doubtful && placement.Seq == 0 {
				q.state.SuspectLast()
			}
			if p.fresh {
				q.state.Remember(step, m)
			}
		}
		if placement.Seq != 0 {
			b.placements = append(b.placements, placement)
		}
	}
	if p.watchers != 0 {
		b.watchers[p.watchers-1].show(m, targets)
	}
	b.rememberInCaches(op, p)
	p.placed = int32(len(b.placements))
}

// log writes each message once, whatever the number of its queues.
func (b *Batch) log(op *operation) {
	for _, q := range b.queues {
		if q.stream != nil {
			q.recordStream(op)
		}
	}
	unit := b.broker.log.Begin()
	start := int32(0)
	for i := range b.publications {
		if p := &b.publications[i]; p.placed > start {
			unit.Put(p.message.Payload(), uint32(len(p.message.Body())), b.placements[start:p.placed]...)
			start = p.placed
		}
	}
	op.end(unit)
	for i := range b.publications {
		b.publications[i].message.Ticket = op.ticket
	}
	for _, q := range b.queues {
		q.ticket = op.ticket
	}
}

// Close recycles the batch. If it was not committed, its publishes are dropped;
// it must then have no settlements.
func (b *Batch) Close() {
	b.Pause()
	b.freeSlot()
	for i := range b.publications {
		p := &b.publications[i]
		if p.moved != nil {
			p.message.Release()
			p.message = p.moved.sent
		}
		if !b.Borrows {
			p.message.Release()
		}
	}
	b.deduplicated.reset()
	b.ids.reset()
	b.ids.mayRepeat = false
	b.watchers, b.router.taps = nil, nil
	clear(b.publications)
	clear(b.targets)
	clear(b.settlements)
	clear(b.runs)
	for _, q := range b.queues {
		b.recent[q.id%uint64(len(b.recent))] = nil
	}
	clear(b.queues)
	b.publications, b.targets, b.placements = b.publications[:0], b.targets[:0], b.placements[:0]
	b.settlements, b.runs, b.queues = b.settlements[:0], b.runs[:0], b.queues[:0]
	b.broker, b.account, b.session, b.Recorder, b.refusal = nil, nil, nil, nil, nil
	b.bytes, b.requeues, b.copies, b.copyBytes, b.ticket, b.spilled, b.Borrows = 0, 0, 0, 0, 0, false, false
	// A busy pool is never emptied, so it must not keep the largest batch there ever was.
	const largest = 1 << 15
	if cap(b.publications) <= largest && cap(b.settlements) <= largest && cap(b.targets) <= 4*largest {
		batchPool.Put(b)
	}
}
