package amqp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

// What the server offers.
const (
	handshakeTimeout = 10 * time.Second
	channelMax       = 2047
	frameMax         = 128 << 10
	heartbeatSeconds = 60
	// handshakeFrameMax applies until the client has logged in.
	handshakeFrameMax = 8192

	// CompatibleVersion is the RabbitMQ release whose behaviour is matched. Clients switch features on it.
	CompatibleVersion = "4.2.5"
)

// clientInfo is what a client said of itself.
type clientInfo struct {
	properties wire.Table
	mechanism  string
}

func (h *clientInfo) can(capability string) bool {
	capabilities, _ := h.properties.Get("capabilities")
	value, _ := capabilities.Table().Get(capability)
	can, _ := value.Bool()
	return can
}

var capabilities = sync.OnceValue(func() wire.Value {
	var table wire.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
		"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to", control.MovedCapability,
	} {
		table = append(table, wire.Field{Name: name, Value: wire.Bool(true)})
	}
	return wire.Nested(table)
})

func (s *Server) properties() wire.Table {
	return wire.Table{
		{Name: "capabilities", Value: capabilities()},
		{Name: "cluster_name", Value: wire.String(s.config.ClusterName())},
		{Name: "copyright", Value: wire.String("The Warren authors")},
		{Name: "information", Value: wire.String("An AMQP 0-9-1 broker for RabbitMQ clients")},
		{Name: "platform", Value: wire.String(runtime.Version())},
		{Name: "product", Value: wire.String("Warren")},
		{Name: "version", Value: wire.String(CompatibleVersion)},
		{Name: "warren_version", Value: wire.String(s.config.Version)},
	}
}

// handshake reports whether the connection is open.
func (c *connection) handshake() bool {
	defer close(c.opened)
	if c.peer.handshakeEnded != nil {
		defer c.peer.handshakeEnded()
	}
	_ = c.conn.SetDeadline(time.Now().Add(handshakeTimeout))
	cause, err := c.negotiate()
	if err == nil {
		return true
	}
	if c.session != nil {
		c.session.Close(session.ByClient, nil)
		c.session.Flush()
	}
	reason, told := errors.AsType[*wire.Error](err)
	if !told && c.bytesReceived.Load() == 0 {
		return false // a probe of the port
	}
	c.logger().Warn("connection refused", "reason", err.Error())
	if told && (reason.Code != wire.AccessRefused || c.client.can("authentication_failure_close")) {
		_ = c.conn.SetDeadline(time.Now().Add(closeTimeout))
		if c.write(&wire.ConnectionClose{Code: reason.Code, Text: reason.ReplyText(), Cause: cause}) == nil {
			_ = c.expect(&wire.ConnectionCloseOk{})
		}
	}
	return false
}

// negotiate also returns the method that failed, if one did.
func (c *connection) negotiate() (wire.MethodID, error) {
	var header [len(wire.ProtocolHeader)]byte
	n, err := io.ReadFull(c.conn, header[:])
	c.bytesReceived.Add(int64(n))
	if err != nil {
		return 0, err
	}
	if h := string(header[:]); h != wire.ProtocolHeader && h != "AMQP\x01\x01\x00\x09" {
		_, _ = c.conn.Write([]byte(wire.ProtocolHeader))
		return 0, fmt.Errorf("the client does not speak AMQP 0-9-1: it began with %q", h)
	}

	var start wire.ConnectionStartOk
	offer := &wire.ConnectionStart{VersionMinor: 9, ServerProperties: c.server.properties(), Mechanisms: c.mechanisms(), Locales: "en_US"}
	if err := c.exchange(offer, &start); err != nil {
		return 0, err
	}
	c.client = clientInfo{start.ClientProperties, start.Mechanism}
	if err := c.authenticate(start.Mechanism, start.Response); err != nil {
		return 0, err
	}

	var tune wire.ConnectionTuneOk
	if err := c.exchange(&wire.ConnectionTune{ChannelMax: channelMax, FrameMax: frameMax, Heartbeat: heartbeatSeconds}, &tune); err != nil {
		return 0, err
	}
	if err := c.tune(tune); err != nil {
		return wire.IDConnectionTuneOk, err
	}

	var open wire.ConnectionOpen
	if err := c.expect(&open); err != nil {
		return 0, err
	}
	return wire.IDConnectionOpen, c.open(open.VirtualHost)
}

