package amqp

import (
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/wire"
)

// What a connection is charged, in bytes. Its own share covers its first few channels
// and consumers, so that a client can come and drain a virtual host that has no room left.
const (
	connectionMemory = 16 << 10
	channelMemory    = 1 << 10
	consumerMemory   = 768
	includedMemory   = 6 << 10
	// includedDeliveries is the part of channelMemory that is for its unacknowledged deliveries.
	includedDeliveries = 512
)

// scarcePrefetch is the most unacknowledged deliveries that a channel is sent while its virtual host is low on memory.
const scarcePrefetch = 32

// How long a client may keep memory that others wait for, while it does nothing with it.
const (
	// sendTimeout is what RabbitMQ allows, whether or not anyone waits.
	sendTimeout    = 30 * time.Second
	receiveTimeout = 5 * time.Second
)

// state is the memory of a connection's channels, consumers and deliveries.
type state struct{ bytes atomic.Int64 }

// chargeState adds to the connection's state. A negative size gives memory back.
func (c *connection) chargeState(bytes int64) {
	after := c.state.bytes.Add(bytes)
	if change := max(after, includedMemory) - max(after-bytes, includedMemory); change != 0 {
		c.account.Charge(budget.State, change)
	}
}

// affordState says why the connection cannot have one more channel or consumer, if it cannot.
func (c *connection) affordState(what string, bytes int64) error {
	if c.state.bytes.Load()+bytes > includedMemory && c.account.Room(budget.State) < bytes {
		return wire.Errorf(wire.ResourceError, "cannot add a %s: vhost '%s' is %s", what, c.session.VHost(), budget.LowOnMemory)
	}
	return nil
}

// chargeDeliveries follows a change to the channel's deliveries, with the outbox locked.
func (ch *channel) chargeDeliveries() {
	if memory := max(ch.unacked.memory()-includedDeliveries, 0); memory != ch.deliveryMemory {
		ch.c.chargeState(memory - ch.deliveryMemory)
		ch.deliveryMemory = memory
	}
}

// resumeAfterShortage sees to it that consumers which scarcePrefetch has stopped go on when memory is back.
func (c *connection) resumeAfterShortage() {
	alarm := c.account.Alarm()
	if !alarm.Has(budget.LowOnMemory) || c.awaitingMemory.Swap(true) {
		return
	}
	go func() {
		select {
		case <-alarm.Over:
		case <-c.interrupted:
			return
		}
		c.awaitingMemory.Store(false)
		c.act(func() {
			for _, ch := range c.channels {
				c.resume(&ch.stalled, ch.hasRoom)
			}
			c.resumeAfterShortage()
		})
	}()
}

// take charges the account, waiting for room if need be. It reports false if the connection was interrupted first.
// The connection must not be locked.
func (c *connection) take(kind budget.Kind, bytes int64) bool {
	if c.account.Take(kind, bytes) {
		return true
	}
	var settled atomic.Bool
	granted := make(chan struct{})
	c.account.Notify(kind, bytes, func() {
		if !settled.Swap(true) {
			c.account.Charge(kind, bytes)
			close(granted)
		}
	})
	for {
		select {
		case <-granted:
			return true
		case <-time.After(time.Second):
			c.server.evictStalled(c.account, kind)
			c.probe()
		case <-c.interrupted:
			if settled.Swap(true) {
				<-granted
				c.account.Charge(kind, -bytes)
			}
			return false
		}
	}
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

// evictStalled drops the account's connections that keep memory of a kind from others, and do nothing with it.
func (s *Server) evictStalled(account *budget.Account, kind budget.Kind) {
	for _, c := range s.stalledConnections() {
		switch {
		case c.account != account:
		case kind == budget.Sending && c.large.Load() > 0 && c.writer.stuck(sendTimeout):
			c.logger.Warn("closing the connection", "reason", "the client has stopped reading large messages, and other consumers wait for their memory")
			c.drop()
		case kind != budget.Sending && (c.in.stalled(receiveTimeout) || c.returned.Load() > 0 && c.writer.stuck(sendTimeout)):
			c.logger.Warn("closing the connection", "reason", "the client has stopped in the middle of a message, and other publishers wait for its memory")
			c.drop()
		}
	}
}

// stalledConnections lists those that may be in others' way. The list is made once a second, however many ask.
func (s *Server) stalledConnections() []*connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.stalledAt) >= time.Second {
		s.stalled, s.stalledAt = nil, time.Now()
		for c := range s.connections {
			if c.listed.Load() && (c.in.stalled(receiveTimeout) || c.writer.stuck(sendTimeout)) {
				s.stalled = append(s.stalled, c)
			}
		}
	}
	return s.stalled
}
