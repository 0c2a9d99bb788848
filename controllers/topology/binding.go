package topology

import (
	"cmp"
	"context"
	"slices"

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

// lastRoute is the route that a Binding's status says it bound, or else that of its spec.
func lastRoute(binding *v1alpha1.Binding) v1alpha1.Route {
	return *cmp.Or(binding.Status.Bound, &binding.Spec.Route)
}

func (bindings) heldBefore(named, other control.ObjectID) bool {
	return other.Kind == control.KindBinding && other.VHost == named.VHost
}

// permits keeps a subscriber to the shared exchanges and its own queues, and everybody else away from those queues.
func (bindings) permits(at site, binding *v1alpha1.Binding, access access) error {
	route := binding.Spec.Route
	toQueue := route.DestinationType != v1alpha1.DestinationExchange
	queue, exists := at.Lookup(control.ObjectID{Kind: control.KindQueue, VHost: binding.VHost(), Name: string(route.Destination)})
	switch {
	case !access.subscribes():
		if toQueue && queue.Subscriber != "" && queue.Subscriber != binding.Namespace {
			return status.Stalled(ReasonConflict, "The queue %q belongs to the subscriber %s, which may have only what it binds itself. Choose another name.", queue.ID.Name, queue.Subscriber)
		}
	case !slices.Contains(access.exchanges, route.Source):
		return access.forbids("bind only to the exchanges in its spec.sharedWith, and %q is not among them", route.Source)
	case toQueue && (!exists || queue.Subscriber == "" && namespaceOf(queue.ManagedBy) == binding.Namespace):
		return status.Waiting(ReasonDestinationNotFound, "Waiting for the queue %q in the virtual host %q. Declare it with a Queue in this namespace.", route.Destination, binding.VHost())
	case !toQueue || queue.Subscriber != binding.Namespace:
		return access.forbids("bind only Queues of its own")
	}
	return nil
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
		return d.Send(channel, at.marked(d.Arguments, mark))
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
	_, recheck := at.rechecks()
	return waiting.After(recheck)
}

func (bindings) remove(ctx context.Context, at site, binding *v1alpha1.Binding, object links.Object) error {
	return at.unbind(ctx, binding, object)
}

// revoke unbinds a route in another namespace's virtual host once that no longer shares it.
func (bindings) revoke(ctx context.Context, at site, namespace string, object links.Object, shared bool) error {
	subscriber := subscriberOf(at.Session, object)
	if !shared && subscriber == "" {
		return nil
	}
	lost, err := at.lostAccess(ctx, namespace, object.ID.VHost, func(now access) bool {
		return !now.subscribes() || subscriber == namespace && slices.Contains(now.exchanges, v1alpha1.ShortString(object.Route.Source))
	})
	if !lost {
		return err
	}
	_, err = links.Call(ctx, at.Session, control.Unbind, owned(object))
	return err
}

// subscriberOf is the subscriber whose queue an object leads to, if it is such a binding.
func subscriberOf(session *links.Session, object links.Object) string {
	if object.Route == nil || object.Route.ToExchange {
		return ""
	}
	queue, _ := session.Lookup(control.ObjectID{Kind: control.KindQueue, VHost: object.ID.VHost, Name: object.Route.Destination})
	return queue.Subscriber
}

func (bindings) applied(at site, binding *v1alpha1.Binding) { at.noteBound(binding) }
