package topology

import (
	"cmp"
	"context"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/topology/declare"
)

type queues struct{ plain[*v1alpha1.Queue] }

func queueID(queue *v1alpha1.Queue) control.ObjectID {
	return control.ObjectID{Kind: control.KindQueue, VHost: queue.VHost(), Name: queue.AMQPName()}
}

func (queues) identify(queue *v1alpha1.Queue) control.ObjectID { return queueID(queue) }

// needs names the queue that takes the dead letters, since a subscriber's Queue depends on whose it is.
func (queues) needs(queue *v1alpha1.Queue) []control.ObjectID {
	target := queue.Spec.DeadLetter
	if target == nil || target.Exchange != "" || target.RoutingKey == nil {
		return nil
	}
	return []control.ObjectID{{Kind: control.KindQueue, VHost: queue.VHost(), Name: string(*target.RoutingKey)}}
}

// permits keeps a subscriber's Queue from reading, filling or blocking anything of the owner's.
func (queues) permits(at site, queue *v1alpha1.Queue, access access) error {
	if !access.subscribes() {
		return nil
	}
	isOthers := func(name string) bool {
		object, exists := at.Lookup(control.ObjectID{Kind: control.KindQueue, VHost: queue.VHost(), Name: name})
		return exists && object.Subscriber != queue.Namespace && namespaceOf(object.ManagedBy) != queue.Namespace
	}
	if isOthers(queue.AMQPName()) {
		return nameTaken(queueID(queue))
	}
	d, err := declare.ForQueue(queue)
	if err != nil {
		return invalidArguments(err)
	}
	if violations := d.SubscriberViolations(access.shares, isOthers); len(violations) > 0 {
		return access.forbids("%s", violations[0].Rule)
	}
	return nil
}

func (q queues) apply(ctx context.Context, at site, queue *v1alpha1.Queue, mark string) (caveat string, err error) {
	d, err := declare.ForQueue(queue)
	if err != nil {
		return "", invalidArguments(err)
	}
	access, err := at.access(ctx, queue.Namespace, d.VHost)
	if err == nil {
		// The access may have narrowed since the claim was checked.
		err = q.permits(at, queue, access)
	}
	if err != nil {
		return "", err
	}
	if access.subscribes() {
		d.Arguments[control.Subscriber] = queue.Namespace
	}
	return at.declareQueue(ctx, queue, d, mark)
}

func (queues) remove(ctx context.Context, at site, queue *v1alpha1.Queue, object links.Object) error {
	if queue.Spec.DeletionPolicy == v1alpha1.DeletionRetain {
		return keptByPolicy
	}
	return at.deleteQueue(ctx, object.ID, queue.Spec.DeletionPolicy != v1alpha1.DeletionDelete)
}

func (queues) report(at site, queue *v1alpha1.Queue, object links.Object) {
	queue.Status.Settings = effectiveSettings(object.Effective)
	queue.Status.Stream = streamStatus(object.Stream)
	queue.Status.TenantUsage = tenantUsage(at, object)
	queue.Status.QueueCounts = v1alpha1.QueueCounts{}
	var counts control.Counts
	if object.Counts != nil {
		counts = *object.Counts
		queue.Status.QueueCounts = at.queueCounts(counts)
	}
	queue.Status.DeadLettered = object.DeadLettered
	// A new leader takes a moment to read the oldest message, which has not changed meanwhile.
	if counts.OldestAt != 0 || counts.Ready == 0 {
		queue.Status.OldestMessageTime = statusTime(counts.OldestAt)
	}
	warnWhile(counts.Waiting > 0, queue, v1alpha1.ConditionDeadLettersWaiting,
		"Dead letters wait in this queue, because "+cmp.Or(counts.WaitingReason, "their target cannot take them")+". They go on by themselves once that is mended.")
	warnOfDamage(queue, object.Counts)
}
