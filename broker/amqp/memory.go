package amqp

import (
	"time"

	"github.com/warren-mq/warren/broker/budget"
)

// connectionMemory is what a connection is charged, in bytes. It covers its stacks, and its session's first few channels and consumers.
const connectionMemory = budget.ConnectionSize

// How long a client may keep memory that others wait for, while it does nothing with it.
const (
	// sendTimeout is what RabbitMQ allows, whether or not anyone waits.
	sendTimeout    = 30 * time.Second
	receiveTimeout = 5 * time.Second
)

// awaitCollector keeps thousands of clients that come or go at once from outrunning the garbage collector.
func (c *connection) awaitCollector() { c.server.member.Budget().AwaitCollector() }

// take charges the account, waiting for room if need be. It reports false if the connection was interrupted first.
// The connection must not be locked.
func (c *connection) take(kind budget.Kind, bytes int64) bool {
	return c.account.Wait(kind, bytes, c.interrupted, func() {
		c.server.evictStalled(c.account)
		c.probe()
	})
}

// takeUnlocked is take for the reader, which has the connection locked. It reports whether that is still serving.
func (c *connection) takeUnlocked(kind budget.Kind, bytes int64) bool {
	if c.account.Take(kind, bytes) {
		return true
	}
	var taken bool
	serving := c.unlocked(func() bool {
		taken = c.take(kind, bytes)
		return taken
	})
	if taken && !serving {
		c.account.Charge(kind, -bytes)
	}
	return serving
}

// evictStalled drops the account's connections that keep memory for arriving messages from others, and do nothing with it.
func (s *Server) evictStalled(account *budget.Account) {
	for _, c := range s.stalledConnections() {
		if c.account == account && c.stalled() {
			c.logger().Warn("closing the connection", "reason", "the client has stopped in the middle of a message, and other publishers wait for its memory")
			c.drop()
		}
	}
}

func (c *connection) stalled() bool {
	return c.in.stalled(receiveTimeout) || c.returned.Load() > 0 && c.writer.stuck(sendTimeout)
}

// stalledConnections lists those that may be in others' way. The list is made once a second, however many ask.
func (s *Server) stalledConnections() []*connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.stalledAt) >= time.Second {
		s.stalled, s.stalledAt = nil, time.Now()
		for _, c := range s.bySession {
			if c.stalled() {
				s.stalled = append(s.stalled, c)
			}
		}
	}
	return s.stalled
}
