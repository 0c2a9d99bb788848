package replica

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// startFetch reads old entries for a follower without holding mu, and then has Raft send them.
func (m *member) startFetch(f *fetch) {
	m.workers.Go(func() {
		entries, _ := m.store.Entries(f.first, f.limit, fetchSize) // The store reports damage, and the follower gets a snapshot.
		m.mu.Lock()
		defer m.mu.Unlock()
		f.entries, f.done = entries, true
		for id, next := range m.nextIndexes() {
			// An answer to a heartbeat is what prompts Raft to send to a follower that is behind.
			if f.covers(next) && m.reachable(id) {
				m.step(&raftpb.Message{Type: raftpb.MsgHeartbeatResp.Enum(), From: &id, To: &m.id, Term: m.state.Term})
			}
		}
		m.advance()
	})
}

// nextIndexes maps each follower to the entry that it is to be sent next. It is empty unless this member leads.
func (m *member) nextIndexes() map[uint64]uint64 {
	next := map[uint64]uint64{}
	if m.leads() {
		m.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
			if id != m.id && progress.State != tracker.StateSnapshot {
				next[id] = progress.Next
			}
		})
	}
	return next
}
