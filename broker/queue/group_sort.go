package queue

const (
	// maxInTurn is how many groups may wait for a consumer before sorting pauses. More would only take memory.
	maxInTurn = 1 << 16
	// minGroupAllowance lets a queue go on however little memory its account has left.
	minGroupAllowance = 64 << 10
	// groupWorkAtOnce bounds the messages that one step sorts, expires or drops.
	groupWorkAtOnce = 1 << 14
)

// Grouped reports whether the queue has groups, and so needs a GroupAllowance.
func (q *Queue) Grouped() bool { return q.groups != nil }

func (q *Queue) groupAllowance() int64 { return max(q.GroupAllowance, minGroupAllowance) }

// maySort reports whether messages may leave the lanes. Those that may not wait there, in order.
func (q *Queue) maySort() bool {
	gs := q.groups
	return q.censusDone() && gs.turns.count < maxInTurn && (gs.memory < q.groupAllowance() || len(gs.all) == 0)
}

// unsorted returns the lane with the oldest message, or one that has to be read to tell. It is nil if all are empty.
func (q *Queue) unsorted() (oldest *lane) {
	for _, l := range q.lanes {
		switch {
		case l.empty():
		case l.first() == nil:
			return l
		case oldest == nil || l.first().Seq < oldest.first().Seq:
			oldest = l
		}
	}
	return oldest
}

// sortable returns the lane whose first message can be sorted now, or nil.
func (q *Queue) sortable() *lane {
	if !q.maySort() {
		return nil
	}
	if l := q.unsorted(); l != nil && l.first() != nil && l.first().Message != nil {
		return l
	}
	return nil
}

// sort moves messages from the lanes to their groups, and reports whether it stopped only to bound its work.
func (q *Queue) sort(s *Step) (more bool) {
	for range groupWorkAtOnce {
		l := q.sortable()
		if l == nil {
			return false
		}
		e := l.head.PopFront()
		q.readmit(l, 1)
		q.sortIn(s, e)
	}
	return true
}

// sortsAtOnce reports whether the message that is being enqueued can pass the lanes by.
func (q *Queue) sortsAtOnce() bool { return q.ready-1 == q.groups.count && q.maySort() }

// sortIn adds an entry that holds its message to the back of its group.
func (q *Queue) sortIn(s *Step, e Entry) {
	gs := q.groups
	g := q.groupOf(&e)
	gs.sortedTo, gs.sortedInto = e.Seq, g.id
	gs.count++
	switch {
	case q.keepsInMemory(g):
		g.head.push(e)
		q.review(g)
	case g.head.Len() == 0:
		// There is no room to keep it, but a consumer may take it at once.
		id := g.id
		q.store(s, &e)
		g.head.push(e)
		q.review(g)
		q.dispatch(s)
		if g := gs.byID[id]; g != nil && g.first() != nil {
			q.shed(g.first())
		}
	default:
		q.store(s, &e)
		q.shed(&e)
		q.untrackID(e.Seq)
		if g.backlog == nil {
			g.backlog = new(backlog)
		}
		g.backlog.push(e)
		q.review(g)
	}
}

// keepsInMemory reports whether the next message of a group may stay in memory.
func (q *Queue) keepsInMemory(g *group) bool {
	depth := g.head.Len()
	return q.resident <= q.allowanceAt(depth) && g.backlog == nil && (depth == 0 || g.head.At(depth-1).Message != nil)
}

// allowanceAt is the allowance for a message with that many before it in its group, so that deep groups leave memory to the others.
func (q *Queue) allowanceAt(depth int) int64 {
	const shallow = 64
	switch {
	case depth == 0:
		return q.Allowance
	case depth < shallow:
		return q.Allowance / 8 * 7
	default:
		return q.Allowance / 2
	}
}

// store gives a home to an entry that holds its message.
func (q *Queue) store(s *Step, e *Entry) {
	if e.Home() == InMemory {
		q.unstored -= e.Message.Footprint()
		q.spillNoted(s, e, 0)
	}
}
