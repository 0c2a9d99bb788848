package replica

import (
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
)

const (
	// How long a retiring leadership has to see its clients off and commit its
	// last records, with a successor waiting and without.
	handOverGrace = 150 * time.Millisecond
	stopGrace     = 3 * time.Second
	// stuckDisk is how long a write may take before the leader gives way.
	stuckDisk = 5 * time.Second
)

// office is a member's state as leader.
type office struct {
	// leadership is set while records are taken. It changes only under mu.
	leadership atomic.Pointer[Leadership]
	// lent is the leadership that the broker has yet to release.
	lent *Leadership
	// proposed holds the entry of each batch in flight.
	proposed []uint64
	// changed is the entry of the last change of membership that may be in flight.
	changed uint64

	retiring  bool
	successor uint64 // 0 leaves the choice until the leadership has ended
	leaving   bool   // the process is stopping
	resigned  uint64 // the last term in which it led and ceased to
}

func (m *member) takeOffice() {
	m.changed = m.last
	m.recent, m.nextRecent = m.state.GetCommit(), m.state.GetCommit()
}

func (m *member) leaveOffice(term uint64) {
	m.retiring, m.resigned = false, term
	m.endLeadership()
	m.sendPulses()
}

func (m *member) transferring() bool { return m.raft.BasicStatus().LeadTransferee != raft.None }

// lendLeadership starts a leadership once the state holds all that was logged before it.
func (m *member) lendLeadership() {
	if !m.leads() || m.lent != nil || m.applied < m.last || m.leaving || m.stopped() || m.transferring() {
		return
	}
	leadership := newLeadership(m.store, m.wakeWrite)
	leadership.RaiseLevel(m.replica.config.maxLevel())
	leadership.release = sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.lent = nil
		m.finishRetiring()
		m.lendLeadership()
		m.progress.Broadcast()
	})
	m.lent = leadership
	m.leadership.Store(leadership)
	m.replica.leaderships <- leadership // has room, as the last one was released
}

func (m *member) endLeadership() {
	if leadership := m.leadership.Swap(nil); leadership != nil {
		m.proposed = nil
		leadership.end()
	}
}

// retire asks the broker to wind down, and then hands over if there is anyone to hand over to.
func (m *member) retire(to uint64) {
	if m.retiring || !m.leads() {
		return
	}
	m.retiring, m.successor = true, to
	leadership := m.leadership.Load()
	if leadership == nil {
		m.finishRetiring()
		return
	}
	leadership.retire()
	grace := stopGrace
	if successor(m.members, m.standings()) != raft.None {
		grace = handOverGrace
	}
	time.AfterFunc(grace, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.leadership.Load() == leadership {
			m.finishRetiring()
		}
	})
}

func (m *member) finishRetiring() {
	m.endLeadership()
	if !m.retiring {
		return
	}
	m.retiring = false
	if m.successor == raft.None {
		m.successor = successor(m.members, m.standings())
	}
	if m.successor != raft.None {
		m.logger.Info("handing over", "to", m.members.Addresses[m.successor])
		m.raft.TransferLeader(m.successor)
		m.advance()
	}
	m.progress.Broadcast()
}

// leave gives up any leadership for good, and waits while a handover may still succeed.
func (m *member) leave() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.leaving = true
	if !m.leads() {
		return
	}
	m.retire(raft.None)
	for m.retiring && !m.stopped() {
		m.progress.Wait()
	}
	// The clock wakes this loop. The successor may need this member's vote.
	deadline := time.Now().Add(2 * electionTimeout)
	for m.successor != raft.None && m.reachable(m.successor) && time.Now().Before(deadline) && !m.stopped() &&
		(m.role.Lead == m.id || m.role.Lead == raft.None) {
		m.progress.Wait()
	}
}

// govern is the leader's routine: it takes the next step towards the roster.
func (m *member) govern() {
	m.lendLeadership() // a handover may have timed out
	standings := m.standings()
	if m.retiring || m.leaving || m.transferring() {
		return
	}
	if !m.writingSince.IsZero() && time.Since(m.writingSince) > stuckDisk && successor(m.members, standings) != raft.None {
		m.logger.Error("the disk does not answer; giving way to another member")
		m.retire(raft.None)
		return
	}
	if m.changing() {
		return
	}
	switch next, handOver := plan(m.members, standings); {
	case handOver:
		m.retire(raft.None)
	case next != nil:
		_ = m.proposeChange(*next) // it is planned again at the next tick
	}
}
