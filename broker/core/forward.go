package core

import (
	"errors"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
)

// Forwarding moves dead letters, and delayed messages that are due, to where their exchange
// sends them. Each is in one place or the other, even after a crash. It needs Queue.forwardMu.

// moveBatch is how many messages are taken from a queue at a time.
const moveBatch = 1024

// departure is a message on its way out of a queue.
type departure struct {
	entry queue.Entry
	// publication is the place in the batch of its successor, or -1 if it has none.
	publication int
	// keep says that it waits if it cannot go. Otherwise it is dropped, as in RabbitMQ.
	keep    bool
	damaged bool
}

// forwardLeaving tries up to limit of the messages that have not been tried yet.
func (q *Queue) forwardLeaving(op *operation, limit int) {
	q.mu.Lock()
	entries, ticket := q.state.TakeLeaving(limit), q.ticket
	q.mu.Unlock()
	q.forward(op, entries, ticket, queue.Untried)
}

// forwardWaiting tries the first of the messages that wait for an obstacle, and reports whether any left.
func (q *Queue) forwardWaiting(op *operation, obstacle queue.Obstacle, count, bytes int64) bool {
	q.mu.Lock()
	entries, ticket := q.state.TakeWaiting(obstacle, count, bytes), q.ticket
	q.mu.Unlock()
	return q.forward(op, entries, ticket, obstacle)
}

// forward moves entries that were taken from the front of a line, and reports whether any left.
func (q *Queue) forward(op *operation, entries []queue.Entry, ticket journal.Ticket, line queue.Obstacle) (anyLeft bool) {
	if len(entries) == 0 {
		return false
	}
	if q.obstacles == nil {
		q.obstacles = &obstacles{targets: map[queue.Obstacle]*Queue{}}
	}
	op.broker.awaitRoomFor(entries)
	loaded := q.fetch(entries, ticket)
	defer releaseFetched(entries, loaded)
	f := forwarding{source: q, line: line}
	for done := 0; done < len(entries); {
		done += f.move(op, entries[done:], loaded[done:])
	}
	return f.anyLeft
}

// fetch returns a copy of the entries with their messages, as far as they can be read.
func (q *Queue) fetch(entries []queue.Entry, ticket journal.Ticket) []queue.Entry {
	b, loaded := q.vhost.broker, slices.Clone(entries)
	err := queue.Fetch(b.sources, q.id, loaded)
	if err == nil && slices.ContainsFunc(loaded, func(e queue.Entry) bool { return e.Message == nil && !e.Damaged() }) {
		err = b.log.Wait(ticket)
		if err == nil {
			err = queue.Fetch(b.sources, q.id, loaded)
		}
	}
	if err != nil && !errors.Is(err, journal.ErrClosed) {
		b.logger.Error("cannot read a stored message; it stays in its queue", "vhost", q.vhost.name, "queue", q.name, "error", err)
	}
	return loaded
}

func releaseFetched(entries, loaded []queue.Entry) {
	for i := range entries {
		if entries[i].Message == nil {
			queue.Release(loaded[i : i+1])
		}
	}
}

// forwarding is one attempt with some of a queue's messages.
type forwarding struct {
	source *Queue
	// line is the one that they were taken from the front of. It is Untried for those that
	// have no place to keep, and which must not overtake any that wait.
	line queue.Obstacle
	// again are those that met the same obstacle as before.
	again   []queue.Entry
	anyLeft bool
}

// move moves as many of the entries as fit in one batch, which are few if their exchange has many queues.
func (f *forwarding) move(op *operation, entries, loaded []queue.Entry) (tried int) {
	// The topology is held meanwhile, and a declare that waits for it holds up the virtual host's publishers.
	const mostAtOnce = 256
	q := f.source
	b := op.broker.NewBatch()
	defer b.Close()
	b.account = q.vhost.account
	b.involve(q)
	// A target that is no longer on the route must still be asked to wake the rest of its line.
	awaited := q.obstacles.targets[f.line]
	if awaited != nil {
		b.involve(awaited)
	}
	b.holdTopology(q.vhost)
	revision := q.vhost.edits.Load()
	op.step.Now = now()
	departures := make([]departure, 0, min(len(entries), mostAtOnce))
	for ; tried < cap(departures) && (tried == 0 || !b.mustEnd()); tried++ {
		departures = append(departures, q.reroute(b, entries[tried], &loaded[tried], op.step.Now))
	}

	b.lock(op)
	if q.reported.Waiting == 0 && f.line == queue.Untried && len(q.obstacles.toSweep) == 0 && q.obstacles.swept != unread {
		q.obstacles.probed, q.obstacles.swept = revision, revision
	}
	var full []*Queue
	for _, d := range departures {
		if target := f.depart(op, b, d); target != nil && !slices.Contains(full, target) {
			full = append(full, target)
		}
	}
	if tried == len(entries) {
		q.waitAgain(f.line, f.again)
		if awaited != nil {
			full = append(full, awaited)
		}
	}
	for _, target := range full {
		q.awaitRoom(target)
	}
	if f.anyLeft && q.consumers == 0 {
		q.lastDelivery = op.step.Now
	}
	q.setWaitingReason(q.explainWaiting())
	b.finishMove(op)
	op.send()
	b.pace(op)
	return tried
}

