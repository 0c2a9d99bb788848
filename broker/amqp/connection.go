package amqp

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

const (
	// closeTimeout is how long a client has to take its last frames and answer connection.close.
	closeTimeout = time.Second
)

// phase is how far a connection has got.
type phase uint8

const (
	greeting phase = iota
	serving
	closing // one side has sent connection.close
	closed
)

// ending is who is ending a connection. Only a client's own doing counts against its deliveries.
type ending uint8

const (
	byClient ending = iota
	byBroker
	// byNode is for a client whose node has stopped or was lost, and which is expected back.
	byNode
)

type connection struct {
	server *Server
	conn   net.Conn
	peer   Peer
	in     inbox
	out    outbox
	writer writer
	// interrupted is closed when the connection must end, to wake a reader that is waiting.
	interrupted chan struct{}
	interrupt   func()

	// These are set by the handshake.
	logger     *slog.Logger
	session    *core.Session
	account    *budget.Account
	hello      hello
	openedAt   time.Time
	channelMax int
	heartbeat  time.Duration

	bytesReceived, bytesSent atomic.Int64
	// large and returned are the sizes of the large deliveries and returns in its outbox.
	large, returned atomic.Int64
	state           state
	awaitingMemory  atomic.Bool
	// listening says that the reader is waiting for the client, and blocked that it waits for an alarm.
	listening, blocked atomic.Bool
	// listed says that the connection is serving. It and channelCount can be read without mu.
	listed       atomic.Bool
	channelCount atomic.Int32

	// mu is held by the reader while it handles frames, and by whatever else acts on the connection.
	mu       sync.Mutex
	phase    phase
	channels map[uint16]*channel
	recent   *channel
	intake   intake
	ending   ending
	// calls bounds the control calls under way.
	calls chan struct{}

	// timeouts is guarded by out.mu.
	timeouts deadlineTimer
}

func newConnection(s *Server, conn net.Conn, peer Peer) *connection {
	c := &connection{
		server: s, conn: conn, peer: peer, logger: s.config.Logger.With("client", peer.Addr),
		out:         outbox{log: s.broker.Log(), wake: make(chan struct{}, 1), drained: make(chan struct{}, 1)},
		interrupted: make(chan struct{}), channels: map[uint16]*channel{},
	}
	c.in.c = c
	c.writer.init(c)
	c.interrupt = sync.OnceFunc(func() { close(c.interrupted) })
	return c
}

func (c *connection) run() {
	defer c.in.use(nil, 0)
	if !c.greet() {
		return
	}
	defer c.account.Charge(budget.Connections, -connectionMemory)
	c.server.counters.connectionsOpened.Add(1)
	defer c.server.counters.connectionsClosed.Add(1)
	written := make(chan struct{})
	go func() {
		defer close(written)
		c.writer.run()
		c.drop()
	}()
	stopHeartbeats := c.startHeartbeats()
	defer stopHeartbeats()

	err := c.read()

	c.mu.Lock()
	if c.phase == serving {
		c.lose(describeLoss(err))
		c.drop()
	}
	c.phase = closed
	c.mu.Unlock()
	c.out.ask(&c.out.finishing)
	<-written
	c.writer.discard()
}

// lose releases a connection that ended with no connection.close.
func (c *connection) lose(reason string) {
	c.logger.Info("connection lost", "reason", reason)
	if c.peer.Interrupted != nil && c.peer.Interrupted() {
		c.ending = byNode
	}
	c.release()
}

func describeLoss(err error) string {
	if errors.Is(err, io.EOF) {
		return "the client left without connection.close"
	}
	return err.Error()
}

// drop ends the connection with no more words.
func (c *connection) drop() {
	c.interrupt()
	_ = c.conn.Close()
}

// read handles frames until the connection ends.
func (c *connection) read() error {
	for {
		c.mu.Lock()
		err := c.handleFrames()
		phase, backoff, midMessage := c.phase, c.intake.backoff, c.intake.admitted > 0
		c.intake.backoff = core.Backoff{}
		c.mu.Unlock()
		c.writer.start(true)
		if err != nil || phase == closed {
			return err
		}
		backoff.Wait()
		err = c.in.fill(midMessage)
		c.bytesReceived.Add(int64(c.in.lastRead))
		if err != nil {
			return err
		}
	}
}

// handleFrames deals with all that has been read. An error means that no more can be.
func (c *connection) handleFrames() error {
	for c.phase != closed {
		// As in RabbitMQ, the payload alone may be as large as the frame.
		frame, ok, err := c.in.next(c.out.frameMax)
		if err != nil {
			c.fail(err, 0)
			c.linger()
			return err
		}
		if !ok {
			break
		}
		c.handle(frame)
		if c.intake.batch != nil && c.intake.batch.Full() {
			c.makeWay()
		}
	}
	c.flush()
	c.awaitListener()
	return nil
}

// linger reads what the client still sends, since closing on unread data would reset the connection and lose the reason.
func (c *connection) linger() {
	c.mu.Unlock()
	defer c.mu.Lock()
	_, _ = io.Copy(io.Discard, c.conn)
}

// unlocked calls wait with the connection unlocked, and reports whether it is still serving.
// If wait returns false, the connection was interrupted.
func (c *connection) unlocked(wait func() bool) bool {
	c.flush()
	c.mu.Unlock()
	c.writer.start(false)
	ok := wait()
	c.mu.Lock()
	if !ok && c.phase == serving {
		c.lose("the client cannot be reached")
		c.phase = closed
	}
	return c.phase == serving
}

