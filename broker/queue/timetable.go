package queue

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"slices"
)

// timetable holds delayed entries, and gives them up in the order that they are due.
//
// It is a heap of sorted groups. An entry starts as a group of its own, and those
// that hold no message are packed together now and then, at about 7 bytes each.
type timetable struct {
	groups groupHeap
	count  int
	bytes  int64 // of the bodies
	// added counts the entries since the last packing.
	added int
}

// group is an entry, and those that follow it, each packed as its difference from the one before.
type group struct {
	first Entry
	rest  []byte
	read  int // how much of rest has been taken
}

// packEvery is how many entries are gathered before they are packed.
const packEvery = 4096

func byDue(a, b Entry) int {
	if a.deadline != b.deadline {
		return cmp.Compare(a.deadline, b.deadline)
	}
	return bySeq(a, b)
}

// due is when the first entry is due, or Unlimited.
func (t *timetable) due() int64 {
	if t.count == 0 {
		return Unlimited
	}
	return t.groups[0].first.deadline
}

func (t *timetable) add(e Entry) {
	t.groups = append(t.groups, group{first: e})
	heap.Fix(&t.groups, len(t.groups)-1)
	t.count++
	t.bytes += int64(e.Size)
	// Packing looks at every group, so with many it waits longer.
	if t.added++; t.added >= max(packEvery, len(t.groups)/2) {
		t.pack()
	}
}

// take removes the first entry.
func (t *timetable) take() Entry {
	first := t.groups[0].first
	t.bytes -= int64(first.Size)
	if t.count--; t.count == 0 {
		*t = timetable{}
		return first
	}
	if !t.groups[0].advance() {
		last := len(t.groups) - 1
		t.groups[0], t.groups[last] = t.groups[last], group{}
		if t.groups = t.groups[:last]; last < cap(t.groups)/4 && last > packEvery {
			t.groups = slices.Clone(t.groups) // gives back what a burst took
		}
	}
	heap.Fix(&t.groups, 0)
	return first
}

// drain removes every entry. Neighbours come together, so that their settlements merge.
func (t *timetable) drain(visit func(*Entry)) {
	t.pack()
	var entries []Entry
	for _, g := range t.groups {
		for entries = append(entries[:0], g.first); g.advance(); {
			entries = append(entries, g.first)
		}
		slices.SortFunc(entries, bySeq)
		for i := range entries {
			visit(&entries[i])
		}
	}
	*t = timetable{}
}

// pack makes one group of the lone entries that hold no message.
func (t *timetable) pack() {
	lone := make([]Entry, 0, min(t.added, len(t.groups)))
	t.groups = slices.DeleteFunc(t.groups, func(g group) bool {
		packable := g.rest == nil && g.first.Message == nil
		if packable {
			lone = append(lone, g.first)
		}
		return packable
	})
	if len(lone) > 0 {
		slices.SortFunc(lone, byDue)
		t.groups = append(t.groups, newGroup(lone))
	}
	heap.Init(&t.groups)
	t.added = 0
}

func newGroup(entries []Entry) group {
	var rest []byte
	for i, e := range entries[1:] {
		before := &entries[i]
		for _, n := range [...]int64{e.deadline - before.deadline, int64(e.Seq - before.Seq), int64(e.Size) - int64(before.Size), int64(e.Attempts)} {
			rest = binary.AppendVarint(rest, n)
		}
		rest = append(rest, e.Priority, e.flags)
	}
	return group{first: entries[0], rest: slices.Clone(rest)}
}

// advance replaces first with the next entry, and reports whether there was one.
func (g *group) advance() bool {
	if g.rest == nil {
		return false
	}
	next := func() int64 {
		n, size := binary.Varint(g.rest[g.read:])
		g.read += size
		return n
	}
	e := &g.first
	e.deadline += next()
	e.Seq += uint64(next())
	e.Size += uint32(next())
	e.Attempts = uint16(next())
	e.Priority, e.flags = g.rest[g.read], g.rest[g.read+1]
	// A few long delays must not keep the whole group's memory.
	if g.read += 2; g.read > len(g.rest)/2 {
		g.rest, g.read = append([]byte(nil), g.rest[g.read:]...), 0
	}
	return true
}

type groupHeap []group

func (h *groupHeap) Len() int           { return len(*h) }
func (h *groupHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *groupHeap) Less(i, j int) bool { return byDue((*h)[i].first, (*h)[j].first) < 0 }

// Push and Pop would box each group, so add and take use heap.Fix instead.
func (*groupHeap) Push(any) { panic("unused") }
func (*groupHeap) Pop() any { panic("unused") }
