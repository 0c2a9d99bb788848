// Package amqp serves AMQP 0-9-1 connections.
//
// A connection has two goroutines. The reader parses frames in place, and
// applies all that one read brought as one core.Batch. The writer sends whatever
// has gathered in the outbox. Nothing waits for the disk but the writer: a reply,
// a confirm or a delivery that depends on the log goes into the outbox behind a
// fence, which opens when the log has committed that far.
package amqp

import (
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// Config is what a Server tells its clients, and where it logs.
type Config struct {
	Logger      *slog.Logger
	Version     string
	ClusterName string
}

// Peer is the client behind a connection, which a follower may have passed on.
type Peer struct {
	Addr, LocalAddr string
	Loopback, TLS   bool
	// CertificateName is the common name of a verified client certificate.
	CertificateName string
	// Interrupted, unless it is nil, is asked when the connection is lost. It reports whether that was
	// because the follower stopped or was lost, which must not count against the client's deliveries.
	Interrupted func() bool
}

// Controller answers control calls.
type Controller interface {
	// Call returns the body of the reply.
	Call(login *core.Login, name string, request []byte) []byte
}

// Server lasts as long as its broker.
type Server struct {
	broker     *core.Broker
	controller Controller
	config     Config

	maxConnections int
	// outboxLimit is how much may wait for one socket before its deliveries pause.
	outboxLimit atomic.Int64

	counters struct {
		connectionsOpened, connectionsClosed, channelsOpened, channelsClosed atomic.Int64
	}

	mu          sync.Mutex
	connections map[*connection]struct{}
	stopped     bool
	running     sync.WaitGroup
	// stalled is what stalledConnections last found, and when.
	stalled   []*connection
	stalledAt time.Time
}

// NewServer returns a server with no connections.
func NewServer(broker *core.Broker, controller Controller, config Config) *Server {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	return &Server{
		broker: broker, controller: controller, config: config, connections: map[*connection]struct{}{},
		maxConnections: int(broker.Budget().Capacity(budget.Connections) / connectionMemory),
	}
}

// Serve runs a connection until it ends, and closes it.
func (s *Server) Serve(conn net.Conn, peer Peer) {
	defer conn.Close()
	c := newConnection(s, conn, peer)
	if !s.add(c) {
		return
	}
	defer s.remove(c)
	c.run()
}

func (s *Server) add(c *connection) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Past the limit clients are told why. Far past it, there is no memory for that.
	if s.stopped || len(s.connections) >= s.maxConnections+s.maxConnections/2 {
		return false
	}
	s.connections[c] = struct{}{}
	s.running.Add(1)
	s.shareOutboxes()
	return true
}

func (s *Server) remove(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, c)
	s.running.Done()
	s.shareOutboxes()
}

func (s *Server) shareOutboxes() {
	share := s.broker.MemoryLimit() / 32 / int64(len(s.connections)+1)
	s.outboxLimit.Store(min(max(share, 8<<10), 512<<10))
}

// Shutdown closes every connection with code 320, after sending what is
// committed, and returns when they have ended. A client has a second to answer.
func (s *Server) Shutdown(reason string) {
	s.broker.BeginStop()
	s.mu.Lock()
	s.stopped = true
	for c := range s.connections {
		c.Evicted(forced(reason))
	}
	s.mu.Unlock()
	s.running.Wait()
}

func forced(reason string) error {
	return wire.Errorf(wire.ConnectionForced, "broker forced connection closure with reason '%s'", reason)
}
