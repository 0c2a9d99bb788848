package topology

import (
	"context"
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/topology"
	"github.com/warren-mq/warren/topology/declare"
)

// RabbitMQ has other defaults than Warren, and ignores the arguments that it does not know.
// This file keeps a Queue's promises there, or says which it cannot.

// The releases of RabbitMQ that brought what a Queue relies on.
var (
	quorumRejectsPublishes = version.MustParseGeneric("3.8.10")
	atLeastOnceDeadLetters = version.MustParseGeneric("3.10")
	queueConsumerTimeout   = version.MustParseGeneric("3.12")
	// From this one, a quorum queue drops a message after 20 deliveries, and a negative limit
	// turns that off. Before it there is no default, and a negative limit drops at the first requeue.
	defaultDeliveryLimit = version.MustParseGeneric("4.0")
)

const noDeliveryLimit = int64(-1)

// atLeast says whether the broker is of that release or later. One that gives no version is taken for a current one.
func (r rabbitMQ) atLeast(release *version.Version) bool {
	running, err := version.ParseGeneric(r.session.ServerVersion())
	return err != nil || running.AtLeast(release)
}

func (r rabbitMQ) supportsQueue(queue *v1alpha1.Queue) error {
	d, err := declare.ForQueue(queue)
	if err != nil {
		return invalidArguments(err)
	}
	quorum := d.Type == v1alpha1.QueueQuorum
	limited := d.Has(topology.MaxLength) || d.Has(topology.MaxBytes)
	deliveryLimit, _ := d.Arguments[topology.DeliveryLimit.Argument].(int64)
	switch {
	case queue.Spec.Retry != nil:
		return unsupported("tell whether it honours spec.retry. Remove the field; on RabbitMQ 4.3, set the x-delayed-retry arguments")
	case d.Has(topology.GroupBy):
		return unsupported("make it honour spec.groupBy. Remove the field")
	case queue.Spec.DeduplicationWindow != "":
		return unsupported("make it honour spec.deduplicationWindow. Remove the field")
	case queue.Spec.ConsumerTimeout != "" && !r.atLeast(queueConsumerTimeout):
		return unsupported("make a RabbitMQ before 3.12 honour spec.consumerTimeout. Remove the field")
	case quorum && d.Overflow() == v1alpha1.OverflowRejectPublishDLX:
		return unsupported("make a quorum queue honour spec.overflow: it would take reject-publish-dlx for drop-head. Choose reject-publish, or a classic queue")
	case quorum && limited && d.Overflow() == v1alpha1.OverflowRejectPublish && !r.atLeast(quorumRejectsPublishes):
		return unsupported("make a full quorum queue refuse messages on so old a RabbitMQ. Choose a classic queue")
	case deliveryLimit < 0 && !r.atLeast(defaultDeliveryLimit):
		return unsupported("turn the delivery limit off before RabbitMQ 4.0, where a negative one drops a message at its first requeue. Remove x-delivery-limit")
	}
	return nil
}

// queueForm is one set of arguments with which a Queue's queue may exist.
type queueForm struct {
	arguments amqp.Table
	caveat    string
	// unsafe is set for a form that loses messages in ordinary use.
	unsafe error
}

// forms lists the form to create a queue in, and then those in which an existing one is adopted.
func (r rabbitMQ) forms(d declare.Queue) []queueForm {
	const dropsDeadLetters = " RabbitMQ drops this queue's dead letters while their target is missing or full."
	quorum := d.Type == v1alpha1.QueueQuorum
	forms := []queueForm{{arguments: d.Arguments}}

	if d.Has(topology.DeadLetterExchange) && !d.Has(topology.DeadLetterStrategy) {
		forms[0].caveat = dropsDeadLetters
		if quorum && d.Overflow() == v1alpha1.OverflowRejectPublish && r.atLeast(atLeastOnceDeadLetters) {
			safe := forms[0].with(topology.DeadLetterStrategy, "at-least-once").with(topology.Overflow, string(v1alpha1.OverflowRejectPublish))
			forms = []queueForm{{arguments: safe.arguments}, forms[0]}
		}
	}
	if !quorum || d.Has(topology.DeliveryLimit) {
		return forms
	}

	var lifted []queueForm
	for _, form := range forms {
		lifted = append(lifted, form.with(topology.DeliveryLimit, noDeliveryLimit))
	}
	if !r.atLeast(defaultDeliveryLimit) {
		// Warren's first release created every queue so.
		worst := lifted[len(lifted)-1]
		worst.unsafe = status.Stalled(ReasonRefused, "The queue exists with x-delivery-limit: -1, with which a RabbitMQ before 4.0 drops a message at its first requeue. "+
			"Drain the queue and delete it there, and it is declared again with no limit; or upgrade RabbitMQ.").After(driftRepair)
		return append(forms, worst)
	}
	for i := range forms {
		forms[i].caveat += " The queue existed, and keeps RabbitMQ's default limit of 20 deliveries unless a policy lifts it."
	}
	return append(lifted, forms...)
}

func (f queueForm) with(setting *topology.Setting, value any) queueForm {
	f.arguments = maps.Clone(f.arguments)
	f.arguments[setting.Argument] = value
	return f
}

func (r rabbitMQ) declareQueue(ctx context.Context, queue *v1alpha1.Queue, d declare.Queue, _ string) (caveat string, err error) {
	if queue.Spec.DeletionPolicy == v1alpha1.DeletionIfEmpty {
		caveat = " Deleting this resource will leave the queue there: plain AMQP cannot tell that it is empty."
	}
	var mismatch error
	for i, form := range r.forms(d) {
		found, err := sendQueueDeclare(ctx, r, d, form.arguments)
		if err == nil {
			r.session.SetCounts(queueID(queue), declaredCounts(found))
			return caveat + form.caveat, form.unsafe
		}
		if !refusedWith(err, amqp.PreconditionFailed) {
			return "", err
		}
		// The refusal to report is that of the manifest's own arguments, where they were tried.
		if i == 0 || len(form.arguments) == len(d.Arguments) {
			mismatch = err
		}
	}
	return "", mismatch
}
