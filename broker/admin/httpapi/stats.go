package httpapi

import (
	"math"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
)

// details is how RabbitMQ gives a counter's rate.
type details struct {
	Rate float64 `json:"rate"`
}

func perSecond(rate float64) details { return details{math.Round(rate*100) / 100} }

type messageStats struct {
	Publish           int64   `json:"publish"`
	PublishDetails    details `json:"publish_details"`
	DeliverGet        int64   `json:"deliver_get"`
	DeliverGetDetails details `json:"deliver_get_details"`
	Ack               int64   `json:"ack"`
	AckDetails        details `json:"ack_details"`
	Redeliver         int64   `json:"redeliver"`
	// Warren counts dropped and returned messages together.
	DropUnroutable        int64   `json:"drop_unroutable,omitzero"`
	DropUnroutableDetails details `json:"drop_unroutable_details,omitzero"`
}

func statsOf(totals queue.Totals, rates control.Rates) messageStats {
	return messageStats{
		Publish: totals.Published, PublishDetails: perSecond(rates.Published),
		DeliverGet: totals.Delivered, DeliverGetDetails: perSecond(rates.Delivered),
		Ack: totals.Acknowledged, AckDetails: perSecond(rates.Acked),
		Redeliver: totals.Redelivered, DropUnroutableDetails: perSecond(rates.Unroutable),
	}
}

type depth struct {
	// Messages includes the delayed ones, so that a queue that shows 0 holds nothing.
	Messages       int64 `json:"messages"`
	Ready          int64 `json:"messages_ready"`
	Unacknowledged int64 `json:"messages_unacknowledged"`
	Delayed        int64 `json:"messages_delayed"`
}

func depthOf(ready, unacked, delayed int64) depth {
	return depth{ready + unacked + delayed, ready, unacked, delayed}
}
