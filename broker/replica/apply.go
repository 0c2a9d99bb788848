package replica

import (
	"fmt"
	"math"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/warren-mq/warren/broker/store"
)

// runApplier applies committed entries for the goroutines that have more urgent work.
func (m *member) runApplier() {
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-m.wakeApply:
		}
		m.mu.Lock()
		err := m.applyCommitted()
		m.mu.Unlock()
		if err != nil {
			m.replica.fail(err)
			return
		}
	}
}

// applyCommitted applies the entries that Raft has committed, unless another
// goroutine is doing so. The one that learns of a commit calls it if it has
// nothing else to do, which saves waking the applier. It lets go of mu meanwhile.
func (m *member) applyCommitted() error {
	if m.applying {
		return nil
	}
	m.applying = true
	defer func() { m.applying = false }()
	for len(m.applies) > 0 && !m.stopped() {
		message := m.applies[0]
		m.applies[0], m.applies = nil, m.applies[1:]
		m.cache.applying = message.Entries
		for _, entry := range message.Entries {
			if err := m.apply(entry); err != nil {
				return fmt.Errorf("applying log entry %d: %w", entry.GetIndex(), err)
			}
		}
		for _, response := range message.Responses {
			m.step(response)
		}
		m.cache.applying, m.cache.applied = nil, max(m.cache.applied, m.applied)
		m.advance()
		m.cache.trim(m.sent())
		if m.view.Level != m.store.Level() {
			m.publishView()
		}
		m.campaignIfAlone()
		m.grantLeadership()
		m.progress.Broadcast()
	}
	return nil
}

func (m *member) apply(entry *raftpb.Entry) (err error) {
	index := entry.GetIndex()
	if index <= m.restored.Load() {
		return nil // A snapshot has overtaken it.
	}
	if entry.GetType() == raftpb.EntryNormal {
		m.mu.Unlock()
		err = m.store.Apply(entry)
		m.mu.Lock()
	} else {
		err = m.applyChange(entry)
	}
	if err != nil {
		return err
	}
	m.applied = max(m.applied, index)
	if len(m.proposed) > 0 && m.proposed[0] == index {
		m.proposed = m.proposed[1:]
		m.leadership.Load().commit(len(entry.Data))
	} else if leadership := m.leadership.Load(); leadership != nil {
		leadership.RaiseLevel(m.store.Level()) // The entry was the member's own, and may have raised it.
	}
	return nil
}

func (m *member) applyChange(entry *raftpb.Entry) error {
	var change raftpb.ConfChange
	if err := proto.Unmarshal(entry.Data, &change); err != nil {
		return err
	}
	members := store.Membership{Conf: m.raft.ApplyConfChange(&change), Roster: change.Context}
	if err := m.store.ApplyMembership(entry.GetIndex(), members); err != nil {
		return err
	}
	if err := m.setMembership(members); err != nil {
		return err
	}
	// The commit index reaches the disk with the next entry. Without one, a
	// restart could leave this member waiting for the vote of one that has gone.
	_ = m.raft.Propose(nil) // Only a leader's is taken, and that is enough.
	m.advance()
	m.publishView()
	return nil
}

// sent is the last entry that has gone to every follower that keeps up.
func (m *member) sent() uint64 {
	sent := uint64(math.MaxUint64)
	if m.leads() && len(m.remotes) > 0 {
		m.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
			if id != m.id && progress.State == tracker.StateReplicate {
				sent = min(sent, progress.Match)
			}
		})
	}
	return sent
}
