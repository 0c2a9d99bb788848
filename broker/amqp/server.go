// Package amqp serves AMQP 0-9-1 connections, on every member. It owns the sockets and the
// frames. What a client has in the broker is a session.Session, which outlives any one leader.
//
// A connection's goroutine, the reader, parses frames in place, and gives the session all that
// one read brought. The session's answers and deliveries are encoded into the outbox by whichever
// goroutine brings them. Another goroutine sends what has gathered there, and ends when nothing has.
package amqp

import (
	"cmp"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/internal/socket"
	"github.com/warren-mq/warren/broker/session"
)

// Config is what a Server tells its clients, and where it logs.
type Config struct {
	Logger         *slog.Logger
	Version        string
	ClusterName    func() string
	MaxMessageSize int
	// Node is the name of this member.
	Node  string
	Spool SpoolConfig
	// SocketsHold, unless it is nil, is told now and then how much memory the kernel holds for many clients.
	SocketsHold func(bytes int64)
}

// Peer is the client behind a connection.
type Peer struct {
	Addr, LocalAddr string
	Loopback, TLS   bool
	// CertificateName is the common name of a verified client certificate.
	CertificateName string
	// Security is nil without TLS, and for a client whose bytes a follower relays.
	Security *Security
	// Socket is the one under any TLS. It is nil for a relayed client too.
	Socket *socket.Conn `json:"-"`
	// Interrupted is set only if a follower relays the client's bytes, as it does at feature level 1. When the connection
	// is lost, it reports whether the follower stopped or was lost, which must not count against the client's deliveries.
	Interrupted func() bool `json:"-"`
	// handshakeEnded is set by Admit.
	handshakeEnded func()
}

// Server lasts as long as its process.
type Server struct {
	member   *session.Member
	config   Config
	arrivals arrivals
	spools   spools
	sockets  socket.Memory

	maxConnections int
	// outboxLimit is how much may wait for one socket.
	outboxLimit atomic.Int64

	mu          sync.Mutex
	connections map[*connection]struct{}
	// bySession holds those that are open.
	bySession map[uint64]*connection
	stopped   bool
	running   sync.WaitGroup
	// stalled is what stalledConnections last found, and when.
	stalled   []*connection
	stalledAt time.Time
	// watching says that the sockets are about to be measured.
	watching bool
	// shrunk holds the sockets that have small receive buffers for now. Only the measuring uses it.
	shrunk map[*socket.Conn]struct{}
}

// NewServer returns a server with no connections, whose sessions are the member's.
func NewServer(member *session.Member, config Config) *Server {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	if config.ClusterName == nil {
		config.ClusterName = func() string { return "" }
	}
	config.MaxMessageSize = cmp.Or(config.MaxMessageSize, core.DefaultMaxMessageSize)
	s := &Server{
		member: member, config: config, connections: map[*connection]struct{}{}, bySession: map[uint64]*connection{},
		arrivals:       arrivals{left: make(chan struct{}, 1)},
		spools:         spools{config: config.Spool, held: map[*budget.Account]int64{}},
		sockets:        socket.Memory{Size: member.Budget().MemoryLimit() / 16},
		maxConnections: int(member.Budget().Capacity(budget.Connections) / budget.ConnectionSize),
	}
	member.Inspect = s.answerLeader
	return s
}

// Serve runs a connection until it and its session have ended, and closes it.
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
	if c.peer.Socket != nil {
		s.sockets.Join(c.peer.Socket)
		s.watchSockets()
	}
	s.shareOutboxes()
	return true
}

func (s *Server) remove(c *connection) {
	if c.peer.Socket != nil {
		s.sockets.Leave(c.peer.Socket)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, c)
	s.running.Done()
	s.shareOutboxes()
}

// list shows a connection to those who manage the broker, or hides it.
func (s *Server) list(c *connection, listed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if listed {
		s.bySession[c.session.ID()] = c
	} else {
		delete(s.bySession, c.session.ID())
	}
}

func (s *Server) shareOutboxes() {
	s.outboxLimit.Store(session.Window(s.member.Budget().MemoryLimit(), len(s.connections)))
}

// shutdownTimeout gives the leader a second to commit what a session has done, and the client one to answer.
const shutdownTimeout = 2*closeTimeout + 100*time.Millisecond

// Shutdown closes every connection with code 320, after sending what is committed. It returns when
// they and their sessions have ended, or after about two seconds if the leader does not answer.
func (s *Server) Shutdown(reason string) {
	s.mu.Lock()
	s.stopped = true
	for c := range s.connections {
		go c.evict(session.Forced(reason), session.ByNode)
	}
	s.mu.Unlock()
	ended := make(chan struct{})
	go func() {
		s.running.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(shutdownTimeout):
	}
}
