package queue

import "slices"

// Place is where a message is in its queue. It keeps that place for as long as it is in it.
type Place struct {
	Priority uint8
	Seq      uint64
}

// Place is where the entry's message is.
func (e *Entry) Place() Place { return Place{e.Priority, e.Seq} }

// LastSeq is the number of the newest message.
func (q *Queue) LastSeq() uint64 { return q.lastSeq }

func (q *Queue) findLane(priority uint8) *lane {
	for _, l := range q.lanes {
		if l.priority == priority {
			return l
		}
	}
	return nil
}

// Browsing is a request to read copies of some neighbouring ready messages.
type Browsing struct {
	Load
	// end is the last number that it covers, unless its budget runs out first.
	end uint64
}

// maxBrowsed bounds the entries that are copied while the queue is locked.
const maxBrowsed = 1024

// Browse returns a request for the first ready messages from a place on, by priority and then in order, up to about
// that many bytes and at least one. It leaves out those numbered after until, and is nil if none is left. Nothing is taken.
func (q *Queue) Browse(from Place, until uint64, budget int64) *Browsing {
	for _, l := range q.lanes {
		if l.priority > from.Priority {
			continue
		}
		if l.priority < from.Priority {
			from = Place{Priority: l.priority}
		}
		if b := q.browseLane(l, span{from.Seq, until}, budget); b != nil {
			return b
		}
	}
	return nil
}

// Pick is Browse for the one message at a place, which RemoveReady can then take.
func (q *Queue) Pick(at Place) *Browsing {
	l := q.findLane(at.Priority)
	if l == nil {
		return nil
	}
	b := q.browseLane(l, span{at.Seq, at.Seq}, 1)
	if b != nil {
		b.ids = q.beginLoadLookup()
	}
	return b
}

// browseLane reads from the entries or from the tail, whichever comes first, as far as the next of the other kind.
func (q *Queue) browseLane(l *lane, numbers span, budget int64) *Browsing {
	b := &Browsing{Load: Load{id: q.id, priority: l.priority, budget: budget}}
	limit := int(min(budget/entryCost+1, maxBrowsed))
	var entries []Entry
	if q.groups != nil {
		entries = q.groups.entriesIn(l.priority, numbers, limit) // They all came before those of the lane.
	}
	if len(entries) == 0 {
		entries = l.entriesIn(numbers, limit)
	}
	stored := span{max(numbers.from, l.tail.from), min(numbers.to, l.tail.last)}
	hasStored := l.tail.count > 0 && stored.from <= stored.to
	if hasStored && (len(entries) == 0 || stored.from < entries[0].Seq) {
		if len(entries) > 0 {
			stored.to = min(stored.to, entries[0].Seq-1)
		}
		b.tail, b.end = l.tail, stored.to
		b.tail.from, b.tail.last = stored.from, stored.to
		b.tail.except = l.tail.exceptIn(stored)
		return b
	}
	for _, e := range entries {
		if len(b.Entries) > 0 && (budget < int64(e.Size) || hasStored && e.Seq > stored.from) {
			break
		}
		b.addCopy(e)
		b.end, budget = e.Seq, budget-int64(e.Size)
	}
	if len(b.Entries) == 0 {
		return nil
	}
	return b
}

// Next is where to go on from, after a Read that came once the queue's records were committed.
func (b *Browsing) Next() Place {
	if len(b.Entries) == 0 {
		return Place{b.priority, b.end + 1}
	}
	return Place{b.priority, b.Entries[len(b.Entries)-1].Seq + 1}
}

// exceptIn returns a copy of the exceptions that touch some numbers.
func (t *tail) exceptIn(numbers span) (except []span) {
	for _, s := range t.exceptFrom(numbers.from) {
		if s.from > numbers.to {
			break
		}
		except = append(except, s)
	}
	return except
}

// entriesIn returns, in order, the first of the lane's entries that have those numbers.
func (l *lane) entriesIn(numbers span, limit int) (found []Entry) {
	add := func(e Entry) {
		if numbers.from <= e.Seq && e.Seq <= numbers.to {
			found = append(found, e)
		}
	}
	keepFirst := func() {
		slices.SortFunc(found, bySeq)
		if len(found) >= limit {
			found = found[:limit]
			numbers.to = found[limit-1].Seq
		}
	}
	start := l.head.search(numbers.from)
	for i := start; i < min(l.head.Len(), start+limit); i++ {
		add(*l.head.At(i))
	}
	for _, e := range l.returned.loose {
		add(e)
	}
	keepFirst()
	for _, run := range l.returned.packed {
		if run.first.Seq <= numbers.to && run.last.Seq >= numbers.from {
			for e := range run.All() {
				add(e)
			}
			keepFirst()
		}
	}
	return found
}
