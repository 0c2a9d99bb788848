// Package declare turns the spec of a topology resource into what is said to
// the broker. It needs no cluster, and takes specs with or without the schema's defaults.
package declare

import (
	"cmp"
	"encoding/json"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/utils/ptr"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
)

// Exchange is an exchange.declare.
type Exchange struct {
	VHost, Name, Type string
	Durable, Internal bool
	Arguments         amqp.Table
}

// ForExchange is the declaration of an Exchange.
func ForExchange(resource *v1alpha1.Exchange) (Exchange, error) {
	spec := resource.Spec
	kind := string(cmp.Or(spec.Type, v1alpha1.ExchangeDirect))
	if spec.Type == v1alpha1.ExchangeConsistentHash {
		kind = "x-consistent-hash"
	}
	args := parseArguments(spec.Arguments)
	if spec.Delayed {
		args.set("x-delayed-type", "delayed", kind)
		kind = "x-delayed-message"
	}
	if spec.AlternateExchange != "" {
		args.set("alternate-exchange", "alternateExchange", string(spec.AlternateExchange))
	}
	return Exchange{
		VHost: resource.VHost(), Name: resource.AMQPName(), Type: kind,
		Durable: ptr.Deref(spec.Durable, true), Internal: spec.Internal, Arguments: args.table,
	}, args.err
}

// Queue is a queue.declare.
type Queue struct {
	VHost, Name string
	Durable     bool
	Type        v1alpha1.QueueType
	// Arguments has the type too, as x-queue-type.
	Arguments amqp.Table
}

// ForQueue is the declaration of a Queue.
func ForQueue(resource *v1alpha1.Queue) (Queue, error) {
	spec := resource.Spec
	queue := Queue{VHost: resource.VHost(), Name: resource.AMQPName(), Durable: ptr.Deref(spec.Durable, true), Type: v1alpha1.QueueClassic}
	if queue.Durable {
		queue.Type = cmp.Or(spec.Type, v1alpha1.QueueQuorum)
	}

	args := parseArguments(spec.Arguments)
	args.forbid("x-expires", "a declared queue that removed itself would come back empty")
	args.set("x-queue-type", "type", string(queue.Type))
	args.setDuration("x-message-ttl", "messageTTL", spec.MessageTTL)
	args.setDuration("x-deduplication-window", "deduplicationWindow", spec.DeduplicationWindow)
	setLimits(args, spec)
	if spec.DeadLetter != nil {
		args.set("x-dead-letter-exchange", "deadLetter.exchange", string(spec.DeadLetter.Exchange))
		if key := spec.DeadLetter.RoutingKey; key != nil {
			args.set("x-dead-letter-routing-key", "deadLetter.routingKey", string(*key))
		}
	}
	if spec.DeliveryLimit != nil {
		args.set("x-delivery-limit", "deliveryLimit", int64(*spec.DeliveryLimit))
	}
	if spec.Retry != nil {
		if !args.has("x-delayed-retry-type") {
			args.set("x-delayed-retry-type", "retry", "all")
		}
		args.setDuration("x-delayed-retry-min", "retry.minDelay", spec.Retry.MinDelay)
		args.setDuration("x-delayed-retry-max", "retry.maxDelay", spec.Retry.MaxDelay)
	}
	if spec.MaxPriority != nil {
		args.set("x-max-priority", "maxPriority", int64(*spec.MaxPriority))
	}
	if spec.SingleActiveConsumer {
		args.set("x-single-active-consumer", "singleActiveConsumer", true)
	}
	queue.Arguments = args.table
	return queue, args.err
}

func setLimits(args *arguments, spec v1alpha1.QueueSpec) {
	if spec.MaxLength != nil {
		args.set("x-max-length", "maxLength", *spec.MaxLength)
	}
	if spec.MaxBytes != "" {
		size, err := spec.MaxBytes.Bytes()
		if err != nil {
			args.fail(fmt.Errorf("spec.maxBytes: %w", err))
		}
		args.set("x-max-length-bytes", "maxBytes", size)
	}
	// AMQP's default is to drop, so ours is spelled out wherever there is a
	// limit. Elsewhere it is left out, to match what clients declare.
	overflow := cmp.Or(spec.Overflow, v1alpha1.OverflowRejectPublish)
	limited := args.has("x-max-length") || args.has("x-max-length-bytes")
	if overflow != v1alpha1.OverflowRejectPublish || limited && !args.has("x-overflow") {
		args.set("x-overflow", "overflow", string(overflow))
	}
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

// ForUser is the declaration of a User, less its password.
func ForUser(resource *v1alpha1.User) control.User {
	user := control.User{Name: resource.AMQPName()}
	for _, tag := range resource.Spec.Tags {
		user.Tags = append(user.Tags, string(tag))
	}
	for _, p := range resource.Spec.Permissions {
		user.Permissions = append(user.Permissions, control.Permission{
			VHost: cmp.Or(string(p.VHost), v1alpha1.DefaultVHost), Configure: p.Configure, Write: p.Write, Read: p.Read,
		})
	}
	return user
}
