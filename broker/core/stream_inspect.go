package core

import (
	"errors"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/stream"
	"github.com/warren-mq/warren/broker/wire"
)

// streamInfo describes the locked queue's offsets and positions, or is nil if it is not a stream.
func (q *Queue) streamInfo() *control.Stream {
	if q.stream == nil || q.ended {
		return nil
	}
	return q.stream.Info()
}

func (s *Session) readableStream(name string) (*Queue, error) {
	q, err := s.readableQueue(name)
	if err == nil && q.stream == nil {
		err = refuse("%s is not a stream", q)
	}
	return q, err
}

// PeekStream is Peek from a place in a stream. Each message has its offset in a header.
func (s *Session) PeekStream(name string, start stream.Start, limit int) ([]Peeked, error) {
	q, err := s.readableStream(name)
	if err == nil {
		start, err = q.locate(start)
	}
	if err != nil {
		return nil, err
	}
	q.mu.Lock()
	load, ticket := q.stream.Peek(q.stream.Number(start), limit, maxPeekBytes), q.ticket
	q.mu.Unlock()
	if load == nil {
		return nil, nil
	}
	defer load.Discard()
	if err := s.broker.log.Wait(ticket); err != nil {
		return nil, err
	}
	if _, err := load.Read(s.broker.log, true); err != nil {
		return nil, wire.Errorf(wire.InternalError, "cannot read %s: %v", q, err)
	}
	var peeked []Peeked
	for _, m := range load.Take() {
		peeked = append(peeked, Peeked{Message: m})
	}
	return peeked, nil
}

// SetPosition says where the next consumer with a name starts in a stream. It returns once that is committed.
func (s *Session) SetPosition(queueName, name string, start stream.Start) (position control.Position, err error) {
	q, err := s.readableStream(queueName)
	if err == nil && !stream.ValidName(name) {
		err = refuse("%s", stream.NameRule)
	}
	if err == nil {
		start, err = q.locate(start)
	}
	if err != nil {
		return position, err
	}
	err = s.changePosition(q, name, func(*work) error {
		position, err = q.stream.SetPosition(name, q.stream.Number(start))
		return err
	})
	return position, err
}

// ForgetPosition has a stream forget a consumer's name. It returns once that is committed.
func (s *Session) ForgetPosition(queueName, name string) error {
	q, err := s.readableStream(queueName)
	if err != nil {
		return err
	}
	return s.changePosition(q, name, func(w *work) error { return q.stream.ForgetPosition(w.records(), name) })
}

func (s *Session) changePosition(q *Queue, name string, change func(w *work) error) (err error) {
	var ended bool
	s.Wrote(q.with(func(w *work) {
		ended = q.ended
		if !ended {
			err = change(w)
			q.noteChange()
			w.ticket = q.ticket // The position may be one that is not committed yet.
		}
	}))
	switch {
	case ended:
		return notFound(queueKind, q.name, q.vhost)
	case errors.Is(err, stream.ErrNoPosition):
		return wire.Errorf(wire.NotFound, "no position '%s' in %s", name, q)
	case err != nil:
		return refuse("cannot change the position '%s' in %s: %v", name, q, err)
	}
	return s.Wait()
}
