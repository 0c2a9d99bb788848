package queue

// What follows foresees losses. It reads nothing from storage, so where a backlog
// is on disk a number is an estimate, which is never zero by mistake.

// WouldDiscard says how many messages other settings would drop or expire before a
// consumer can have them, beyond what the present ones do. Those that wait for a retry count as ready.
func (q *Queue) WouldDiscard(next *Settings, now int64) int64 {
	var count int64
	if next.DropsSooner(q.settings) {
		count = q.WouldPushOut(next, 0, 0)
	}
	if next.MessageTTL < q.settings.MessageTTL {
		old := q.groups.olderThan(now - next.MessageTTL)
		for _, l := range q.lanes {
			old += min(l.olderThan(now-next.MessageTTL), q.ready)
		}
		count = max(count, min(old, q.ready)+q.delayed.count)
	}
	return count
}

// DropsSooner reports whether a length limit could push out a message that it would not under other settings.
func (s *Settings) DropsSooner(other *Settings) bool {
	return s.Overflow == DropHead && (other.Overflow != DropHead || s.MaxLength < other.MaxLength || s.MaxBytes < other.MaxBytes)
}

// WouldPushOut says how many messages the length limits of some settings would drop,
// once that many more messages and body bytes have arrived and the retries are due.
func (q *Queue) WouldPushOut(settings *Settings, count, bytes int64) int64 {
	count, bytes = count+q.ready+q.delayed.count, bytes+q.readyBytes+q.delayed.bytes
	if settings.Overflow != DropHead || count == 0 {
		return 0
	}
	dropped := max(count-settings.MaxLength, 0)
	if excess := bytes - settings.MaxBytes; excess > 0 {
		average := max(bytes/count, 1)
		dropped = max(dropped, (excess+average-1)/average)
	}
	return min(dropped, count)
}

// WaitingBytes is the size of the bodies of all the messages that are not with a consumer.
func (q *Queue) WaitingBytes() int64 {
	return q.readyBytes + q.delayed.bytes + q.leavingBytes + q.waiting.bytes
}

// olderThan counts the messages that come before the first one known to have arrived after a time.
// It is Unlimited if there is none.
func (l *lane) olderThan(time int64) int64 {
	// A message that has come back may be older than any that the lane had when it was evicted.
	cameBack := l.head.Len() > 0 && l.head.At(0).Redelivered()
	if l.empty() || l.oldest > time && !cameBack {
		return 0
	}
	for i := range l.head.Len() {
		e := l.head.At(i)
		if l.tail.count > 0 && e.Seq > l.tail.from {
			break // After a restart the tail can hold older ones.
		}
		if e.Message != nil && e.Message.Time() > time {
			return int64(i)
		}
	}
	return Unlimited
}
