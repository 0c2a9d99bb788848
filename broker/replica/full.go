package replica

import (
	"errors"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/internal/chans"
)

// The log has one order, so records that would free room cannot pass an entry that a full volume
// will not take. Publishers are blocked long before that, unless something else fills the volume.
// This file has the ways out, none of which touches a committed entry:
//
//   - A member that leads, or has no leader, gives up the entries that it has not stored, as a crash would.
//   - A leader that has stored an entry which no majority can store steps aside, so that the others drop it.
//   - A follower that the group has left behind is replaced, once the group's data would fit.

const (
	// fullRetry is how often an append is tried again on a full volume.
	fullRetry = 100 * time.Millisecond
	// fullTimeout is how long the store has to make room before the entries that do not fit are given up.
	// It is longer than stallTimeout, so that a member with room can take over first.
	fullTimeout = stallTimeout + time.Second
	// abstention is how long a leader that has stepped aside stays out of elections.
	abstention = 3 * time.Second
)

// errNoRoom reports entries that the member has given up storing.
var errNoRoom = errors.New("the volume has no room for the newest log entries")

// appendEntries waits while the volume is full, or gives up with errNoRoom.
func (m *member) appendEntries(state *raftpb.HardState, entries []*raftpb.Entry) error {
	for attempt := 0; ; attempt++ {
		err := m.store.Append(state, entries)
		if !errors.Is(err, store.ErrFull) {
			return err
		}
		if attempt == 0 {
			m.logger.Error("the volume is full; this node confirms nothing until it has room")
		}
		if m.writing.elapsed() > fullTimeout+m.replica.config.Leeway && dataSize(entries) > 0 {
			view, _ := m.replica.View()
			if view.Leading || view.Leader == "" {
				m.logger.Error("giving up unconfirmed records that the volume has no room for, so that consumers can free some")
				return errNoRoom
			}
			if m.replacementWouldFit() {
				m.replica.reportUnusable(errors.New("its volume is full of data that the group has since freed"))
			}
		}
		select {
		case <-m.ctx.Done():
			return nil
		case <-time.After(fullRetry):
		}
	}
}

// replacementWouldFit says that the leader's data takes less than half of what this member holds on to.
func (m *member) replacementWouldFit() bool {
	own := m.store.Usage().LiveBytes
	m.mu.Lock()
	defer m.mu.Unlock()
	leader := m.remotes[m.role.Lead]
	return leader != nil && leader.offer.supports >= journal.Level2 && int64(leader.status.LiveBytes) < own/2
}

// stepAsideIfNoMajorityStores restarts a leader whose followers' disks keep it from committing, and reports whether it does.
func (m *member) stepAsideIfNoMajorityStores(states []memberState) bool {
	stalled := 0
	for _, s := range states {
		if s.stalled && s.leader {
			return false
		}
		if s.stalled && s.voter {
			stalled++
		}
	}
	if stalled <= len(m.voters)/2 || m.state.GetCommit() == m.last {
		return false
	}
	if m.replica.abstaining.elapsed() == 0 {
		m.logger.Error("a majority of the group cannot store the newest records; stepping aside so that they are given up")
		m.replica.abstaining.start()
		chans.Signal(m.replica.restart)
	}
	return true
}

// abstains says that the member must not stand for election, as it has stepped aside.
func (m *member) abstains() bool {
	since := m.replica.abstaining.elapsed()
	if since > abstention+m.replica.config.Leeway {
		m.replica.abstaining.stop()
	}
	return since > 0
}

// runRestarts starts the member again from what is on disk, whenever it asks for that.
func (r *Replica) runRestarts() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.restart:
			r.fail(r.restartMember())
		}
	}
}

func (r *Replica) restartMember() error {
	r.identityMu.Lock()
	defer r.identityMu.Unlock()
	m := r.member.Load()
	if m.stopped() {
		return nil // The node is giving up this identity.
	}
	m.stop()
	return r.resume()
}
