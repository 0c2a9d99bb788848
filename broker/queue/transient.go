package queue

import (
	"iter"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
)

// Before a planned change of leader every transient message is given a home in scratch,
// which the next leader inherits. What scratch cannot tell it goes in a TransientLane.

// TransientLane describes the transient messages of a lane. Its JSON is part of the on-disk format.
type TransientLane struct {
	Priority uint8 `json:"priority,omitempty"`
	// Bytes is the size of their bodies.
	Bytes int64 `json:"bytes"`
	// Delivered is the number of the last that may have been delivered.
	Delivered uint64 `json:"delivered,omitempty"`
}

// Logs reports whether Enqueue, or else EnqueueDelayed, would put a message in the log.
func (q *Queue) Logs(m *message.Message, delayed bool) bool { return q.logs(m) || delayed && q.durable }

// SpillHeads stores about that many bytes of the ready messages that are only in memory,
// and returns how many it stored. One that comes back behind those is left for SpillRest.
func (q *Queue) SpillHeads(s *Step, budget int) (spilled int) {
	if q.groups != nil && q.unstored > 0 {
		spilled = q.spillGroups(s, budget)
	}
	for _, l := range q.lanes {
		for i := l.head.search(l.spilledTo + 1); q.unstored > 0 && i < l.head.Len() && spilled < budget; i++ {
			e := l.head.At(i)
			l.spilledTo = e.Seq
			if e.Home() == InMemory {
				spilled += len(e.Message.Payload())
				q.store(s, e)
			}
		}
	}
	return spilled
}

func (q *Queue) spillNoted(s *Step, e *Entry, due int64) {
	q.spill(s, e, e.Message)
	if due > 0 || e.Attempts > 0 {
		q.annotate(s, e, due)
	}
}

// KeepOut tells SpillRest and TransientLanes of a delivery that will not be settled.
func (q *Queue) KeepOut(e Entry) {
	if q.out == nil {
		q.out = new(Packed)
	}
	q.out.Push(e)
}

// SpillRest stores all that is still only in memory, and yields after each message so that the step can be
// emptied. Every delivery must have been settled or given to KeepOut, and only TransientLanes may follow.
func (q *Queue) SpillRest(s *Step) iter.Seq[int] {
	return func(yield func(size int) bool) {
		if q.unstored == 0 {
			return
		}
		var rest []Entry
		for e, due := range q.entries() {
			if e.Home() == InMemory && e.Message != nil {
				e.deadline = due
				rest = append(rest, e)
			}
		}
		slices.SortFunc(rest, byPlace)
		for i := range rest {
			q.spillNoted(s, &rest[i], rest[i].deadline)
			if !yield(len(rest[i].Message.Payload())) {
				return
			}
		}
	}
}

// entries yields every entry that the queue has, and when it is due if it is delayed.
func (q *Queue) entries() iter.Seq2[Entry, int64] {
	return func(yield func(Entry, int64) bool) {
		lists := []iter.Seq[Entry]{q.leaving.all(), q.waiting.all(), slices.Values(q.damaged())}
		if q.groups != nil {
			lists = append(lists, q.groups.entries)
		}
		if q.out != nil {
			lists = append(lists, q.out.All())
		}
		for _, l := range q.lanes {
			lists = append(lists, l.head.all(), slices.Values(l.returned.loose))
			for _, run := range l.returned.packed {
				lists = append(lists, run.All())
			}
		}
		for _, list := range lists {
			for e := range list {
				if !yield(e, 0) {
					return
				}
			}
		}
		for _, l := range q.delayed.lists {
			for _, e := range l.near {
				if !yield(e, e.deadline) {
					return
				}
			}
		}
	}
}

func (l *Entries) all() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for i := 0; i < l.Len() && yield(*l.At(i)); i++ {
			continue
		}
	}
}

// SpilledLanes lists the lanes that may have messages in scratch.
func (q *Queue) SpilledLanes() (spilled []journal.LaneID) {
	for _, l := range q.lanes {
		if l.tail.everSpilled {
			spilled = append(spilled, Lane(q.id, l.priority))
		}
	}
	return spilled
}

// TransientIDs lists the sets of ids that have any in scratch.
func (q *Queue) TransientIDs() (sets []journal.IDSet) {
	for t := range q.idTables() {
		if t.home == InScratch && t.count > 0 {
			sets = append(sets, t.set)
		}
	}
	return sets
}

// TransientLanes describes the lanes that may have messages in scratch.
func (q *Queue) TransientLanes() (lanes []TransientLane) {
	for _, l := range q.lanes {
		if l.tail.everSpilled {
			lanes = append(lanes, TransientLane{l.priority, l.tail.spilledBytes, l.horizon.inherited})
		}
	}
	if lanes == nil || q.Counts().Held() == 0 {
		return nil
	}
	var byPriority [256]*TransientLane
	for i := range lanes {
		byPriority[lanes[i].Priority] = &lanes[i]
	}
	for e := range q.entries() {
		if l := byPriority[e.Priority]; l != nil && e.Home() != InLog {
			l.Bytes += int64(e.Size)
			if e.Redelivered() {
				// A lane is delivered in order, so those before it have been out too.
				l.Delivered = max(l.Delivered, e.Seq)
			}
		}
	}
	for _, list := range q.delayed.lists {
		if list.home == InScratch {
			byPriority[uint8(list.lane)].Bytes += list.farBytes
		}
	}
	return lanes
}

// RestoreTransient takes over a lane's messages in scratch. It follows RestoreHorizons.
func (q *Queue) RestoreTransient(info journal.LaneInfo, described TransientLane) {
	// Fewer are stored than were described if the last leader ran out of time or room.
	info.Weight = max(min(info.Weight, described.Bytes), info.DelayedWeight)
	l := q.restoreLane(info, InScratch)
	l.tail.everSpilled = true
	l.horizon.inherited = max(l.horizon.inherited, described.Delivered)
	q.lastSeq = max(q.lastSeq, described.Delivered)
}
