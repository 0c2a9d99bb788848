package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// The first release had no live policies. Its import stored, on each object, the
// arguments that a policy gave it. Restore turns those into policies that list their
// objects by name. They exist only in memory until feature level 2 lets them be stored.

// migratedKey is set once they are. What the objects still carry is then ignored.
const migratedKey = "migrated/policies"

// importedPolicy is what the first release stored of a policy on one object.
type importedPolicy struct {
	Policy          string        `json:"policy,omitempty"`
	PolicyArguments wire.RawTable `json:"policyArguments,omitempty"`
}

// importedGroup is the objects that got the same from the same policy.
type importedGroup struct {
	vhost, name, arguments string
	class                  topology.Class
}

type importedGroups map[importedGroup][]string

func (g importedGroups) add(vhost, object string, class topology.Class, p importedPolicy) {
	if len(p.PolicyArguments) > 0 {
		group := importedGroup{vhost, cmp.Or(p.Policy, "imported"), string(p.PolicyArguments), class}
		g[group] = append(g[group], object)
	}
}

// policies are the same for the same objects, so that each leader arrives at the same names.
func (g importedGroups) policies() (all []topology.Policy) {
	groups := slices.SortedFunc(maps.Keys(g), func(a, b importedGroup) int {
		return cmp.Or(cmp.Compare(a.vhost, b.vhost), cmp.Compare(a.name, b.name), cmp.Compare(a.class, b.class), cmp.Compare(a.arguments, b.arguments))
	})
	taken := map[[2]string]bool{}
	for _, group := range groups {
		p := topology.Policy{VHost: group.vhost, ApplyTo: topology.ToQueues, AnyQueueType: true}
		if group.class == topology.Exchanges {
			p.ApplyTo, p.AnyQueueType = topology.ToExchanges, false
		}
		for _, field := range wire.RawTable(group.arguments).Table() {
			if s := topology.ByArgument(group.class, field.Name); s != nil {
				p.Definition = append(p.Definition, wire.Field{Name: s.Key, Value: field.Value})
			}
		}
		for _, p.Pattern = range topology.NamePatterns(g[group]) {
			p.Name = group.name
			for n := 2; taken[[2]string{p.VHost, p.Name}]; n++ {
				p.Name = fmt.Sprintf("%.60s-%d", group.name, n)
			}
			taken[[2]string{p.VHost, p.Name}] = true
			all = append(all, p)
		}
	}
	return all
}

// importedPolicy is what must be stored with an object for as long as the first release may come back.
func (b *Broker) importedPolicy(d *declaration) importedPolicy {
	if d.imported == nil || !b.unmigrated {
		return importedPolicy{}
	}
	return *d.imported
}

// preparePolicies comes before any change of a policy. It stores those that exist only in memory.
func (c *Change) preparePolicies() error {
	if err := c.requireLevel("a policy"); err != nil || !c.broker.unmigrated {
		return err
	}
	for _, policies := range c.broker.policies {
		for _, p := range policies {
			c.savePolicy(p, p.ownership.ManagedBy)
		}
	}
	c.operation.records().Set(migratedKey, []byte("{}"))
	assign(c, &c.broker.unmigrated, false)
	return nil
}

// migrate stores the policies as soon as the feature level allows.
func (b *Broker) migrate() {
	select {
	case <-b.closed:
	case <-b.log.LevelReached(journal.Level2):
		_, _ = b.Change((*Change).preparePolicies) // if the broker has closed, the next leader does it
	}
}
