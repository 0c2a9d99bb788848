// Package declare turns the spec of a topology resource into what is said to
// the broker, by the table of settings. It needs no cluster, and takes specs with or without the schema's defaults.
// Each error starts with the path of the field at fault.
package declare

import (
	"cmp"
	"encoding/json"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/utils/ptr"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

// Exchange is an exchange.declare.
type Exchange struct {
	VHost, Name, Type string
	Durable, Internal bool
	Arguments         amqp.Table
}

// ForExchange is the declaration of an Exchange.
func ForExchange(resource *v1alpha1.Exchange) (Exchange, error) {
	kind, args := exchangeArguments(resource.Spec)
	return Exchange{
		VHost: resource.VHost(), Name: resource.AMQPName(), Type: kind,
		Durable: ptr.Deref(resource.Spec.Durable, true), Internal: resource.Spec.Internal, Arguments: args.table,
	}, args.err
}

func exchangeArguments(spec v1alpha1.ExchangeSpec) (kind string, args *settings) {
	kind = string(cmp.Or(spec.Type, v1alpha1.ExchangeDirect))
	if spec.Type == v1alpha1.ExchangeConsistentHash {
		kind = "x-consistent-hash"
	}
	args = parseArguments(spec.Arguments)
	if spec.Delayed {
		args.setEntry("x-delayed-type", "delayed", kind)
		kind = topology.DelayedExchange
	}
	setText(args, topology.AlternateExchange, spec.AlternateExchange)
	setCount(args, topology.MaxDelayed, spec.MaxLength)
	args.setSize(topology.MaxDelayedBytes, spec.MaxBytes)
	return kind, args
}

// Binding is a queue.bind, or an exchange.bind.
type Binding struct {
	VHost, Source, Destination, RoutingKey string
	ToExchange                             bool
	Arguments                              amqp.Table
}

// ForBinding is the declaration of a Binding.
func ForBinding(resource *v1alpha1.Binding) (Binding, error) {
	return ForRoute(resource.VHost(), resource.Spec.Route)
}

// ForRoute is the declaration of a route in a virtual host.
func ForRoute(vhost string, route v1alpha1.Route) (Binding, error) {
	args := parseArguments(route.Arguments)
	return Binding{
		VHost: vhost, Source: string(route.Source), Destination: string(route.Destination), RoutingKey: string(route.RoutingKey),
		ToExchange: route.DestinationType == v1alpha1.DestinationExchange, Arguments: args.table,
	}, args.err
}

// Route is the binding as the broker reports it.
func (b Binding) Route() control.Route {
	arguments, _ := json.Marshal(b.Arguments) // They came from JSON.
	return control.Route{Source: b.Source, Destination: b.Destination, ToExchange: b.ToExchange, RoutingKey: b.RoutingKey, Arguments: arguments}
}
