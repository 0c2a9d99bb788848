package queue

import "slices"

// lane holds the ready messages of one priority: a head of entries, and behind
// it a tail that is only a range of stored messages.
type lane struct {
	priority uint8
	head     Entries // sorted
	tail     tail
	returned returned
	horizon  horizon
	// oldest is when its first message had arrived, as of the last time that it was evicted from memory.
	oldest int64
	// arrival is for Oldest.
	arrival firstArrival
	// spilledTo is how far SpillHeads has come.
	spilledTo uint64
}

func (q *Queue) lane(priority uint8) *lane {
	i := 0
	for ; i < len(q.lanes) && q.lanes[i].priority >= priority; i++ {
		if q.lanes[i].priority == priority {
			return q.lanes[i]
		}
	}
	q.lanes = slices.Insert(q.lanes, i, &lane{priority: priority})
	return q.lanes[i]
}

func (l *lane) empty() bool { return l.head.Len() == 0 && l.tail.count == 0 }

// first returns the lane's next entry, or nil if it is empty or has to be read to know it.
func (l *lane) first() *Entry {
	if l.head.Len() == 0 {
		return nil
	}
	// After a restart, a message that had come back can lie beyond the start of the tail.
	if e := l.head.At(0); e.deadline != unknownDeadline && (l.tail.count == 0 || e.Seq < l.tail.from) {
		return e
	}
	return nil
}

// putBack returns entries to their places.
func (l *lane) putBack(entries []Entry) {
	earliest := slices.MinFunc(entries, bySeq).Seq
	if l.head.Len() == 0 || earliest < l.head.At(0).Seq {
		l.head.merge(entries)
		return
	}
	l.returned.add(entries, earliest)
}

func (q *Queue) pop(l *lane) Entry {
	e := l.head.PopFront()
	if l.returned.earliest != 0 {
		q.readmit(l, 1)
	}
	q.taken++
	q.ready--
	q.readyBytes -= int64(e.Size)
	return e
}

// inTurn returns the lanes in the order that the next message is looked for.
//
// That is by priority, except on a quorum queue with no x-max-priority. There every third
// message is the older of the two lanes' first, so that normal ones are never starved.
func (q *Queue) inTurn() []*lane {
	if len(q.lanes) != 2 || q.taken%3 != 2 || !q.settings.sharesTurns() {
		return q.lanes
	}
	high, normal := q.lanes[0].first(), q.lanes[1].first()
	if high == nil || normal != nil && high.Seq < normal.Seq {
		return q.lanes
	}
	if q.swapped == nil {
		q.swapped = new([2]*lane)
	}
	*q.swapped = [2]*lane{q.lanes[1], q.lanes[0]}
	return q.swapped[:]
}

// front returns the lane with the next message, or nil.
func (q *Queue) front() *lane {
	for _, l := range q.inTurn() {
		if !l.empty() {
			return l
		}
	}
	return nil
}
