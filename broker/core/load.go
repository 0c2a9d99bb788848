package core

import (
	"errors"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/stream"
	"github.com/warren-mq/warren/broker/wire"
)

// load does one read, if the queue needs one. The queue goes on meanwhile.
func (q *Queue) load(op *operation, getter bool) error {
	b := q.vhost.broker
	q.loadMu.Lock()
	defer q.loadMu.Unlock()

	op.lock(q)
	load, ticket := q.state.NextLoad(getter), q.ticket
	if load == nil {
		op.unlock(q)
		return nil
	}
	q.operation = nil
	q.mu.Unlock()

	err := b.read(load, ticket)
	op.step.Now = now()
	op.lock(q)
	if err == nil && !q.ended {
		err = q.state.Loaded(load)
	}
	load.Discard()
	if err != nil {
		q.rereadAt = op.step.Now + rereadAfter
	}
	op.unlock(q)
	op.send()
	if err != nil && !errors.Is(err, journal.ErrClosed) {
		b.logger.Error("cannot read a stored message; the queue will try again", "vhost", q.vhost.name, "queue", q.name, "error", err)
	}
	return err
}

// read waits for the log only if it has to, since most of a backlog is long committed.
func (b *Broker) read(load *queue.Load, ticket journal.Ticket) error {
	if !load.Mixed() {
		if found, err := load.Read(b.sources); found || err != nil {
			return err
		}
	}
	if err := b.log.Wait(ticket); err != nil {
		return err
	}
	_, err := load.Read(b.sources)
	return err
}

// Peeked is a copy of a ready message.
type Peeked struct {
	Message     *message.Message
	Redelivered bool
	Ref         Ref
}

// maxPeekBytes bounds the bodies that one Peek reads, beyond the first.
const maxPeekBytes = 8 << 20

// Peek returns up to limit of a queue's next messages, and changes nothing.
// Releasing the messages is optional.
func (s *Session) Peek(name string, limit int) ([]Peeked, error) {
	if q, err := s.readableQueue(name); err == nil && q.stream != nil {
		return s.PeekStream(name, stream.Oldest, limit)
	}
	return s.peek(name, limit, (*queue.Queue).Peek)
}

// PeekWaiting is Peek for the dead letters that cannot leave the queue.
func (s *Session) PeekWaiting(name string, limit int) ([]Peeked, error) {
	return s.peek(name, limit, (*queue.Queue).PeekWaiting)
}

func (s *Session) peek(name string, limit int, choose func(q *queue.Queue, limit int, budget int64) []*queue.Load) ([]Peeked, error) {
	q, err := s.readableQueue(name)
	if err != nil {
		return nil, err
	}
	q.mu.Lock()
	loads, ticket := choose(q.state, limit, maxPeekBytes), q.ticket
	q.mu.Unlock()
	if err := s.broker.log.Wait(ticket); err != nil {
		return nil, err
	}
	var peeked []Peeked
	for _, load := range loads {
		if _, err := load.Read(s.broker.sources); err != nil {
			return nil, wire.Errorf(wire.InternalError, "cannot read %s: %v", q, err)
		}
		for i := range load.Entries {
			if e := &load.Entries[i]; e.Message != nil && len(peeked) < limit {
				peeked = append(peeked, q.peeked(e))
			}
		}
	}
	return peeked, nil
}
