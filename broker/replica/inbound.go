package replica

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/internal/chans"
)

// maxUnwrittenSize is how far the network may run ahead of a follower's disk.
const maxUnwrittenSize = 8 << 20

// serve answers another member's Raft or snapshot connection.
func (m *member) serve(conn *peer.Conn, hello peer.Hello) {
	r, err := m.acceptPeer(hello)
	if err != nil {
		conn.Refuse(err)
		return
	}
	defer m.workers.Done()
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	context.AfterFunc(ctx, conn.Abort)
	if conn.Accept() != nil {
		return
	}
	if hello.Purpose == peer.Snapshot {
		if err := m.receiveSnapshot(conn); err != nil {
			m.logger.Warn("receiving a snapshot failed", "from", hello.Address, "error", err)
		}
		return
	}
	go keepAlive(ctx, conn)
	err = m.receiveFrames(conn, hello.From, r)

	m.mu.Lock()
	defer m.mu.Unlock()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		if m.reachable(hello.From) {
			return // A newer connection has taken its place.
		}
		r.markLost()
		r.alive, r.markLost = context.WithCancel(r.ctx)
	}
	// A process that dies resets its connections, so there is no need to wait for a timeout.
	r.lastContact = time.Time{}
	m.forgetLeader(hello.From)
	m.publishView()
	m.progress.Broadcast()
}

// check refuses a caller that is not, or is no longer, of this group.
func (m *member) check(hello peer.Hello) error {
	switch {
	case m.stopped():
		return errStopping
	case hello.Group != m.group:
		return errOtherGroup(m.group, hello.Group)
	case m.members.removed(hello.From):
		return fmt.Errorf("member %d was removed from the group", hello.From)
	}
	return checkLevel(m.store.Level(), hello.Supports)
}

// acceptPeer admits a caller, and counts it among the workers.
func (m *member) acceptPeer(hello peer.Hello) (*remote, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.check(hello); err != nil {
		return nil, err
	}
	if hello.To != m.id || hello.From == m.id {
		return nil, fmt.Errorf("this node is member %d, not member %d", m.id, hello.To)
	}
	// The caller may have moved, or have joined in entries that this member has yet to see.
	r := m.remotes[hello.From]
	if r == nil || r.address != hello.Address {
		r = m.connect(hello.From, hello.Address)
	}
	r.offer = offerOf(hello)
	chans.Signal(r.control.redial)
	chans.Signal(r.entries.redial)
	m.workers.Add(1)
	return r, nil
}

func keepAlive(ctx context.Context, conn *peer.Conn) {
	ticker := time.NewTicker(linkTimeout / 6)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_, _ = conn.Write([]byte{0}) // The reader notices a failure.
		}
	}
}

func (m *member) receiveFrames(conn *peer.Conn, from uint64, r *remote) error {
	frames := frameReader{Reader: bufio.NewReaderSize(timeoutConn{conn, linkTimeout + m.replica.config.Leeway}, bufferSize)}
	for {
		f, err := frames.frame()
		if err != nil {
			return err
		}
		if err := m.receive(f, from, r); err != nil {
			m.replica.fail(err)
			return err
		}
	}
}

func (m *member) receive(f frame, from uint64, r *remote) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil
	}
	back := !m.reachable(from)
	r.lastContact = time.Now()
	if back {
		r.warned = false
		m.broadcastStatus()
		m.publishView()
	}
	if f.message == nil {
		m.receiveStatus(f.status, from, r)
		return nil
	}
	kind := f.message.GetType()
	// A heartbeat commits only what this member has acknowledged, and Raft panics if that is gone.
	if commit := f.message.GetCommit(); kind == raftpb.MsgHeartbeat && commit > m.last {
		m.replica.reportUnusable(fmt.Errorf("its log ends at entry %d, though it once held entry %d: it is an old copy, or its disk has lost writes", m.last, commit))
		f.message.Commit = nil
	}
	m.step(f.message)
	m.advance()
	if kind != raftpb.MsgApp && kind != raftpb.MsgAppResp {
		// Heartbeats and votes must not wait while entries are applied.
		if len(m.applies) > 0 {
			chans.Signal(m.wakeApply)
		}
		return nil
	}
	err := m.applyCommitted()
	for kind == raftpb.MsgApp && m.unwritten > maxUnwrittenSize && !m.stopped() {
		m.progress.Wait()
	}
	return err
}

func (m *member) receiveStatus(p status, from uint64, r *remote) {
	r.status = p
	if p.SteppedDown == m.state.GetTerm() {
		m.forgetLeader(from)
	}
	if from == m.role.Lead && p.RetainFrom > 0 {
		m.store.Retain(p.RetainFrom, int64(p.RetainBytes)) // This member may lead next.
	}
	if from == m.role.Lead && p.Successor == m.id {
		m.prepare(p.Handover)
	}
	m.drainOncePrepared()
}
