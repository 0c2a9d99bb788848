package amqp

import (
	"time"

	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

// closeTimeout is how long the leader has to answer a session's last requests before the
// client is closed without that, and how long the client then has to answer connection.close.
const closeTimeout = time.Second

// release closes the session, which gives back all that the connection holds in the broker. It calls done, unless that is nil, when all is committed.
func (c *connection) release(cause session.Cause, done func(session.Result)) {
	c.server.list(c, false)
	c.applySettlements()
	for _, ch := range c.channels {
		ch.endIncoming()
		c.forget(ch)
	}
	c.endReceiving()
	c.session.Close(cause, done)
}

// closeOnRequest answers the client's connection.close. Once the client has the answer, its publishes and acknowledgements are on disk.
func (c *connection) closeOnRequest() {
	c.applySettlements()
	if c.phase != serving {
		return
	}
	c.debug("connection closed by the client")
	// The client hangs up first. Some take an end of input for a failure, even just after close-ok.
	c.phase = closing
	c.release(c.cause(), func(session.Result) {
		if c.failure != nil {
			c.sendClose(c.failure)
		}
		c.out.seal(&wire.ConnectionCloseOk{}, true)
		_ = c.conn.SetDeadline(time.Now().Add(handshakeTimeout))
	})
}

func (c *connection) handleWhileClosing(frame wire.Frame, id wire.MethodID) {
	switch {
	case frame.Channel != 0:
	case id == wire.IDConnectionClose:
		go func() {
			<-c.session.Ended()
			c.out.seal(&wire.ConnectionCloseOk{}, true)
			c.writer.start(false)
		}()
	case id == wire.IDConnectionCloseOk:
		c.phase = closed
	}
}

func closeMethod(err error, cause wire.MethodID) *wire.ConnectionClose {
	reason := wire.AsError(err)
	return &wire.ConnectionClose{Code: reason.Code, Text: reason.ReplyText(), Cause: cause}
}

// fail closes the connection from the server's side, for a fault of the client's.
func (c *connection) fail(err error, cause wire.MethodID) {
	c.closeWith(closeMethod(err, cause), session.ByClient)
}

func (c *connection) closeWith(reason *wire.ConnectionClose, cause session.Cause) {
	c.applySettlements()
	if c.phase != serving {
		return
	}
	c.logger().Warn("closing the connection", "code", int(reason.Code), "reason", reason.Text)
	c.phase = closing
	overdue := time.AfterFunc(closeTimeout, func() { c.sendClose(reason) })
	c.release(cause, func(session.Result) {
		overdue.Stop()
		// A request that came before the fault may have failed meanwhile.
		if c.failure != nil {
			c.sendClose(c.failure)
		}
		c.sendClose(reason)
	})
	c.interrupt()
}

// sendClose sends connection.close, unless that or close-ok has been sent. Any goroutine may call it.
func (c *connection) sendClose(reason *wire.ConnectionClose) {
	if c.out.seal(reason, false) {
		_ = c.conn.SetDeadline(time.Now().Add(closeTimeout))
		c.writer.wake()
	}
}

// evict closes the connection for a reason of the broker's own.
func (c *connection) evict(reason error, cause session.Cause) {
	c.mu.Lock()
	phase := c.phase
	switch phase {
	case handshaking:
		c.phase = closed
		c.drop()
	case serving:
		c.closeWith(closeMethod(reason, 0), cause)
	default:
		_ = c.conn.SetReadDeadline(time.Now().Add(closeTimeout))
	}
	c.mu.Unlock()
	if phase == serving {
		c.session.Flush()
	}
}

// Evicted implements session.Client.
func (c *connection) Evicted(reason error) {
	go func() {
		<-c.opened
		c.evict(reason, session.ByBroker)
	}()
}

// Lost implements session.Client.
func (c *connection) Lost(reason error) {
	c.lost = reason
	go func() {
		<-c.opened
		c.act(func() { c.closeWith(closeMethod(reason, 0), session.ByNode) })
		c.sendClose(closeMethod(reason, 0))
	}()
}
