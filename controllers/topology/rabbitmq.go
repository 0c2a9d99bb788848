package topology

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/topology/declare"
)

// driftRepair is how often each object is declared again on an external broker, which reports no changes.
const driftRepair = 30 * time.Second

// rabbitMQ is the backend for an external broker, which is reached by plain AMQP alone.
// It cannot edit an object or keep a mark, so each resource's status records what it declared.
type rabbitMQ struct{ session *links.Session }

func unsupported(what string) error {
	return status.Stalled(ReasonUnsupported, "The Broker is external, and plain AMQP cannot %s.", what)
}

func (r rabbitMQ) supports(resource resource) error {
	switch resource := resource.(type) {
	case *v1alpha1.VirtualHost:
		return unsupported("manage virtual hosts. Create it on that broker, and delete this resource")
	case *v1alpha1.User:
		return unsupported("manage users. Create it on that broker, and delete this resource")
	case *v1alpha1.Policy:
		return unsupported("set policies, so this one is not in force. Set it on that broker, and delete this resource")
	case *v1alpha1.Exchange:
		if resource.Spec.MaxLength != nil || resource.Spec.MaxBytes != "" {
			return unsupported("bound a delayed exchange. Remove spec.maxLength and spec.maxBytes")
		}
	case *v1alpha1.Queue:
		return r.supportsQueue(resource)
	}
	return nil
}

func (rabbitMQ) keepsTenantsApart() bool { return false }

func (rabbitMQ) hasVHost(string) bool { return true }

func (rabbitMQ) marked(arguments amqp.Table, _ string) amqp.Table { return arguments }

// declaring keeps an optional declare apart, because RabbitMQ may refuse it by closing the connection.
// Release 4.3 does so for a queue that is not durable, and older ones for an unknown type of exchange.
func (r rabbitMQ) declaring(ctx context.Context, vhost string, optional bool, declare func(*amqp.Channel) error) error {
	if !optional {
		return r.session.OnChannel(ctx, vhost, declare)
	}
	err := r.session.OnChannelAlone(ctx, vhost, declare)
	if code, text := refusal(err); code == amqp.InternalError || code == amqp.CommandInvalid {
		return refusedSpec(text)
	}
	return err
}

func (r rabbitMQ) deleteQueue(ctx context.Context, id control.ObjectID, ifEmpty bool) error {
	if ifEmpty {
		// RabbitMQ refuses if-empty on a quorum queue, and on a classic one overlooks unacknowledged messages.
		return kept("plain AMQP cannot tell that it is empty")
	}
	return unlessShutOut(sendQueueDelete(ctx, r.session, id, false))
}

func (r rabbitMQ) deleteExchange(ctx context.Context, id control.ObjectID, delayed bool) error {
	if delayed {
		return kept("plain AMQP cannot tell whether it holds delayed messages")
	}
	return unlessShutOut(sendExchangeDelete(ctx, r.session, id))
}

func (r rabbitMQ) unbind(ctx context.Context, binding *v1alpha1.Binding, _ links.Object) error {
	d, err := declare.ForRoute(binding.VHost(), lastRoute(binding))
	if err != nil {
		return kept(err.Error())
	}
	return unlessShutOut(r.session.OnChannel(ctx, d.VHost, func(channel *amqp.Channel) error {
		if d.ToExchange {
			return channel.ExchangeUnbind(d.Destination, d.RoutingKey, d.Source, false, d.Arguments)
		}
		return channel.QueueUnbind(d.Destination, d.RoutingKey, d.Source, d.Arguments)
	}))
}

// unlessShutOut is removal for a broker whose virtual hosts may close to the operator for good.
func unlessShutOut(err error) error {
	if errors.Is(err, amqp.ErrVhost) {
		return kept("its virtual host is gone, or closed to the operator")
	}
	return removal(err)
}

func (rabbitMQ) queueCounts(n control.Counts) v1alpha1.QueueCounts {
	return v1alpha1.QueueCounts{Messages: &n.Ready, Consumers: &n.Consumers}
}

func (r rabbitMQ) held(resource resource, _ string, last control.ObjectID) []links.Object {
	if !resource.TopologyStatus().Declared {
		return nil
	}
	object, _ := r.session.Lookup(last)
	object.ID = last
	return []links.Object{object}
}

func (r rabbitMQ) noteDeclared(resource resource, id control.ObjectID, mark string) {
	resource.TopologyStatus().Declared = true
	r.session.Announce(id, mark)
}

func (rabbitMQ) noteBound(binding *v1alpha1.Binding) {
	// Compared as routes, for the API server may respell the arguments' JSON.
	if binding.Status.Bound == nil || routeID(binding.VHost(), *binding.Status.Bound) != routeID(binding.VHost(), binding.Spec.Route) {
		binding.Status.Bound = binding.Spec.Route.DeepCopy()
	}
}

func (r rabbitMQ) noteRetired(id control.ObjectID) {
	r.session.SetCounts(id, nil)
	r.session.Announce(id, "")
}

func (rabbitMQ) keepsMarks() bool { return false }

func (rabbitMQ) release(context.Context, links.Object) error { return nil }

func (rabbitMQ) currentOwner(changed links.Object) string { return changed.ManagedBy }

func (rabbitMQ) refused(text string) error {
	return status.Stalled(ReasonRefused,
		"The broker refused: %s. Nothing was changed: plain AMQP cannot edit in place, so match what the broker has, or use a new name.", text).After(driftRepair)
}

func (rabbitMQ) rechecks() (ready, waiting time.Duration) { return driftRepair, unannounced }
