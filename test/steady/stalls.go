package steady

import (
	"sync"
	"testing"
	"time"
)

// Stalls counts the times that the whole machine has stood still for so long that members
// may have given each other up. Each is a fault like any other, though no test asked for it.
type Stalls struct {
	tb    testing.TB
	limit time.Duration

	mu      sync.Mutex
	checked time.Time
	count   int
}

// WatchStalls counts those that are longer than the limit, until the test ends.
func WatchStalls(tb testing.TB, limit time.Duration) *Stalls {
	s := &Stalls{tb: tb, limit: limit, checked: time.Now()}
	var watching sync.WaitGroup
	tb.Cleanup(watching.Wait)
	watching.Go(func() {
		for tb.Context().Err() == nil {
			s.Count()
			time.Sleep(50 * time.Millisecond)
		}
	})
	return s
}

// Count includes a stall that has only just ended.
func (s *Stalls) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if gap := time.Since(s.checked); gap > s.limit {
		s.tb.Logf("the machine stood still for %v", gap.Round(time.Millisecond))
		s.count++
	}
	s.checked = time.Now()
	return s.count
}
