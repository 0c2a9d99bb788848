package replica

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
)

// MaxMembers is the size of the longest roster.
const MaxMembers = 9

func refused(format string, args ...any) error {
	return &control.Error{Code: 406, Reason: fmt.Sprintf(format, args...)}
}

// asLeader runs do under the member's lock, if this node leads.
func (r *Replica) asLeader(do func(*member) error) error {
	m := r.member.Load()
	if m == nil {
		return journal.ErrClosed
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.leads() || m.stopped() {
		return journal.ErrClosed
	}
	return do(m)
}

// Group is the leader's view of its group.
func (r *Replica) Group() (group control.Group, err error) {
	err = r.asLeader(func(m *member) error {
		commit := m.state.GetCommit()
		group = control.Group{
			ID: m.group, Term: m.state.GetTerm(), Commit: commit, Roster: slices.Clone(m.members.Roster),
			Level: uint32(m.store.Level()), LevelHeld: m.leadership.Load() != nil && m.levelHeld(),
		}
		if m.store.Level() < journal.MaxLevel {
			group.LevelReason = m.level.reason
		}
		for _, s := range m.memberStates() {
			group.Members = append(group.Members, control.Member{
				ID: strconv.FormatUint(s.id, 10), Address: s.address, Leader: s.leader, Voter: s.voter,
				Reachable: s.reachable, CaughtUp: s.caughtUp, Damaged: s.damaged, Lag: commit - min(commit, s.match),
				MaxLevel: uint32(s.offer.accepts),
			})
		}
		return nil
	})
	return group, err
}

// SetRoster commits the addresses that should be members.
func (r *Replica) SetRoster(roster []string) error {
	if r.config.Keys == nil {
		return refused("this broker has no cluster address; start it with --cluster-listen")
	}
	if err := CheckRoster(roster); err != nil {
		return refused("%v", err)
	}
	return r.asLeader(func(m *member) error {
		if err := m.awaitChange(); err != nil || slices.Equal(m.members.Roster, roster) {
			return err
		}
		return m.commitChange(m.members.withRoster(slices.Clone(roster)))
	})
}

// CheckRoster says why a list of addresses cannot be a roster.
func CheckRoster(roster []string) error {
	if len(roster) == 0 || len(roster) > MaxMembers {
		return fmt.Errorf("a roster has 1 to %d addresses, not %d", MaxMembers, len(roster))
	}
	for i, address := range roster {
		host, port, _ := net.SplitHostPort(address)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || len(host) > 255 || strings.ContainsFunc(host, unicode.IsSpace) {
			return fmt.Errorf("%.300q is not a HOST:PORT address", address)
		}
		if slices.Contains(roster[:i], address) {
			return fmt.Errorf("%q is listed twice", address)
		}
	}
	return nil
}

// TransferLeadership starts a handover to the member at that address or, if it is empty, to the best.
func (r *Replica) TransferLeadership(to string) error {
	return r.asLeader(func(m *member) error {
		states := m.memberStates()
		id := m.members.at(to)
		if to == "" {
			id = successor(m.members, states)
		}
		switch i := slices.IndexFunc(states, func(s memberState) bool { return s.id == id }); {
		case i < 0 && to == "":
			return refused("no other member can take over")
		case i < 0:
			return refused("%.300q is not a member", to)
		case states[i].leader:
		case !states[i].voter || !states[i].caughtUp:
			return refused("%s cannot take over until it is a voter and has caught up", states[i].address)
		case states[i].stalled:
			return refused("%s cannot take over, as its disk does not answer", states[i].address)
		default:
			m.beginHandover(id)
		}
		return nil
	})
}

// memberStates lists the members in the order of their ids. Only a leader knows them.
func (m *member) memberStates() []memberState {
	var states []memberState
	m.raft.WithProgress(func(id uint64, kind raft.ProgressType, progress tracker.Progress) {
		s := memberState{
			id: id, address: m.addressOf(id), match: progress.Match,
			leader: id == m.id, voter: kind == raft.ProgressTypePeer, reachable: m.reachable(id),
		}
		s.caughtUp = s.leader || s.reachable && progress.State == tracker.StateReplicate && s.match >= m.recent
		if s.leader {
			s.damaged, s.stalled = m.store.Damaged()+m.replica.damagedScratch() > 0, m.stalled()
			s.offer = levelOffer{supports: journal.MaxLevel, accepts: m.replica.config.maxLevel()}
		} else if remote := m.remotes[id]; remote != nil {
			s.damaged, s.stalled = s.reachable && remote.status.Damaged > 0, s.reachable && remote.status.Stalled > 0
			s.offer = remote.offer
		}
		states = append(states, s)
	})
	return states
}

func (m *member) proposeChange(c change) error {
	err := m.raft.ProposeConfChange(&raftpb.ConfChange{Type: &c.kind, NodeId: &c.id, Context: c.after.encode()})
	if err != nil {
		return journal.ErrClosed // Raft takes no proposals during a handover
	}
	m.advance()
	m.changed = m.last
	switch c.kind {
	case raftpb.ConfChangeAddLearnerNode:
		m.logger.Info("adding a learner", "member", c.after.Addresses[c.id], "id", c.id)
	case raftpb.ConfChangeAddNode:
		m.logger.Info("making a learner a voter", "member", c.after.Addresses[c.id], "id", c.id)
	case raftpb.ConfChangeRemoveNode:
		m.logger.Info("removing a member", "member", m.members.Addresses[c.id], "id", c.id)
	case raftpb.ConfChangeUpdateNode:
		m.logger.Info("recording addresses", "roster", c.after.Roster)
	}
	return nil
}

// changing says that a change of membership or of the feature level may be in flight.
// It asks Raft, which learns that an entry was applied a moment after the member does.
func (m *member) changing() bool { return m.changed > m.raft.BasicStatus().Applied }

// awaitChange waits until no change of membership is in flight, as Raft takes
// one at a time. It lets go of mu meanwhile.
func (m *member) awaitChange() error {
	for term := m.state.GetTerm(); m.leads() && m.state.GetTerm() == term && !m.stopped(); m.progress.Wait() {
		if !m.changing() {
			return nil
		}
	}
	return journal.ErrClosed
}

func (m *member) commitChange(c change) error {
	if err := m.proposeChange(c); err != nil {
		return err
	}
	return m.awaitChange()
}
