package lint

import (
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/topology"
)

// checkPolicyTargets looks for the exchanges that policies name, whether or not anything that they match exists yet.
// A Policy for every virtual host is checked only through the objects that it governs.
func (v *vhost) checkPolicyTargets() {
	var missing []string
	for _, policy := range v.broker.Policies {
		if policy.Spec.VHost != v.VHost {
			continue
		}
		for _, target := range []struct {
			setting *topology.Setting
			rule    string
		}{{topology.DeadLetterExchange, MissingDeadLetter}, {topology.AlternateExchange, MissingAlternate}} {
			value, set := policy.Spec.Definition.Get(target.setting.Key)
			if set && v.need(name{string(value.Data), true}, object{owner: desired.Owner(policy.Source)}, target.rule, "spec."+target.setting.Field) == nil {
				missing = append(missing, string(value.Data))
			}
		}
	}
	for _, exchange := range missing {
		v.blamedOnPolicy[exchange] = true
	}
}

// reportPolicyTies finds the policies that lose an object only by their name. Policies are not merged, which often surprises.
func (v *vhost) reportPolicyTies() {
	policies := v.broker.PolicySet(v.VHost)
	reported := map[*topology.Matcher]bool{}
	check := func(class topology.Class, object name) {
		match := policies.Match(class, object.text)
		for _, loser := range policies {
			winner := match.Policy
			if loser.Operator {
				winner = match.Operator
			}
			tied := winner != nil && winner != loser && winner.Priority == loser.Priority && winner.VHost == loser.VHost
			if tied && !reported[loser] && loser.Matches(class, object.text) {
				reported[loser] = true
				v.report(v.objectOf(loser), PolicyTie, "spec.priority", "policy %q matches %s %q with the same priority, and only that one applies", winner.Name, object.kind(), object.text)
			}
		}
	}
	for _, x := range v.Exchanges {
		check(desired.ExchangeClass(x), name{x.Name, true})
	}
	for _, q := range v.Queues {
		check(desired.QueueClass(q), name{q.Name, false})
	}
}

func (v *vhost) objectOf(policy *topology.Matcher) object {
	i := slices.IndexFunc(v.broker.Policies, func(declared desired.Declared[control.Policy]) bool { return declared.Spec.Equal(&policy.Policy) })
	return object{owner: desired.Owner(v.broker.Policies[i].Source)}
}
