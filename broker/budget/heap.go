package budget

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// These are the parts of the memory limit, in percent, at which all but bystanders have an alarm, and at which
// they have one too. The pools keep well under both, so this only catches memory that was never charged.
const (
	heapShare          = 72
	bystanderHeapShare = 85
)

// HeapLimit is the MemoryInUse at which publishers are blocked.
func HeapLimit(memoryLimit int64) int64 { return memoryLimit / 100 * heapShare }

// MemoryInUse is the process's memory that the last garbage collection could not free.
func MemoryInUse() int64 {
	return sumMetrics("/gc/heap/live:bytes", "/memory/classes/heap/stacks:bytes")
}

func sumMetrics(first, second string) int64 {
	samples := []metrics.Sample{{Name: first}, {Name: second}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}

// AwaitCollector waits for a garbage collection if the heap is nearly full, and that would help. Work that makes
// garbage quickly calls it now and then, with no lock held: with much live memory it would outrun the collector.
func (b *Budget) AwaitCollector() {
	size, limit := sumMetrics("/memory/classes/heap/objects:bytes", "/memory/classes/heap/stacks:bytes"), b.config.MemoryLimit
	if size > HeapLimit(limit) && size-MemoryInUse() > limit/32 {
		runtime.GC()
	}
}

// heap asks for the garbage collections that Go would not start by itself.
type heap struct {
	trimmer
	// nextCollection spaces out those that see whether a full heap still is.
	nextCollection time.Time
}

// heapState is the heap as one review found it.
type heapState struct {
	inUse, memoryLimit int64
	heaviest           int64
}

// blocks reports whether an account that holds that much memory must wait.
func (h heapState) blocks(holds int64) bool {
	if isBystander(holds, h.heaviest, h.memoryLimit/16) {
		return h.inUse > h.memoryLimit/100*bystanderHeapShare
	}
	return h.inUse > HeapLimit(h.memoryLimit)
}

// check collects garbage if that is due, and measures the heap.
func (h *heap) check(memoryLimit, published int64) heapState {
	limit := HeapLimit(memoryLimit)
	if began := time.Now(); MemoryInUse() > limit && !began.Before(h.nextCollection) {
		// Pooled buffers outlive one collection.
		runtime.GC()
		runtime.GC()
		h.nextCollection = time.Now().Add(max(time.Second, 20*time.Since(began)))
	}
	size := sumMetrics("/memory/classes/heap/objects:bytes", "/memory/classes/heap/free:bytes")
	if began := time.Now(); h.due(began, published, size) {
		debug.FreeOSMemory()
		h.done(began, time.Now())
	}
	return heapState{inUse: MemoryInUse(), memoryLimit: memoryLimit}
}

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
