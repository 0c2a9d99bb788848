package stats

import (
	"time"

	"github.com/warren-mq/warren/broker/admin/diagnosis"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// Facts are what a queue is judged by, given its rate.
func Facts(q *core.QueueInfo, r *Rate) diagnosis.Facts {
	requeued := r[Requeued]
	if r[Redelivered] == 0 && q.Counts.Delayed == 0 {
		requeued = 0 // A consumer has left, and nothing is being tried again.
	}
	return diagnosis.Facts{QueueInfo: q, Trend: diagnosis.Trend{
		Growth: r[Held], Arrived: r[In], Finished: r[Acked] + r[OutNoAck] + r[FetchedNoAck], Requeued: requeued,
		Overflowed: r[Overflowed], Expired: r[Expired], Rejected: r[Rejected],
	}}
}

// Facts are what a queue is judged by, given these rates.
func (r Rates) Facts(q *core.QueueInfo) diagnosis.Facts {
	rate := r[Queue(q.VHost, q.Name)]
	return Facts(q, &rate)
}

// outlook is what reports say of a queue beyond its counts. It can change while those stay the same.
type outlook struct {
	verdict  control.Verdict
	oldestAt int64
}

// review has a managed queue reported again if its outlook has changed, and notes a queue whose age has to be read.
func (s *snapshot) review(q *core.QueueInfo, rate Rate) {
	of := Queue(q.VHost, q.Name)
	if !q.OldestExact {
		s.unread = append(s.unread, of)
	}
	if q.ManagedBy == "" {
		return
	}
	now := outlook{Facts(q, &rate).Judge(), q.Oldest.Time}
	s.nextOutlooks[of] = now
	if s.outlooks[of] != now {
		s.changed = append(s.changed, of)
	}
}

// readTime bounds what one round spends on reading first messages. After a restart, many queues need that.
const readTime = Interval / 10

// followUp does what review has noted. It comes once the round's rates are shown, since a report judges by those.
func (s *snapshot) followUp() {
	s.outlooks = s.nextOutlooks
	for _, of := range s.changed {
		s.broker.Rereport(of.vhost, of.name)
	}
	// Each round starts elsewhere, since queues come in no set order.
	for start := time.Now(); len(s.unread) > 0 && time.Since(start) < readTime; s.unread = s.unread[1:] {
		s.broker.LearnOldest(s.unread[0].vhost, s.unread[0].name)
	}
}
