package session

import (
	"time"

	"github.com/warren-mq/warren/broker/wire"
)

// noTimeout stands for any timeout of 49 days or more.
const noTimeout = 1<<32 - 1

// deadlineTimer fires no later than the earliest time that it was given.
type deadlineTimer struct {
	timer *time.Timer
	at    int64 // Unix milliseconds, or 0 if it is not set
}

func (t *deadlineTimer) stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
}

// watch sees to it that a delivery's timeout is noticed. The session is locked.
func (s *Session) watch(sent int64, timeout uint32) {
	t, at := &s.timeouts, sent+int64(timeout)
	if timeout == noTimeout || t.at != 0 && t.at <= at {
		return
	}
	const slack = 100 * time.Millisecond // so that neighbours are checked together
	t.stop()
	t.at, t.timer = at, time.AfterFunc(time.Until(time.UnixMilli(at))+slack, s.checkTimeouts)
}

// checkTimeouts fails the channels that have sat on a delivery for too long. Closing them requeues it.
func (s *Session) checkTimeouts() {
	now := time.Now().UnixMilli()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timeouts.at = 0
	for _, ch := range s.channels {
		var overdue *uint32
		ch.unacked.sendings(func(d *delivery) {
			switch {
			case d.timeout == noTimeout:
			case d.sent+int64(d.timeout) <= now:
				overdue = new(d.timeout)
			default:
				s.watch(d.sent, d.timeout)
			}
		})
		if overdue != nil {
			ch.client.Failed(wire.Errorf(wire.PreconditionFailed, "delivery acknowledgement on channel %d timed out. Timeout value used: %d ms. "+
				"This timeout value can be configured, see consumers doc guide to learn more", ch.number, *overdue), 0)
		}
	}
}
