package shovel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Endpoint finds a broker. It is called for each connection, so the answer may change. ctx ends with the connection.
type Endpoint func(ctx context.Context) (Address, error)

// Address is a broker and a login.
type Address struct {
	URI string
	// VHost, if set, replaces the one in the URI.
	VHost string
	// TLS is for an amqps URI. Nil trusts the system's authorities, or those that the URI names.
	TLS *tls.Config
}

// At is the endpoint whose address never changes.
func At(address Address) Endpoint {
	return func(context.Context) (Address, error) { return address, nil }
}

// ParseURI is amqp.ParseURI with an error that quotes nothing, since any part of a bad URI may be a password.
func ParseURI(uri string) (amqp.URI, error) {
	parsed, err := amqp.ParseURI(uri)
	if err != nil || !strings.Contains(uri, "://") || LoginInPath(uri) {
		return amqp.URI{}, errors.New("it is not of the form amqp://USER:PASSWORD@HOST:PORT/VHOST or amqps://…, with any special characters in the password escaped")
	}
	return parsed, nil
}

// LoginInPath reports whether an unescaped slash has split the login of a URL, as in amqp://user:/secret@host.
// That parses, with the user for its host and the password in its path, which errors would then quote.
func LoginInPath(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.User == nil && strings.Contains(u.EscapedPath(), "@")
}

const (
	dialTimeout  = 30 * time.Second
	closeTimeout = 5 * time.Second
)

// connection is an AMQP connection that can be cut at any moment.
type connection struct {
	*amqp.Connection
	cut context.CancelFunc
}

// connect opens a connection that is cut when ctx ends. The side is "source" or "destination".
func connect(ctx context.Context, side string, endpoint Endpoint, name string, wrap func(net.Conn) net.Conn) (*connection, error) {
	ctx, cut := context.WithCancel(ctx)
	conn, err := dial(ctx, endpoint, name, wrap)
	if err != nil {
		cut()
		return nil, explain("cannot connect to the "+side, err)
	}
	return &connection{conn, cut}, nil
}

// Connect opens a plain connection to an endpoint, which is cut when ctx ends.
func Connect(ctx context.Context, endpoint Endpoint, name string) (*amqp.Connection, error) {
	return dial(ctx, endpoint, name, func(socket net.Conn) net.Conn { return socket })
}

func dial(ctx context.Context, endpoint Endpoint, name string, wrap func(net.Conn) net.Conn) (*amqp.Connection, error) {
	address, err := endpoint(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := ParseURI(address.URI); err != nil {
		return nil, refusalf("its address is invalid: %v", err)
	}
	config := amqp.Config{Vhost: address.VHost, TLSClientConfig: address.TLS.Clone(), Properties: amqp.NewConnectionProperties(), Locale: "en_US"}
	config.Properties.SetClientConnectionName(name)
	config.Dial = func(network, host string) (net.Conn, error) {
		socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, host)
		if err != nil {
			return nil, err
		}
		// The library lifts the deadline after the handshake.
		socket.SetDeadline(time.Now().Add(dialTimeout))
		wrapped := wrap(socket)
		context.AfterFunc(ctx, func() { _ = wrapped.Close() })
		return wrapped, nil
	}
	return amqp.DialConfig(address.URI, config)
}

func (c *connection) close() {
	// Whatever matters has been confirmed, or will be delivered again.
	timer := time.AfterFunc(closeTimeout, c.cut)
	defer timer.Stop()
	_ = c.Close()
	c.cut()
}

// explain says what failed, and tells a broker's refusal from a lost connection.
func explain(what string, err error) error {
	answer, ok := errors.AsType[*amqp.Error](err)
	if !ok {
		return fmt.Errorf("%s: %w", what, err)
	}
	switch answer.Code {
	case amqp.AccessRefused, amqp.NotFound, amqp.ResourceLocked, amqp.PreconditionFailed, amqp.NotAllowed, amqp.NotImplemented:
		return &refusal{reason: what + ": " + answer.Reason, missing: IsMissingQueue(err)}
	default:
		return fmt.Errorf("%s: %s", what, answer.Reason)
	}
}

// IsMissingQueue tells a queue that does not exist from one whose node is down. RabbitMQ has one code for both.
func IsMissingQueue(err error) bool {
	answer, ok := errors.AsType[*amqp.Error](err)
	return ok && answer.Code == amqp.NotFound && strings.Contains(answer.Reason, "no queue '")
}

// closeReason is why a channel that has closed did so.
func closeReason(closed <-chan *amqp.Error) error {
	if err := <-closed; err != nil {
		return err
	}
	return amqp.ErrClosed
}
