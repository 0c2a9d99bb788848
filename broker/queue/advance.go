package queue

import "slices"

// Advance does all that the time and the last changes allow: it brings back
// delayed messages, hands messages to consumers, expires them and applies the
// length limits. It returns when it should next be called, or Unlimited.
//
// The caller then has up to four things to do: Flush, TakeLeaving, NextLoad and NextScan.
func (q *Queue) Advance(s *Step) int64 {
	wake := q.releaseDelayed(s)
	if q.groups != nil {
		wake = min(wake, q.advanceGroups(s))
	} else {
		q.advanceLanes(s)
	}
	for _, l := range q.lanes {
		if e := l.first(); e != nil {
			wake = min(wake, e.deadline)
		}
	}
	if q.ids != nil {
		wake = min(wake, q.tendIDs(s))
	}
	return wake
}

func (q *Queue) advanceLanes(s *Step) {
	q.dispatch(s)
	for _, l := range q.lanes {
		// After the dispatch, so that a time to live of 0 reaches a waiting consumer.
		q.expire(s, l)
	}
	for q.mustDrop() {
		l := q.front()
		q.trouble().dropped++
		q.kill(s, q.pop(l), MaxLength)
		q.expire(s, l)
	}
}

// mustDrop reports whether the head must go to make room. It waits for any read
// that could make room otherwise, by a delivery or an expiry.
func (q *Queue) mustDrop() bool {
	return q.settings.Overflow == DropHead && q.over(0, 0) && q.ready > 0 && (q.consumers.waiting() == nil || q.Saturated()) &&
		!slices.ContainsFunc(q.lanes, func(l *lane) bool { return !l.empty() && l.first() == nil })
}

// expire kills the messages at the head of a lane whose deadline has come.
func (q *Queue) expire(s *Step, l *lane) {
	for e := l.first(); e != nil && e.deadline <= s.Now; e = l.first() {
		q.kill(s, q.pop(l), Expired)
	}
}

// next returns the entry that can be delivered now, or nil. It is first in the lane, or in a group if that is nil.
func (q *Queue) next(s *Step) (*Entry, *lane) {
	if q.groups != nil {
		return q.nextInTurn(s), nil
	}
	for _, l := range q.inTurn() {
		e := l.first()
		for ; e != nil && e.missed(s.Now); e = l.first() {
			q.kill(s, q.pop(l), Expired)
		}
		if e != nil && e.Message != nil {
			return e, l
		}
		if !l.empty() {
			break
		}
	}
	return nil, nil
}

// kill ends an entry that is in no list, by way of the dead-letter exchange if there is one.
func (q *Queue) kill(s *Step, e Entry, reason Reason) {
	q.trouble().died++
	if q.settings.DeadLetter == nil {
		q.trouble().discarded[reason]++
		q.remove(s, &e)
		return
	}
	q.trouble().deadLettered[reason]++
	if q.groups != nil {
		q.noteLeaving(&e)
	}
	q.freeID(s, e.Seq)
	q.leave(e, reason)
}
