package replica

import (
	"time"

	"go.etcd.io/raft/v3"

	"github.com/warren-mq/warren/broker/journal"
)

// View is what a node knows of its group.
type View struct {
	// Group is empty until the node has started or joined one.
	Group string
	ID    uint64
	Term  uint64
	// Leader is the leader's address. It is empty when there is none, and on a broker without a cluster address.
	Leader  string
	Leading bool
	// Quorate says that the node hears from a majority, so that an election can succeed.
	Quorate bool
	// CaughtUp says that it is a member that leads, or follows closely.
	CaughtUp bool
	// Level is the feature level of the node's data.
	Level journal.Level
}

// View returns the current view, and a channel that is closed when it changes.
func (r *Replica) View() (View, <-chan struct{}) {
	r.viewMu.Lock()
	defer r.viewMu.Unlock()
	return r.view, r.viewChanged
}

func (r *Replica) setView(view View) {
	r.viewMu.Lock()
	defer r.viewMu.Unlock()
	close(r.viewChanged)
	r.view, r.viewChanged = view, make(chan struct{})
}

func (m *member) publishView() {
	view := View{
		Group: m.group, ID: m.id, Term: m.state.GetTerm(), Level: m.store.Level(),
		Leading: m.leads(), Quorate: m.quorate(), CaughtUp: m.leads(),
	}
	if m.role.Lead != raft.None {
		view.Leader = m.addressOf(m.role.Lead)
	}
	if leader := m.remotes[m.role.Lead]; leader != nil {
		view.CaughtUp = m.members.has(m.id) && leader.status.Recent > 0 && m.applied >= leader.status.Recent
	}
	if view.Quorate && m.role.Lead == raft.None && len(m.voters) > 1 && m.timer == nil {
		m.campaignEarly()
	}
	if view == m.view || m.stopped() {
		return
	}
	m.view = view
	m.replica.setView(view)
}

func (m *member) addressOf(id uint64) string {
	if remote := m.remotes[id]; remote != nil {
		return remote.address
	}
	if id == m.id {
		return m.replica.config.Address
	}
	return ""
}

func (m *member) reachable(id uint64) bool {
	remote := m.remotes[id]
	return id == m.id || remote != nil && time.Since(remote.lastContact) < electionTimeout+m.replica.config.Leeway
}

func (m *member) quorate() bool {
	reachable := 0
	for _, id := range m.voters {
		if m.reachable(id) {
			reachable++
		}
	}
	return reachable > len(m.voters)/2
}
