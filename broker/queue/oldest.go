package queue

import (
	"encoding/binary"

	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// Arrival says how old a message is.
type Arrival struct {
	// Time is when it entered the queue, in Unix milliseconds. It is 0 if there is no message.
	Time int64
	// Timestamp is its property of that name, or 0.
	Timestamp uint64
}

func arrivalOf(m *message.Message) Arrival {
	arrival := Arrival{Time: m.Time()}
	if properties := m.Properties(); properties.Has(wire.MessageTimestamp) {
		arrival.Timestamp = binary.BigEndian.Uint64(properties.Get(wire.MessageTimestamp))
	}
	return arrival
}

// firstArrival is what was last learnt of a lane's first message. It holds while the lane starts at that number.
type firstArrival struct {
	Arrival
	start uint64
}

// start is the lowest number that a ready message of the lane can have. The lane must not be empty.
func (l *lane) start() uint64 {
	if l.head.Len() == 0 || l.tail.count > 0 && l.tail.from < l.head.At(0).Seq {
		return l.tail.from
	}
	return l.head.At(0).Seq
}

// learnArrival notes when the lane's first message came, if that is in memory. It reports whether the note holds.
func (l *lane) learnArrival() bool {
	if l.empty() {
		l.arrival = firstArrival{}
		return true
	}
	if e := l.first(); e != nil && e.Message != nil && e.Seq != l.arrival.start {
		l.arrival = firstArrival{arrivalOf(e.Message), e.Seq}
	}
	return l.arrival.start == l.start()
}

// Oldest returns the arrival of the oldest ready message. It is not exact if a first message
// is only in storage and has not been read. The last one that was known then stands in for it.
func (q *Queue) Oldest() (oldest Arrival, exact bool) {
	exact = true
	if q.groups != nil {
		_, unread := q.groups.unreadFirst()
		oldest, exact = q.groups.arrival.Arrival, !unread
	}
	for _, l := range q.lanes {
		exact = l.learnArrival() && exact
		if time := l.arrival.Time; time != 0 && (oldest.Time == 0 || time < oldest.Time) {
			oldest = l.arrival.Arrival
		}
	}
	return oldest, exact
}

// UnreadFirsts lists where the lanes start that keep Oldest from being exact. What is read from each goes to FoundFirst.
func (q *Queue) UnreadFirsts() (starts []Place) {
	if q.groups != nil {
		if start, unread := q.groups.unreadFirst(); unread {
			starts = append(starts, start)
		}
	}
	for _, l := range q.lanes {
		if !l.learnArrival() {
			starts = append(starts, Place{l.priority, l.start()})
		}
	}
	return starts
}

// FoundFirst takes note of the message that a lane had first when it started at that place.
func (q *Queue) FoundFirst(start Place, m *message.Message) {
	if q.groups != nil && start.Seq <= q.groups.sortedTo {
		q.groups.arrival = firstArrival{arrivalOf(m), start.Seq}
	} else if l := q.findLane(start.Priority); l != nil {
		l.arrival = firstArrival{arrivalOf(m), start.Seq}
	}
}
