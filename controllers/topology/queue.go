package topology

import (
	"context"
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/topology/declare"
)

const queueKind = "Queue"

type queues struct {
	plain[*v1alpha1.Queue]
	counts *counter
}

func queueID(queue *v1alpha1.Queue) control.ObjectID {
	return control.ObjectID{Kind: control.KindQueue, VHost: queue.VHost(), Name: queue.AMQPName()}
}

func (queues) identify(queue *v1alpha1.Queue) control.ObjectID { return queueID(queue) }

func (queues) apply(ctx context.Context, at site, queue *v1alpha1.Queue, mark string) (caveat string, err error) {
	d, err := declare.ForQueue(queue)
	if err != nil {
		return "", invalidArguments(err)
	}
	var found amqp.Queue
	send := func(arguments amqp.Table) error {
		return at.OnChannel(ctx, d.VHost, func(channel *amqp.Channel) (err error) {
			found, err = channel.QueueDeclare(d.Name, d.Durable, false, false, false, arguments)
			return err
		})
	}
	if at.External() {
		caveat, err = declareOnRabbitMQ(queue, d, send)
	} else {
		err = send(at.marked(d.Arguments, mark))
	}

	// The first counts ride on the first status write. Later ones wait for the budget.
	if err == nil && queue.Status.Messages == nil {
		queue.Status.QueueCounts = declaredCounts(found)
		if !at.External() {
			queue.Status.Unacked, queue.Status.Delayed = new(int64), new(int64)
		}
	}
	return caveat, err
}

// declareOnRabbitMQ keeps a manifest's promises on a broker with other defaults, or says which it cannot.
func declareOnRabbitMQ(queue *v1alpha1.Queue, d declare.Queue, send func(amqp.Table) error) (caveat string, err error) {
	// RabbitMQ accepts arguments that it does not know, and ignores them.
	if queue.Spec.Retry != nil {
		return "", unsupported("tell whether it honours spec.retry. Remove the field; on RabbitMQ 4.3, set the x-delayed-retry arguments")
	}
	if queue.Spec.DeduplicationWindow != "" {
		return "", unsupported("make it honour spec.deduplicationWindow. Remove the field")
	}
	if queue.Spec.DeletionPolicy == v1alpha1.DeletionIfEmpty {
		caveat = " Deleting this resource will leave the queue there: plain AMQP cannot tell that it is empty."
	}
	if _, limited := d.Arguments["x-delivery-limit"]; limited || d.Type != v1alpha1.QueueQuorum {
		return caveat, send(d.Arguments)
	}
	unlimited := maps.Clone(d.Arguments)
	unlimited["x-delivery-limit"] = int64(-1)
	if err := send(unlimited); !refusedWith(err, amqp.PreconditionFailed) {
		return caveat, err
	}
	return caveat + " The queue existed, and keeps RabbitMQ's default limit of 20 deliveries unless a policy lifts it.", send(d.Arguments)
}

func (queues) remove(ctx context.Context, at site, queue *v1alpha1.Queue, object links.Object) error {
	ifEmpty := queue.Spec.DeletionPolicy != v1alpha1.DeletionDelete
	switch {
	case queue.Spec.DeletionPolicy == v1alpha1.DeletionRetain:
		return keptByPolicy
	case ifEmpty && at.External():
		// RabbitMQ refuses if-empty on a quorum queue, and on a classic one overlooks unacknowledged messages.
		return kept("plain AMQP cannot tell that it is empty")
	}
	err := at.OnChannel(ctx, object.ID.VHost, func(channel *amqp.Channel) error {
		_, err := channel.QueueDelete(object.ID.Name, false, ifEmpty, false)
		return err
	})
	return removal(at, err)
}

func (q queues) observe(at site, queue *v1alpha1.Queue, applied bool) {
	key := client.ObjectKeyFromObject(queue)
	granted, due := q.counts.take(key)
	if !applied && !ownsQueue(at.Session, queue) {
		queue.Status.QueueCounts = v1alpha1.QueueCounts{}
		return
	}
	if due {
		queue.Status.QueueCounts = granted
	}
	q.counts.follow(key, at.External())
}

func (q queues) forget(key types.NamespacedName) { q.counts.forget(key) }

// ownsQueue says whether a resource may show its queue's counts, as it may while an edit is refused.
func ownsQueue(session *links.Session, queue *v1alpha1.Queue) bool {
	if session == nil {
		return false
	}
	if session.External() {
		return queue.Status.Declared
	}
	object, _ := session.Lookup(queueID(queue))
	return object.ManagedBy == markOf(queueKind, client.ObjectKeyFromObject(queue))
}
