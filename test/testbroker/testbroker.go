// Package testbroker starts brokers for tests, on free loopback ports: in the
// test's own process, or as a real `warren serve` that can be killed.
package testbroker

import (
	"errors"
	"log/slog"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/node"
)

// Endpoints are where a broker listens, as HOST:PORT.
type Endpoints struct {
	AMQP, HTTP, Metrics string
}

// URL logs in as guest.
func (e Endpoints) URL() string { return "amqp://guest:guest@" + e.AMQP + "/" }

// Dial connects as guest until the test ends.
func (e Endpoints) Dial(tb testing.TB) *amqp.Connection {
	tb.Helper()
	conn, err := amqp.Dial(e.URL())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Channel opens a channel on a new connection.
func (e Endpoints) Channel(tb testing.TB) *amqp.Channel {
	tb.Helper()
	channel, err := e.Dial(tb).Channel()
	if err != nil {
		tb.Fatal(err)
	}
	return channel
}

// Broker runs in the test's process.
type Broker struct {
	Endpoints
	*node.Node
	// Config is used again by Restart, with the ports that were picked.
	Config node.Config
}

// Start runs a broker until the test ends. The options may change its configuration.
func Start(tb testing.TB, options ...func(*node.Config)) *Broker {
	tb.Helper()
	b := &Broker{Endpoints: freeEndpoints()}
	b.Config = node.Config{
		DataDir: tb.TempDir(), AMQPListen: b.AMQP, HTTPListen: b.HTTP, MetricsListen: b.Metrics, Version: "test",
		SegmentSize: 4 << 20,
		Logger:      slog.New(slog.NewTextHandler(newLog(tb), nil)),
	}
	for _, option := range options {
		option(&b.Config)
	}
	b.start(tb)
	// A test that cares how it stops calls Stop itself.
	tb.Cleanup(func() { _ = b.Stop() })
	return b
}

// Restart stops the broker cleanly, unless it has stopped, and starts it on the same folder and ports.
func (b *Broker) Restart(tb testing.TB) {
	tb.Helper()
	_ = b.Stop() // the test may have broken its disk
	b.start(tb)
}

func (b *Broker) start(tb testing.TB) {
	tb.Helper()
	started, err := node.Start(tb.Context(), b.Config)
	// A child that another test is starting holds the old listeners for a moment.
	for deadline := time.Now().Add(patience); errors.Is(err, syscall.EADDRINUSE) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
		started, err = node.Start(tb.Context(), b.Config)
	}
	if err != nil {
		tb.Fatal(err)
	}
	b.Node = started
	b.Endpoints = Endpoints{AMQP: b.Addr(node.AMQP), HTTP: b.Addr(node.HTTP), Metrics: b.Addr(node.Metrics)}
}
