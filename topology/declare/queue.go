package declare

import (
	"cmp"
	"math"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/utils/ptr"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/topology"
)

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
	args := queueArguments(resource.Spec)
	return Queue{
		VHost: resource.VHost(), Name: resource.AMQPName(), Durable: ptr.Deref(resource.Spec.Durable, true),
		Type: queueType(resource.Spec), Arguments: args.table,
	}, args.err
}

// Has says whether the queue sets a setting, in a field or as a raw argument.
func (q Queue) Has(setting *topology.Setting) bool {
	_, ok := q.Arguments[setting.Argument]
	return ok
}

// Overflow is what the queue does when it is full.
func (q Queue) Overflow() v1alpha1.Overflow {
	if q.Type == v1alpha1.QueueStream {
		return v1alpha1.OverflowDropHead
	}
	overflow, _ := q.Arguments[topology.Overflow.Argument].(string)
	return cmp.Or(v1alpha1.Overflow(overflow), v1alpha1.OverflowRejectPublish)
}

func queueType(spec v1alpha1.QueueSpec) v1alpha1.QueueType {
	if !ptr.Deref(spec.Durable, true) {
		return v1alpha1.QueueClassic
	}
	return cmp.Or(spec.Type, v1alpha1.QueueQuorum)
}

func queueArguments(spec v1alpha1.QueueSpec) *settings {
	args := parseArguments(spec.Arguments)
	args.forbid(topology.Expires.Argument, "a declared queue that removed itself would come back empty")
	setText(args, topology.Type, queueType(spec))
	// The schema supplies this default, so it does not show what the manifest's author wrote.
	if spec.Overflow == v1alpha1.OverflowRejectPublish {
		spec.Overflow = ""
	}
	args.setQueueFields(spec)
	if spec.Type == v1alpha1.QueueStream {
		args.checkStream()
	}
	return args
}

// setQueueFields sets what a Queue and a Policy both have.
func (s *settings) setQueueFields(spec v1alpha1.QueueSpec) {
	s.setDuration(topology.MessageTTL, spec.MessageTTL)
	s.setDuration(topology.DeduplicationWindow, spec.DeduplicationWindow)
	s.setDuration(topology.ConsumerTimeout, spec.ConsumerTimeout)
	setCount(s, topology.MaxLength, spec.MaxLength)
	s.setSize(topology.MaxBytes, spec.MaxBytes)
	setText(s, topology.Overflow, spec.Overflow)
	// AMQP's default is to drop, so ours is spelled out wherever there is a
	// limit. Elsewhere it is left out, to match what clients declare.
	if limited := s.has(topology.MaxLength) || s.has(topology.MaxBytes); limited && !s.has(topology.Overflow) && spec.Type != v1alpha1.QueueStream {
		setText(s, topology.Overflow, v1alpha1.OverflowRejectPublish)
	}
	if spec.DeadLetter != nil {
		s.set(topology.DeadLetterExchange, string(spec.DeadLetter.Exchange))
		if key := spec.DeadLetter.RoutingKey; key != nil {
			s.set(topology.DeadLetterRoutingKey, string(*key))
		}
	}
	s.setRetention(spec.Retention)
	setCount(s, topology.DeliveryLimit, spec.DeliveryLimit)
	if spec.Retry != nil {
		s.setRetry(*spec.Retry)
	}
	setCount(s, topology.MaxPriority, spec.MaxPriority)
	setText(s, topology.GroupBy, spec.GroupBy)
	if spec.SingleActiveConsumer {
		s.set(topology.SingleActiveConsumer, true)
	}
}

func (s *settings) setRetry(retry v1alpha1.Retry) {
	if !s.has(topology.RetryType) {
		s.setEntry(s.name(topology.RetryType), "retry", "all")
	}
	s.setDuration(topology.RetryMin, retry.MinDelay)
	s.setDuration(topology.RetryMax, retry.MaxDelay)
	setQuantity(s, topology.RetryJitter, retry.Jitter, v1alpha1.Percent.Whole)
	switch factor := retry.Multiplier; {
	case factor == nil:
	case *factor == math.Trunc(*factor):
		// A whole number is an integer, as it would be in a raw entry.
		s.set(topology.RetryMultiplier, int64(*factor))
	default:
		s.set(topology.RetryMultiplier, *factor)
	}
}
