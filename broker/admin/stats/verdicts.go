package stats

import (
	"github.com/warren-mq/warren/broker/admin/diagnosis"
	"github.com/warren-mq/warren/broker/core"
)

// Facts are what a queue is judged by, given its rate.
func Facts(q *core.QueueStatus, r *Rate) diagnosis.Facts {
	requeued := r[Requeued]
	if r[Redelivered] == 0 && q.Counts.Delayed == 0 {
		requeued = 0 // A consumer has left, and nothing is being tried again.
	}
	growth := r[Held]
	if q.Stream != nil {
		growth = r[Lag]
	}
	return diagnosis.Facts{QueueStatus: q, Trend: diagnosis.Trend{
		Growth: growth, Arrived: r[In], Finished: r[Acked] + r[OutNoAck] + r[FetchedNoAck], Requeued: requeued,
		Overflowed: r[Overflowed], Expired: r[Expired], Rejected: r[Rejected],
	}}
}

// Facts are what a queue is judged by, given these rates.
func (r Rates) Facts(q *core.QueueStatus) diagnosis.Facts {
	rate := r.OfQueue(q.ID)
	return Facts(q, &rate)
}
