package lint

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
)

// bundle is those of an exchange's bindings that take the same messages. Routers hold
// bundles, so that following dead letters costs no more for a fanout to thousands of queues.
type bundle struct {
	// first is the destination that gives the bundle its place in a consistent hash.
	first     *node
	exchanges []*node
	hasQueues bool
	// junctions lead to the queues that have a dead-letter exchange, by whether they have a TTL.
	junctions map[bool]*node
}

func (b *bundle) String() string { return routing.DestinationName(b.first.text, b.first.isExchange) }

// bundleKey is what the bindings of one bundle share.
type bundleKey struct {
	from, to       *node
	key, arguments string
}

func keyOf(from *node, binding control.TopologyBinding, to *node) bundleKey {
	switch from.routesAs {
	case routing.Fanout:
		return bundleKey{from: from}
	case routing.Headers:
		return bundleKey{from: from, arguments: string(binding.Arguments.Raw())}
	case routing.ConsistentHash:
		return bundleKey{from: from, to: to, key: binding.RoutingKey}
	default:
		return bundleKey{from: from, key: binding.RoutingKey}
	}
}

// bind fails if the exchange's router would refuse the binding.
func (v *vhost) bind(from *node, binding control.TopologyBinding, to *node) error {
	key := keyOf(from, binding, to)
	b := v.bundles[key]
	if b == nil {
		b = &bundle{first: to, junctions: map[bool]*node{}}
		if err := from.router.Bind(binding.RoutingKey, binding.Arguments, b); err != nil {
			return err
		}
		v.bundles[key] = b
	}
	if to.isExchange {
		b.exchanges = append(b.exchanges, to)
		return nil
	}
	b.hasQueues, to.keys = true, append(to.keys, binding.RoutingKey)
	if to.forwards {
		if b.junctions[to.expires] == nil {
			b.junctions[to.expires] = &node{isJunction: true}
		}
		junction := b.junctions[to.expires]
		junction.next = append(junction.next, edge{to: to})
		v.joined[[2]*node{junction, to}] = true
	}
	return nil
}
