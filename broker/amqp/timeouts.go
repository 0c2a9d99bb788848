package amqp

import (
	"time"

	"github.com/warren-mq/warren/broker/wire"
)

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

// watch sees to it that a delivery's timeout is noticed. The outbox is locked.
func (c *connection) watch(sent int64, timeout uint32) {
	t, at := &c.timeouts, sent+int64(timeout)
	if timeout == noTimeout || t.at != 0 && t.at <= at {
		return
	}
	const slack = 100 * time.Millisecond // so that neighbours are checked together
	t.stop()
	t.at, t.timer = at, time.AfterFunc(time.Until(time.UnixMilli(at))+slack, func() { c.act(c.checkTimeouts) })
}

// noTimeout stands for any timeout of 49 days or more.
const noTimeout = 1<<32 - 1

// checkTimeouts closes the channels that have sat on a delivery for too long, which requeues it.
func (c *connection) checkTimeouts() {
	now := time.Now().UnixMilli()
	overdue := map[*channel]uint32{}
	c.out.mu.Lock()
	c.timeouts.at = 0
	for _, ch := range c.channels {
		ch.unacked.sendings(func(d *delivery) {
			switch {
			case d.timeout == noTimeout:
			case d.sent+int64(d.timeout) <= now:
				overdue[ch] = d.timeout
			default:
				c.watch(d.sent, d.timeout)
			}
		})
	}
	c.out.mu.Unlock()
	for ch, timeout := range overdue {
		ch.fail(wire.Errorf(wire.PreconditionFailed, "delivery acknowledgement on channel %d timed out. Timeout value used: %d ms. "+
			"This timeout value can be configured, see consumers doc guide to learn more", ch.id, timeout), 0)
	}
}