// tune takes zero, which RabbitMQ refuses, to mean the server's own limit.
func (c *connection) tune(tune wire.ConnectionTuneOk) error {
	frame, channels := int(cmp.Or(tune.FrameMax, frameMax)), int(cmp.Or(tune.ChannelMax, channelMax))
	switch {
	case frame < wire.MinFrameMax:
		return wire.Errorf(wire.NotAllowed, "negotiated frame_max = %d is lower than the minimum allowed value (%d)", frame, wire.MinFrameMax)
	case frame > frameMax:
		return wire.Errorf(wire.NotAllowed, "negotiated frame_max = %d is higher than the maximum allowed value (%d)", frame, frameMax)
	case channels > channelMax:
		return wire.Errorf(wire.NotAllowed, "negotiated channel_max = %d is higher than the maximum allowed value (%d)", channels, channelMax)
	}
	c.out.frameMax, c.channelMax, c.heartbeat = frame, channels, time.Duration(tune.Heartbeat)*time.Second
	return nil
}

var errStopping = errors.New("the broker is stopping")

// ask makes a request of the leader during the handshake, and waits for its result. The error says that there will be none.
func (c *connection) ask(request func(done func(session.Result))) (session.Result, error) {
	answered := make(chan session.Result, 1)
	request(func(result session.Result) { answered <- result })
	c.session.Submit()
	c.session.Flush()
	// The time that the leader takes is not the client's.
	defer func() { _ = c.conn.SetDeadline(time.Now().Add(handshakeTimeout)) }()
	select {
	case result := <-answered:
		return result, nil
	case <-c.interrupted:
		return session.Result{}, errStopping
	case <-c.session.Ended():
		return session.Result{}, c.lost
	}
}

func (c *connection) open(vhost string) error {
	result, err := c.ask(func(done func(session.Result)) { c.session.Open(vhost, c.peer.Interrupted != nil, done) })
	if err = cmp.Or(err, result.Err); err != nil {
		return err
	}
	account := c.session.Account()
	c.charged = c.client.memory()
	if err := c.admit(account, c.charged); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase != handshaking {
		account.Charge(budget.Connections, -c.charged)
		return errStopping
	}
	c.account, c.vhost, c.phase, c.openedAt = account, vhost, serving, time.Now()
	c.debug("connection opened")
	c.server.list(c, true)
	c.out.send(0, &wire.ConnectionOpenOk{})
	_ = c.conn.SetDeadline(time.Time{})
	return nil
}

func (c *connection) write(method wire.Method) error {
	_, err := c.conn.Write(wire.AppendMethod(nil, 0, method))
	return err
}

func (c *connection) exchange(ask, answer wire.Method) error {
	if err := c.write(ask); err != nil {
		return err
	}
	return c.expect(answer)
}

// expect reads the next method, which must be of the given kind.
func (c *connection) expect(method wire.Method) error {
	for {
		frame, ok, err := c.in.next(handshakeFrameMax)
		if err == nil && !ok {
			err = c.in.fill(false)
		}
		if err != nil {
			return err
		}
		if !ok || frame.Type == wire.FrameHeartbeat {
			continue
		}
		id, arguments, err := wire.ParseMethodID(frame.Payload)
		if err != nil || frame.Type != wire.FrameMethod || frame.Channel != 0 || id != method.ID() {
			return wire.Errorf(wire.CommandInvalid, "expected method %d/%d on channel 0", method.ID()>>16, method.ID()&0xFFFF)
		}
		return wire.Decode(arguments, method)
	}
}
