package amqp

import (
	"time"
	"unsafe"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

const (
	// usualProperties is how much of a client's properties budget.ConnectionSize covers.
	usualProperties = 2 << 10
	// crypto/tls reads into a buffer that grows to a few times the largest record, and never shrinks. budget.ConnectionSize
	// covers it until a read brings largeRecord bytes, and from then on the connection is charged tlsBuffers more.
	largeRecord = 2 << 10
	tlsBuffers  = 64 << 10
)

// memory is what a connection is charged when it opens.
func (h *clientInfo) memory() int64 {
	size := cap(h.properties) * int(unsafe.Sizeof(wire.Field{}))
	for _, field := range h.properties {
		size += 2*len(field.Name) + len(field.Value.Data)
	}
	return budget.ConnectionSize + int64(max(size-usualProperties, 0))
}

// admit charges the account for memory that the connection keeps until it ends, unless there is no room.
func (c *connection) admit(account *budget.Account, size int64) error {
	return session.Admit(account, c.user == control.OperatorUser, size)
}

// chargeTLSBuffers closes the connection if there is no memory for them, since nothing else would free it.
func (c *connection) chargeTLSBuffers() {
	c.smallRecords = false
	if c.admit(c.account, tlsBuffers) == nil {
		c.charged += tlsBuffers
		return
	}
	// The rest of that pool is for other virtual hosts. The margin keeps this one short of its alarm.
	if c.account.Affords(budget.State, tlsBuffers+c.server.member.Budget().Capacity(budget.State)/40) {
		c.account.Charge(budget.State, tlsBuffers)
		c.chargedState = tlsBuffers
		return
	}
	reason := wire.Errorf(wire.ResourceError, "vhost '%s' has no memory for another TLS connection that sends %d bytes or more at once", c.vhost, largeRecord)
	c.act(func() { c.closeWith(closeMethod(reason, 0), session.ByBroker) })
}

// discharge gives back what an open connection has been charged.
func (c *connection) discharge() {
	c.account.Charge(budget.Connections, -c.charged)
	if c.chargedState > 0 {
		c.account.Charge(budget.State, -c.chargedState)
	}
}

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
