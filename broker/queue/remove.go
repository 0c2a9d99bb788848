package queue

import (
	"slices"
	"sort"
)

// picks are the results of Pick for one lane, in order. Each has been read, and has one entry with its message.
type picks []*Browsing

func (p picks) search(seq uint64) int {
	return sort.Search(len(p), func(i int) bool { return p[i].Entries[0].Seq >= seq })
}

func (p picks) has(seq uint64) bool { return p.within(seq, seq) }

func (p picks) within(from, to uint64) bool {
	i := p.search(from)
	return i < len(p) && p[i].Entries[0].Seq <= to
}

func byLane(picked []*Browsing) map[uint8]picks {
	lanes := map[uint8]picks{}
	for _, b := range picked {
		lanes[b.priority] = append(lanes[b.priority], b)
	}
	for _, p := range lanes {
		slices.SortFunc(p, func(a, b *Browsing) int { return bySeq(a.Entries[0], b.Entries[0]) })
	}
	return lanes
}

// AreReady reports whether the messages that Pick has read are all still ready. None may be given twice.
func (q *Queue) AreReady(picked []*Browsing) bool {
	for priority, p := range byLane(picked) {
		l := q.findLane(priority)
		if l == nil || l.countReady(p)+q.countInGroups(p) < len(p) {
			return false
		}
	}
	return true
}

func (l *lane) countReady(p picks) (count int) {
	for _, b := range p {
		seq := b.Entries[0].Seq
		if at := l.head.search(seq); at < l.head.Len() && l.head.At(at).Seq == seq || l.inTail(b) {
			count++
		}
	}
	for _, e := range l.returned.loose {
		if p.has(e.Seq) {
			count++
		}
	}
	for _, run := range l.returned.packed {
		if !p.within(run.first.Seq, run.last.Seq) {
			continue
		}
		for e := range run.All() {
			if p.has(e.Seq) {
				count++
			}
		}
	}
	return count
}

// inTail reports whether a message was read from the tail, and is still there. An entry never joins a tail.
func (l *lane) inTail(b *Browsing) bool {
	return b.tail.count > 0 && l.tail.contains(b.Entries[0].Seq)
}

// RemoveReady ends messages for which AreReady holds, wherever they stand in the queue.
// No Load may be under way, since it could bring one of them back.
func (q *Queue) RemoveReady(s *Step, picked []*Browsing) {
	for priority, p := range byLane(picked) {
		l := q.findLane(priority)
		taken := slices.Concat(l.head.takeOut(p), l.returned.takeOut(p), q.takeOutOfGroups(p))
		for _, b := range p {
			e := b.Entries[0]
			q.adoptID(&b.Load, &e)
			if l.inTail(b) {
				e.Message = nil // That reference is the reader's.
				q.readyBytes -= l.tail.takeOut(&e)
				taken = append(taken, e)
			}
		}
		for i := range taken {
			q.ready--
			q.readyBytes -= int64(taken[i].Size)
			q.remove(s, &taken[i])
		}
		q.readmit(l, 1)
		l.arrival.start = 0 // The first may have gone from the tail, which still starts where it did.
	}
}

func (l *Entries) takeOut(p picks) (taken []Entry) {
	kept := l.search(p[0].Entries[0].Seq)
	for i := kept; i < l.Len(); i++ {
		if e := *l.At(i); p.has(e.Seq) {
			taken = append(taken, e)
		} else {
			*l.At(kept) = e
			kept++
		}
	}
	l.Truncate(kept)
	return taken
}

// without returns a run with no picked entries, and adds those to taken.
func (p picks) without(run *Packed, taken []Entry) (*Packed, []Entry) {
	if !p.within(run.first.Seq, run.last.Seq) {
		return run, taken
	}
	rest := new(Packed)
	for e := range run.All() {
		if p.has(e.Seq) {
			taken = append(taken, e)
		} else {
			rest.Push(e)
		}
	}
	return rest, taken
}

func (r *returned) takeOut(p picks) (taken []Entry) {
	old := *r
	*r = returned{packedRetries: old.packedRetries}
	for _, run := range old.packed {
		run, taken = p.without(run, taken)
		if run.Len() > 0 {
			r.insert(run)
		}
	}
	for _, e := range old.loose {
		if p.has(e.Seq) {
			taken = append(taken, e)
		} else {
			r.add([]Entry{e}, e.Seq)
		}
	}
	return taken
}

// takeOut removes a message from anywhere in the tail. After the last, it returns the bytes that no entry accounted for.
func (t *tail) takeOut(e *Entry) (unexplained int64) {
	t.subtract(e)
	if t.count == 0 {
		unexplained = t.bytes
		t.reset()
		return unexplained
	}
	at := len(t.except) - len(t.exceptFrom(e.Seq))
	if at > 0 && t.except[at-1].to+1 == e.Seq {
		t.except[at-1].to = e.Seq
	} else {
		t.except = slices.Insert(t.except, at, span{e.Seq, e.Seq})
	}
	return 0
}
