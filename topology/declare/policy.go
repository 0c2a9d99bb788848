package declare

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// ForPolicy is the declaration of a Policy.
func ForPolicy(resource *v1alpha1.Policy) (control.Policy, error) {
	spec := resource.Spec
	policy := topology.Policy{
		VHost: resource.VHost(), Name: resource.AMQPName(), Pattern: spec.Pattern, Priority: int64(spec.Priority),
		ApplyTo: topology.ApplyTo(cmp.Or(spec.ApplyTo, v1alpha1.ApplyToQueues)), Operator: spec.Enforce,
		// Warren's queues have every setting whatever their type, so only applyTo narrows a Policy.
		AnyQueueType: true,
	}
	definition := policyDefinition(spec)
	policy.Definition = definition.check(policy)
	if _, err := topology.CompilePattern(spec.Pattern); err != nil {
		definition.fail("spec.pattern", "%v", err)
	}
	asksToDiscard := definition.table[topology.Overflow.Key] == string(v1alpha1.OverflowDropHead) ||
		definition.has(topology.MessageTTL) || definition.has(topology.Expires) || definition.has(topology.MaxAge) || spec.ApplyTo == v1alpha1.ApplyToStreams
	return control.Policy{Policy: policy, KeepMessages: !asksToDiscard}, definition.err
}

func policyDefinition(spec v1alpha1.PolicySpec) *settings {
	s := parseDefinition(spec.Definition)
	// As on an Exchange, a length limit for exchanges alone bounds what they delay.
	if spec.ApplyTo == v1alpha1.ApplyToExchanges {
		setCount(s, topology.MaxDelayed, spec.MaxLength)
		s.setSize(topology.MaxDelayedBytes, spec.MaxBytes)
		spec.MaxLength, spec.MaxBytes = nil, ""
	}
	var queueType v1alpha1.QueueType
	if spec.ApplyTo == v1alpha1.ApplyToStreams {
		queueType = v1alpha1.QueueStream
	}
	s.setQueueFields(v1alpha1.QueueSpec{
		Type: queueType, Retention: spec.Retention,
		MessageTTL: spec.MessageTTL, MaxLength: spec.MaxLength, MaxBytes: spec.MaxBytes, Overflow: spec.Overflow,
		DeadLetter: spec.DeadLetter, DeliveryLimit: spec.DeliveryLimit, Retry: spec.Retry,
		DeduplicationWindow: spec.DeduplicationWindow, MaxPriority: spec.MaxPriority, ConsumerTimeout: spec.ConsumerTimeout,
		GroupBy: spec.GroupBy,
	})
	if spec.SingleActiveConsumer != nil {
		s.set(topology.SingleActiveConsumer, *spec.SingleActiveConsumer)
	}
	s.setDuration(topology.Expires, spec.Expires)
	setText(s, topology.AlternateExchange, spec.AlternateExchange)
	return s
}

// check returns the entries as a policy's definition, and fails on the first that the policy cannot have.
func (s *settings) check(policy topology.Policy) (definition wire.Table) {
	text, _ := json.Marshal(s.table) // They came from JSON.
	if err := json.Unmarshal(text, &definition); err != nil {
		s.fail(s.raw, "%v", err)
	}
	if len(definition) == 0 {
		s.fail(s.raw, "a Policy must set something, in a field or here")
	}
	classes := policy.Classes()
	for _, key := range slices.Sorted(maps.Keys(s.table)) {
		value, _ := definition.Get(key)
		_, typed := s.fields[key]
		switch setting := topology.ByKey(key); {
		case setting == nil || setting.Policy == topology.Refused:
			s.fail(s.raw, "%.80q is not a policy key", key)
		case policy.Operator && setting.Operator == topology.Refused:
			s.fail(s.path(key), "an enforced Policy cannot set it; move it to one without enforce")
		case !setting.Accepts(value):
			s.fail(s.path(key), "%.80s is not a value that it can have", value)
		case typed && classes != 0 && !setting.For.Has(classes):
			s.fail(s.path(key), "it is no setting of %s; change spec.applyTo", policy.ApplyTo)
		}
	}
	return definition
}
