package amqp

import (
	"net"
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/internal/chans"
)

// A connection has no account until it has named its virtual host. So only as many handshakes are
// under way as fit in a part of the free memory, and the rest of a storm waits in the kernel's backlog.
const (
	minHandshakes = 32
	// handshakeShare is the free memory that allows one more: several times what it takes, garbage included.
	handshakeShare = 128 << 10
)

// arrivals counts the handshakes.
type arrivals struct {
	count atomic.Int64
	left  chan struct{}
}

func (a *arrivals) leave() {
	a.count.Add(-1)
	chans.Signal(a.left)
}

// Admit waits until there is memory for one more handshake, and returns a function that serves the client.
// If cancel is closed first, it closes the connection and returns nil.
func (s *Server) Admit(conn net.Conn, peer Peer, cancel <-chan struct{}) (serve func()) {
	a := &s.arrivals
	for a.count.Add(1) > max(minHandshakes, s.member.Budget().Unused()/handshakeShare) {
		a.count.Add(-1)
		select {
		case <-a.left:
		case <-cancel:
			_ = conn.Close()
			return nil
		}
	}
	chans.Signal(a.left) // There may be room for the next, too.
	peer.handshakeEnded = sync.OnceFunc(a.leave)
	return func() {
		defer peer.handshakeEnded()
		s.Serve(conn, peer)
	}
}
