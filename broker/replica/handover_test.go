package replica

import (
	"testing"
	"time"

	"github.com/warren-mq/warren/test/poll"
)

func awaitWholeLog(t *testing.T, leader, follower *testNode) {
	m, id := leader.replica.Load().member.Load(), follower.view().ID
	poll.Until(t, "the follower has the whole log", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.hasLogUpTo(id, m.last)
	})
}

// transferUnheard has Raft transfer the leadership, and loses the message that says so.
func transferUnheard(from, to *testNode) {
	m, id := from.replica.Load().member.Load(), to.view().ID
	m.mu.Lock()
	defer m.mu.Unlock()
	remote := m.remotes[id]
	connected := remote.control
	remote.control = newLink(&m.cache.refs, 0)
	m.successor = id
	m.transfer()
	remote.control = connected
}

func TestATransferOutlivesALostMessage(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	leader, _ := g.leader(t)
	successor := g.except(leader)[0]
	awaitWholeLog(t, leader, successor)
	transferUnheard(leader, successor)
	poll.Until(t, "the successor leads", func() bool { return successor.view().Leading })
}

func TestATransferGoesToAnotherMemberIfTheSuccessorDies(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	leader, _ := g.leader(t)
	successor, third := g.except(leader)[0], g.except(leader)[1]
	awaitWholeLog(t, leader, successor)
	// While its lock is held, it cannot stand for election.
	dying := successor.replica.Load().member.Load()
	dying.mu.Lock()
	transferUnheard(leader, successor)
	successor.replica.Load().cancel()
	dying.mu.Unlock()
	successor.stop()
	poll.Until(t, "the third member leads", func() bool { return third.view().Leading })
}

// A new leader would otherwise wait for the sessions of a member that cannot know of it.
func TestAMemberThatIsHeardButHearsNothingIsNotReachable(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	leader, _ := g.leader(t)
	follower := g.except(leader)[0]
	m, deaf := leader.replica.Load().member.Load(), follower.replica.Load().member.Load()
	m.mu.Lock()
	remote := m.remotes[deaf.id]
	control, entries := remote.control, remote.entries
	remote.control, remote.entries = newLink(&m.cache.refs, 0), newLink(&m.cache.refs, 0)
	m.mu.Unlock()
	poll.Until(t, "the leader knows that it is not heard", func() bool {
		deaf.mu.Lock()
		deaf.remotes[m.id].lastContact = time.Time{} // as if the leeway had passed
		deaf.mu.Unlock()
		return !leader.replica.Load().Reachable(deaf.id)
	})
	m.mu.Lock()
	remote.control, remote.entries = control, entries
	m.mu.Unlock()
	poll.Until(t, "the member is reachable again", func() bool { return leader.replica.Load().Reachable(deaf.id) })
}
