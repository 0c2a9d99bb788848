package httpapi

import (
	"math"

	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/control"
)

// details is how RabbitMQ gives the rate at which a number changes.
type details struct {
	Rate float64 `json:"rate"`
	// Only a depth has these, and only if the query asks for them.
	Samples []sampleJSON `json:"samples,omitempty"`
}

func perSecond(rate float64) details {
	// Adding zero turns the -0 of a small fall into 0.
	return details{Rate: math.Round(rate*100)/100 + 0}
}

type messageStats struct {
	Publish             int64   `json:"publish"`
	PublishDetails      details `json:"publish_details"`
	DeliverGet          int64   `json:"deliver_get"`
	DeliverGetDetails   details `json:"deliver_get_details"`
	Deliver             int64   `json:"deliver"`
	DeliverDetails      details `json:"deliver_details"`
	DeliverNoAck        int64   `json:"deliver_no_ack"`
	DeliverNoAckDetails details `json:"deliver_no_ack_details"`
	Get                 int64   `json:"get"`
	GetDetails          details `json:"get_details"`
	GetNoAck            int64   `json:"get_no_ack"`
	GetNoAckDetails     details `json:"get_no_ack_details"`
	Ack                 int64   `json:"ack"`
	AckDetails          details `json:"ack_details"`
	Redeliver           int64   `json:"redeliver"`
	RedeliverDetails    details `json:"redeliver_details"`
}

func statsOf(v stats.Values, rate stats.Rate) messageStats {
	return messageStats{
		v[stats.In], perSecond(rate[stats.In]),
		v[stats.Out], perSecond(rate[stats.Out]),
		toConsumers(v), perSecond(toConsumers(rate)),
		v[stats.OutNoAck], perSecond(rate[stats.OutNoAck]),
		v[stats.Fetched], perSecond(rate[stats.Fetched]),
		v[stats.FetchedNoAck], perSecond(rate[stats.FetchedNoAck]),
		v[stats.Acked], perSecond(rate[stats.Acked]),
		v[stats.Redelivered], perSecond(rate[stats.Redelivered]),
	}
}

// toConsumers is what went to consumers that acknowledge.
func toConsumers[N int64 | float64](of [len(stats.Values{})]N) N {
	return of[stats.Out] - of[stats.OutNoAck] - of[stats.Fetched] - of[stats.FetchedNoAck]
}

type depth struct {
	// Messages includes the delayed and damaged ones, so that a queue that shows 0 holds nothing.
	Messages              int64   `json:"messages"`
	MessagesDetails       details `json:"messages_details"`
	Ready                 int64   `json:"messages_ready"`
	ReadyDetails          details `json:"messages_ready_details"`
	Unacknowledged        int64   `json:"messages_unacknowledged"`
	UnacknowledgedDetails details `json:"messages_unacknowledged_details"`
	Delayed               int64   `json:"messages_delayed"`
	// Waiting is the part of Delayed that is dead letters with nowhere to go.
	Waiting int64 `json:"messages_dlx"`
	Damaged int64 `json:"messages_damaged"`
}

func depthOf(c control.Counts, rate stats.Rate) depth {
	return depth{
		held(c), perSecond(rate[stats.Held]),
		c.Ready, perSecond(rate[stats.Ready]), c.Unacked, perSecond(rate[stats.Unacked]), c.Delayed, c.Waiting, c.Damaged,
	}
}
