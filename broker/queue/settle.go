package queue

import (
	"cmp"
	"math"
	"slices"
)

// Outcome is what became of a message that was handed out.
type Outcome uint8

// The outcomes.
const (
	Acknowledged Outcome = iota
	Discarded            // rejected or nacked, without requeue
	Returned             // nacked, with requeue
	Failed               // rejected with requeue, recovered, or its channel was lost
	Interrupted          // back through no fault of the consumer's: not an attempt
)

// Settlement is the outcome of one entry. Consumer is nil unless one received it.
type Settlement struct {
	Entry    Entry
	Consumer *Consumer
	Outcome  Outcome
}

// Settle takes back entries that were handed out.
func (q *Queue) Settle(s *Step, settlements []Settlement) {
	var requeued []Entry
	for i := range settlements {
		settlement := &settlements[i]
		e := &settlement.Entry
		q.credit(settlement.Consumer)
		if e.Seq == 0 {
			continue // the message went with an earlier leader
		}
		q.unacked--
		q.unackedBytes -= int64(e.Size)
		switch settlement.Outcome {
		case Acknowledged:
			q.totals.Acknowledged++
			q.remove(s, e)
		case Discarded:
			q.kill(s, *e, Rejected)
		case Interrupted:
			requeued = append(requeued, *e)
		case Returned, Failed:
			q.trouble().requeued++
			if q.retry(s, e, settlement.Outcome) {
				requeued = append(requeued, *e)
			}
		}
	}
	q.putBack(requeued)
}

// Abandon ends entries that were handed out before Destroy.
func (q *Queue) Abandon(entries ...Entry) {
	for i := range entries {
		q.letGo(&entries[i])
	}
}

// CountsAttempts reports whether deliveries carry x-delivery-count.
func (s *Settings) CountsAttempts() bool {
	return s.Type == Quorum || s.DeliveryLimit != Unlimited || s.Retry.Min > 0
}

// retry counts an attempt, and reports whether the entry is ready again at once.
func (q *Queue) retry(s *Step, e *Entry, outcome Outcome) bool {
	if !q.settings.CountsAttempts() {
		return true
	}
	if e.Attempts < math.MaxUint16 {
		e.Attempts++
	}
	switch retry := q.settings.Retry; {
	case int64(e.Attempts) > q.settings.DeliveryLimit:
		q.kill(s, *e, DeliveryLimit)
	case outcome == Failed && retry.Failed, outcome == Returned && retry.Returned:
		q.delay(s, *e, q.retryDue(s, e))
	default:
		q.annotate(s, e, 0)
		return true
	}
	return false
}

// putBack makes entries ready, each in its original place.
func (q *Queue) putBack(entries []Entry) {
	if q.groups != nil {
		entries = q.returnToGroups(entries)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Priority, b.Priority) })
	for len(entries) > 0 {
		n := 0
		for ; n < len(entries) && entries[n].Priority == entries[0].Priority; n++ {
			q.makeReady(&entries[n])
		}
		q.lane(entries[0].Priority).putBack(entries[:n])
		entries = entries[n:]
	}
}

// makeReady counts an entry that has come back as ready.
func (q *Queue) makeReady(e *Entry) {
	q.ready++
	q.readyBytes += int64(e.Size)
	q.evictable = true
	// The time to live may have been edited while it was out.
	q.resetDeadline(e)
	if e.Message == nil {
		q.untrackID(e.Seq)
	}
}
