package core

import (
	"errors"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

// readAhead keeps a queue's head filled for as long as it asks.
func (q *Queue) readAhead() {
	b := q.vhost.broker
	for more := true; more; {
		var err error
		b.readers <- struct{}{}
		b.background(func() { err = q.load(false) })
		<-b.readers
		if err != nil {
			// A message that cannot be read is never skipped. The queue waits, and says so.
			select {
			case <-b.log.Done():
				return
			case <-b.closed:
				return
			case <-time.After(5 * time.Second):
			}
		}
		q.mu.Lock()
		more = !q.ended && !chans.Closed(b.closed) && q.state.WantsLoad()
		q.loading = more
		q.mu.Unlock()
	}
}

// load does one read, if the queue needs one. The queue goes on meanwhile.
func (q *Queue) load(getter bool) error {
	b := q.vhost.broker
	w := b.newWork()
	defer w.finish()
	q.loadMu.Lock()
	defer q.loadMu.Unlock()

	w.lock(q)
	load, ticket := q.state.NextLoad(getter), q.ticket
	if load == nil {
		w.unlock(q)
		return nil
	}
	q.work = nil
	q.mu.Unlock()

	err := b.read(load, ticket)
	w.step.Now = now()
	w.lock(q)
	if err == nil && !q.ended {
		err = q.state.Loaded(load)
	}
	load.Discard()
	w.unlock(q)
	if err != nil && !errors.Is(err, journal.ErrClosed) {
		b.logger.Error("cannot read a stored message; the queue waits at it", "vhost", q.vhost.name, "queue", q.name, "error", err)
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
}

// maxPeekBytes bounds the bodies that one Peek reads, beyond the first.
const maxPeekBytes = 8 << 20

// Peek returns up to limit of a queue's next messages, and changes nothing.
// Releasing the messages is optional.
func (s *Session) Peek(name string, limit int) ([]Peeked, error) {
	q, err := s.readableQueue(name)
	if err != nil {
		return nil, err
	}
	q.mu.Lock()
	loads, ticket := q.state.Peek(limit, maxPeekBytes), q.ticket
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
				peeked = append(peeked, Peeked{e.Message, e.Redelivered()})
			}
		}
	}
	return peeked, nil
}
