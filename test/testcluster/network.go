package testcluster

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/test/daemon"
)

// Network stands between the nodes. It holds the cluster secret, to learn who is calling.
// A cut direction is a black hole: nothing arrives, not even a reset, until it heals.
type Network struct {
	keys *peer.Keyring

	mu     sync.Mutex
	cuts   map[[2]string]bool
	healed chan struct{}
	// sessions holds the open connections that carry a follower's sessions.
	sessions map[*passage]struct{}
}

// passage is one connection between two nodes.
type passage struct {
	caller, callee *peer.Conn
	// muted says that whatever either end does is lost.
	muted atomic.Bool
}

func newNetwork(tb testing.TB, secretFile string) *Network {
	keys, err := peer.OpenKeyring(secretFile)
	must(tb, err)
	n := &Network{keys: keys, cuts: map[[2]string]bool{}, healed: make(chan struct{}), sessions: map[*passage]struct{}{}}
	tb.Cleanup(n.Heal)
	return n
}

// Cut stops all that one node sends to another.
func (n *Network) Cut(from, to *Node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[[2]string{from.Address, to.Address}] = true
}

// BreakSessions ends the connections that carry the followers' sessions, and no others. If silently, neither end is told.
func (n *Network) BreakSessions(silently bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for p := range n.sessions {
		p.muted.Store(true)
		if !silently {
			p.caller.Abort()
			p.callee.Abort()
		}
	}
}

// list lets BreakSessions find a passage, until the result is called.
func (n *Network) list(p *passage) (unlist func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sessions[p] = struct{}{}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.sessions, p)
	}
}

// Heal undoes every cut.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.healed)
	n.cuts, n.healed = map[[2]string]bool{}, make(chan struct{})
}

// pass waits while a direction is cut.
func (n *Network) pass(from, to string) {
	n.mu.Lock()
	cut, healed := n.cuts[[2]string{from, to}], n.healed
	n.mu.Unlock()
	if cut {
		<-healed
	}
}

// front returns an address that leads to the listener at target.
func (n *Network) front(tb testing.TB, target string) string {
	address := daemon.Loopback(daemon.FreePort())
	listener, err := net.Listen("tcp", address)
	must(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go n.connect(socket, address, target)
		}
	}()
	return address
}

func (n *Network) connect(socket net.Conn, address, target string) {
	caller, hello, err := n.keys.Receive(socket)
	if err != nil {
		return
	}
	defer caller.Abort()
	n.pass(hello.Address, address)
	n.pass(address, hello.Address)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	callee, err := n.keys.Dial(ctx, target, hello)
	if refusal, ok := errors.AsType[peer.Refusal](err); ok {
		caller.Refuse(refusal)
	}
	if err != nil {
		return
	}
	defer callee.Abort()
	if caller.Accept() != nil {
		return
	}
	p := &passage{caller: caller, callee: callee}
	if hello.Purpose == peer.Sessions {
		defer n.list(p)()
	}
	ended := make(chan struct{}, 2)
	carry := func(source, sink *peer.Conn, from, to string) {
		defer func() { ended <- struct{}{} }()
		for buffer := make([]byte, 16<<10); ; {
			size, readErr := source.Read(buffer)
			n.pass(from, to)
			if p.muted.Load() {
				size = 0
			}
			if _, err := sink.Write(buffer[:size]); err != nil || readErr != nil {
				return
			}
		}
	}
	go carry(caller, callee, hello.Address, address)
	go carry(callee, caller, address, hello.Address)
	<-ended
	if p.muted.Load() {
		<-ended
	}
}
