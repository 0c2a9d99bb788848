package links

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	dialTimeout = 5 * time.Second
	heartbeat   = 10 * time.Second
	// failureMemory keeps a thousand resources from each dialing a missing virtual host.
	failureMemory = time.Second
)

// dial opens a connection to a virtual host, which is cut when ctx ends.
func (l *link) dial(ctx context.Context, uri amqp.URI, vhost string) (*amqp.Connection, error) {
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := l.pool.dial(dialing, "tcp", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)))
	if err != nil {
		return nil, err
	}
	stopTimeout := context.AfterFunc(dialing, func() { socket.Close() })
	conn, err := l.handshake(socket, uri, vhost)
	if !stopTimeout() {
		return nil, dialing.Err()
	}
	if err != nil {
		socket.Close()
		return nil, err
	}

	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	go func() {
		select {
		case <-closed:
		case <-ctx.Done():
			// A goodbye keeps a warning out of the broker's log, but is not worth a wait.
			timer := time.AfterFunc(time.Second, func() { socket.Close() })
			defer timer.Stop()
			conn.Close()
		}
		socket.Close()
	}()
	return conn, nil
}

func (l *link) handshake(socket net.Conn, uri amqp.URI, vhost string) (*amqp.Connection, error) {
	if uri.Scheme == "amqps" {
		l.mu.Lock()
		config, err := l.target.tlsConfig(uri.Host, l.previousCertificate)
		l.mu.Unlock()
		if err != nil {
			return nil, err
		}
		secured := tls.Client(socket, config)
		if err := secured.Handshake(); err != nil {
			return nil, err
		}
		socket = secured
	}
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName("warren-operator")
	conn, err := amqp.Open(socket, amqp.Config{
		SASL: []amqp.Authentication{uri.PlainAuth()}, Vhost: vhost, Heartbeat: heartbeat, Locale: "en_US", Properties: properties,
	})
	// The library has its own errors for a broker that hangs up at these steps, but passes on one that says why.
	if refusal := new(amqp.Error); errors.As(err, &refusal) && refusal.Server {
		switch {
		case refusal.Code == amqp.AccessRefused:
			return nil, amqp.ErrCredentials
		case refusal.Code == amqp.NotAllowed && strings.Contains(refusal.Reason, "vhost"):
			return nil, amqp.ErrVhost
		}
	}
	return conn, err
}

// host is a session's connection to one virtual host, with its idle channels.
type host struct {
	mu       sync.Mutex
	conn     *amqp.Connection
	idle     []*amqp.Channel
	failure  error
	failedAt time.Time
}

func (h *host) takeChannel(dial func() (*amqp.Connection, error)) (*amqp.Channel, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.idle) > 0 {
		channel := h.idle[len(h.idle)-1]
		h.idle = h.idle[:len(h.idle)-1]
		if !channel.IsClosed() {
			return channel, nil
		}
	}
	if h.conn == nil || h.conn.IsClosed() {
		if h.failure != nil && time.Since(h.failedAt) < failureMemory {
			return nil, h.failure
		}
		if h.conn, h.failure = dial(); h.failure != nil {
			h.failedAt = time.Now()
			return nil, h.failure
		}
	}
	return h.conn.Channel()
}

func (h *host) returnChannel(channel *amqp.Channel) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.idle = append(h.idle, channel)
}
