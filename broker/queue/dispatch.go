package queue

// dispatch shares ready messages among the consumers. They leave at Flush.
func (q *Queue) dispatch(s *Step) {
	for q.ready > 0 && !q.Saturated() {
		c := q.consumers.waiting()
		if c == nil {
			return
		}
		e, l := q.next(s)
		if e == nil {
			return
		}
		if !c.Outlet.Reserve(len(e.Message.Payload())) {
			c.stalled = true
			q.refresh(c)
			// A large message that was read in for this consumer alone must not wait in memory.
			if e.Size > maxLoadBytes/8 && q.resident > q.Allowance && q.consumers.waiting() == nil {
				q.shed(e)
			}
			continue
		}
		if c.pending.Len() == 0 {
			q.consumers.served = append(q.consumers.served, c)
		}
		c.pending.push(q.handOut(s, l, c.NoAck))
		c.level.turn = c.next
		if c.NoAck {
			q.totals.DeliveredNoAck++
		} else {
			c.unacked++
			if c.unacked == c.Prefetch {
				q.refresh(c)
			}
		}
	}
}

// handOut takes the entry that next returned with that lane.
func (q *Queue) handOut(s *Step, l *lane, noAck bool) (e Entry) {
	if l != nil {
		e = q.pop(l)
	} else {
		e = q.takeTurn(s)
		l = q.lane(e.Priority)
	}
	q.totals.Delivered++
	if e.Redelivered() {
		q.totals.Redelivered++
	}
	if e.Home() == InLog {
		l.horizon.delivered = max(l.horizon.delivered, e.Seq)
	}
	if noAck {
		q.erase(s, &e)
	} else {
		q.unacked++
		q.unackedBytes += int64(e.Size)
	}
	return e
}

// Flush passes what was dispatched to the outlets, and reports whether there was
// anything. The step's records must be in the log by then.
func (q *Queue) Flush() bool {
	served := len(q.consumers.served) > 0
	for i, c := range q.consumers.served {
		c.Outlet.Deliver(&c.pending)
		for j := range c.pending.Len() {
			q.Lent(c.pending.At(j), c.NoAck)
		}
		c.pending.Truncate(0)
		q.consumers.served[i] = nil
	}
	q.consumers.served = q.consumers.served[:0]
	return served
}

// Get hands out the next message, if it is in memory. The caller treats the
// entry as Outlet.Deliver does, and then calls Lent.
func (q *Queue) Get(s *Step, noAck bool) (Entry, bool) {
	if q.groups != nil {
		q.sort(s)
	}
	e, l := q.next(s)
	if e == nil || q.Saturated() {
		return Entry{}, false
	}
	if noAck {
		q.totals.FetchedNoAck++
	} else {
		q.totals.Fetched++
	}
	return q.handOut(s, l, noAck), true
}

// Lent ends the loan of an entry. A message that awaits settlement stays in
// memory only if it has no other home.
func (q *Queue) Lent(e *Entry, noAck bool) {
	if noAck {
		q.letGo(e)
	} else {
		q.shed(e)
	}
}

// Borrow takes the next message, if it is in memory, without delivering it.
// It must be settled as Acknowledged or Interrupted.
func (q *Queue) Borrow(s *Step) (e Entry, found bool) {
	if q.groups != nil {
		e, found = q.borrowOldest(s)
	} else if _, l := q.next(s); l != nil {
		e, found = q.pop(l), true
	}
	if found {
		q.unacked++
		q.unackedBytes += int64(e.Size)
	}
	return e, found
}

// UnackedBytes is the size of the bodies that await settlement.
func (q *Queue) UnackedBytes() int64 { return q.unackedBytes }

// ConsumerWaits reports whether a consumer could take a message at once.
func (q *Queue) ConsumerWaits() bool { return q.consumers.waiting() != nil }
