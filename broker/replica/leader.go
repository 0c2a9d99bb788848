package replica

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/warren-mq/warren/broker/journal"
)

const (
	// These are how long the broker has to close its connections and commit its
	// last records, with a successor waiting and without.
	handOverGrace = 150 * time.Millisecond
	stopGrace     = 3 * time.Second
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

	draining    bool
	successor   uint64 // 0 leaves the choice until the leadership has ended
	stopping    bool   // the process is stopping
	steppedDown uint64 // the last term in which it led and ceased to
}

func (m *member) becomeLeader() {
	m.changed, m.level = m.last, levelState{}
	m.recent, m.nextRecent = m.state.GetCommit(), m.state.GetCommit()
}

func (m *member) stepDown(term uint64) {
	m.draining, m.steppedDown = false, term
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

// beginHandover asks the broker to wind down, and then hands over if there is anyone to hand over to.
func (m *member) beginHandover(to uint64) {
	if m.draining || !m.leads() {
		return
	}
	m.draining, m.successor = true, to
	leadership := m.leadership.Load()
	if leadership == nil {
		m.finishDraining()
		return
	}
	leadership.drain()
	grace := stopGrace
	if successor(m.members, m.memberStates()) != raft.None {
		grace = handOverGrace
	}
	time.AfterFunc(grace, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.leadership.Load() == leadership {
			m.finishDraining()
		}
	})
}

func (m *member) finishDraining() {
	m.endLeadership()
	if !m.draining {
		return
	}
	m.draining = false
	if m.successor == raft.None {
		m.successor = successor(m.members, m.memberStates())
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
	m.stopping = true
	if !m.leads() {
		return
	}
	m.beginHandover(raft.None)
	for m.draining && !m.stopped() {
		m.progress.Wait()
	}
	// The ticker wakes this loop. The successor may need this member's vote.
	deadline := time.Now().Add(2 * electionTimeout)
	for m.successor != raft.None && m.reachable(m.successor) && time.Now().Before(deadline) && !m.stopped() &&
		(m.role.Lead == m.id || m.role.Lead == raft.None) {
		m.progress.Wait()
	}
}

// tickLeader gives way if the disk hangs, and takes the next step towards the roster and the highest feature level.
func (m *member) tickLeader() {
	m.grantLeadership() // a handover may have timed out
	states := m.memberStates()
	if m.draining || m.stopping || m.transferring() {
		return
	}
	if m.stalled() && successor(m.members, states) != raft.None {
		m.logger.Error("the disk does not answer; giving way to another member")
		m.beginHandover(raft.None)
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
		_ = m.proposeChange(*next) // it is planned again at the next tick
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
	third := slices.IndexFunc(m.voters, func(id uint64) bool { return id != m.id && id != leader && m.reachable(id) })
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
