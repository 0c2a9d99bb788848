//go:build pressure

package pressure

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

// tenant is the clients of one virtual host during one round. They are cut off when it ends.
type tenant struct {
	*rig
	ctx   context.Context
	vhost string
	names *atomic.Int64
	busy  sync.WaitGroup
	// secure makes its clients use TLS, and properties is what they say of themselves.
	secure     bool
	properties amqp.Table
}

// socket is a client's connection, which can be made to stop reading or writing.
type socket struct {
	net.Conn
	ctx  context.Context
	deaf atomic.Bool
	// left, if it is positive, is how much more is written.
	left atomic.Int64
}

func (s *socket) Read(p []byte) (int, error) {
	if s.deaf.Load() {
		<-s.ctx.Done()
		return 0, io.EOF
	}
	return s.Conn.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	if s.left.Load() > 0 && s.left.Add(-int64(len(p))) <= 0 {
		<-s.ctx.Done()
		return 0, io.EOF
	}
	return s.Conn.Write(p)
}

type client struct {
	*amqp.Channel
	conn   *amqp.Connection
	socket *socket
	// closed, if it has been asked for, tells why the connection ended.
	closed chan *amqp.Error
}

func (t *tenant) connect() (*client, error) {
	address := t.AMQP
	if t.secure {
		address = t.amqps
	}
	raw, err := new(net.Dialer).DialContext(t.ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(t.ctx, func() { _ = raw.Close() })
	c := &client{socket: &socket{Conn: raw, ctx: t.ctx}}
	if t.secure {
		c.socket.Conn = tls.Client(raw, t.trust)
	}
	c.conn, err = amqp.Open(c.socket, amqp.Config{
		SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "guest", Password: "guest"}}, Vhost: t.vhost, Properties: maps.Clone(t.properties),
	})
	if err != nil {
		return nil, err
	}
	c.Channel, err = c.conn.Channel()
	return c, err
}

// spawn starts that many clients. The broker may refuse them anything, as long as it is by a stated limit.
func (t *tenant) spawn(clients int, act func(c *client) error) {
	for range clients {
		t.busy.Go(func() {
			c, err := t.connect()
			if err == nil {
				err = act(c)
			}
			if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.InternalError {
				t.t.Errorf("a client was told: %v", err)
			}
		})
	}
}

func (t *tenant) name() string { return "n" + strconv.FormatInt(t.names.Add(1), 10) }

// declare makes a durable queue, and binds it to the exchange if one is named.
func (t *tenant) declare(c *client, exchange string, arguments amqp.Table) (string, error) {
	q, err := c.QueueDeclare(t.name(), true, false, false, false, arguments)
	if err == nil && exchange != "" {
		err = c.QueueBind(q.Name, "", exchange, false, nil)
	}
	return q.Name, err
}

// fanOut makes an exchange that leads to that many queues, and returns it and the last of them.
func (t *tenant) fanOut(c *client, queues int, arguments amqp.Table) (exchange, queue string, err error) {
	exchange = t.name()
	err = c.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, false, false, false, nil)
	for i := 0; i < queues && err == nil; i++ {
		queue, err = t.declare(c, exchange, arguments)
	}
	return exchange, queue, err
}

// flood publishes until the round ends, and lets vary change each message.
func (t *tenant) flood(publishers int, exchange string, m amqp.Publishing, vary func(n int, m *amqp.Publishing)) {
	t.spawn(publishers, func(c *client) (err error) {
		for n, m := 0, m; err == nil; n++ {
			if vary != nil {
				vary(n, &m)
			}
			err = c.Publish(exchange, "", false, false, m)
		}
		return err
	})
}
