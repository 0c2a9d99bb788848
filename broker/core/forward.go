package core

import (
	"errors"
	"slices"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

const (
	// moveBatch is how many messages one atomic move takes at most.
	moveBatch = 1024
	// parkedRetryInterval is in milliseconds.
	parkedRetryInterval = 500
	// parkedProbe is how many of the oldest parked messages each retry starts with.
	parkedProbe = 64
)

// parking paces the retries of messages that had nowhere to go.
type parking struct {
	retryAt int64
	// All of them were last tried at this revision of the topology, and at this time.
	topology uint64
	sweptAt  int64
}

// sweepDue reports whether to try them all. A sweep reads every message, so many are swept seldom.
func (p *parking) sweepDue(parked int, topology uint64, now int64) bool {
	if topology != p.topology {
		return now >= p.sweptAt+int64(parked)/10
	}
	// A queue may have made room for some that wait behind the probe.
	return parked > parkedProbe && now >= p.sweptAt+max(int64(parked), 4*parkedRetryInterval)
}

// forward takes some messages that are leaving a queue, and moves them to where
// their exchange sends them. Each is in one place or the other, even after a
// crash. It reports whether any left.
func (q *Queue) forward(w *work, take func(*queue.Queue, int) []queue.Entry) bool {
	q.forwardMu.Lock()
	defer q.forwardMu.Unlock()
	w.broker.log.Throttle()

	q.mu.Lock()
	entries, ticket := take(q.state, moveBatch), q.ticket
	q.mu.Unlock()
	if len(entries) == 0 {
		w.ticket = max(w.ticket, ticket) // another has moved them, which a confirm must cover
		return false
	}
	loaded := q.fetch(entries, ticket)
	defer releaseFetched(entries, loaded)

	anyLeft := false
	for done := 0; done < len(entries); {
		tried, left := q.forwardSome(w, entries[done:], loaded[done:])
		done, anyLeft = done+tried, anyLeft || left
	}
	return anyLeft
}

// forwardSome moves as many of the entries as fit in one batch, which are few if their exchange has many queues.
func (q *Queue) forwardSome(w *work, entries, loaded []queue.Entry) (tried int, anyLeft bool) {
	b := w.broker.NewBatch()
	defer b.Close()
	b.blocked = queue.Stuck
	b.holdTopology()
	w.step.Now = now()
	for i := 0; i < len(entries) && b.bytes <= maxBatchSize; i++ {
		b.settle(q, queue.Settlement{Entry: entries[i], Outcome: queue.Forwarded})
		if m := loaded[i].Message; m == nil || !q.reroute(b, m, entries[i].Reason(), w.step.Now) {
			b.settlements[i].Outcome = queue.Stuck
		}
	}
	b.move(w, q)
	w.send()
	q.account.Spend(b.bytes, b.copyBytes)
	if tried = len(b.settlements); tried < len(entries) {
		w.broker.log.Throttle()
	}
	return tried, slices.ContainsFunc(b.settlements, func(s queue.Settlement) bool { return s.Outcome == queue.Forwarded })
}

// fetch returns a copy of the entries with their messages, as far as they can be read.
func (q *Queue) fetch(entries []queue.Entry, ticket journal.Ticket) []queue.Entry {
	b, loaded := q.vhost.broker, slices.Clone(entries)
	err := queue.Fetch(b.sources, q.id, loaded)
	if err == nil && slices.ContainsFunc(loaded, func(e queue.Entry) bool { return e.Message == nil }) {
		if err = b.log.Wait(ticket); err == nil {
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

// reroute adds the successor of the batch's last settlement. It reports false if
// the message has nowhere to go and must not be dropped.
func (q *Queue) reroute(b *Batch, m *message.Message, reason queue.Reason, now int64) bool {
	var (
		from    *Exchange
		next    *message.Message
		history deaths
		keep    bool
	)
	if q.role == holding {
		from, keep = q.holder, q.holder.mark.keepsMessages()
		next = afterDelay(m, !q.isCache())
		b.router.addKeys(next)
		if q.isCache() {
			history = deathsOf(m.Envelope()) // no time has passed, so a cycle would spin
		}
	} else {
		target := q.deadLetter
		if target == nil {
			return false // the setting was removed just now
		}
		if keep = q.mark.keepsMessages() || target.AtLeastOnce; q.vhost.exchanges[target.Exchange] == nil {
			return !keep
		}
		from = q.vhost.exchanges[target.Exchange]
		next, history = afterDeath(m, q.name, reason, target, now)
		if b.router.addKeys(next); target.RoutingKey != nil {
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
	if b.targets = b.targets[:start+len(reached)]; len(reached) == 0 {
		next.Release()
		return !keep
	}
	b.involve(reached...)
	p := publication{message: next, from: int32(start), to: int32(len(b.targets)), branches: branches, fresh: q.role == holding}
	// The publisher of a delayed message has its confirm, and cannot be told of a full queue.
	if keep || q.role == holding {
		p.source = int32(len(b.settlements))
	}
	b.add(p)
	return true
}

// retryParked tries the oldest parked messages for as long as some leave, and
// now and then all of them.
func (q *Queue) retryParked() {
	b := q.vhost.broker
	w := b.newWork()
	defer w.finish()
	take := func(state *queue.Queue, _ int) []queue.Entry { return state.TakeParked(parkedProbe) }
	for !chans.Closed(b.closed) && q.forward(w, take) {
		take = (*queue.Queue).TakeParked
	}
	w.lock(q)
	if topology := b.history.changes.Load(); q.parking.sweepDue(q.state.Parked(), topology, w.step.Now) {
		q.parking.topology, q.parking.sweptAt = topology, w.step.Now
		q.state.Unpark()
	}
	w.unlock(q)
}

// Move moves up to limit ready messages from the front of one queue, as one
// atomic step, and returns their number. The step takes at most about a
// thousand messages or a MiB. Each goes to the queue named to or, if that is
// empty, back to the queue that it last died in. It stops at a message that has
// nowhere to go, with an error if that is the first.
func (s *Session) Move(from, to string, limit int) (int, error) {
	q, err := s.readableQueue(from)
	if err != nil {
		return 0, err
	}
	// It is a publish through the default exchange.
	if err := s.permit(auth.Write, exchangeKind, ""); err != nil {
		return 0, err
	}
	var entries []queue.Entry
	err = q.take(func(w *work) bool {
		for size := 0; len(entries) < min(limit, moveBatch) && size < 1<<20; {
			e, ok := q.state.Borrow(&w.step)
			if !ok {
				break
			}
			entries, size = append(entries, e), size+int(e.Size)
		}
		return len(entries) > 0 || limit <= 0
	})
	if len(entries) == 0 {
		return 0, err
	}
	b := s.broker.NewBatch()
	defer b.Close()
	b.blocked = queue.Interrupted
	b.holdTopology()
	for _, e := range entries {
		var target *Queue
		if err == nil {
			target, err = s.moveTarget(q, e.Message, to)
		}
		if err != nil {
			b.settle(q, queue.Settlement{Entry: e, Outcome: queue.Interrupted})
			continue
		}
		b.settle(q, queue.Settlement{Entry: e, Outcome: queue.Acknowledged})
		b.targets = append(b.targets, target)
		b.involve(target)
		n := int32(len(b.targets))
		b.add(publication{message: message.Of(e.Message.Envelope(), e.Message.Body()), from: n - 1, to: n, source: n})
	}
	w := s.broker.newWork()
	b.move(w, q)
	s.Wrote(w.finish())
	moved := 0
	for _, p := range b.publications {
		if !p.refused {
			moved++
		} else if err == nil {
			err = wire.Errorf(wire.PreconditionFailed, "%s is full", b.targets[p.from])
		}
	}
	if moved > 0 {
		return moved, s.Wait()
	}
	return 0, err
}

func (s *Session) moveTarget(from *Queue, m *message.Message, name string) (*Queue, error) {
	if name == "" {
		last, ok := m.Properties().Headers().Get("x-last-death-queue")
		if name = string(last.Data); !ok {
			return nil, wire.Errorf(wire.PreconditionFailed, "the next message in %s was not dead-lettered, so it needs a destination", from)
		}
	}
	switch to := s.vhost.queues[name]; to {
	case nil:
		return nil, notFound(queueKind, name, s.vhost)
	case from:
		return nil, wire.Errorf(wire.PreconditionFailed, "cannot move messages from %s to itself", from)
	default:
		return to, nil
	}
}
