package convert

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

func (c *converter) addExchange(x definitions.Exchange) {
	id := identity{control.KindExchange, x.VHost, x.Name}
	class := (&topology.Exchange{Type: x.Type}).Class()
	arguments := c.yieldToPolicies(id, x.Arguments, c.inRabbitMQ(x.VHost, x.Name, class, x.Arguments))
	exchange := &v1alpha1.Exchange{ObjectMeta: c.metadata(id, x.Name)}
	exchange.Spec = v1alpha1.ExchangeSpec{
		BrokerRef: c.broker, VHost: unless(x.VHost, v1alpha1.DefaultVHost), Name: unless(x.Name, exchange.Name),
		Durable: durable(x.Durable), Internal: bool(x.Internal), Delayed: x.Type == topology.DelayedExchange,
	}
	if exchange.Spec.Delayed {
		inner, _ := arguments.Get(routing.DelayedType)
		x.Type, arguments = string(inner.Data), arguments.Without(routing.DelayedType)
	}
	exchange.Spec.Type = v1alpha1.ExchangeType(strings.TrimPrefix(x.Type, "x-"))
	if c.add(id, "Exchange", exchange, newSettings(arguments, class)) && bool(x.AutoDelete) {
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
	spec := q.Spec()
	effective := c.inRabbitMQ(q.VHost, q.Name, spec.Class(), spec.Arguments)
	if _, expires := effective.Get(topology.Expires); expires || bool(q.AutoDelete) {
		c.note(id, "it no longer deletes itself when it is unused")
	}
	arguments := c.yieldToPolicies(id, q.Arguments.Without(topology.Type.Argument).Without(topology.Expires.Argument), effective)
	if q.DefaultDeliveryLimit {
		arguments = arguments.With(topology.DeliveryLimit.Argument, wire.Int(definitions.RabbitDeliveryLimit))
	} else if effective.Int(topology.DeliveryLimit, 0) < 0 {
		arguments = arguments.Without(topology.DeliveryLimit.Argument) // No limit is the default here.
	}
	if bytes, bounded := effective.Get(topology.MaxBytes); bounded && spec.Class() == topology.Streams && c.boundAmongQueues(q) {
		arguments = arguments.With(topology.MaxBytes.Argument, bytes.Value)
		c.note(id, "it gets the size limit of its policy as its own retention, since a Policy for queues never trims a stream")
	}
	queue := &v1alpha1.Queue{ObjectMeta: c.metadata(id, q.Name)}
	queue.Spec = v1alpha1.QueueSpec{
		BrokerRef: c.broker, VHost: unless(q.VHost, v1alpha1.DefaultVHost), Name: unless(q.Name, queue.Name),
		Durable: durable(q.Durable), Type: cmp.Or(v1alpha1.QueueType(q.Type), v1alpha1.QueueClassic), DeletionPolicy: original.deletion,
	}
	c.add(id, "Queue", queue, queueSettings(arguments, spec.Class(), effective.Choice(topology.Overflow)))
}

// queueSettings keep what the queue did when it was full, wherever a Queue's default would decide otherwise.
func queueSettings(arguments wire.Table, class topology.Class, overflow string) *settings {
	_, limitsLength := arguments.Get(topology.MaxLength.Argument)
	_, limitsBytes := arguments.Get(topology.MaxBytes.Argument)
	if class != topology.Streams && (limitsLength || limitsBytes) {
		return newSettings(arguments.With(topology.Overflow.Argument, wire.String(overflow)), class)
	}
	// With no limit beside it, the field's default is not declared, and a Policy's drop-head would take its place.
	s := newSettings(arguments, class)
	s.keptRaw[topology.Overflow.Field] = overflow == string(v1alpha1.OverflowRejectPublish)
	return s
}

func bindingIdentity(b definitions.Binding) identity {
	name := fmt.Sprintf("%s to %s %s", b.Source, b.DestinationType, b.Destination)
	if b.RoutingKey != "" || len(b.Arguments) > 0 {
		name += " by " + strconv.Quote(b.RoutingKey)
	}
	if len(b.Arguments) > 0 {
		name += " " + string(rawJSON(b.Arguments))
	}
	return identity{control.KindBinding, b.VHost, name}
}

func (c *converter) addBinding(b definitions.Binding) {
	id := bindingIdentity(b)
	switch {
	case c.left[identity{control.KindExchange, b.VHost, b.Source}] || c.left[identity{b.DestinationType, b.VHost, b.Destination}]:
		c.leaveOut(id, "so is one of its ends")
		return
	case len(b.Exact) > 0:
		c.leaveOut(id, "it matches on a timestamp, a decimal or raw bytes, which a manifest cannot hold")
		return
	}
	binding := &v1alpha1.Binding{ObjectMeta: c.metadata(id, b.Source+" to "+b.Destination)}
	binding.Spec = v1alpha1.BindingSpec{BrokerRef: c.broker, VHost: unless(b.VHost, v1alpha1.DefaultVHost), Route: v1alpha1.Route{
		Source: v1alpha1.ShortString(b.Source), Destination: v1alpha1.ShortString(b.Destination),
		DestinationType: v1alpha1.DestinationType(unless(string(b.DestinationType), string(v1alpha1.DestinationQueue))),
		RoutingKey:      v1alpha1.ShortString(b.RoutingKey),
	}}
	if len(b.Arguments) > 0 {
		binding.Spec.Arguments = &runtime.RawExtension{Raw: rawJSON(b.Arguments)}
	}
	c.add(id, "Binding", binding, nil)
}

func durable(d definitions.Durable) *bool {
	if d.Transient {
		return new(false)
	}
	return nil
}
