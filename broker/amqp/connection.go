package amqp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/internal/socket"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

// phase is how far a connection has got.
type phase uint8

const (
	handshaking phase = iota
	serving
	closing // one side has decided to send connection.close
	closed
)

type connection struct {
	server *Server
	conn   net.Conn
	peer   Peer
	in     inbox
	out    outbox
	writer writer
	// interrupted is closed when the connection must end, to wake a reader that is waiting.
	interrupted   chan struct{}
	interruptOnce sync.Once
	// opened is closed when the handshake has ended, however it did.
	opened chan struct{}

	// These are set by the handshake.
	session     *session.Session
	account     *budget.Account
	client      clientInfo
	user, vhost string
	openedAt    time.Time
	channelMax  int
	heartbeat   time.Duration

	// Only the reader uses these. The connection holds charged of budget.Connections, and chargedState of budget.State.
	charged, chargedState int64
	// smallRecords says that it has TLS, and has not been charged tlsBuffers.
	smallRecords bool

	bytesReceived, bytesSent atomic.Int64
	// returned is the size of the large returns in its outbox.
	returned atomic.Int64
	// listening says that the reader is waiting for the client, and blocked that it waits for an alarm.
	listening, blocked atomic.Bool
	channelCount       atomic.Int32
	// lost is why the session has ended without being closed, if it has. It is set before the session ends.
	lost error
	// failure is the first grave error that the leader has answered with. Only the session's callbacks use it.
	failure *wire.ConnectionClose

	// mu is held by the reader while it handles frames, and by whatever else acts on the connection.
	mu       sync.Mutex
	phase    phase
	channels map[uint16]*channel
	recent   *channel
	// leaving says that the member is stopping, and that connection.close is about to be sent or has been.
	leaving bool
	// urgent says that a request should take effect before the next frame is handled.
	urgent    bool
	settling  settlementRun
	receiving receiving
}

func newConnection(s *Server, conn net.Conn, peer Peer) *connection {
	c := &connection{
		server: s, conn: socket.Wrap(conn), peer: peer, smallRecords: peer.TLS,
		out:         outbox{drained: make(chan struct{}, 1)},
		interrupted: make(chan struct{}), opened: make(chan struct{}), channels: map[uint16]*channel{},
	}
	c.in.init(c)
	c.writer.init(c)
	return c
}

func (c *connection) interrupt() { c.interruptOnce.Do(func() { close(c.interrupted) }) }

// logger names the client. It is made each time, since most connections never log anything.
func (c *connection) logger() *slog.Logger {
	logger := c.server.config.Logger.With("client", c.peer.Addr)
	if c.user != "" {
		logger = logger.With("user", fmt.Sprintf("%.255s", c.user))
	}
	if c.vhost != "" {
		logger = logger.With("vhost", c.vhost)
	}
	return logger
}

func (c *connection) debug(message string) {
	if c.server.config.Logger.Enabled(context.Background(), slog.LevelDebug) {
		c.logger().Debug(message)
	}
}

func (c *connection) run() {
	defer c.endSession()
	defer c.in.release()
	c.awaitCollector()
	if !c.handshake() {
		return
	}
	defer c.discharge()
	c.writer.enable()
	stopHeartbeats := c.startHeartbeats()
	defer stopHeartbeats()

	err := c.read()
	c.awaitCollector()

	c.mu.Lock()
	if c.phase == serving {
		c.lose(describeLoss(err))
		c.drop()
	}
	c.phase = closed
	c.mu.Unlock()
	c.session.Flush()
	// A client that has only stopped sending may still want its last confirms, and the reason.
	select {
	case <-c.session.Ended():
	case <-c.writer.ended:
	}
	c.writer.ask(&c.out.finishing)
	<-c.writer.ended
	c.writer.discard()
	// More deliveries may have come by the time that the session ends.
	<-c.session.Ended()
	c.writer.discard()
}

// endSession waits until what the client has sent is safe, or lost.
func (c *connection) endSession() {
	_ = c.conn.Close()
	if c.session != nil {
		c.session.Flush()
		c.session.Release()
	}
}

