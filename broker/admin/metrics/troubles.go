package metrics

import (
	"cmp"

	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/internal/top"
	"github.com/warren-mq/warren/broker/queue"
)

// outlook is what is becoming of a queue's messages.
type outlook struct {
	verdict     control.Verdict
	oldestAge   int64
	deadLetters bool
}

func outlookOf(q *core.QueueInfo, rates stats.Rates) outlook {
	return outlook{rates.Facts(&q.QueueStatus).Judge(), q.OldestAge(), q.DeadLetter != nil}
}

func (s scrape) outlooks(queues []*reported) {
	state := s.gauge("queue_state", "1, with the broker's judgement of the queue as labels.", "vhost", "queue", "state", "cause")
	age := s.gauge("queue_oldest_message_age_seconds", "How long the queue's oldest ready message has waited.", "vhost", "queue")
	deadLettered := s.counter("queue_messages_dead_lettered", "Those of the queue's dead messages that were for its dead-letter exchange.", "vhost", "queue", "reason")
	for _, q := range queues {
		state(1, q.vhost, q.name, string(q.verdict.State), string(q.verdict.Cause))
		age(q.oldestAge, q.vhost, q.name)
		for reason, count := range q.totals.DeadLettered {
			// The series starts at 0, or Prometheus would not see the first dead letter as an increase.
			if q.deadLetters || count > 0 {
				deadLettered(count, q.vhost, q.name, queue.Reason(reason).String())
			}
		}
	}
}

// maxExchanges is how many exchanges have a series. Those that have missed most recently come first.
const maxExchanges = 500

func (s scrape) unroutable(f manage.Figures) {
	chosen := top.New(maxExchanges, func(a, b *core.ExchangeInfo) int { return cmp.Compare(b.Unroutable.LastAt, a.Unroutable.LastAt) })
	for x := range f.Exchanges {
		if x.Unroutable.Count > 0 {
			chosen.Offer(x)
		}
	}
	unroutable := s.counter("exchange_messages_unroutable", "Messages that reached no queue from the exchange.", "vhost", "exchange")
	for _, x := range chosen.Sorted() {
		unroutable(x.Unroutable.Count, x.VHost, cmp.Or(x.Name, "amq.default"))
	}
}
