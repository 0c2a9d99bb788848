package amqp

import (
	"sync"
	"time"
)

// probeInterval is how often a connection that is not being read is probed.
const probeInterval = 3 * time.Second

// probe finds out whether a client that is not being read has died, which only a write can tell.
func (c *connection) probe() {
	if c.heartbeat == 0 || c.heartbeat > 2*probeInterval {
		c.writer.ask(&c.out.heartbeat)
	}
}

// startHeartbeats keeps a quiet connection alive, and drops one whose client has been silent for two intervals.
func (c *connection) startHeartbeats() (stop func()) {
	if c.heartbeat == 0 {
		return func() {}
	}
	var (
		mu             sync.Mutex
		timer          *time.Timer
		sent, received int64
		silences       int
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(c.heartbeat/2, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			return
		}
		if now := c.bytesSent.Load(); now-sent <= int64(len(heartbeatFrame)) {
			c.writer.ask(&c.out.heartbeat)
		}
		// Silence counts only while we are listening.
		silences++
		if c.bytesReceived.Load() != received || !c.listening.Load() {
			silences = 0
		}
		sent, received = c.bytesSent.Load(), c.bytesReceived.Load()
		if silences == 4 {
			c.logger().Warn("closing the connection", "reason", "missed heartbeats from the client", "interval", c.heartbeat)
			c.drop()
			return
		}
		timer.Reset(c.heartbeat / 2)
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}
