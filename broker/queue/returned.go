package queue

import (
	"container/heap"
	"slices"
)

// returned holds the entries that came back to a lane, and belong behind the first of its head.
// Each could cost a shift of the whole head, so they join it together, when the earliest of them
// is next. If they are many they are packed, so that millions can come back at once.
type returned struct {
	loose []Entry
	// packed lists sorted runs, and packedRetries is about how many of their entries have attempts.
	packed        runHeap
	packedRetries int
	// earliest is the lowest Seq of them all, or 0 if there is none.
	earliest uint64
	// packedMemory is what the runs take.
	packedMemory int64
}

const (
	packAt = 4096
	// unpackAtOnce is about as many as one read from storage is for.
	unpackAtOnce = 1024
)

func (r *returned) add(entries []Entry, earliest uint64) {
	r.lower(earliest)
	r.loose = append(r.loose, entries...)
	if len(r.loose) < packAt {
		return
	}
	slices.SortFunc(r.loose, bySeq)
	run := new(Packed)
	for _, e := range r.loose {
		run.Push(e)
		r.packedRetries += int(min(e.Attempts, 1))
	}
	r.loose = nil
	r.insert(run)
}

// lower takes note of an entry that is being added.
func (r *returned) lower(seq uint64) {
	if r.earliest == 0 || seq < r.earliest {
		r.earliest = seq
	}
}

func (r *returned) insert(run *Packed) {
	r.lower(run.first.Seq)
	heap.Push(&r.packed, run)
	r.packedMemory += run.Memory()
}

// take removes the earliest entry and some others, in no set order.
// Runs may interleave, so it merges them, and only their earliest entries join the head.
func (r *returned) take() []Entry {
	taken := r.loose
	r.loose, r.earliest = nil, 0
	for n := 0; n < unpackAtOnce && len(r.packed) > 0; n++ {
		run := r.packed[0]
		r.packedMemory -= run.Memory()
		e := run.Pop()
		taken, r.packedRetries = append(taken, e), max(r.packedRetries-int(min(e.Attempts, 1)), 0)
		if run.Len() == 0 {
			heap.Pop(&r.packed)
		} else {
			r.packedMemory += run.Memory()
			heap.Fix(&r.packed, 0)
		}
	}
	if len(r.packed) > 0 {
		r.earliest = r.packed[0].first.Seq
	} else {
		r.packed, r.packedRetries = nil, 0
	}
	return taken
}

// runHeap has the run with the earliest entry on top.
type runHeap []*Packed

func (h *runHeap) Len() int           { return len(*h) }
func (h *runHeap) Less(i, j int) bool { return (*h)[i].first.Seq < (*h)[j].first.Seq }
func (h *runHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *runHeap) Push(run any)       { *h = append(*h, run.(*Packed)) }

func (h *runHeap) Pop() any {
	last := len(*h) - 1
	run := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return run
}

// readmit moves returned entries to their places in a lane's head, until its first n are the lane's first.
func (q *Queue) readmit(l *lane, n int) {
	for l.returned.earliest != 0 && (l.head.Len() < n || l.returned.earliest < l.head.At(n-1).Seq) {
		entries := l.returned.take()
		for i := range entries {
			// The time to live may have been edited meanwhile.
			q.resetDeadline(&entries[i])
		}
		l.head.merge(entries)
	}
}
