package queue

// watchInterval is the least time between two walks over a queue's groups, in milliseconds, however often people ask.
const watchInterval = 2000

// StuckGroups sums up the groups in which messages wait behind one that does not end.
type StuckGroups struct {
	// Behind counts the messages that wait in them.
	Count, Behind int64
	// Longest is the most milliseconds since one of their first messages was first handed out.
	Longest int64
}

// groupWatch tells a stuck group from one whose messages always take long.
type groupWatch struct {
	// endedSince is the start of a hold that has ended in this step, or 0. lastHold is how long the last one took.
	endedSince, lastHold int64
	// stuck stands until nextWalk.
	stuck    StuckGroups
	nextWalk int64
}

func (w *groupWatch) timeLastHold(now int64) {
	if w.endedSince != 0 {
		w.lastHold, w.endedSince = now-w.endedSince, 0
	}
}

func (q *Queue) stuckGroups(now int64) StuckGroups {
	gs := q.groups
	if gs == nil || gs.count == 0 {
		return StuckGroups{}
	}
	w := &gs.watch
	if now < w.nextWalk {
		return w.stuck
	}
	w.stuck, w.nextWalk = StuckGroups{}, now+watchInterval
	patience := max(stuckAfter, 2*w.lastHold)
	for _, g := range gs.all {
		if g.id&hasKey == 0 || g.heldAt == 0 || now-g.heldAt < patience {
			continue
		}
		// A first message that is ready again only waits for its turn, unless it is known to have failed.
		if behind := g.messages() - 1; behind > 0 && (g.holders > 0 || g.attempts > 0) {
			w.stuck.Count++
			w.stuck.Behind += behind
			w.stuck.Longest = max(w.stuck.Longest, now-g.heldAt)
		}
	}
	return w.stuck
}
