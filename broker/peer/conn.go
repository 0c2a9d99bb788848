package peer

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/journal"
)

// Conn is an authenticated, encrypted connection to another node.
type Conn struct {
	*tls.Conn
	socket    *watchedSocket
	locations *Locations
	// Supports is the highest feature level that the other node's release can read.
	Supports journal.Level
}

// Abort closes the socket. Unlike Close, it never waits for the other end.
func (c *Conn) Abort() { _ = c.socket.Close() }

// WasCut reports whether reading ended in any other way than by the other node's Close or CloseWrite.
func (c *Conn) WasCut() bool { return c.socket.readFailed.Load() }

// WasLost reports whether the other node aborted the connection or died. A
// deadline that passed on this node, or an Abort of its own, does not count.
func (c *Conn) WasLost() bool { return c.socket.lost.Load() }

// watchedSocket remembers how a socket failed, since TLS reports a bare end of file as it does an orderly one.
type watchedSocket struct {
	net.Conn
	readFailed, lost atomic.Bool
}

func (s *watchedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if err != nil {
		s.readFailed.Store(true)
		s.recordFailure(err)
	}
	return n, err
}

func (s *watchedSocket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if err != nil {
		s.recordFailure(err)
	}
	return n, err
}

func (s *watchedSocket) recordFailure(err error) {
	if !errors.Is(err, net.ErrClosed) && !errors.Is(err, os.ErrDeadlineExceeded) {
		s.lost.Store(true)
	}
}
