package replica

import (
	"testing"
	"testing/synctest"
	"time"
)

const testSyncCost = 4 * time.Millisecond

// cycle plays the writer for one batch, and returns its size and how long it lingered.
func cycle(l *Leadership, syncCost time.Duration) (size int, lingered time.Duration) {
	began := time.Now()
	l.awaitBatch(syncCost)
	lingered = time.Since(began)
	size = len(l.take())
	time.Sleep(syncCost)
	l.expectBatch()
	l.commit(size)
	return size, lingered
}

func putWanted(l *Leadership, count int) {
	for range count {
		l.want(put(l, 1))
	}
}

func TestASlowSyncAwaitsTheRestOfAWindow(t *testing.T) {
	for _, syncCost := range []time.Duration{testSyncCost, slowSync / 2} {
		synctest.Test(t, func(t *testing.T) {
			l := newLeadership(nil, make(chan struct{}, 1))
			putWanted(l, 32)
			window, _ := cycle(l, syncCost)
			putWanted(l, 1)
			time.AfterFunc(syncCost/4, func() { putWanted(l, 31) })
			size, lingered := cycle(l, syncCost)
			if slow := syncCost >= slowSync; (size == window) != slow || lingered > syncCost/4 {
				t.Errorf("with syncs of %v, it took %d bytes of %d after %v", syncCost, size, window, lingered)
			}
		})
	}
}

func TestLingeringInVainBecomesRare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLeadership(nil, make(chan struct{}, 1))
		const batches = 400
		var total time.Duration
		for i := range batches {
			putWanted(l, 4-i%4)
			_, lingered := cycle(l, testSyncCost)
			total += lingered
			if lingered > testSyncCost {
				t.Fatalf("it lingered for %v", lingered)
			}
		}
		if total == 0 || total > batches*testSyncCost/25 {
			t.Errorf("it lingered for %v in all", total)
		}
	})
}
