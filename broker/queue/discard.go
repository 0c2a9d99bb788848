package queue

// WouldDiscard says how many ready messages other settings would drop or expire
// at once, beyond what the present ones do. It reads nothing from storage, so
// where a backlog is on disk the number is an estimate, which is never zero by mistake.
func (q *Queue) WouldDiscard(next *Settings, now int64) int64 {
	var count int64
	if next.Overflow == DropHead && q.ready > 0 {
		count = q.ready - next.MaxLength
		if excess := q.readyBytes - next.MaxBytes; excess > 0 {
			average := max(q.readyBytes/q.ready, 1)
			count = max(count, (excess+average-1)/average)
		}
	}
	if next.MessageTTL < q.settings.MessageTTL {
		var old int64
		for _, l := range q.lanes {
			old += min(l.olderThan(now-next.MessageTTL), q.ready)
		}
		count = max(count, old)
	}
	return min(max(count, 0), q.ready)
}

// olderThan counts the messages that come before the first one known to have arrived after a time.
// It is Unlimited if there is none.
func (l *lane) olderThan(time int64) int64 {
	if l.empty() || l.oldest > time {
		return 0
	}
	for i := range l.head.Len() {
		if m := l.head.At(i).Message; m != nil && m.Time() > time {
			return int64(i)
		}
	}
	return Unlimited
}
