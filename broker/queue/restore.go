package queue

import "github.com/warren-mq/warren/broker/journal"

// Restore takes over the messages that a queue has in the log. Nothing is read, however many they are.
func (q *Queue) Restore(lanes []journal.LaneInfo) {
	for _, info := range lanes {
		q.restoreLane(info, InLog)
	}
}

func (q *Queue) restoreLane(info journal.LaneInfo, home Home) *lane {
	l := q.lane(uint8(info.ID))
	q.lastSeq = max(q.lastSeq, info.Last)
	if ready, bytes := info.Count-info.Delayed, info.Weight-info.DelayedWeight; ready > 0 {
		// A read of the tail passes over the delayed messages in its range.
		l.tail.widen(span{info.First, info.Last}, home, ready, bytes)
		q.ready += ready
		q.readyBytes += bytes
	}
	if info.Delayed > 0 {
		if q.groups != nil {
			q.groups.beginCensus().searched = false
		}
		list := q.delayed.list(info.ID, home)
		list.boundary, list.far, list.farBytes = journal.DueKey{}, info.Delayed, info.DelayedWeight
		q.delayed.count += info.Delayed
		q.delayed.bytes += info.DelayedWeight
	}
	return l
}

// RestoreIDs takes over a set of ids that the queue has stored. None is read. It comes after Restore.
func (q *Queue) RestoreIDs(info journal.IDSetInfo, home Home, now int64) {
	t := q.idTable(info.Kind, home)
	t.count = info.Count
	// Any of them may have expired, but serving comes first.
	t.sweep.soonest, t.sweep.ended = now, now
	if info.Kind == journal.HeldID {
		// An id may have outlived its message, and must not pass to a new one of the same number.
		q.lastSeq = max(q.lastSeq, info.Highest)
		t.sweep.wanted = t.count > q.Counts().Held()
	}
}
