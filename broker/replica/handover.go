package replica

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/journal"
)

// A handover has four steps. While it still serves, the leader's broker copies to the log what only it has, and
// the successor catches up and prepares its own broker. The leader's then drains: it stops and commits its last
// records. Last, Raft transfers the leadership. Clients wait only during the last two.

const (
	// CopyTimeout is how long the broker has to copy. A pod's termination grace must be longer.
	CopyTimeout = 30 * time.Second
	// prepareTimeout is how long the leader waits for its successor to prepare.
	prepareTimeout = 3 * time.Second
	// These are how long the broker has to drain, if it is in trouble and a successor waits, and otherwise.
	handOverGrace = 150 * time.Millisecond
	stopGrace     = 3 * time.Second
)

// handover is a leader's progress in giving up its leadership, until Raft's transfer begins.
type handover struct {
	// number tells it from the leader's earlier ones.
	number uint64
	// stopCopying is nil unless the broker is copying.
	stopCopying context.CancelFunc
	// The successor has had since began to prepare, and to fetch the entries up to copied.
	began  time.Time
	copied uint64
	// orderly says that the broker has finished copying, and so has last records that are worth a wait.
	orderly  bool
	draining bool
}

// Preparation tells a follower that it is about to lead.
type Preparation struct {
	// Log reads the state as it stands, and discards what is written to it.
	Log journal.Log
	// Done lets the handover go on.
	Done func()
}

// Preparations delivers a Preparation before each planned handover to this node.
func (r *Replica) Preparations() <-chan Preparation { return r.preparations }

// beginHandover starts a handover to a member, or to the best one if that is raft.None.
// With nobody to hand over to, it only drains the broker.
func (m *member) beginHandover(to uint64) {
	if m.handover != nil || !m.leads() {
		return
	}
	if to == raft.None {
		to = successor(m.members, m.memberStates())
	}
	m.handover, m.successor = &handover{number: m.handovers + 1, began: time.Now()}, to
	m.handovers++
	m.startCopying(m.handover)
	m.broadcastStatus()
	m.drainOncePrepared()
}

// BeforeHandover sets a function that a planned handover or stop runs first, and waits for.
// Its context ends after CopyTimeout, or sooner if the disk hangs or the leadership ends.
// The result is false if a handover has already begun without it.
func (l *Leadership) BeforeHandover(copyAhead func(context.Context)) (inTime bool) {
	return l.copyAhead.CompareAndSwap(nil, &copyAhead)
}

func (m *member) startCopying(h *handover) {
	leadership := m.leadership.Load()
	// If no function has been set, an empty one makes it too late to set any.
	if leadership == nil || leadership.BeforeHandover(func(context.Context) {}) || m.stalled() {
		return
	}
	ctx, cancel := context.WithTimeout(m.ctx, CopyTimeout)
	h.stopCopying = cancel
	m.wakeTicker()
	go func() {
		defer cancel()
		(*leadership.copyAhead.Load())(ctx)
	}()
	go func() {
		defer cancel()
		select {
		case <-ctx.Done():
		case <-leadership.Done():
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		h.stopCopying, h.began, h.copied, h.orderly = nil, time.Now(), m.state.GetCommit(), !m.stalled()
		m.broadcastStatus()
		m.drainOncePrepared()
	}()
}

// awaitsSuccessor says that the successor is preparing, and is worth waiting for.
func (m *member) awaitsSuccessor() bool {
	next := m.remotes[m.successor]
	if next == nil || next.offer.supports < journal.Level2 || !m.reachable(m.successor) {
		return false
	}
	prepared := next.status.PreparedTerm == m.state.GetTerm() && next.status.Prepared == m.handover.number && m.hasLogUpTo(m.successor, m.handover.copied)
	return !prepared && time.Since(m.handover.began) < prepareTimeout+m.replica.config.Leeway && m.leadership.Load() != nil && !m.stalled()
}

// drainOncePrepared takes a handover to its third step, if the time has come.
func (m *member) drainOncePrepared() {
	if h := m.handover; h != nil && h.stopCopying != nil {
		if m.stalled() {
			h.stopCopying()
		}
		return
	}
	if m.handover == nil || m.handover.draining || m.awaitsSuccessor() {
		return
	}
	m.handover.draining = true
	leadership := m.leadership.Load()
	if leadership == nil {
		m.finishDraining()
		return
	}
	leadership.drain()
	if m.successor != raft.None && (!m.handover.orderly || m.stalled()) {
		m.finishDrainingAfter(leadership, handOverGrace, 0)
	} else {
		m.finishDrainingAfter(leadership, stopGrace, m.replica.config.Leeway)
	}
}

// finishDrainingAfter gives the broker a grace, and then some leeway for as long as it has a majority to commit with.
func (m *member) finishDrainingAfter(leadership *Leadership, grace, leeway time.Duration) {
	time.AfterFunc(grace, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		switch {
		case m.leadership.Load() != leadership:
		case leeway > 0 && m.quorate():
			m.finishDrainingAfter(leadership, handOverGrace, leeway-handOverGrace)
		default:
			m.finishDraining()
		}
	})
}

