package queue

import (
	"cmp"
	"slices"
)

// returned holds the entries that came back to a lane, and belong behind the first of its head.
// Each could cost a shift of the whole head, so they join it together, when the earliest of them
// is next. If they are many they are packed, so that millions can come back at once.
type returned struct {
	loose []Entry
	// packed lists sorted runs, the one with the earliest entry last.
	packed []*Packed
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
	if r.earliest == 0 || earliest < r.earliest {
		r.earliest = earliest
	}
	r.loose = append(r.loose, entries...)
	if len(r.loose) < packAt {
		return
	}
	slices.SortFunc(r.loose, bySeq)
	run := new(Packed)
	for _, e := range r.loose {
		run.Push(e)
	}
	r.loose = nil
	r.insert(run)
}

func (r *returned) insert(run *Packed) {
	at, _ := slices.BinarySearchFunc(r.packed, run, func(a, b *Packed) int { return cmp.Compare(b.first.Seq, a.first.Seq) })
	r.packed = slices.Insert(r.packed, at, run)
	r.packedMemory += run.Memory()
}

// take removes the earliest entry and some others, in no set order.
func (r *returned) take() []Entry {
	taken := r.loose
	r.loose, r.earliest = nil, 0
	if len(r.packed) == 0 {
		return taken
	}
	last := len(r.packed) - 1
	run := r.packed[last]
	r.packed[last], r.packed = nil, r.packed[:last]
	r.packedMemory -= run.Memory()
	for range min(run.Len(), unpackAtOnce) {
		taken = append(taken, run.Pop())
	}
	if run.Len() > 0 {
		r.insert(run)
	}
	if len(r.packed) > 0 {
		r.earliest = r.packed[len(r.packed)-1].first.Seq
	}
	return taken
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
