package stats

import (
	"time"

	"github.com/warren-mq/warren/broker/core"
)

// ages is what one round finds out about the queues' oldest messages.
type ages struct {
	// managed has the arrival of each managed queue's oldest message, if it has one.
	managed map[Subject]int64
	// changed are the managed queues where that is new, and unread the queues whose first message has to be read.
	changed, unread []Subject
}

// note compares a queue with the round before. A queue at its length limit has a new oldest message while its counts stay the same.
func (a *ages) note(q *core.QueueInfo, before map[Subject]int64) {
	of := Queue(q.VHost, q.Name)
	if !q.OldestExact {
		a.unread = append(a.unread, of)
	}
	if q.ManagedBy == "" || q.Oldest.Time == 0 {
		return
	}
	a.managed[of] = q.Oldest.Time
	if before[of] != q.Oldest.Time {
		a.changed = append(a.changed, of)
	}
}

// readTime bounds what one round spends on reading first messages. After a restart, many queues need that.
const readTime = Interval / 10

// followUp has the changed queues reported, and reads as many first messages as there is time for.
func (a *ages) followUp(broker *core.Broker) {
	for _, of := range a.changed {
		broker.Rereport(of.vhost, of.name)
	}
	for start := time.Now(); len(a.unread) > 0 && time.Since(start) < readTime; a.unread = a.unread[1:] {
		broker.LearnOldest(a.unread[0].vhost, a.unread[0].name)
	}
}
