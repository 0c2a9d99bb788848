package replica

import (
	"sync"
	"sync/atomic"

	"go.etcd.io/raft/v3"
)

// leaderState is a member's state as leader.
type leaderState struct {
	// leadership is set while records are taken. It changes only under mu.
	leadership atomic.Pointer[Leadership]
	// granted is the leadership that the broker has yet to release.
	granted *Leadership
	// proposed holds the entry of each batch in flight.
	proposed []uint64
	// changed is the entry of the last change of membership or level that may be in flight.
	changed uint64
	level   levelState

	// handover is nil unless one is under way. The successor is that of the last one, or raft.None.
	handover  *handover
	handovers uint64
	successor uint64

	stopping    bool   // the process is stopping
	steppedDown uint64 // the last term in which it led and ceased to
}

func (m *member) becomeLeader() {
	m.changed, m.level = m.last, levelState{}
	m.recent, m.nextRecent = m.state.GetCommit(), m.state.GetCommit()
}

func (m *member) stepDown(term uint64) {
	m.handover, m.steppedDown = nil, term
	m.endLeadership()
	m.broadcastStatus()
}

func (m *member) transferring() bool { return m.raft.BasicStatus().LeadTransferee != raft.None }

// grantLeadership starts a leadership once the state holds all that was logged before it.
func (m *member) grantLeadership() {
	if !m.leads() || m.granted != nil || m.applied < m.last || m.stopping || m.stopped() || m.transferring() {
		return
	}
	leadership := newLeadership(m.store, m.wakeWrite)
	leadership.RaiseLevel(m.store.Level())
	leadership.release = sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.granted = nil
		m.finishDraining()
		m.releasing.stop()
		m.grantLeadership()
		m.progress.Broadcast()
	})
	m.granted = leadership
	m.leadership.Store(leadership)
	m.tickLevel(m.memberStates())
	m.replica.leaderships <- leadership // It has room, as the last one was released.
}

func (m *member) endLeadership() {
	if leadership := m.leadership.Swap(nil); leadership != nil {
		m.proposed = nil
		m.releasing.start()
		leadership.end()
	}
}

// tickLeader gives way if the disk hangs, and takes the next step towards the roster and the highest feature level.
func (m *member) tickLeader() {
	m.drainOncePrepared()
	m.pursueTransfer()
	m.grantLeadership() // A transfer may have timed out.
	states := m.memberStates()
	if m.handover != nil || m.stopping || m.transferring() {
		return
	}
	if m.stalled() && successor(m.members, states) != raft.None {
		m.logger.Error("the disk does not answer; giving way to another member")
		m.beginHandover(raft.None)
		return
	}
	if m.stepAsideIfNoMajorityStores(states) {
		return
	}
	if m.leadership.Load() != nil {
		m.tickLevel(states)
	}
	if m.changing() {
		return
	}
	switch next, handOver := plan(m.members, states); {
	case handOver:
		m.beginHandover(raft.None)
	case next != nil:
		_ = m.proposeChange(*next) // It is planned again at the next tick.
	}
}
