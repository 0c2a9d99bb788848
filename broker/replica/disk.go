package replica

import (
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/broker/store/disk"
)

// stallTimeout is how long the disk may keep a member waiting before it is no longer fit to lead.
// With the handover that follows, clients are served again after about five seconds.
const stallTimeout = 4 * time.Second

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

// OpenScratch opens a leadership's scratch files. Until CloseScratch has
// returned, their damage and their stalls count as this member's.
func (r *Replica) OpenScratch(path string) (*store.Scratch, error) {
	r.scratchBusy.start()
	defer r.scratchBusy.stop()
	scratch, err := store.OpenScratch(path, store.Options{Logger: r.config.Logger, CacheSize: r.config.Store.CacheSize})
	r.scratch.Store(scratch)
	return scratch, err
}

// CloseScratch removes what OpenScratch opened.
func (r *Replica) CloseScratch() error {
	r.scratchBusy.start()
	defer r.scratchBusy.stop()
	return r.scratch.Swap(nil).Close()
}

func (r *Replica) damagedScratch() int {
	if scratch := r.scratch.Load(); scratch != nil {
		return scratch.Damaged()
	}
	return 0
}

// stalled says that the disk has kept some work waiting for too long, because it hangs or is full.
func (m *member) stalled() bool {
	longest := max(m.store.Stalled(), m.writing.elapsed(), m.releasing.elapsed(), m.replica.scratchBusy.elapsed())
	if scratch := m.replica.scratch.Load(); scratch != nil {
		longest = max(longest, scratch.Stalled())
	}
	return longest > stallTimeout+m.replica.config.Leeway
}

// stopwatch times one piece of work at a time, for another goroutine to read.
type stopwatch struct {
	started atomic.Int64 // as a time since epoch, or 0
}

// epoch lets a reading of the monotonic clock be kept as a number.
var epoch = time.Now()

func (s *stopwatch) start() { s.started.Store(int64(time.Since(epoch))) }

func (s *stopwatch) stop() { s.started.Store(0) }

// elapsed is zero while the stopwatch is stopped.
func (s *stopwatch) elapsed() time.Duration {
	if started := s.started.Load(); started != 0 {
		return time.Since(epoch) - time.Duration(started)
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
		if s := other.status; time.Since(other.lastContact) < linkTimeout && s.DiskTotal > 0 && int64(s.DiskFree) < least.Free {
			least = disk.Space{Free: int64(s.DiskFree), Total: int64(s.DiskTotal)}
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

// refreshSpace measures the volume in the background, since even that can hang.
func (m *member) refreshSpace() {
	if m.measuring.CompareAndSwap(false, true) {
		m.workers.Go(func() {
			defer m.measuring.Store(false)
			m.replica.measureSpace(m.store)
			m.replica.liveBytes.Store(m.store.Usage().LiveBytes)
		})
	}
}
