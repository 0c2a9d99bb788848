package queue

// advanceGroups is the part of Advance that a grouped queue does in its own way. It returns when it should next be called.
func (q *Queue) advanceGroups(s *Step) (wake int64) {
	gs := q.groups
	gs.now = s.Now
	gs.watch.timeLastHold(s.Now)
	more := q.sort(s)
	q.dispatch(s)
	for _, l := range q.lanes {
		q.expire(s, l)
	}
	ended := 0
	for ; ended < groupWorkAtOnce && q.leaving.Len() < groupWorkAtOnce && q.endOne(s); ended++ {
		// The next of that group may have a consumer waiting for it.
		q.dispatch(s)
	}
	gs.shrink()
	if more || ended == groupWorkAtOnce || q.sortable() != nil {
		return s.Now + 1
	}
	if g := gs.orders[byDeadline].top(); g != nil {
		return max(g.first().deadline, s.Now+1)
	}
	return Unlimited
}

// endOne expires or drops one message, and reports whether there was one.
func (q *Queue) endOne(s *Step) bool {
	gs := q.groups
	if g := gs.orders[byDeadline].top(); g != nil && g.first().deadline <= s.Now {
		q.killFirst(s, g, Expired)
		return true
	}
	if !q.mustDropGrouped() {
		return false
	}
	if g := gs.oldest(); g != nil {
		q.killFirst(s, g, MaxLength)
	} else if l := q.unsorted(); l.first() != nil {
		q.kill(s, q.pop(l), MaxLength)
		q.expire(s, l)
	} else {
		return false
	}
	q.trouble().dropped++
	return true
}

// mustDropGrouped is mustDrop for a grouped queue.
func (q *Queue) mustDropGrouped() bool {
	if q.settings.Overflow != DropHead || q.ready == 0 || !q.over(0, 0) {
		return false
	}
	gs := q.groups
	mayDeliver := gs.turns.count > 0 || q.ready > gs.count && q.maySort() || q.wantsCensus()
	return gs.orders[unknownDeadlines].top() == nil && (!mayDeliver || q.consumers.waiting() == nil || q.Saturated())
}

func (q *Queue) killFirst(s *Step, g *group, reason Reason) {
	e := q.popGroup(g)
	if g.holders == 0 {
		g.heldAt, g.attempts = 0, 0
	}
	q.review(g)
	q.kill(s, e, reason)
}

// popGroup takes a group's first entry. The group must then be reviewed.
func (q *Queue) popGroup(g *group) Entry {
	e := g.head.PopFront()
	q.groups.count--
	q.ready--
	q.readyBytes -= int64(e.Size)
	return e
}

// nextInTurn returns the entry that can be delivered now, or nil.
func (q *Queue) nextInTurn(s *Step) *Entry {
	for g := q.groupInTurn(); g != nil; g = q.groupInTurn() {
		switch e := g.first(); {
		case e.deadline != unknownDeadline && e.missed(s.Now):
			q.killFirst(s, g, Expired)
		case e.Message == nil:
			return nil
		default:
			return e
		}
	}
	return nil
}

// takeTurn hands out the entry that nextInTurn returned.
func (q *Queue) takeTurn(s *Step) Entry {
	gs, g := q.groups, q.groupInTurn()
	gs.turns.taken++
	gs.turns.leave(g)
	if g.id&hasKey != 0 {
		gs.fences.needed = max(gs.fences.needed, g.round)
	}
	e := q.popGroup(g)
	q.holdGroup(g, &e, s.Now)
	return e
}

// borrowOldest is Borrow for a grouped queue. It goes by arrival and minds no holder, so that a stuck group can be moved away.
func (q *Queue) borrowOldest(s *Step) (Entry, bool) {
	q.sort(s)
	gs := q.groups
	for g := gs.oldest(); g != nil; g = gs.oldest() {
		switch first := g.first(); {
		case first.Message == nil:
			gs.borrowing = true
			return Entry{}, false
		case first.missed(s.Now):
			q.killFirst(s, g, Expired)
		default:
			e := q.popGroup(g)
			q.holdGroup(g, &e, s.Now)
			return e, true
		}
	}
	return Entry{}, false
}

// HeldBack reports whether every ready message must wait for its group, so that no read would let Get or Borrow succeed.
func (q *Queue) HeldBack() bool {
	gs := q.groups
	return gs != nil && gs.turns.count == 0 && !gs.borrowing && !q.wantsCensus() && (q.ready == gs.count || !q.maySort())
}

// holdGroup makes an entry a holder of its group.
func (q *Queue) holdGroup(g *group, e *Entry, now int64) {
	q.groups.holders[e.Seq] = g
	g.holders++
	g.state, g.attempts = GroupDelivered, max(g.attempts, e.Attempts)
	if g.heldAt == 0 {
		g.heldAt = now
	}
	q.review(g)
}

// unhold ends an entry's hold, and returns its group, which must then be reviewed. It returns nil if the entry held none.
func (gs *groups) unhold(e *Entry) *group {
	gs.census.noteGone(e.Seq)
	g := gs.holders[e.Seq]
	if g != nil {
		delete(gs.holders, e.Seq)
		g.holders--
	}
	return g
}

// letGroupGoOn is for a message that has ended.
func (q *Queue) letGroupGoOn(e *Entry) {
	gs := q.groups
	g := gs.unhold(e)
	if gs.census != nil && e.Home() == InLog {
		// Its group may not be known yet, so every later one waits for this.
		gs.fences.closed, gs.fences.ended = gs.fences.round, true
	}
	if g == nil {
		return
	}
	if e.Home() == InLog && g.id&hasKey != 0 {
		g.round, gs.fences.ended = gs.fences.round, true
	}
	if g.holders == 0 {
		gs.watch.endedSince = g.heldAt
		g.heldAt, g.attempts = 0, 0
	}
	q.review(g)
}

// noteLeaving is for a message that is to be dead-lettered. It holds its group until it has
// left, since a restart before that would deliver it again.
func (q *Queue) noteLeaving(e *Entry) {
	if q.groups.census != nil {
		q.letGroupGoOn(e) // A census counts only deliveries and retries.
	} else if g := q.groups.holders[e.Seq]; g != nil {
		g.state = GroupDeadLettering
	}
}

// noteRetrying is for a message that is to wait for a retry.
func (gs *groups) noteRetrying(e *Entry) {
	if g := gs.holders[e.Seq]; g != nil {
		g.state, g.attempts = GroupRetrying, e.Attempts
	} else if gs.census != nil {
		gs.census.add(*e)
	}
}

// returnToGroups makes entries ready again in their groups. It returns those that belong among the unsorted.
func (q *Queue) returnToGroups(entries []Entry) (unsorted []Entry) {
	gs := q.groups
	unsorted = entries[:0]
	for _, e := range entries {
		g := gs.unhold(&e)
		if g == nil || e.Seq > gs.sortedTo {
			unsorted = append(unsorted, e)
		} else {
			q.makeReady(&e)
			// Several of a key are out at once only in a move, or if they were before the queue had groups.
			for g.backlog != nil && g.backlog.pieces[0].first.Seq < e.Seq {
				q.unpack(g)
			}
			g.head.merge([]Entry{e})
			gs.count++
			g.attempts = max(g.attempts, e.Attempts)
		}
		if g != nil {
			q.review(g)
		}
	}
	return unsorted
}
