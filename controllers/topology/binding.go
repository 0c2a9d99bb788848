package topology

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/topology/declare"
)

type bindings struct{ plain[*v1alpha1.Binding] }

func routeID(vhost string, route v1alpha1.Route) control.ObjectID {
	d, err := declare.ForRoute(vhost, route)
	id := links.RouteID(vhost, d.Route())
	if err != nil {
		id.Name += " invalid" // It is no rival to the route that it resembles.
	}
	return id
}

func (bindings) identify(binding *v1alpha1.Binding) control.ObjectID {
	return routeID(binding.VHost(), binding.Spec.Route)
}

func (bindings) previous(binding *v1alpha1.Binding) (id control.ObjectID, ok bool) {
	if binding.Status.Bound == nil {
		return id, false
	}
	return routeID(binding.VHost(), *binding.Status.Bound), true
}

func (bindings) needs(binding *v1alpha1.Binding) []control.ObjectID {
	end := func(kind control.Kind, name v1alpha1.ShortString) control.ObjectID {
		return control.ObjectID{Kind: kind, VHost: binding.VHost(), Name: string(name)}
	}
	// Both kinds of destination, since the status points out a namesake of the other.
	route := binding.Spec.Route
	return []control.ObjectID{end(control.KindExchange, route.Source), end(control.KindQueue, route.Destination), end(control.KindExchange, route.Destination)}
}

func (bindings) apply(ctx context.Context, at site, binding *v1alpha1.Binding, mark string) (string, error) {
	d, err := declare.ForBinding(binding)
	if err != nil {
		return "", invalidArguments(err)
	}
	err = at.OnChannel(ctx, d.VHost, func(channel *amqp.Channel) error {
		bind := channel.QueueBind
		if d.ToExchange {
			bind = channel.ExchangeBind
		}
		return bind(d.Destination, d.RoutingKey, d.Source, false, at.marked(d.Arguments, mark))
	})
	if refusedWith(err, amqp.NotFound) {
		return "", missingEnd(ctx, at, d)
	}
	return "", err
}

// missingEnd says which end of a route a 404 was about.
func missingEnd(ctx context.Context, at site, d declare.Binding) error {
	err := at.OnChannel(ctx, d.VHost, func(channel *amqp.Channel) error {
		return channel.ExchangeDeclarePassive(d.Source, amqp.ExchangeDirect, false, false, false, false, nil)
	})
	reason, kind, name := ReasonDestinationNotFound, control.KindQueue, d.Destination
	switch {
	case refusedWith(err, amqp.NotFound):
		reason, kind, name = ReasonSourceNotFound, control.KindExchange, d.Source
	case err != nil:
		return err
	case d.ToExchange:
		kind = control.KindExchange
	}
	waiting := status.Waiting(reason, "Waiting for the %s %q in the virtual host %q. Declare it, or correct the name.", kind, name, d.VHost)
	if _, namesake := at.Lookup(control.ObjectID{Kind: control.KindExchange, VHost: d.VHost, Name: name}); namesake && kind == control.KindQueue {
		waiting.Message += " For the exchange of that name, set spec.destinationType to exchange."
	}
	if at.External() {
		return waiting.After(unannounced)
	}
	return waiting
}

func (bindings) remove(ctx context.Context, at site, binding *v1alpha1.Binding, object links.Object) error {
	if !at.External() {
		_, err := links.Call(ctx, at.Session, control.Unbind, control.OwnedObject{ObjectID: object.ObjectID, ManagedBy: object.ManagedBy})
		return err
	}
	route := binding.Spec.Route
	if binding.Status.Bound != nil {
		route = *binding.Status.Bound
	}
	d, err := declare.ForRoute(binding.VHost(), route)
	if err != nil {
		return kept(err.Error())
	}
	err = at.OnChannel(ctx, d.VHost, func(channel *amqp.Channel) error {
		if d.ToExchange {
			return channel.ExchangeUnbind(d.Destination, d.RoutingKey, d.Source, false, d.Arguments)
		}
		return channel.QueueUnbind(d.Destination, d.RoutingKey, d.Source, d.Arguments)
	})
	return removal(at, err)
}

func (b bindings) observe(at site, binding *v1alpha1.Binding, applied bool) {
	if at.Session == nil || !at.External() {
		return
	}
	// Compared as routes, for the API server may respell the arguments' JSON.
	if bound, _ := b.previous(binding); applied && bound != b.identify(binding) {
		binding.Status.Bound = binding.Spec.Route.DeepCopy()
	}
}
