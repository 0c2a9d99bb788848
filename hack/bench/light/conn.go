// Package light is an AMQP client that costs far less per message than a broker:
// it writes ready-made frames in batches and parses deliveries in place.
package light

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/wire"
)

// FrameMax is the frame size that is asked for: RabbitMQ's default.
const FrameMax = 128 << 10

// Endpoint is where to connect.
type Endpoint struct {
	URL string
	// TLS configures an amqps URL. Without it the system's roots are trusted.
	TLS *tls.Config
}

// Conn is a connection with channel 1 open. It belongs to one goroutine, but for Hangup and Abort.
type Conn struct {
	// OnDelivery is called by Poll for each complete message.
	OnDelivery func(*Delivery)

	socket     net.Conn
	release    func() bool
	in         []byte
	start, end int
	out        []byte
	replies    []wire.Method
	// incoming holds the message that is arriving on each channel.
	incoming []Delivery
	confirms confirms
}

// Dial logs in and opens channel 1. The connection is cut when ctx ends.
func Dial(ctx context.Context, endpoint Endpoint) (*Conn, error) {
	uri, err := amqp.ParseURI(endpoint.URL)
	if err != nil {
		return nil, err
	}
	dial := new(net.Dialer).DialContext
	if uri.Scheme == "amqps" {
		dial = (&tls.Dialer{Config: endpoint.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)))
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, in: make([]byte, 1024), incoming: make([]Delivery, 1)}
	c.release = context.AfterFunc(ctx, func() { socket.Close() })
	if err := c.login(uri); err != nil {
		c.Abort()
		return nil, fmt.Errorf("logging in: %w", err)
	}
	return c, nil
}

func (c *Conn) login(uri amqp.URI) error {
	c.out = append(c.out, wire.ProtocolHeader...)
	if _, err := c.reply(); err != nil {
		return err
	}
	reply, err := c.call(0, &wire.ConnectionStartOk{
		Mechanism: "PLAIN", Response: "\x00" + uri.Username + "\x00" + uri.Password, Locale: "en_US",
	})
	if err != nil {
		return err
	}
	tune, ok := reply.(*wire.ConnectionTune)
	if !ok || tune.FrameMax != 0 && tune.FrameMax < FrameMax {
		return fmt.Errorf("need frames of %d bytes, and the broker offers %+v", FrameMax, reply)
	}
	c.Send(0, &wire.ConnectionTuneOk{ChannelMax: tune.ChannelMax, FrameMax: FrameMax})
	if _, err := c.call(0, &wire.ConnectionOpen{VirtualHost: uri.Vhost}); err != nil {
		return err
	}
	_, err = c.OpenChannel()
	return err
}

// OpenChannel opens the next channel and returns its number.
func (c *Conn) OpenChannel() (uint16, error) {
	channel := uint16(len(c.incoming))
	c.incoming = append(c.incoming, Delivery{Channel: channel})
	return channel, c.DoOn(channel, &wire.ChannelOpen{})
}

// Send gathers a method, to be written by the next Flush or call.
func (c *Conn) Send(channel uint16, method wire.Method) {
	c.out = wire.AppendMethod(c.out, channel, method)
}

// Call sends a method on channel 1 and returns the answer.
func (c *Conn) Call(method wire.Method) (wire.Method, error) { return c.call(1, method) }

// Do calls methods on channel 1 in turn and drops their answers.
func (c *Conn) Do(methods ...wire.Method) error { return c.DoOn(1, methods...) }

// DoOn is Do on another channel.
func (c *Conn) DoOn(channel uint16, methods ...wire.Method) error {
	for _, method := range methods {
		if _, err := c.call(channel, method); err != nil {
			return err
		}
	}
	return nil
}

func (c *Conn) call(channel uint16, method wire.Method) (wire.Method, error) {
	c.Send(channel, method)
	return c.reply()
}

func (c *Conn) reply() (wire.Method, error) {
	if err := c.Flush(); err != nil {
		return nil, err
	}
	for len(c.replies) == 0 {
		if err := c.Poll(); err != nil {
			return nil, err
		}
	}
	reply := c.replies[0]
	c.replies = c.replies[1:]
	return reply, nil
}

// Flush writes what has gathered.
func (c *Conn) Flush() error {
	if len(c.out) == 0 {
		return nil
	}
	_, err := c.socket.Write(c.out)
	c.out = c.out[:0]
	return err
}

// ErrClosed is what Poll returns when the broker has agreed to Hangup.
var ErrClosed = errors.New("connection closed")

// Hangup asks the broker to close the connection, while another goroutine polls.
func (c *Conn) Hangup() error {
	_, err := c.socket.Write(wire.AppendMethod(nil, 0, &wire.ConnectionClose{Code: 200}))
	return err
}

// Close ends the connection in good order, once the broker has taken all that was sent.
func (c *Conn) Close() error {
	defer c.Abort()
	if err := c.Do(&wire.ChannelClose{Code: 200}); err != nil {
		return err
	}
	if err := c.DoOn(0, &wire.ConnectionClose{Code: 200}); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

// Abort closes the socket with a reset, so that many short connections leave no ports in TIME_WAIT.
func (c *Conn) Abort() {
	c.release()
	if tcp, ok := c.socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // It fails only on a closed socket.
	}
	c.socket.Close()
}