// finishDraining ends the leadership and, if a handover is under way, has Raft transfer it.
func (m *member) finishDraining() {
	m.endLeadership()
	if m.handover == nil {
		return
	}
	m.handover = nil
	m.transfer()
	m.progress.Broadcast()
}

// transfer has Raft pass the leadership to the successor or, if that cannot be reached, to the best member.
func (m *member) transfer() {
	if !m.reachable(m.successor) {
		m.successor = successor(m.members, m.memberStates())
	}
	if m.successor == raft.None {
		m.raft.TransferLeader(m.id) // This ends any transfer that is under way.
		return
	}
	m.logger.Info("handing over", "to", m.members.Addresses[m.successor])
	m.raft.TransferLeader(m.successor)
	m.advance()
}

// pursueTransfer goes on with a transfer that has not succeeded yet. Raft tells the successor only once,
// and would wait out an election timeout, with nobody served, if that is lost or the successor has died.
func (m *member) pursueTransfer() {
	switch to := m.raft.BasicStatus().LeadTransferee; {
	case to == raft.None:
	case !m.reachable(to):
		m.transfer()
	case m.hasLogUpTo(to, m.last):
		m.send(&raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: new(m.id), To: &to, Term: new(m.state.GetTerm())})
	}
}

func (m *member) hasLogUpTo(id, index uint64) bool {
	return slices.ContainsFunc(m.memberStates(), func(s memberState) bool { return s.id == id && s.match >= index })
}

// prepare has the node prepare for a handover that the leader has announced, once.
func (m *member) prepare(number uint64) {
	asked := handoverID{m.state.GetTerm(), number}
	if m.preparing == asked {
		return
	}
	standby := newLeadership(m.store, nil)
	standby.RaiseLevel(m.store.Level())
	standby.end()
	done := func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.prepared = asked
		m.broadcastStatus()
	}
	select {
	case m.replica.preparations <- Preparation{Log: standby, Done: done}:
		m.preparing = asked
	default: // The node is busy, and the leader's next status asks again.
	}
}

// handoverID names a handover among those of all leaders.
type handoverID struct{ term, number uint64 }

// leave gives up any leadership for good, and waits while a handover may still succeed.
func (m *member) leave() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopping = true
	if !m.leads() {
		return
	}
	m.beginHandover(raft.None)
	for m.handover != nil && !m.stopped() {
		m.progress.Wait()
	}
	// The ticker wakes this loop. The successor may need this member's vote.
	deadline := time.Now().Add(2 * electionTimeout)
	for m.successor != raft.None && m.reachable(m.successor) && time.Now().Before(deadline) && !m.stopped() &&
		(m.role.Lead == m.id || m.role.Lead == raft.None) {
		m.progress.Wait()
	}
}

// DeposeOldLeader has a leader of the first release hand over to a third member, and waits briefly for
// that. A follower calls it before it drops the clients that it forwards, since that release counts
// a failed delivery against all that such a client held, and does not when it hands over.
func (r *Replica) DeposeOldLeader() {
	m := r.member.Load()
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	leader := m.role.Lead
	isThird := func(id uint64) bool { return id != m.id && id != leader }
	third := slices.IndexFunc(m.voters, func(id uint64) bool { return isThird(id) && m.reachable(id) })
	if third < 0 {
		// One that has only just started may not have been heard from yet.
		third = slices.IndexFunc(m.voters, isThird)
	}
	if remote := m.remotes[leader]; remote == nil || remote.offer.supports != journal.Level1 || third < 0 {
		return
	}
	m.logger.Info("asking the leader, which runs an older release, to hand over first")
	m.raft.TransferLeader(m.voters[third]) // A follower forwards this to its leader.
	m.advance()
	deadline := time.Now().Add(2 * electionTimeout)
	for (m.role.Lead == leader || m.role.Lead == raft.None) && time.Now().Before(deadline) && !m.stopped() {
		m.progress.Wait()
	}
}
