package queue

import "github.com/warren-mq/warren/broker/message"

// No publisher is ever refused or blocked for a subscriber's queue, so its own limit must bound all that it holds.

// Subscribe makes the settings those of a subscriber's queue.
func (s *Settings) Subscribe() {
	s.Subscriber, s.MaxLength = true, min(s.MaxLength, s.mostMessages())
}

// mostMessages bounds what a limit on bodies does not: messages that have next to none.
func (s *Settings) mostMessages() int64 { return max(s.MaxBytes/16, 1000) }

// weigh takes a message that has just been counted as ready into the mean.
func (q *Queue) weigh(m *message.Message) {
	envelope := float64(len(m.Payload()) - len(m.Body()))
	q.meanEnvelope += (envelope - q.meanEnvelope) / float64(q.ready+q.unacked+q.delayed.count)
}

// mostMessages also bounds the messages' headers and other properties, to about as much as their bodies may take.
func (q *Queue) mostMessages() int64 {
	room := max(q.settings.MaxBytes, 1<<20)
	return min(q.settings.mostMessages(), max(room/(int64(q.meanEnvelope)+1), 1))
}

// Saturated reports whether a subscriber's queue has so much out with consumers, or waiting
// for a retry, that it delivers no more. Only ready messages can be dropped.
func (q *Queue) Saturated() bool {
	if !q.settings.Subscriber {
		return false
	}
	count, bytes := q.unacked+q.delayed.count, q.unackedBytes+q.delayed.bytes
	return count > 0 && bytes >= q.settings.MaxBytes || count >= q.mostMessages()
}
