package queue

import (
	"maps"
	"slices"
)

// What follows is done to all of a queue's groups at once.

// regroup follows a change of GroupBy. The messages go back to the lanes, to be sorted by their new keys if they have any.
func (q *Queue) regroup() {
	if q.groups != nil {
		q.dissolveGroups()
	}
	q.groups = nil
	if q.settings.GroupBy == "" {
		return
	}
	q.groups = newGroups()
	if q.unacked > 0 {
		q.groups.census.awaited = true
		q.groups.census.watch()
	}
}

func (q *Queue) dissolveGroups() {
	for _, g := range q.groups.all {
		for g.head.Len() > 0 {
			e := g.head.PopFront()
			r := &q.lane(e.Priority).returned
			r.lower(e.Seq)
			r.loose = append(r.loose, e)
		}
		for i := 0; g.backlog != nil && i < len(g.backlog.pieces); i++ {
			q.returnPiece(g.backlog.pieces[i], g.backlog.mixed)
		}
	}
	for _, l := range q.lanes {
		l.spilledTo = 0
		q.readmit(l, 1)
	}
}

func (q *Queue) returnPiece(piece *Packed, mixed bool) {
	if !mixed {
		q.lane(piece.first.Priority).returned.insert(piece)
		return
	}
	runs := map[uint8]*Packed{}
	for e := range piece.All() {
		if runs[e.Priority] == nil {
			runs[e.Priority] = new(Packed)
		}
		runs[e.Priority].Push(e)
	}
	for priority, run := range runs {
		q.lane(priority).returned.insert(run)
	}
}

// eachHeadEntry calls change for every entry in the head of a group.
func (q *Queue) eachHeadEntry(change func(e *Entry)) {
	for _, g := range q.groups.all {
		for i := range g.head.Len() {
			change(g.head.At(i))
		}
		g.head.Shrink()
		q.review(g)
	}
}

// spillGroups is SpillHeads for the messages in groups.
func (q *Queue) spillGroups(s *Step, budget int) (spilled int) {
	var chosen []*Entry
	for _, g := range q.groups.all {
		for i := 0; i < g.head.Len() && spilled < budget; i++ {
			if e := g.head.At(i); e.Home() == InMemory {
				chosen = append(chosen, e)
				spilled += len(e.Message.Payload())
			}
		}
	}
	slices.SortFunc(chosen, func(a, b *Entry) int { return byPlace(*a, *b) })
	for _, e := range chosen {
		q.store(s, e)
	}
	return spilled
}

// purgeGroups removes the ready messages in groups. It comes when only deliveries still hold any.
//
// Groups interleave, so a record for each run of neighbours could mean one for each message.
// Instead the range of each lane is settled, but for the holders in it.
func (q *Queue) purgeGroups(s *Step) {
	gs := q.groups
	var ranges [256]*tail
	for e := range gs.entries {
		if e.Home() != InMemory {
			if ranges[e.Priority] == nil {
				ranges[e.Priority] = new(tail)
			}
			ranges[e.Priority].widen(span{e.Seq, e.Seq}, e.Home(), 1, int64(e.Size))
		}
		q.freeID(s, e.Seq)
		q.letGo(&e)
	}
	s.endRun()
	held := slices.Sorted(maps.Keys(gs.holders))
	for priority, t := range ranges {
		if t == nil {
			continue
		}
		for _, seq := range held {
			if t.from < seq && seq < t.last {
				t.skip(span{seq, seq})
			}
		}
		t.settle(s, Lane(q.id, uint8(priority)))
	}
	for _, g := range slices.Clone(gs.all) {
		g.head.Truncate(0)
		g.backlog = nil
		q.review(g)
	}
	gs.count = 0
}

// olderThan counts the messages in groups that are not known to have arrived after a time.
func (gs *groups) olderThan(time int64) (count int64) {
	for i := 0; gs != nil && i < len(gs.all); i++ {
		g := gs.all[i]
		if g.since > time {
			continue
		}
		old := g.depth()
		for at := range g.head.Len() {
			if m := g.head.At(at).Message; m != nil && m.Time() > time {
				old = int64(at)
				break
			}
		}
		count += old
	}
	return count
}

// suspectLast is SuspectLast for a message that has been sorted, and not handed out.
func (q *Queue) suspectLast() {
	g := q.groups.byID[q.groups.sortedInto]
	if g == nil || q.groups.sortedTo != q.lastSeq {
		return
	}
	if g.backlog != nil {
		l := q.lane(g.backlog.pieces[len(g.backlog.pieces)-1].last.Priority)
		l.horizon.inherited = max(l.horizon.inherited, q.lastSeq)
	} else if last := g.head.Len() - 1; last >= 0 && g.head.At(last).Seq == q.lastSeq {
		g.head.At(last).flags |= redelivered
	}
}
