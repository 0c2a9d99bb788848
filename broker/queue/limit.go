package queue

// Room is how many more messages and body bytes the queue can take, with none refused or pushed out.
//
// A limit that refuses bounds all that the queue holds for later. One that drops bounds the
// ready messages, since only those can be dropped.
func (q *Queue) Room() (count, bytes int64) {
	held := tally{q.ready, q.readyBytes}
	if q.settings.Overflow != DropHead {
		held.count += q.delayed.count + q.waiting.count
		held.bytes += q.delayed.bytes + q.waiting.bytes
	}
	// With reject-publish-dlx the refused themselves leave, and must not be a cause of refusal.
	if q.settings.Overflow == RejectPublish {
		held.count += int64(q.leaving.Len()) + q.moving
		held.bytes += q.leavingBytes
	}
	if q.settings.Subscriber {
		return min(q.settings.MaxLength, q.mostMessages()) - held.count, q.settings.MaxBytes - held.bytes
	}
	return q.settings.MaxLength - held.count, q.settings.MaxBytes - held.bytes
}

func (q *Queue) over(count, bytes int64) bool {
	countLeft, bytesLeft := q.Room()
	return count > countLeft || bytes > bytesLeft
}

// Accepts reports whether that many more messages and body bytes would be accepted.
func (q *Queue) Accepts(s *Step, count, bytes int64) bool {
	return q.settings.Overflow == DropHead || q.HasRoom(s, count, bytes)
}

// HasRoom is Accepts, if no message may be pushed out to make room.
func (q *Queue) HasRoom(s *Step, count, bytes int64) bool {
	if !q.over(count, bytes) {
		return true
	}
	// What arrived a moment ago may have a consumer waiting for it.
	q.dispatch(s)
	return !q.over(count, bytes)
}
