package replica

import (
	"time"

	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/broker/store/disk"
)

// Figures are what a node can measure of itself.
type Figures struct {
	Commit uint64
	Space  disk.Space
	Usage  store.Usage
}

// Figures measures this node. They are zero until it is in a group.
func (r *Replica) Figures() Figures {
	m := r.member.Load()
	if m == nil {
		return Figures{}
	}
	figures := Figures{Space: r.measureSpace(m.store), Usage: m.store.Usage()}
	figures.Usage.Damaged += r.damagedScratch()
	m.mu.Lock()
	defer m.mu.Unlock()
	figures.Commit = m.state.GetCommit()
	return figures
}

// WatchScratch counts damage to a leadership's scratch files as this member's. Nil ends that.
func (r *Replica) WatchScratch(scratch *store.Scratch) { r.scratch.Store(scratch) }

func (r *Replica) damagedScratch() int {
	if scratch := r.scratch.Load(); scratch != nil {
		return scratch.Damaged()
	}
	return 0
}

// DiskSpace describes the volume with the least room among the members that are
// running, so that publishers are blocked before any of them fills.
func (r *Replica) DiskSpace() (free, total int64) {
	m := r.member.Load()
	least := r.measureSpace(m.store)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, other := range m.remotes {
		if p := other.status; time.Since(other.lastContact) < linkTimeout && p.DiskTotal > 0 && int64(p.DiskFree) < least.Free {
			least = disk.Space{Free: int64(p.DiskFree), Total: int64(p.DiskTotal)}
		}
	}
	return least.Free, least.Total
}

// measureSpace falls back on the last measurement.
func (r *Replica) measureSpace(s *store.Store) disk.Space {
	if space, err := s.Space(); err == nil {
		r.space.Store(&space)
	}
	return *r.space.Load()
}
