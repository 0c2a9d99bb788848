package core

import (
	"errors"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/stream"
	"github.com/warren-mq/warren/broker/wire"
)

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
	err = s.changePosition(q, name, func(*operation) error {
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
	return s.changePosition(q, name, func(op *operation) error { return q.stream.ForgetPosition(op.records(), name) })
}

func (s *Session) changePosition(q *Queue, name string, change func(op *operation) error) (err error) {
	var ended bool
	s.Wrote(q.with(func(op *operation) {
		ended = q.ended
		if !ended {
			err = change(op)
			q.noteChange()
			op.ticket = q.ticket // The position may be one that is not committed yet.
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
