package node

import (
	"context"
	"errors"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/broker/replica"
	"github.com/warren-mq/warren/broker/session"
)

const (
	// leaderWait is how long a client waits for an election, or for the broker to open.
	leaderWait = 10 * time.Second
	// startGrace is how long a new process has to find its peers before it rejects clients.
	startGrace = 2 * time.Second
	retryPause = 20 * time.Millisecond
	// relayGrace lets a leader that has stepped down finish what it was sending.
	relayGrace = 150 * time.Millisecond
)

var (
	errNoGroup    = errors.New("this node has not joined a group")
	errNoMajority = errors.New("this node cannot reach a majority of its group")
	errNoLeader   = errors.New("the group has no leader")
	errStopping   = errors.New("this node is stopping")
	errLeaderLost = errors.New("the leader was lost before it answered")
)

// route is the way to the broker: it is here, or at the end of a connection. With
// neither, this node serves the AMQP client itself, and its session reaches the leader.
type route struct {
	local  *localBroker
	remote *peer.Conn
	leader string
}

// findBroker waits while there is hope of a leader, and fails at once if there is none.
func (n *Node) findBroker(ctx context.Context, purpose peer.Purpose, client peer.Client) (route, error) {
	ctx, cancel := context.WithTimeout(ctx, leaderWait)
	defer cancel()
	for {
		local, localChanged := n.localBroker()
		view, viewChange := n.replica.View()
		var retry <-chan time.Time
		switch grace := startGrace - time.Since(n.began); {
		case local != nil && view.Quorate: // Without a majority, another may lead by now.
			return route{local: local}, nil
		case n.ctx.Err() != nil:
			return route{}, errStopping
		case view.Leading:
		case view.Leader != "" && purpose == peer.AMQP && view.Level >= journal.Level2:
			return route{}, nil
		case view.Leader != "":
			if conn := n.dialLeader(ctx, view, viewChange, peer.Hello{Purpose: purpose, Client: client}); conn != nil {
				return route{remote: conn, leader: view.Leader}, nil
			}
			retry = time.After(retryPause)
		case view.Quorate:
		case grace > 0:
			retry = time.After(grace)
		case view.Group == "":
			return route{}, errNoGroup
		default:
			return route{}, errNoMajority
		}
		select {
		case <-ctx.Done():
			return route{}, errNoLeader
		case <-n.ctx.Done():
		case <-localChanged:
		case <-viewChange:
		case <-retry:
		}
	}
}

// dialLeader gives up when the view changes, as the leader may be frozen.
func (n *Node) dialLeader(ctx context.Context, view replica.View, viewChange <-chan struct{}, hello peer.Hello) *peer.Conn {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-viewChange:
			cancel()
		case <-ctx.Done():
		}
	}()
	hello.Group, hello.From = view.Group, view.ID
	conn, err := n.replica.Dial(ctx, view.Leader, hello)
	if err != nil {
		n.logger.Debug("forwarding a client to the leader failed", "leader", view.Leader, "error", err)
	}
	return conn
}

// awaitLeaderChange returns when the context ends, the node stops, or that leader has
// been gone for a moment. A frozen leader would never close its connections.
func (n *Node) awaitLeaderChange(ctx context.Context, leader string) {
	var gone <-chan time.Time
	for {
		view, changed := n.replica.View()
		if view.Leader == leader {
			gone = nil
		} else if gone == nil {
			gone = time.After(relayGrace)
		}
		select {
		case <-changed:
		case <-gone:
			return
		case <-ctx.Done():
			return
		case <-n.ctx.Done():
			return
		}
	}
}

// serveForwarded takes a client from a follower.
func (n *Node) serveForwarded(conn *peer.Conn, hello peer.Hello) {
	alive, err := n.replica.Authorize(hello)
	if err != nil {
		conn.Refuse(err)
		return
	}
	if awaitOpening(n, n.localBroker) == nil {
		conn.Refuse(errNoLeader)
		return
	}
	if conn.Accept() != nil {
		conn.Abort()
		return
	}
	if hello.Purpose == peer.HTTP {
		n.forwardedHTTP.offer(forwardedConn{conn, hello.Client})
		return
	}
	n.serveRelayed(alive, conn, hello)
}

// awaitOpening waits briefly for a part of the broker of a node that has just been elected.
func awaitOpening[Part any](n *Node, current func() (*Part, <-chan struct{})) *Part {
	for timeout := time.After(time.Second + session.Grace); ; {
		part, changed := current()
		view, viewChange := n.replica.View()
		if part != nil || !view.Leading {
			return part
		}
		select {
		case <-changed:
		case <-viewChange:
		case <-timeout:
			return nil
		}
	}
}
