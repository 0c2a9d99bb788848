package desired

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

func (b *Broker) topology(vhost string) *control.Topology {
	if b.topologies[vhost] == nil {
		b.topologies[vhost] = &control.Topology{VHost: vhost, Queues: []control.TopologyQueue{}, Bindings: []control.TopologyBinding{}}
		for _, x := range core.BuiltInExchanges {
			b.topologies[vhost].Exchanges = append(b.topologies[vhost].Exchanges, control.TopologyExchange{Name: x.Name, Type: x.Type, Internal: x.Internal})
		}
	}
	return b.topologies[vhost]
}

// Declares says whether a virtual host has a resource, or needs none.
func (b *Broker) Declares(vhost string) bool {
	return vhost == v1alpha1.DefaultVHost || b.VHost(vhost).Source != nil
}

// VHost returns the declaration of a virtual host, which has no Source if there is none.
func (b *Broker) VHost(name string) Declared[VHost] { return b.vhosts[name] }

// Topologies describes each virtual host that is declared or used, as the broker would once all
// is applied. What is in live and has no resource is included too.
func (b *Broker) Topologies(live ...control.Topology) []control.Topology {
	merged := map[string]control.Topology{}
	for _, t := range live {
		merged[t.VHost] = t
	}
	if len(b.topologies) == 0 {
		b.topology(v1alpha1.DefaultVHost)
	}
	for vhost, own := range b.topologies {
		t, existing := withPolicies(*own, b.PolicySet(vhost)), merged[vhost]
		bindings := slices.Clone(t.Bindings)
		for _, binding := range existing.Bindings {
			if !b.owners[binding.ManagedBy] {
				bindings = append(bindings, binding)
			}
		}
		slices.SortStableFunc(bindings, func(a, b control.TopologyBinding) int {
			return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Destination, b.Destination), cmp.Compare(a.RoutingKey, b.RoutingKey))
		})
		merged[vhost] = control.Topology{
			VHost:     vhost,
			Exchanges: firstOfEach(func(x control.TopologyExchange) string { return x.Name }, t.Exchanges, existing.Exchanges),
			Queues:    firstOfEach(func(q control.TopologyQueue) string { return q.Name }, t.Queues, existing.Queues),
			Bindings:  bindings,
		}
	}
	return slices.SortedFunc(maps.Values(merged), func(a, b control.Topology) int { return cmp.Compare(a.VHost, b.VHost) })
}

// In returns the topology of one virtual host if there is such a one, or of all for "".
func (b *Broker) In(vhost string) []control.Topology {
	return slices.DeleteFunc(b.Topologies(), func(t control.Topology) bool { return vhost != "" && t.VHost != vhost })
}

// One is In for a command that needs a single virtual host. The default is the only one, or else "/".
func (b *Broker) One(vhost string) (control.Topology, error) {
	found := b.In(vhost)
	if len(found) > 1 {
		found = b.In(v1alpha1.DefaultVHost)
	}
	if len(found) == 0 {
		return control.Topology{}, fmt.Errorf("the manifests use the virtual hosts %q: choose one with --vhost", slices.Sorted(maps.Keys(b.topologies)))
	}
	return found[0], nil
}

// firstOfEach orders objects by name, and prefers the declared one to the existing.
func firstOfEach[T any](name func(T) string, declared, existing []T) []T {
	all := append(slices.Clone(declared), existing...)
	slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(name(a), name(b)) })
	return slices.CompactFunc(all, func(a, b T) bool { return name(a) == name(b) })
}