// lose releases a connection that ended with no connection.close.
func (c *connection) lose(reason string) {
	c.logger().Info("connection lost", "reason", reason)
	cause := c.cause()
	if c.peer.Interrupted != nil && c.peer.Interrupted() {
		cause = session.ByNode
	}
	c.release(cause, nil)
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
		phase, midMessage := c.phase, c.receiving.admitted > 0
		c.mu.Unlock()
		c.session.Flush()
		c.writer.start(true)
		if err != nil {
			// Closing on unread data would reset the connection, and lose the reason.
			_, _ = io.Copy(io.Discard, c.conn)
		}
		if err != nil || phase == closed {
			return err
		}
		if phase == serving && c.congested() {
			c.mu.Lock()
			c.awaitRoom()
			c.mu.Unlock()
		}
		err = c.in.fill(midMessage)
		c.bytesReceived.Add(int64(c.in.lastRead))
		if err != nil {
			return err
		}
		if c.smallRecords && c.in.lastRead >= largeRecord {
			c.chargeTLSBuffers()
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
			return err
		}
		if !ok {
			break
		}
		c.handle(frame)
		if c.urgent {
			c.urgent = false
			c.flush()
			c.awaitRoom()
		}
	}
	c.submit()
	return nil
}

// submit gives the session what has been read. A Flush must follow, with the connection unlocked.
func (c *connection) submit() {
	c.applySettlements()
	c.session.Submit()
	c.endReceiving()
}

// flush sends what has been read to the leader. It unlocks the connection meanwhile.
func (c *connection) flush() {
	c.submit()
	c.mu.Unlock()
	defer c.mu.Lock()
	c.session.Flush()
}

// unlocked calls wait with the connection unlocked, and reports whether it is still serving.
// If wait returns false, the connection was interrupted.
func (c *connection) unlocked(wait func() bool) bool {
	c.submit()
	c.mu.Unlock()
	c.session.Flush()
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
	return c.phase == serving && c.unlocked(func() bool {
		select {
		case <-event: // The leader's own member has most answers by now, and needs no timer.
			return true
		default:
		}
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

func (c *connection) unreadReplies() bool {
	return c.out.replies.Load() > 2*c.server.outboxLimit.Load()
}

func (c *connection) congested() bool { return c.unreadReplies() || c.session.Full() }

// awaitRoom waits while the client is not reading its replies, or too many of its requests are not yet safe.
func (c *connection) awaitRoom() {
	for serving := true; serving; {
		switch {
		case c.unreadReplies():
			serving = c.await(c.out.drained)
		case c.session.Full():
			serving = c.await(c.session.Room())
		default:
			return
		}
	}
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

// handleOwn deals with a frame on channel 0.
func (c *connection) handleOwn(frame wire.Frame, id wire.MethodID) error {
	switch {
	case frame.Type == wire.FrameHeartbeat:
	case frame.Type != wire.FrameMethod:
		return wire.Errorf(wire.UnexpectedFrame, "type %d: unexpected_frame on channel 0", frame.Type)
	case id == wire.IDConnectionClose:
		c.closeOnRequest()
	case id == wire.IDConnectionCloseOk && c.leaving:
		c.release(session.ByNode, nil)
		c.phase = closed
	case id == wire.IDConnectionUpdateSecret:
		c.out.send(0, &wire.ConnectionUpdateSecretOk{})
	default:
		return wire.Errorf(wire.ChannelError, "unexpected method in connection state running")
	}
	return nil
}

// act runs something on the connection from another goroutine, if it is serving.
func (c *connection) act(action func()) {
	c.mu.Lock()
	if c.phase != serving {
		c.mu.Unlock()
		return
	}
	action()
	c.mu.Unlock()
	c.session.Flush()
	c.writer.start(false)
}

// Send implements session.Client.
func (c *connection) Send(alone bool) { c.writer.start(alone) }

// Crowded implements session.Client.
func (c *connection) Crowded() {
	if c.writer.stuck(sendTimeout) {
		c.logger().Warn("closing the connection", "reason", "the client has stopped reading large messages, and other consumers wait for their memory")
		go c.drop()
	}
}
