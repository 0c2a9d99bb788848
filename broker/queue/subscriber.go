package queue

// No publisher is ever refused or blocked for a subscriber's queue, so its own limit must bound all that it holds.

// Subscribe makes the settings those of a subscriber's queue.
func (s *Settings) Subscribe() {
	s.Subscriber, s.MaxLength = true, min(s.MaxLength, s.mostMessages())
}

// mostMessages bounds what a limit on bodies does not: messages that have next to none.
func (s *Settings) mostMessages() int64 { return max(s.MaxBytes/16, 1000) }

// Saturated reports whether a subscriber's queue has so much out with consumers, or waiting
// for a retry, that it delivers no more. Only ready messages can be dropped.
func (q *Queue) Saturated() bool {
	if !q.settings.Subscriber {
		return false
	}
	count, bytes := q.unacked+q.delayed.count, q.unackedBytes+q.delayed.bytes
	return count > 0 && bytes >= q.settings.MaxBytes || count >= q.settings.mostMessages()
}
