package node

import (
	"cmp"
	"context"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/broker/replica"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

// drainGrace is how long a follower takes the last frames of a leader that could not wait for it, once it knows the next.
const drainGrace = 150 * time.Millisecond

// runSessions links the node's sessions to each leader in turn, until the context ends.
func (n *Node) runSessions(ctx context.Context) {
	defer n.member.Close(session.Forced("shutdown"))
	waiting, stopWaiting := context.WithCancel(ctx)
	go n.abandonSessions(waiting, time.Now())
	for {
		link, leaderLost := n.findLink(ctx)
		if link == nil {
			stopWaiting()
			return
		}
		n.member.Run(link, stopWaiting)
		if waiting.Err() == nil {
			time.Sleep(retryPause) // That leader was already on its way out.
			continue
		}
		waiting, stopWaiting = context.WithCancel(ctx)
		go n.abandonSessions(waiting, leaderLost())
	}
}

// abandonSessions closes the sessions that have waited too long for a leader, until the context ends.
func (n *Node) abandonSessions(ctx context.Context, began time.Time) {
	for wait := leaderWait - time.Since(began); ; wait = time.Second {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		switch view, _ := n.replica.View(); {
		case !view.Quorate:
			n.member.Abandon(wire.Errorf(wire.ConnectionForced, "%v", errNoMajority))
		case time.Since(began) >= leaderWait+n.config.Leeway:
			n.member.Abandon(wire.Errorf(wire.ConnectionForced, "%v", errNoLeader))
		}
	}
}

// findLink waits for a leader. It returns nil when the context ends. Once the link has ended, leaderLost says since when there has been none.
func (n *Node) findLink(ctx context.Context) (link session.Link, leaderLost func() time.Time) {
	for ctx.Err() == nil {
		host, hostChanged := n.sessionHost()
		view, viewChange := n.replica.View()
		var retry <-chan time.Time
		switch {
		case host != nil:
			return host.Link(n.member, view.ID), time.Now
		case !view.Leading && view.Leader != "" && view.Level >= journal.Level2:
			if conn := n.dialLeader(ctx, view, viewChange, peer.Hello{Purpose: peer.Sessions}); conn != nil {
				link := n.member.Dialed(conn, func(ctx context.Context) session.Conn { return n.redial(ctx, view) })
				lost := make(chan time.Time, 1)
				go func() { lost <- n.watchLink(ctx, link, view) }()
				return link, func() time.Time { return <-lost }
			}
			retry = time.After(retryPause)
		}
		select {
		case <-ctx.Done():
		case <-hostChanged:
		case <-viewChange:
		case <-retry:
		}
	}
	return nil, nil
}

// redial connects again to the leader of a view, for as long as there is no sign of another.
func (n *Node) redial(ctx context.Context, dialed replica.View) session.Conn {
	for ctx.Err() == nil {
		view, changed := n.replica.View()
		if view.Term != dialed.Term || view.ID != dialed.ID {
			break
		}
		if conn := n.dialLeader(ctx, dialed, changed, peer.Hello{Purpose: peer.Sessions, Resumes: true}); conn != nil {
			return conn
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(retryPause):
		}
	}
	return nil
}

// watchLink closes a link once its leader has been replaced, or lost for too long, since
// a frozen leader never would. It returns since when the link's sessions have had no leader.
func (n *Node) watchLink(ctx context.Context, link session.Link, dialed replica.View) time.Time {
	defer link.Close()
	var (
		lost, replaced <-chan time.Time
		since          time.Time
	)
	for {
		view, changed := n.replica.View()
		switch {
		case view.Leader == dialed.Leader && view.Term == dialed.Term:
			lost, since = nil, time.Time{}
		case view.Leader == "" && lost == nil:
			lost, since = time.After(leaderWait), time.Now()
		case view.Leader != "" && replaced == nil:
			replaced, since = time.After(drainGrace+min(n.config.Leeway, session.Grace/2)), time.Time{}
		}
		select {
		case <-changed:
			continue
		case <-lost:
		case <-replaced:
		case <-link.Done():
		case <-ctx.Done():
		}
		return cmp.Or(since, time.Now())
	}
}

// serveSessions takes a follower's link.
func (n *Node) serveSessions(conn *peer.Conn, hello peer.Hello) {
	alive, err := n.replica.Authorize(hello)
	if err != nil {
		conn.Refuse(err)
		return
	}
	host := n.linkedHost.Load()
	if !hello.Resumes {
		if open, _ := n.sessionHost(); open == nil && host != nil {
			host.DropLink(hello.From)
		}
		host = awaitOpening(n, n.sessionHost)
	}
	if host == nil {
		conn.Refuse(errNoLeader)
		return
	}
	if conn.Accept() != nil {
		conn.Abort()
		return
	}
	defer context.AfterFunc(alive, conn.Abort)()
	host.Serve(conn, hello.From)
}

func (n *Node) setSessionHost(host *session.Host) {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.localChanged)
	n.host, n.localChanged = host, make(chan struct{})
}

// sessionHost returns the open broker's host or nil, and a channel that is closed when that may have changed.
func (n *Node) sessionHost() (*session.Host, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.host, n.localChanged
}
