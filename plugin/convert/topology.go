package convert

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
)

func (c *converter) addExchange(x definitions.Exchange) {
	id := identity{control.KindExchange, x.VHost, x.Name}
	arguments := arguments{x.Arguments}
	exchange := &v1alpha1.Exchange{ObjectMeta: c.metadata(id, x.Name)}
	exchange.Spec = v1alpha1.ExchangeSpec{
		BrokerRef: c.broker, VHost: unless(x.VHost, v1alpha1.DefaultVHost), Name: unless(x.Name, exchange.Name),
		Durable: durable(x.Durable), Internal: bool(x.Internal), Delayed: x.Type == routing.Delayed,
	}
	if exchange.Spec.Delayed {
		x.Type, _ = arguments.text(routing.DelayedType)
	}
	exchange.Spec.Type = v1alpha1.ExchangeType(strings.TrimPrefix(x.Type, "x-"))
	alternate, _ := arguments.text("alternate-exchange")
	exchange.Spec.AlternateExchange, exchange.Spec.Arguments = v1alpha1.ShortString(alternate), arguments.rest()
	if c.add(id, "Exchange", exchange) && bool(x.AutoDelete) {
		c.note(id, "it no longer deletes itself with its last binding")
	}
}

func (c *converter) addQueue(q definitions.Queue) {
	id := identity{control.KindQueue, q.VHost, q.Name}
	original, fromResource := c.originals[id]
	if bool(q.AutoDelete) && !fromResource {
		c.leaveOut(id, "it is auto-delete, so its client declares it, and a Queue would go on filling without that client")
		return
	}
	arguments := arguments{q.Arguments.Without("x-queue-type")}
	if _, expires := arguments.number("x-expires", math.MinInt64, math.MaxInt64); expires || bool(q.AutoDelete) {
		c.note(id, "it no longer deletes itself when it is unused")
	}
	queue := &v1alpha1.Queue{ObjectMeta: c.metadata(id, q.Name)}
	queue.Spec = v1alpha1.QueueSpec{
		BrokerRef: c.broker, VHost: unless(q.VHost, v1alpha1.DefaultVHost), Name: unless(q.Name, queue.Name),
		Durable: durable(q.Durable), Type: v1alpha1.QueueType(q.Type), DeletionPolicy: original.deletion,
	}
	arguments.liftInto(&queue.Spec)
	queue.Spec.Arguments = arguments.rest()
	c.add(id, "Queue", queue)
}

func bindingIdentity(b definitions.Binding) identity {
	name := fmt.Sprintf("%s to %s %s", b.Source, b.DestinationType, b.Destination)
	if b.RoutingKey != "" || len(b.Arguments) > 0 {
		name += " by " + strconv.Quote(b.RoutingKey)
	}
	if raw := (&arguments{b.Arguments}).rest(); raw != nil {
		name += " " + string(raw.Raw)
	}
	return identity{control.KindBinding, b.VHost, name}
}

func (c *converter) addBinding(b definitions.Binding) {
	id := bindingIdentity(b)
	if c.left[identity{control.KindExchange, b.VHost, b.Source}] || c.left[identity{b.DestinationType, b.VHost, b.Destination}] {
		c.leaveOut(id, "so is one of its ends")
		return
	}
	binding := &v1alpha1.Binding{ObjectMeta: c.metadata(id, b.Source+" to "+b.Destination)}
	binding.Spec = v1alpha1.BindingSpec{BrokerRef: c.broker, VHost: unless(b.VHost, v1alpha1.DefaultVHost), Route: v1alpha1.Route{
		Source: v1alpha1.ShortString(b.Source), Destination: v1alpha1.ShortString(b.Destination),
		DestinationType: v1alpha1.DestinationType(unless(string(b.DestinationType), string(v1alpha1.DestinationQueue))),
		RoutingKey:      v1alpha1.ShortString(b.RoutingKey), Arguments: (&arguments{b.Arguments}).rest(),
	}}
	c.add(id, "Binding", binding)
}

func durable(d definitions.Durable) *bool {
	if d.Transient {
		return new(false)
	}
	return nil
}