// waitAgain returns messages to the front of their line, unless the locked queue has ended.
func (q *Queue) waitAgain(line queue.Obstacle, entries []queue.Entry) {
	if q.ended {
		q.state.Abandon(entries...)
	} else {
		q.state.WaitAgain(line, entries)
	}
}

// unread stands for a revision of the topology after a read has failed, so that the messages are tried again.
const unread = ^uint64(0)

// depart sends one message on, or has it wait. It returns the queue that had no room, if that is why.
func (f *forwarding) depart(op *operation, b *Batch, d departure) (full *Queue) {
	q := f.source
	var p *publication
	if d.publication >= 0 {
		p = &b.publications[d.publication]
		p.placed = int32(len(b.placements))
		full = f.fullTarget(op, b, p, d.keep)
	}
	obstacle := queue.NoRoute
	if full != nil {
		obstacle = queue.Obstacle(full.id)
	}
	switch {
	case q.ended:
		// Its messages went with it, or stay for the next leader.
		q.state.Abandon(d.entry)
		return nil
	case d.damaged:
		q.state.SetAside(d.entry)
	case full == nil && (p != nil || !d.keep):
		if p != nil {
			b.enqueue(op, p)
		}
		q.state.Forwarded(&op.step, d.entry)
		f.anyLeft = true
	case obstacle == f.line:
		f.again = append(f.again, d.entry)
	default:
		q.state.Wait(obstacle, d.entry)
	}
	return full
}

// fullTarget returns a queue that the message must wait for, or nil.
func (f *forwarding) fullTarget(op *operation, b *Batch, p *publication, keep bool) *Queue {
	source := f.source
	for _, target := range b.openTargets(op, p) {
		obstacle := queue.Obstacle(target.id)
		_, othersWait := source.state.WaitsFor(obstacle)
		switch {
		case f.line == queue.Untried && othersWait, f.line == obstacle && len(f.again) > 0:
			return target
		case target.ended:
			if keep {
				return target // the broker is closing, or it was deleted while ids were looked up
			}
		case target.beingRestored(), target.roomInStorage() <= 0, keep && !target.state.Accepts(&op.step, 1, int64(len(p.message.Body()))):
			return target
		}
	}
	return nil
}

// reroute adds an entry's successor to the batch, if it has anywhere to go.
func (q *Queue) reroute(b *Batch, entry queue.Entry, loaded *queue.Entry, now int64) departure {
	d := departure{entry: entry, publication: -1, keep: true, damaged: loaded.Damaged()}
	m, o := loaded.Message, q.obstacles
	var (
		from    *Exchange
		next    *message.Message
		history deaths
	)
	switch target := q.deadLetter; {
	case d.damaged:
		return d
	case m == nil:
		o.noRoute, o.probed, o.swept, o.recheckAt = "the disk fails to read them", unread, unread, now+rereadAfter
		return d
	case q.role == holding:
		from, d.keep = q.holder, q.holder.ownership.keepsMessages()
		next = afterDelay(m, !q.isCache())
		b.router.addKeys(next)
		if q.isCache() {
			history = deathsOf(m.Envelope()) // no time has passed, so a cycle would spin
		}
	case target == nil:
		o.noRoute = "the queue no longer has a dead-letter exchange"
		return d
	default:
		from, d.keep = q.vhost.exchanges[target.Exchange], q.keepsDeadLetters(target)
		if from == nil {
			o.noRoute = "exchange '" + target.Exchange + "' does not exist"
			return d
		}
		next, history = afterDeath(m, q.name, entry.Reason(), target, now)
		b.router.addKeys(next)
		b.router.subscriber = q.subscriber
		if target.RoutingKey != nil {
			b.router.message.Keys = b.router.message.Keys[:1]
		}
	}
	start := len(b.targets)
	var branches int32
	if q.role == holding && !q.isCache() {
		branches = b.routeFresh(from)
	} else {
		// A dead letter is never a duplicate, nor is what the first release left in a cache's queue.
		b.targets = b.router.route(from, true, b.targets)
	}
	reached := slices.DeleteFunc(b.targets[start:], func(to *Queue) bool { return to.role != holding && history.cycles(to.name) })
	b.targets = b.targets[:start+len(reached)]
	if len(reached) == 0 {
		o.noRoute = "exchange '" + from.spec.Name + "' routes them to no queue"
		if !d.keep && q.subscriber == nil {
			from.countUnroutable(1)
			from.noteMiss(next.Address().RoutingKey(), q.sender())
		}
		next.Release()
		return d
	}
	if d.keep && !reachesOwner(reached) {
		o.noRoute = "exchange '" + from.spec.Name + "' routes them only to subscribers, who may drop them"
		b.targets = b.targets[:start]
		next.Release()
		return d
	}
	b.involve(reached...)
	// The publisher of a delayed message has its confirm, and cannot be told of a full queue.
	d.publication, d.keep = b.Len(), d.keep || q.role == holding
	b.add(publication{message: next, from: int32(start), to: int32(len(b.targets)), branches: branches, fresh: q.role == holding})
	b.watch(q.sender(), nil)
	return d
}

// finishMove logs a batch whose messages came out of a queue, and unlocks its queues.
func (b *Batch) finishMove(op *operation) {
	if len(b.placements) > 0 {
		b.log(op)
	} else {
		op.store()
	}
	for _, q := range b.queues {
		q.ticket, q.movedTicket = max(q.ticket, op.ticket), max(q.movedTicket, op.ticket)
		op.unlock(q)
	}
}
