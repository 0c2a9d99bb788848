package topology

import (
	"cmp"
	"context"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/topology/declare"
)

type exchanges struct{ plain[*v1alpha1.Exchange] }

func (exchanges) identify(exchange *v1alpha1.Exchange) control.ObjectID {
	return control.ObjectID{Kind: control.KindExchange, VHost: exchange.VHost(), Name: exchange.AMQPName()}
}

func (exchanges) apply(ctx context.Context, at site, exchange *v1alpha1.Exchange, mark string) (string, error) {
	d, err := declare.ForExchange(exchange)
	if err != nil {
		return "", invalidArguments(err)
	}
	fromPlugin := strings.HasPrefix(d.Type, "x-")
	return "", at.declaring(ctx, d.VHost, fromPlugin, func(channel *amqp.Channel) error {
		return d.Send(channel, at.marked(d.Arguments, mark))
	})
}

func (exchanges) remove(ctx context.Context, at site, exchange *v1alpha1.Exchange, object links.Object) error {
	if exchange.Spec.DeletionPolicy == v1alpha1.DeletionRetain {
		return keptByPolicy
	}
	return at.deleteExchange(ctx, object.ID, exchange.Spec.Delayed)
}

func (exchanges) report(_ site, exchange *v1alpha1.Exchange, object links.Object) {
	exchange.Status.Settings = effectiveSettings(object.Effective)
	warnOfDamage(exchange, object.Counts)
	exchange.Status.Delayed = nil
	var counts control.Counts
	if object.Counts != nil && exchange.Spec.Delayed {
		counts = *object.Counts
		exchange.Status.Delayed = new(counts.Delayed)
	}
	exchange.Status.DueMessagesWaiting, exchange.Status.Damaged = counts.Waiting, counts.Damaged
	reportUnroutable(&exchange.Status, object.Unroutable)
	warnWhile(counts.Waiting > 0, exchange, v1alpha1.ConditionDueMessagesWaiting,
		"Messages that are due wait in this exchange, because "+cmp.Or(counts.WaitingReason, "no queue can take them")+". They go on by themselves once that is mended.")
}

// reportUnroutable keeps the last time under a new leader, which knows only the count.
func reportUnroutable(status *v1alpha1.ExchangeStatus, unroutable *control.Unroutable) {
	if unroutable == nil {
		status.Unroutable, status.LastUnroutableTime = 0, nil
		return
	}
	status.Unroutable, status.LastUnroutableTime = unroutable.Count, cmp.Or(statusTime(unroutable.LastAt), status.LastUnroutableTime)
}
