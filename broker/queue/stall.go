package queue

// minStall is how many milliseconds a consumer may hold messages and settle none before it counts as stuck.
const minStall = 10_000

// stall times how long a consumer has settled nothing. A settlement only sets moved. The clock
// is read when somebody asks, which is every few seconds, so times are short by up to that much.
type stall struct {
	moved bool
	// since is 0 while the consumer holds nothing. previous is how long its last pause was.
	since, previous int64
}

// stuckFor returns how long the consumer has been stuck, or 0. One that is always slow is given twice its last pause.
func (s *stall) stuckFor(now int64, holding bool) int64 {
	if s.moved && s.since != 0 {
		s.previous = now - s.since
	}
	if s.moved || !holding {
		s.moved, s.since = false, 0
	}
	if holding && s.since == 0 {
		s.since = now
	}
	if !holding || now-s.since < max(minStall, 2*s.previous) {
		return 0
	}
	return now - s.since
}

// Stuck sums up those who hold a queue's messages and settle none.
type Stuck struct {
	// Consumers is how many are stuck. Unacked is what they hold, with Unclaimed.
	Consumers, Unacked int64
	// Unclaimed messages were taken by basic.get, or by a consumer that has been cancelled.
	Unclaimed int64
	// Longest is the longest of their pauses, in milliseconds. It is 0 if nobody is stuck.
	Longest int64
	// Groups can be stuck while every consumer is at work on others.
	Groups StuckGroups
}

// Stuck says who has stopped. It must be asked every few seconds to be of use.
func (q *Queue) Stuck(now int64) (stuck Stuck) {
	stuck.Groups = q.stuckGroups(now)
	unclaimed := q.unacked
	for c := range q.Consumers() {
		unclaimed -= int64(c.unacked)
		if pause := q.StuckFor(c, now); pause > 0 {
			stuck.Consumers++
			stuck.Unacked += int64(c.unacked)
			stuck.Longest = max(stuck.Longest, pause)
		}
	}
	if unclaimed == 0 && q.troubles == nil {
		return stuck
	}
	if pause := q.trouble().unclaimed.stuckFor(now, unclaimed > 0); pause > 0 {
		stuck.Unclaimed = unclaimed
		stuck.Unacked += unclaimed
		stuck.Longest = max(stuck.Longest, pause)
	}
	return stuck
}

// StuckFor is how many milliseconds a consumer has been stuck, or 0. One that has
// nothing to acknowledge is stuck if messages wait and its outlet takes none.
func (q *Queue) StuckFor(c *Consumer, now int64) int64 {
	return c.stall.stuckFor(now, c.unacked > 0 || c.stalled && q.ready > 0)
}

// noteSettled says that a consumer, or nil for a get, has settled a delivery.
func (q *Queue) noteSettled(c *Consumer) {
	if c != nil && c.member != nil {
		c.stall.moved = true
	} else if q.troubles != nil {
		q.troubles.unclaimed.moved = true
	}
}
