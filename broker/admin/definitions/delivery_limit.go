package definitions

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// RabbitDeliveryLimit is what RabbitMQ 4 gives a quorum queue that sets no limit. Warren has no such default.
const RabbitDeliveryLimit = 20

// deliveryLimits marks the queues that rely on RabbitMQ's default to dead-letter a message that keeps failing.
// A queue with no dead-letter exchange gets no limit, since that would drop messages.
func (r *resolver) deliveryLimits() error {
	if r.fromWarren() || !strings.HasPrefix(cmp.Or(r.file.RabbitMQVersion, r.file.RabbitVersion), "4.") {
		return nil
	}
	policies, unlimited := r.policySets(), map[string]int{}
	for i := range r.Queues {
		q := &r.Queues[i]
		if q.Type != string(topology.Quorum) {
			continue
		}
		match := policies[q.VHost].Match(topology.QuorumQueues, q.Name)
		settings := topology.Resolve(topology.Declared{Class: topology.QuorumQueues, Arguments: q.Arguments}, match)
		if _, limited := settings.Get(topology.DeliveryLimit); limited {
			continue
		}
		_, q.DefaultDeliveryLimit = settings.Get(topology.DeadLetterExchange)
		if !q.DefaultDeliveryLimit {
			unlimited[q.VHost]++
		}
	}
	for _, vhost := range slices.Sorted(maps.Keys(unlimited)) {
		r.omit("default", vhost, "delivery-limit",
			"quorum queues with no dead-letter exchange (%d) keep a message that RabbitMQ would drop after %d redeliveries",
			unlimited[vhost], RabbitDeliveryLimit)
	}
	return nil
}

func (p *Plan) policySets() map[string]topology.PolicySet {
	sets := map[string]topology.PolicySet{}
	for _, policy := range p.Policies {
		sets[policy.VHost] = append(sets[policy.VHost], topology.NewMatcher(policy))
	}
	for vhost, set := range sets {
		sets[vhost] = topology.NewPolicySet(set...)
	}
	return sets
}

// AddDeliveryLimitPolicies adds operator policies that give RabbitMQ's default to exactly the queues that rely on it.
// An argument would make the applications' own declares fail, and an ordinary policy would displace the file's.
func (p *Plan) AddDeliveryLimitPolicies() {
	policies, names := p.policySets(), map[string][]string{}
	for _, q := range p.Queues {
		if !q.DefaultDeliveryLimit {
			continue
		}
		if other := policies[q.VHost].Match(topology.QuorumQueues, q.Name).Operator; other != nil {
			reason := fmt.Sprintf("it has no delivery limit, where RabbitMQ's default is %d: add one to the operator policy %q", RabbitDeliveryLimit, other.Name)
			p.Omissions = append(p.Omissions, Omission{"queue", q.VHost, q.Name, reason})
			continue
		}
		names[q.VHost] = append(names[q.VHost], regexp.QuoteMeta(q.Name))
	}
	for _, vhost := range slices.Sorted(maps.Keys(names)) {
		for i, pattern := range alternatives(names[vhost]) {
			p.Policies = append(p.Policies, topology.Policy{
				VHost: vhost, Name: fmt.Sprintf("default-delivery-limit-%d", i+1), Operator: true, Priority: -1000,
				Pattern: "^(" + pattern + ")$", ApplyTo: topology.ToQuorumQueues,
				Definition: wire.Table{{Name: topology.DeliveryLimit.Key, Value: wire.Int(RabbitDeliveryLimit)}},
			})
		}
	}
}

// alternatives joins expressions with "|", into as few patterns as fit well inside the limit on their length.
func alternatives(expressions []string) (patterns []string) {
	for _, expression := range expressions {
		if last := len(patterns) - 1; last >= 0 && len(patterns[last]) < topology.MaxPatternLength/2 {
			patterns[last] += "|" + expression
		} else {
			patterns = append(patterns, expression)
		}
	}
	return patterns
}
