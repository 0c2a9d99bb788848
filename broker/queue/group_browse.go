package queue

import (
	"slices"

	"github.com/warren-mq/warren/broker/internal/top"
)

// What follows looks at or removes chosen messages, wherever they stand in their groups.

// entriesIn is lane.entriesIn for the messages of one priority that are in groups.
func (gs *groups) entriesIn(priority uint8, numbers span, limit int) []Entry {
	picker := top.New(limit, func(a, b *Entry) int { return bySeq(*a, *b) })
	var e Entry
	for _, g := range gs.all {
		for e = range g.entriesFrom(numbers.from) {
			if e.Seq > numbers.to || !picker.Wants(&e) {
				break
			}
			if e.Priority == priority {
				picker.Offer(&e)
			}
		}
	}
	var found []Entry
	for _, e := range picker.Sorted() {
		found = append(found, *e)
	}
	return found
}

// byGroup divides the picks that have been sorted among their groups.
func (q *Queue) byGroup(p picks) map[*group]picks {
	if q.groups == nil {
		return nil
	}
	divided := map[*group]picks{}
	for _, b := range p {
		var digits [maxDigits]byte
		e := &b.Entries[0]
		if g := q.groups.byID[q.groups.idOf(q.settings.GroupBy.key(e.Message, digits[:0]), e.Priority)]; g != nil {
			divided[g] = append(divided[g], b)
		}
	}
	return divided
}

// countInGroups is lane.countReady for the messages in groups.
func (q *Queue) countInGroups(all picks) (count int) {
	for g, p := range q.byGroup(all) {
		for e := range g.entriesFrom(p[0].Entries[0].Seq) {
			if !p.within(e.Seq, Unlimited) {
				break
			}
			if p.has(e.Seq) {
				count++
			}
		}
	}
	return count
}

// takeOutOfGroups removes the entries of picked messages.
func (q *Queue) takeOutOfGroups(all picks) (taken []Entry) {
	for g, p := range q.byGroup(all) {
		before, first := len(taken), g.first()
		if first != nil && p.has(first.Seq) && g.holders == 0 {
			g.heldAt, g.attempts = 0, 0
		}
		taken = append(taken, g.head.takeOut(p)...)
		if g.backlog != nil {
			taken = append(taken, g.backlog.takeOut(p)...)
		}
		if g.backlog.len() == 0 {
			g.backlog = nil
		}
		q.groups.count -= int64(len(taken) - before)
		q.review(g)
	}
	return taken
}

func (b *backlog) takeOut(p picks) (taken []Entry) {
	b.memory = 0
	for i, piece := range b.pieces {
		b.pieces[i], taken = p.without(piece, taken)
		if b.pieces[i].Len() > 0 {
			b.memory += b.pieces[i].Memory()
		}
	}
	b.pieces = slices.DeleteFunc(b.pieces, func(piece *Packed) bool { return piece.Len() == 0 })
	b.count -= int64(len(taken))
	return taken
}

// unreadFirst returns the place of the oldest message in groups, if its arrival is not known. Otherwise it notes that arrival.
func (gs *groups) unreadFirst() (start Place, unread bool) {
	var oldest *Entry
	for _, g := range gs.all {
		if e := g.first(); e != nil && (oldest == nil || e.Seq < oldest.Seq) {
			oldest = e
		}
	}
	if oldest == nil {
		gs.arrival = firstArrival{}
		return Place{}, false
	}
	if oldest.Message != nil {
		gs.arrival = firstArrival{arrivalOf(oldest.Message), oldest.Seq}
	}
	return oldest.Place(), gs.arrival.start != oldest.Seq
}

// peekGrouped is Peek for a grouped queue. The messages in groups come before those that are unsorted.
func (q *Queue) peekGrouped(limit int, budget int64) []*Load {
	load := &Load{id: q.id}
	for i := 0; i < len(q.lanes) && limit > 0 && budget > 0; i++ {
		for _, e := range q.groups.entriesIn(q.lanes[i].priority, span{0, Unlimited}, limit) {
			if budget > 0 {
				load.addCopy(e)
				limit, budget = limit-1, budget-int64(e.Size)
			}
		}
	}
	if len(load.Entries) == 0 {
		return q.peekLanes(limit, budget)
	}
	return append([]*Load{load}, q.peekLanes(limit, budget)...)
}
