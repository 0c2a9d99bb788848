package lint

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/topology"
)

// vhost is one virtual host as a graph.
type vhost struct {
	*linter
	control.Topology
	broker *desired.Broker
	nodes  map[name]*node
	// blamedOnPolicy holds the missing exchanges that a Policy names, which are not reported again for each object.
	blamedOnPolicy map[string]bool
	// ordered holds the exchanges and then the queues.
	ordered []*node
	bundles map[bundleKey]*bundle
	// joined holds each junction with each queue that it leads to.
	joined  map[[2]*node]bool
	scratch routing.Scratch
}

type name struct {
	text       string
	isExchange bool
}

func (n name) kind() string {
	if n.isExchange {
		return "exchange"
	}
	return "queue"
}

type node struct {
	name
	object object
	// next are an exchange's ways to other exchanges, or a queue's to those that get its dead letters.
	next []edge
	// isJunction says that it only stands for the queues in next, which many others then need no edge to.
	isJunction bool

	routesAs  string
	router    routing.Router[*bundle]
	alternate *node
	bound     bool
	// opaque says that a key is not enough to tell where an exchange sends a message.
	opaque  bool
	delayed bool

	// keys are those by which messages can come to a queue.
	keys    []string
	expires bool
	// forwards says that a queue has a dead-letter exchange.
	forwards bool
	// reachedFrom is the queue whose dead letters were last followed here.
	reachedFrom *node
}

type edge struct {
	to *node
	// blame and field are for an edge between exchanges.
	blame object
	field string
}

func (v *vhost) addNodes() {
	add := func(name name, owner string) *node {
		n := &node{name: name, object: object{name.kind(), v.VHost, name.text, owner}}
		v.nodes[name], v.ordered = n, append(v.ordered, n)
		return n
	}
	for _, x := range v.Exchanges {
		n := add(name{x.Name, true}, x.ManagedBy)
		// The exchange has passed this check already, here or on the broker.
		kind, router, _ := core.Router[*bundle](core.ExchangeSpec{Name: x.Name, Type: x.Type, Arguments: x.Arguments})
		n.routesAs, n.router, n.delayed = kind, router, x.Type == routing.Delayed
		n.opaque = router == nil || kind == routing.Headers || kind == routing.ConsistentHash
	}
	for _, q := range v.Queues {
		n := add(name{q.Name, false}, q.ManagedBy)
		_, n.expires = q.Arguments.Get(topology.MessageTTL.Argument)
		n.keys, n.forwards = []string{q.Name}, q.DeadLetter != nil
	}
}

func (v *vhost) reportMissingVHost() {
	owners := []string{}
	for _, n := range v.ordered {
		owners = append(owners, n.object.owner)
	}
	for _, binding := range v.Bindings {
		owners = append(owners, binding.ManagedBy)
	}
	for _, policy := range v.broker.Policies {
		if policy.Spec.VHost == v.VHost {
			owners = append(owners, desired.Owner(policy.Source))
		}
	}
	for _, owner := range owners {
		if owner != "" {
			v.report(object{owner: owner}, MissingVHost, "spec.vhost", "there is no virtual host %q: add a VirtualHost", v.VHost)
		}
	}
}

// need finds a node. If there is none it reports that, unless the node is assumed to exist.
func (v *vhost) need(wanted name, on object, rule, field string) *node {
	n := v.nodes[wanted]
	if n != nil || v.assumed(wanted.text) || wanted.isExchange && rule != DanglingBinding && v.blamedOnPolicy[wanted.text] {
		return n
	}
	hint := ""
	if other := (name{wanted.text, !wanted.isExchange}); v.nodes[other] != nil {
		hint = ", only the " + other.kind() + " of that name"
	}
	v.report(on, rule, field, "there is no %s %q in virtual host %q%s", wanted.kind(), wanted.text, v.VHost, hint)
	return nil
}

func (v *vhost) addBindings() {
	for _, b := range v.Bindings {
		binding := object{"binding", v.VHost, b.Source + " to " + b.Destination, b.ManagedBy}
		from := v.need(name{b.Source, true}, binding, DanglingBinding, "spec.source")
		to := v.need(name{b.Destination, b.ToExchange}, binding, DanglingBinding, "spec.destination")
		if from == nil || from.router == nil {
			continue
		}
		from.bound = true
		if to == nil {
			from.opaque = true
			continue
		}
		if err := v.bind(from, b, to); err != nil {
			field := "spec.routingKey"
			if len(b.Arguments) > 0 {
				field = "spec.arguments"
			}
			v.report(binding, manifest.Invalid, field, "%s", wire.AsError(err).Detail)
		} else if to.isExchange {
			from.next = append(from.next, edge{to, binding, "spec.destination"})
		}
	}
}

func (v *vhost) checkShovels() {
	for _, way := range v.broker.Ways(v.VHost) {
		if way.From.Secret == "" {
			v.need(name{way.From.Name, way.From.IsExchange}, object{owner: way.Owner}, DanglingShovel, "spec.from")
		}
		if way.To.Secret == "" {
			v.need(name{way.To.Name, way.To.IsExchange}, object{owner: way.Owner}, DanglingShovel, "spec.to")
		}
	}
}

func (v *vhost) addAlternates() {
	const field = "spec.alternateExchange"
	for _, x := range v.Exchanges {
		if from := v.nodes[name{x.Name, true}]; x.Alternate != "" {
			from.bound = true
			from.alternate = v.need(name{x.Alternate, true}, from.object, MissingAlternate, field)
			if from.alternate != nil {
				from.next = append(from.next, edge{from.alternate, from.object, field})
			} else {
				from.opaque = true
			}
		}
	}
}