// await waits for an event with the connection unlocked, and reports whether it is still serving.
func (c *connection) await(event <-chan struct{}) bool {
	return c.unlocked(func() bool {
		for {
			select {
			case <-event:
				return true
			case <-c.interrupted:
				return false
			case <-time.After(probeInterval):
				c.probe()
			}
		}
	})
}

// awaitListener waits while the client is not reading its replies.
func (c *connection) awaitListener() bool {
	for c.out.replies.Load() > 2*c.server.outboxLimit.Load() {
		if !c.await(c.out.drained) {
			return false
		}
	}
	return true
}

func (c *connection) handle(frame wire.Frame) {
	var id wire.MethodID
	var err error
	if frame.Type == wire.FrameMethod {
		if id, frame.Payload, err = wire.ParseMethodID(frame.Payload); err != nil {
			c.fail(err, 0)
			return
		}
	}
	switch {
	case c.phase == closing:
		c.handleWhileClosing(frame, id)
	case frame.Type != wire.FrameMethod && frame.Type != wire.FrameHeader && frame.Type != wire.FrameBody && frame.Type != wire.FrameHeartbeat:
		err = wire.Errorf(wire.FrameError, "type %d: unknown_frame", frame.Type)
	case frame.Channel == 0:
		err = c.handleOwn(frame, id)
	case frame.Type == wire.FrameHeartbeat:
		err = wire.Errorf(wire.UnexpectedFrame, "type 8: unexpected_frame on channel %d", frame.Channel)
	default:
		ch := c.recent
		if ch == nil || ch.id != frame.Channel {
			ch = c.channels[frame.Channel]
			c.recent = ch
		}
		if ch == nil {
			err = c.openChannel(frame.Channel, id)
		} else {
			ch.handle(frame, id)
		}
	}
	if err != nil {
		c.fail(err, id)
	}
}

func (c *connection) handleWhileClosing(frame wire.Frame, id wire.MethodID) {
	switch {
	case frame.Channel != 0:
	case id == wire.IDConnectionClose:
		c.out.send(0, 0, &wire.ConnectionCloseOk{})
	case id == wire.IDConnectionCloseOk:
		c.phase = closed
	}
}

// handleOwn deals with a frame on channel 0.
func (c *connection) handleOwn(frame wire.Frame, id wire.MethodID) error {
	switch {
	case frame.Type == wire.FrameHeartbeat:
	case frame.Type != wire.FrameMethod:
		return wire.Errorf(wire.UnexpectedFrame, "type %d: unexpected_frame on channel 0", frame.Type)
	case id == wire.IDConnectionClose:
		c.logger.Debug("connection closed by the client")
		c.release()
		// Once the client has this, its publishes and acknowledgements are on disk.
		c.out.send(0, c.session.Ticket(), &wire.ConnectionCloseOk{})
		// The client hangs up first. Some take an end of input for a failure, even just after close-ok.
		c.phase = closing
		_ = c.conn.SetDeadline(time.Now().Add(handshakeTimeout))
	case id == wire.IDConnectionUpdateSecret:
		c.out.send(0, 0, &wire.ConnectionUpdateSecretOk{})
	default:
		return wire.Errorf(wire.ChannelError, "unexpected method in connection state running")
	}
	return nil
}

// fail closes the connection from the server's side, with the reason.
func (c *connection) fail(err error, cause wire.MethodID) {
	c.flush()
	if c.phase != serving {
		return
	}
	reason := wire.AsError(err)
	c.logger.Warn("closing the connection", "code", int(reason.Code), "reason", reason.ReplyText())
	c.release()
	c.phase = closing
	c.out.send(0, 0, &wire.ConnectionClose{Code: reason.Code, Text: reason.ReplyText(), Cause: cause})
	chans.Signal(c.out.wake) // even if it is behind a fence, which a closed log will never open
	_ = c.conn.SetDeadline(time.Now().Add(closeTimeout))
	c.interrupt()
}

// release gives back all that the connection holds in the broker.
func (c *connection) release() {
	c.listed.Store(false)
	c.flush()
	// All consumers first, or requeued messages would go to the next of them.
	for _, ch := range c.channels {
		ch.haltConsumers()
	}
	for _, ch := range c.channels {
		ch.release()
		c.forget(ch)
	}
	c.endReceiving()
	c.session.Close()
	c.out.mu.Lock()
	c.timeouts.stop()
	c.out.mu.Unlock()
}

// act runs something on the connection from another goroutine, if it is serving.
func (c *connection) act(action func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase == serving {
		action()
		c.writer.start(false)
	}
}

// evict closes the connection for a reason of the broker's own.
func (c *connection) evict(reason error) {
	c.ending = byBroker
	c.fail(reason, 0)
}

// Evicted closes the connection, without waiting.
func (c *connection) Evicted(reason error) {
	go func() {
		// The reader may be waiting for a disk that hangs.
		giveUp := time.AfterFunc(2*closeTimeout, c.drop)
		c.mu.Lock()
		giveUp.Stop()
		defer c.mu.Unlock()
		switch c.phase {
		case greeting:
			c.phase = closed
			c.drop()
		case serving:
			c.evict(reason)
		default:
			_ = c.conn.SetReadDeadline(time.Now().Add(closeTimeout))
		}
	}()
}

// RightsChanged cancels the consumers of queues that may no longer be read.
func (c *connection) RightsChanged() {
	go c.act(func() {
		for _, ch := range c.channels {
			for _, consumer := range ch.listConsumers() {
				if !c.session.Readable(consumer.core) {
					c.server.broker.Cancel(consumer.core)
					consumer.Cancelled()
				}
			}
		}
	})
}
