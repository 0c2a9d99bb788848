package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The commands that run until they are interrupted outlast a rollout, an eviction or a laptop's sleep.
const (
	reconnectPause = time.Second
	// reconnectPatience allows for a lone broker's restart.
	reconnectPatience = 2 * time.Minute
)

// reconnect calls open until it succeeds. It gives up after a while, and at once for a login that is refused.
func reconnect[T any](ctx context.Context, open func() (T, error)) (opened T, err error) {
	for start := time.Now(); time.Since(start) < reconnectPatience; {
		select {
		case <-ctx.Done():
			return opened, ctx.Err()
		case <-time.After(reconnectPause):
		}
		opened, err = open()
		if refusal, refused := errors.AsType[*amqp.Error](err); err == nil || refused && refusal.Code == amqp.AccessRefused {
			return opened, err
		}
	}
	return opened, fmt.Errorf("gave up after %v: %w", reconnectPatience, err)
}

// Keep calls use, and again on a new session each time that it fails for the loss of its connection, which it tells lost.
// It closes each session, and returns nil if ctx ends between two.
func (s *Session) Keep(ctx context.Context, lost func(error), use func(*Session) error) error {
	for current := s; ; {
		err := use(current)
		gone := current.isLost(err)
		current.Close()
		if !gone {
			return err
		}
		lost(err)
		current, err = reconnect(ctx, func() (*Session, error) { return s.redial(ctx) })
		if err != nil {
			return unlessEnded(ctx, err)
		}
	}
}

// isLost says that a call failed because the connection has gone. A write can find that out before the connection does.
func (s *Session) isLost(err error) bool {
	_, broken := errors.AsType[*net.OpError](err)
	return err != nil && (broken || s.conn.IsClosed())
}

func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
