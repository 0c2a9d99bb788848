package queue

// Purge removes every message that is not with a consumer, and returns their number.
// PurgeDelayed must first have removed the delayed ones that are only in storage.
func (q *Queue) Purge(s *Step) int64 {
	before := q.Counts().Held()
	q.purgeIDs(s)
	for _, l := range q.lanes {
		for ; l.head.Len() > 0; q.readmit(l, 1) {
			q.removeAll(s, &l.head)
		}
	}
	for i := range q.leaving.Len() {
		q.leavingBytes -= int64(q.leaving.At(i).Size)
	}
	q.removeAll(s, &q.leaving)
	for e := range q.waiting.all() {
		q.remove(s, &e)
	}
	if t := q.troubles; t != nil {
		for i := range t.damaged {
			q.remove(s, &t.damaged[i])
		}
		t.damaged = nil
	}
	q.purgeNear(s)
	if q.groups != nil {
		q.purgeGroups(s)
	}
	// The tails come last, since storage can drop one at once only if little else is left in its lane.
	s.endRun()
	for _, l := range q.lanes {
		if q.unacked+q.moving+q.delayed.count == 0 {
			l.tail.except = nil // They are all gone.
		}
		l.tail.settle(s, Lane(q.id, l.priority))
	}
	q.ready, q.readyBytes, q.waiting = 0, 0, waiting{}
	return before - q.Counts().Held()
}

func (q *Queue) removeAll(s *Step, entries *Entries) {
	for entries.Len() > 0 {
		e := entries.PopFront()
		q.remove(s, &e)
	}
}

// Destroy removes all that the queue has stored, but for what TakeIDs returns. Deliveries that are still out
// must be settled with Abandon.
func (q *Queue) Destroy(s *Step) {
	q.ids = nil
	q.Purge(new(Step))
	q.delayed = delays{}
	for _, l := range q.lanes {
		if q.durable {
			s.log.Drop(Lane(q.id, l.priority))
		}
		if l.tail.everSpilled {
			s.batch(InScratch).Drop(Lane(q.id, l.priority))
		}
	}
	q.lanes, q.groups = nil, nil
}

// remove ends an entry that is in no list.
func (q *Queue) remove(s *Step, e *Entry) {
	q.erase(s, e)
	q.letGo(e)
}

// erase takes an entry's message out of storage, and frees its id and its group.
func (q *Queue) erase(s *Step, e *Entry) {
	if home := e.Home(); home != InMemory {
		s.settle(home, Lane(q.id, e.Priority), e.Seq, e.Size)
	}
	q.freeID(s, e.Seq)
	if q.groups != nil {
		q.letGroupGoOn(e)
	}
}
