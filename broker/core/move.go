package core

import (
	"cmp"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// Move moves up to limit ready messages from the front of one queue, as one
// atomic step, and returns their number. The step takes at most about a
// thousand messages or a MiB. Each goes to the queue named to or, if that is
// empty, back to the queue that it last died in.
//
// It discards nothing and keeps the order. So it stops at a message that has
// nowhere to go, or would push another out, with an error if that is the first.
func (s *Session) Move(from, to string, limit int) (int, error) {
	q, err := s.movableQueue(from)
	if err != nil {
		return 0, err
	}
	var entries []queue.Entry
	err = q.take(func(op *operation) bool {
		for size := 0; len(entries) < min(limit, moveBatch) && size < 1<<20; {
			e, ok := q.state.Borrow(&op.step)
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
	return s.move(q, entries, to, func(op *operation, moved int) {
		settlements := make([]queue.Settlement, len(entries))
		for i, e := range entries {
			settlements[i] = queue.Settlement{Entry: e, Outcome: queue.Interrupted}
			if i < moved {
				settlements[i].Outcome = queue.Acknowledged
			}
		}
		q.settle(op, settlements)
	})
}

// MoveWaiting is Move for the dead letters that cannot leave a queue. They go as they are, with no x-death added.
func (s *Session) MoveWaiting(from, to string, limit int) (int, error) {
	q, err := s.movableQueue(from)
	if err != nil {
		return 0, err
	}
	if to == "" {
		return 0, wire.Errorf(wire.PreconditionFailed, "the dead letters that wait in %s need a destination", q)
	}
	q.forwardMu.Lock()
	defer q.forwardMu.Unlock()
	q.mu.Lock()
	lines, ticket := q.state.Obstacles(), q.ticket
	if len(lines) == 0 || limit <= 0 {
		q.mu.Unlock()
		return 0, nil
	}
	entries := q.state.TakeWaiting(lines[0], int64(min(limit, moveBatch)), queue.Unlimited)
	q.mu.Unlock()
	loaded := q.fetch(entries, ticket)
	defer releaseFetched(entries, loaded)
	return s.move(q, loaded, to, func(op *operation, moved int) {
		for _, e := range entries[:moved] {
			q.state.Forwarded(&op.step, e)
		}
		rest := entries[moved:]
		if len(rest) > 0 && loaded[moved].Damaged() {
			q.state.SetAside(rest[0])
			rest = rest[1:]
		}
		q.waitAgain(lines[0], rest)
	})
}

func (s *Session) movableQueue(name string) (*Queue, error) {
	q, err := s.readableQueue(name)
	if err == nil && q.stream != nil {
		return nil, refuse("messages cannot be moved out of stream %s", q)
	}
	// A move is a publish through the default exchange.
	return q, cmp.Or(err, s.permit(auth.Write, exchangeKind, ""))
}

// move enqueues copies of the first of the entries' messages, as many as it can.
// In the same atomic step it has settle deal with the entries.
func (s *Session) move(from *Queue, entries []queue.Entry, to string, settle func(op *operation, moved int)) (moved int, err error) {
	b := s.broker.NewBatch()
	defer b.Close()
	b.account = s.vhost.account
	b.involve(from)
	b.holdTopology(s.vhost)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = s.addMove(b, from, entries[i].Message, to, "the next message")
	}
	op := s.broker.newOperation()
	b.lock(op)
	for i := range b.publications {
		p := &b.publications[i]
		p.placed = int32(len(b.placements))
		if i > moved {
			continue
		}
		if refusal := b.targets[p.from].refuseMove(op, from, 1, int64(len(p.message.Body()))); refusal != nil {
			err = refusal
			continue
		}
		b.enqueue(op, p)
		moved++
	}
	settle(op, moved)
	b.finishMove(op)
	b.pace(op)
	s.Wrote(op.finish())
	if moved > 0 {
		return moved, s.Wait()
	}
	return 0, err
}

// addMove adds a message's copy to the batch. An error calls it by which.
func (s *Session) addMove(b *Batch, from *Queue, m *message.Message, name, which string) error {
	if m == nil {
		return wire.Errorf(wire.InternalError, "%s in %s cannot be read", which, from)
	}
	envelope := m.Envelope()
	diedIn, died := envelope.Properties.Headers().Get("x-last-death-queue")
	if name == "" && !died {
		return wire.Errorf(wire.PreconditionFailed, "%s in %s was not dead-lettered, so it needs a destination", which, from)
	}
	name = cmp.Or(name, string(diedIn.Data))
	target := s.vhost.queues[name]
	switch target {
	case nil:
		return notFound(queueKind, name, s.vhost)
	case from:
		return wire.Errorf(wire.PreconditionFailed, "cannot move messages from %s to itself", from)
	}
	if err := s.checkForeign(target); err != nil {
		return err
	}
	// The queue's consumers know the message by the address that it had there.
	if address, ok := deathsOf(envelope).addressIn(name); ok {
		envelope.Address = address
	}
	b.targets = append(b.targets, target)
	b.involve(target)
	b.add(publication{message: message.Of(envelope, m.Body()), from: int32(len(b.targets) - 1), to: int32(len(b.targets))})
	return nil
}

// refuseMove says why the locked queue cannot take that many messages and body bytes with none being lost, if it cannot.
func (q *Queue) refuseMove(op *operation, from *Queue, count, size int64) error {
	settings := q.state.Settings()
	switch {
	case q.ended || from.ended:
		return wire.Errorf(wire.NotFound, "%s or %s is gone", from, q)
	case q.stream != nil && !q.vhost.broker.budget.DiskExhausted():
	case settings.MessageTTL == 0:
		return wire.Errorf(wire.PreconditionFailed, "%s would discard the messages: its time to live is 0", q)
	case !q.state.HasRoom(&op.step, count, size) || q.state.WouldPushOut(settings, count, size) > 0:
		return wire.Errorf(wire.PreconditionFailed, "%s is full, with %d messages", q, q.state.Counts().Held())
	case q.vhost.broker.budget.DiskExhausted():
		return wire.Errorf(wire.ResourceError, "cannot move messages to %s: the broker is out of disk", q)
	}
	return nil
}
