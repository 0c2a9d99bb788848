package load

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a session may wait without any progress before it fails.
const patience = 30 * time.Second

// Session is one run of traffic over a layout: start consumers and publishers, then Finish.
type Session struct {
	*Layout
	ledger *ledger
	began  time.Time
	stamps atomic.Uint64

	ctx  context.Context
	fail context.CancelCauseFunc

	publishing atomic.Int64
	workers    sync.WaitGroup
	// hangups end the consumers.
	hangups []func() error
	// finishing is set when Finish begins, and closing when all has been delivered.
	finishing, closing atomic.Bool

	latencies *Latencies
}

// NewSession starts nothing yet. Close must follow.
func NewSession(ctx context.Context, layout *Layout) *Session {
	s := &Session{Layout: layout, ledger: newLedger(layout.Shape), began: time.Now()}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	context.AfterFunc(s.ctx, func() { s.ledger.allow(0) })
	return s
}

// Limit makes publishers end after that many more messages in all.
func (s *Session) Limit(messages int64) { s.ledger.allow(messages) }

// Delivered counts the deliveries so far.
func (s *Session) Delivered() int64 {
	_, arrived := s.ledger.progress()
	return arrived
}

// AwaitPublished waits until the publishers have reached their Limit and have all their confirms.
func (s *Session) AwaitPublished() error {
	return s.await(func() bool { return s.publishing.Load() == 0 })
}

// AwaitDelivered waits for that many deliveries in all.
func (s *Session) AwaitDelivered(n int64) error {
	return s.await(func() bool { return s.Delivered() >= n })
}

// Finish stops publishing, lets the consumers drain the queues, and checks that
// they got exactly what was published.
func (s *Session) Finish() error {
	s.finishing.Store(true)
	s.Limit(0)
	if err := s.AwaitPublished(); err != nil {
		return err
	}
	owed, _ := s.ledger.progress()
	if err := s.AwaitDelivered(owed); err != nil {
		return err
	}
	s.closing.Store(true)
	defer time.AfterFunc(patience, func() { s.fail(errors.New("the broker does not answer connection.close")) }).Stop()
	for _, hangup := range s.hangups {
		if err := hangup(); err != nil {
			return err
		}
	}
	s.workers.Wait()
	return errors.Join(context.Cause(s.ctx), s.ledger.check())
}

// Close cuts whatever is still connected.
func (s *Session) Close() {
	s.fail(nil)
	s.workers.Wait()
}

func (s *Session) await(done func() bool) error {
	var before int64
	for moved := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if s.ctx.Err() != nil {
			break
		}
		owed, arrived := s.ledger.progress()
		if owed+arrived != before {
			before, moved = owed+arrived, time.Now()
		} else if time.Since(moved) > patience+time.Duration(s.DelayMillis)*time.Millisecond {
			return fmt.Errorf("stuck for %v, with %d of %d deliveries made", patience, arrived, owed)
		}
	}
	return context.Cause(s.ctx)
}

// goPublish runs a publisher, whose failure fails the session.
func (s *Session) goPublish(publish func() error) {
	s.publishing.Add(1)
	s.workers.Go(func() {
		defer s.publishing.Add(-1)
		if err := publish(); err != nil {
			s.fail(fmt.Errorf("publisher: %w", err))
		}
	})
}

// goConsume runs a consumer, which ends by an error: an expected one after hangup.
func (s *Session) goConsume(consume, hangup func() error) {
	s.hangups = append(s.hangups, hangup)
	s.workers.Go(func() {
		if err := consume(); !s.closing.Load() {
			s.fail(fmt.Errorf("consumer: %w", err))
		}
	})
}

// nextStamp returns the first of n stamps that no other message has.
func (s *Session) nextStamp(n int) uint64 { return s.stamps.Add(uint64(n)) - uint64(n) + 1 }
