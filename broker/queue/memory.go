package queue

import (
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

// Footprint says what memory the queue takes.
func (q *Queue) Footprint() Footprint {
	const entrySize = int64(unsafe.Sizeof(Entry{}))
	f := Footprint{Cache: q.resident, Unstored: q.unstored, State: q.waiting.memory() + q.TimerMemory()}
	f.State += entrySize * int64(q.leaving.Cap()+cap(q.damaged))
	for _, l := range q.lanes {
		f.Cache += entrySize * int64(l.head.Cap()+cap(l.returned.loose))
		f.State += l.returned.packedMemory
	}
	return f
}

// fits reports whether the queue may keep one more message in memory.
func (q *Queue) fits(m *message.Message) bool { return q.resident+m.Footprint() <= q.Allowance }

// hold gives an entry a reference to its message.
func (q *Queue) hold(e *Entry, m *message.Message) {
	e.Message = m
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

// Evict gives back the memory of the ready messages that can be read back, for a queue that has fallen idle.
func (q *Queue) Evict() {
	q.readAhead = 0
	for _, l := range q.lanes {
		if e := l.first(); e != nil && e.Message != nil {
			l.oldest = e.Message.Time()
		}
		for i := range l.head.Len() {
			q.shed(l.head.At(i))
		}
		l.head.Shrink()
	}
}
