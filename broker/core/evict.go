package core

import (
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/queue"
)

// spillAtOnce bounds what one step of an idle queue moves to the scratch files.
const spillAtOnce = 1 << 20

// noteCached keeps the time since which the locked queue has had messages in memory, or 0.
func (q *Queue) noteCached(now int64) {
	if !q.state.Evictable() && (q.stream == nil || q.reported.Resident == 0) {
		q.cachedAt = 0
	} else if q.cachedAt == 0 {
		q.cachedAt = now
	}
}

// idleAt is when the queue gives back the memory of its ready messages. Publishing does not put that off.
func (q *Queue) idleAt() int64 {
	if q.cachedAt == 0 {
		return queue.Unlimited
	}
	return max(q.cachedAt, q.lastDelivery) + idleAfter
}

// evict leaves the locked queue no more in memory than one with no consumer may have.
func (q *Queue) evict(op *operation) {
	spills := q.charged.Unstored > max(q.unreadAllowance(), 0) && !q.account.Alarm().Has(budget.LowOnDisk)
	if spills && q.state.SpillHeads(&op.step, spillAtOnce) > 0 {
		q.submit()
		return
	}
	if q.stream != nil {
		q.stream.Evict()
		q.cachedAt = 0
	}
	q.state.Evict()
	q.state.DropSpareLanes(&op.step)
}
