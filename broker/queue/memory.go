package queue

import (
	"slices"
	"unsafe"

	"github.com/warren-mq/warren/broker/message"
)

// Footprint is the memory that a queue's messages take, in bytes.
type Footprint struct {
	// Cache is the messages at the front of the queue, and their entries. Allowance keeps it in bounds.
	Cache int64
	// State is what must be remembered of messages that have come back, are delayed or cannot leave.
	State int64
	// Unstored is the part of Cache that is not on disk as well.
	Unstored int64
}

const entrySize = int64(unsafe.Sizeof(Entry{}))

// laneSize is what a lane takes, with its share of the store's index and of the timers.
const laneSize = int64(unsafe.Sizeof(lane{})) + 224

// Footprint says what memory the queue takes.
func (q *Queue) Footprint() Footprint {
	f := Footprint{Cache: q.resident, Unstored: q.unstored, State: q.waiting.memory() + q.TimerMemory() + q.groups.footprint()}
	f.State += entrySize * int64(q.leaving.Cap()+cap(q.damaged()))
	// A queue that has been destroyed has no lanes, and must be charged nothing.
	if q.troubles != nil && q.lanes != nil {
		f.State += int64(unsafe.Sizeof(troubles{}))
	}
	f.State += laneSize * int64(len(q.lanes))
	for _, l := range q.lanes {
		f.Cache += entrySize * int64(l.head.Cap()+cap(l.returned.loose))
		f.State += l.returned.packedMemory + int64(unsafe.Sizeof(span{}))*int64(cap(l.tail.except))
	}
	return f
}

// fits reports whether the queue may keep one more message in memory.
func (q *Queue) fits(m *message.Message) bool { return q.resident+m.Footprint() <= q.Allowance }

// hold gives an entry a reference to its message.
func (q *Queue) hold(e *Entry, m *message.Message) {
	e.Message, q.evictable = m, true
	q.resident += m.Footprint()
	if e.Home() == InMemory {
		q.unstored += m.Footprint()
	}
}

// letGo drops an entry's message, if it has one.
func (q *Queue) letGo(e *Entry) {
	if e.Message == nil {
		return
	}
	q.resident -= e.Message.Footprint()
	if e.Home() == InMemory {
		q.unstored -= e.Message.Footprint()
	}
	e.Message.Release()
	e.Message = nil
}

// shed drops an entry's message if it can be read back.
func (q *Queue) shed(e *Entry) {
	if e.Home() != InMemory {
		q.letGo(e)
	}
}

// Evictable reports whether ready messages may have come into memory since the last Evict, or a lane can go.
func (q *Queue) Evictable() bool { return q.evictable && q.resident > 0 || q.hasSpareLanes() }

// hasSpareLanes is false while any message is out of its lane, since it is not known which that is.
func (q *Queue) hasSpareLanes() bool {
	return q.unacked == 0 && (q.groups == nil || q.groups.count == 0) && slices.ContainsFunc(q.lanes, (*lane).empty) && q.Counts().Held() == q.ready
}

// DropSpareLanes gives back the memory of the lanes that have no message.
func (q *Queue) DropSpareLanes(s *Step) {
	if q.hasSpareLanes() {
		q.ShrinkHorizons(s)
		q.lanes = slices.Clone(slices.DeleteFunc(q.lanes, (*lane).empty))
	}
}

// Evict gives back the memory of the ready messages that can be read back, for a queue that has fallen idle.
func (q *Queue) Evict() {
	q.readAhead, q.evictable = 0, false
	if q.groups != nil {
		q.eachHeadEntry(q.shed)
	}
	for _, l := range q.lanes {
		if e := l.first(); e != nil && e.Message != nil {
			l.oldest = e.Message.Time()
		}
		l.learnArrival()
		for i := range l.head.Len() {
			q.shed(l.head.At(i))
		}
		l.head.Shrink()
		l.spilledTo = 0 // Messages may come back in front of it.
	}
}
