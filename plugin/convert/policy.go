package convert

import (
	"cmp"
	"math"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

func policyIdentity(vhost, name string, operator bool) identity {
	return identity{control.PolicyID(vhost, name, operator).Kind, vhost, name}
}

func (c *converter) addPolicy(p topology.Policy) {
	id := policyIdentity(p.VHost, p.Name, p.Operator)
	if p.Priority < math.MinInt32 || p.Priority > math.MaxInt32 {
		c.leaveOut(id, "its priority does not fit in 32 bits")
		return
	}
	policy := &v1alpha1.Policy{ObjectMeta: c.metadata(id, p.Name)}
	// Operator policies have names of their own, but share a kind with the others here.
	if p.Operator {
		policy.Name += "-enforced"
	}
	policy.Spec = v1alpha1.PolicySpec{
		BrokerRef: c.broker, VHost: unless(p.VHost, v1alpha1.DefaultVHost), AllVirtualHosts: p.VHost == "", Name: unless(p.Name, policy.Name),
		Pattern: p.Pattern, ApplyTo: c.targetOf(id, p), Priority: int32(p.Priority), Enforce: p.Operator,
	}
	// On a Policy for queues, the fields maxLength and maxBytes are not those of a delayed exchange.
	class := (&topology.Policy{ApplyTo: topology.ApplyTo(policy.Spec.ApplyTo)}).Classes()
	if class.Has(topology.Queues) {
		class &^= topology.DelayedExchanges
	}
	definition := newSettings(c.withOverflow(id, p), class)
	definition.ofPolicy = true
	if c.add(id, "Policy", policy, definition) {
		c.policies[p.VHost] = append(c.policies[p.VHost], topology.NewMatcher(p))
	}
}

// targetOf spells out what RabbitMQ leaves unsaid: a policy passes by the type of queue that lacks one of its keys.
func (c *converter) targetOf(id identity, p topology.Policy) v1alpha1.PolicyTarget {
	classes := p.Classes()
	var target v1alpha1.PolicyTarget
	switch classes & topology.Queues {
	case topology.Queues:
		return v1alpha1.PolicyTarget(cmp.Or(p.ApplyTo, topology.ToAll))
	case topology.ClassicQueues:
		target = v1alpha1.ApplyToClassicQueues
	case topology.QuorumQueues:
		target = v1alpha1.ApplyToQuorumQueues
	default:
		if classes.Has(topology.Exchanges) && !classes.Has(topology.Streams) {
			return v1alpha1.ApplyToExchanges
		}
		return v1alpha1.ApplyToStreams
	}
	if _, alternate := p.Definition.Get(topology.AlternateExchange.Key); alternate && classes.Has(topology.Exchanges) {
		c.note(id, "it now applies only to %s; add a Policy for exchanges with its alternate exchange", target)
	}
	return target
}

// withOverflow returns a policy's definition with RabbitMQ's default for a full queue, where a Policy's would differ.
func (c *converter) withOverflow(id identity, p topology.Policy) wire.Table {
	has := func(setting *topology.Setting) bool {
		_, set := p.Definition.Get(setting.Key)
		return set
	}
	switch {
	case !p.Classes().Has(topology.Queues) && p.Classes().Has(topology.Streams), has(topology.Overflow) || !has(topology.MaxLength) && !has(topology.MaxBytes):
		return p.Definition
	case p.Operator:
		// An enforced drop-head would overrule the policies that refuse, and so discard what RabbitMQ keeps.
		c.note(id, "a queue at its limit now refuses messages; add overflow: drop-head to drop the oldest")
		return p.Definition
	}
	return p.Definition.With(topology.Overflow.Key, wire.String(string(v1alpha1.OverflowDropHead)))
}

// inRabbitMQ returns the settings that an object had, by its arguments and the policies.
func (c *converter) inRabbitMQ(vhost, name string, class topology.Class, arguments wire.Table) topology.Effective {
	if c.policySets[vhost] == nil {
		c.policySets[vhost] = topology.NewPolicySet(append(c.policies[vhost], c.policies[""]...)...)
	}
	return topology.Resolve(topology.Declared{Class: class, Arguments: arguments}, c.policySets[vhost].Match(class, name))
}

// yieldToPolicies drops the arguments that a policy overruled, because in a manifest they would overrule the policy.
func (c *converter) yieldToPolicies(id identity, arguments wire.Table, effective topology.Effective) wire.Table {
	for _, value := range effective {
		own, set := arguments.Get(value.Setting.Argument)
		if set && value.Source != topology.FromArgument && !own.Equal(value.Value) {
			arguments = arguments.Without(value.Setting.Argument)
			c.note(id, "its argument %s is left out, so that a policy goes on overruling it", value.Setting.Argument)
		}
	}
	return arguments
}
