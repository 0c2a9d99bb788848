package desired

import (
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

// PolicySet is the declared policies that compete for a virtual host's objects.
func (b *Broker) PolicySet(vhost string) topology.PolicySet {
	var matchers []*topology.Matcher
	for _, policy := range b.Policies {
		if policy.Spec.VHost == vhost || policy.Spec.VHost == "" {
			matchers = append(matchers, topology.NewMatcher(policy.Spec.Policy))
		}
	}
	return topology.NewPolicySet(matchers...)
}

// withPolicies gives each exchange and queue the settings that would be in force on it.
func withPolicies(t control.Topology, policies topology.PolicySet) control.Topology {
	t.Exchanges, t.Queues = slices.Clone(t.Exchanges), slices.Clone(t.Queues)
	for i := range t.Exchanges {
		x := &t.Exchanges[i]
		class := ExchangeClass(*x)
		match := policies.Match(class, x.Name)
		effective := topology.Resolve(topology.Declared{Class: class, Arguments: x.Arguments, Managed: true}, match)
		x.Arguments = effective.Over(x.Arguments)
		x.Policy, x.OperatorPolicy = match.Names()
		if alternate := effective.Text(topology.AlternateExchange); alternate != nil {
			x.Alternate = *alternate
		}
	}
	for i := range t.Queues {
		q := &t.Queues[i]
		class := QueueClass(*q)
		match := policies.Match(class, q.Name)
		effective := topology.Resolve(topology.Declared{Class: class, Arguments: q.Arguments, Managed: true}, match)
		q.Arguments = effective.Over(q.Arguments)
		q.Policy, q.OperatorPolicy = match.Names()
		if exchange := effective.Text(topology.DeadLetterExchange); exchange != nil {
			q.DeadLetter = &control.DeadLetter{Exchange: *exchange, RoutingKey: effective.Text(topology.DeadLetterRoutingKey)}
		}
	}
	return t
}

// ExchangeClass is the class by which policies match an exchange.
func ExchangeClass(x control.TopologyExchange) topology.Class {
	return (&topology.Exchange{Type: x.Type}).Class()
}

// QueueClass is the class by which policies match a queue.
func QueueClass(q control.TopologyQueue) topology.Class { return topology.QueueType(q.Type).Class() }
