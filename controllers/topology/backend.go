package topology

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/topology/declare"
)

// backend is all that differs between a Warren broker (warren.go) and an external
// RabbitMQ (rabbitmq.go). Nothing else in the package asks which it has.
type backend interface {
	// supports refuses a resource that asks for something the broker would not do.
	// The kinds that need control calls get past it only on Warren.
	supports(resource) error
	// keepsTenantsApart says whether other namespaces than the Broker's can be admitted.
	keepsTenantsApart() bool
	// hasVHost says whether a virtual host exists, as far as can be known without entering it.
	hasVHost(name string) bool

	// marked adds the owner's mark to the arguments of a declare or a bind.
	marked(arguments amqp.Table, mark string) amqp.Table
	// declaring runs a declare. An optional one is of something that a RabbitMQ may have turned off, or lack the plugin for.
	declaring(ctx context.Context, vhost string, optional bool, declare func(*amqp.Channel) error) error
	// declareQueue returns a caveat for the Ready condition, if there is one.
	declareQueue(ctx context.Context, queue *v1alpha1.Queue, d declare.Queue, mark string) (caveat string, err error)
	// The three that remove return kept for an object that is to stay.
	deleteQueue(ctx context.Context, id control.ObjectID, ifEmpty bool) error
	deleteExchange(ctx context.Context, id control.ObjectID, delayed bool) error
	unbind(ctx context.Context, binding *v1alpha1.Binding, object links.Object) error
	// queueCounts words what is known of a queue's messages for its status.
	queueCounts(control.Counts) v1alpha1.QueueCounts

	// held lists the objects that a resource owns. last is the one that it last declared, by its own status.
	held(resource resource, mark string, last control.ObjectID) []links.Object
	// noteDeclared records that a resource now owns an object. It is called after a successful declare.
	noteDeclared(resource resource, id control.ObjectID, mark string)
	// noteBound records the route that a Binding has just bound.
	noteBound(binding *v1alpha1.Binding)
	// noteRetired records that an object's owner has let go of it.
	noteRetired(id control.ObjectID)
	// keepsMarks says that the broker itself records owners, so that an heir's mark must be put on an object.
	keepsMarks() bool
	// release leaves an object on the broker with no owner.
	release(ctx context.Context, object links.Object) error
	// currentOwner is the mark that an object has now, given the news of a change to it.
	currentOwner(changed links.Object) string

	// refused words a declare that the broker turned down with 406.
	refused(text string) error
	// rechecks are how long to wait before looking again at a resource that is Ready, and at one that waits for an object. Zero is never.
	rechecks() (ready, waiting time.Duration)
}

func backendFor(session *links.Session) backend {
	if session.External() {
		return rabbitMQ{session}
	}
	return warren{session}
}

// sendQueueDeclare declares a queue with these arguments in place of its own.
func sendQueueDeclare(ctx context.Context, b backend, d declare.Queue, arguments amqp.Table) (found amqp.Queue, err error) {
	err = b.declaring(ctx, d.VHost, !d.Durable, func(channel *amqp.Channel) (err error) {
		found, err = d.Send(channel, arguments)
		return err
	})
	return found, err
}

func sendQueueDelete(ctx context.Context, session *links.Session, id control.ObjectID, ifEmpty bool) error {
	return session.OnChannel(ctx, id.VHost, func(channel *amqp.Channel) error {
		_, err := channel.QueueDelete(id.Name, false, ifEmpty, false)
		return err
	})
}

func sendExchangeDelete(ctx context.Context, session *links.Session, id control.ObjectID) error {
	return session.OnChannel(ctx, id.VHost, func(channel *amqp.Channel) error {
		return channel.ExchangeDelete(id.Name, false, false)
	})
}
