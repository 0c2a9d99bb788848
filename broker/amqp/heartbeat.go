package amqp

import (
	"sync"
	"time"
)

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
			c.out.ask(&c.out.heartbeat)
		}
		// Silence counts only while we are listening.
		if silences++; c.bytesReceived.Load() != received || !c.listening.Load() {
			silences = 0
		}
		if sent, received = c.bytesSent.Load(), c.bytesReceived.Load(); silences == 4 {
			c.logger.Warn("closing the connection", "reason", "missed heartbeats from the client", "interval", c.heartbeat)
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
