package core

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// trimmer gives back the pooled buffers that a burst leaves behind. Only a
// garbage collection empties a pool, and steady traffic never causes one.
type trimmer struct {
	published int64
	// owed is the collections to go: a buffer survives the first after its last use.
	owed int
	next time.Time
}

// due reports whether to trim now, given the bytes published so far and the heap's size.
func (t *trimmer) due(now time.Time, published, heap int64) bool {
	const worthwhile = 64 << 20
	if published != t.published {
		t.published, t.owed = published, 2
	}
	return t.owed > 0 && heap > worthwhile && !now.Before(t.next)
}

// done spaces trims out, so that they take a hundredth of the time at most.
func (t *trimmer) done(began, ended time.Time) {
	t.owed--
	t.next = ended.Add(max(3*time.Second, 100*ended.Sub(began)))
}

func (t *trimmer) run(published int64) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}}
	metrics.Read(heap)
	if began := time.Now(); t.due(began, published, int64(heap[0].Value.Uint64()+heap[1].Value.Uint64())) {
		debug.FreeOSMemory()
		t.done(began, time.Now())
	}
}
