package replica

import (
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/internal/chans"
)

// Publishers answer their confirms with new messages. A sync that starts with the first of those makes the
// rest wait for it and then for their own, which halves the rate on a volume where a sync takes milliseconds.
// There the writer lingers until about as much has gathered as was confirmed, for at most the cost of one sync.
const (
	// slowSync is the cost from which lingering pays.
	slowSync = time.Millisecond
	// An append of up to smallAppend takes as long as any sync must.
	smallAppend = 64 << 10
	// maxSkips bounds how many batches go without, after lingering in vain.
	maxSkips = 64
)

type linger struct {
	// awaited is the size that the writer waits for, or 0.
	awaited atomic.Int64
	reached chan struct{}
	// busy is restarted by each write and commit.
	busy stopwatch

	// Only the writer uses the rest.
	expected       int64
	skips, backoff int
}

// gathered is told the size of the gathering batch.
func (l *linger) gathered(size int64) {
	if awaited := l.awaited.Load(); awaited > 0 && size >= awaited {
		chans.Signal(l.reached)
	}
}

// expectBatch is called after each write. What is unconfirmed then is what publishers will send again.
func (l *Leadership) expectBatch() {
	l.linger.expected = min(l.gathered.Load()+l.inFlight.Load(), maxBatchSize) / 16 * 15
	l.linger.busy.start()
}

// awaitBatch lingers, if a batch is due and that is worth it.
func (l *Leadership) awaitBatch(syncCost time.Duration) {
	s := &l.linger
	if syncCost < slowSync || !l.hasWanted() || l.gathered.Load() >= s.expected || s.busy.elapsed() >= syncCost {
		return
	}
	if s.skips > 0 {
		s.skips--
		return
	}
	s.awaited.Store(s.expected)
	defer s.awaited.Store(0)
	for l.gathered.Load() < s.expected {
		left := syncCost - s.busy.elapsed()
		if left <= 0 {
			// These publishers do not wait for confirms, or are slower than the disk.
			s.skips, s.backoff = s.backoff, min(2*s.backoff+1, maxSkips)
			return
		}
		select {
		case <-s.reached:
		case <-time.After(left):
		}
	}
	s.backoff /= 2
}

// maxSyncCost keeps a disk that stalls from making the writer linger for long.
const maxSyncCost = 10 * time.Millisecond

// noteSync follows the cost of a sync: quickly down, and slowly up, so that a rare slow one does not count.
func (m *member) noteSync(writes []write, took time.Duration) {
	size := 0
	for _, w := range writes {
		size += dataSize(w.entries)
	}
	switch {
	case size == 0: // There may have been no sync.
	case m.syncCost == 0, took < m.syncCost:
		m.syncCost = min(took, maxSyncCost)
	case size <= smallAppend:
		m.syncCost += (min(took, maxSyncCost) - m.syncCost) / 8
	}
}
