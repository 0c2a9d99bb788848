package lint

import (
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

func (v *vhost) addDeadLetters() {
	for _, q := range v.Queues {
		if q.DeadLetter == nil {
			continue
		}
		from, key := v.nodes[name{q.Name, false}], q.DeadLetter.RoutingKey
		exchange := v.need(name{q.DeadLetter.Exchange, true}, from.object, MissingDeadLetter, "spec.deadLetter.exchange")
		if exchange == nil {
			continue
		}
		// With no key of their own, dead letters keep the one that they came by.
		keys, reach := from.keys, reach{from: from}
		if key != nil {
			keys = []string{*key}
		}
		v.follow(exchange, keys, false, &reach)
		if reach.returns {
			reach.atOnce = []*node{from} // No longer cycle says more, and a fanout to all would have very many.
		}
		for _, to := range reach.atOnce {
			from.next = append(from.next, edge{to: to})
		}
		switch {
		case exchange.text == "" && key != nil:
			v.need(name{*key, false}, from.object, MissingDeadLetter, "spec.deadLetter.routingKey")
		case exchange.text != "" && !exchange.bound:
			v.report(from.object, MissingDeadLetter, "spec.deadLetter.exchange", "nothing is bound to exchange %q, so dead letters reach no queue", exchange.text)
		case key != nil && !reach.possible:
			v.report(from.object, MissingDeadLetter, "spec.deadLetter.routingKey", "the key %q leads from exchange %q to no queue", *key, exchange.text)
		}
	}
}

// reach is where a queue's dead letters can get to.
type reach struct {
	from *node
	// atOnce are the queues that they surely reach, by no delayed exchange, and that could carry them
	// round a cycle. A junction stands for several.
	atOnce []*node
	// returns says that from is one of those.
	returns bool
	// possible says that they reach a queue, or may.
	possible bool
}

func (v *vhost) follow(n *node, keys []string, delayed bool, r *reach) {
	if n == nil || n.reachedFrom == r.from {
		return
	}
	n.reachedFrom = r.from
	switch {
	case !n.isExchange:
		r.possible = true
		if !delayed && n.forwards && n.expires == r.from.expires {
			r.atOnce, r.returns = append(r.atOnce, n), r.returns || n == r.from
		}
	case n.text == "":
		for _, key := range keys {
			v.follow(v.nodes[name{key, false}], keys, delayed, r)
		}
	case n.router == nil:
		r.possible = true
	default:
		r.possible = r.possible || n.opaque
		message := routing.Message{Properties: wire.NoProperties}
		for _, key := range keys {
			message.Keys = append(message.Keys, []byte(key))
		}
		matches := n.router.Match(&message, &v.scratch, nil)
		if len(matches) == 0 && !n.opaque {
			v.follow(n.alternate, keys, delayed || n.delayed, r)
		}
		for _, b := range matches {
			v.followBundle(b, keys, delayed || n.delayed, r)
		}
	}
}

func (v *vhost) followBundle(b *bundle, keys []string, delayed bool, r *reach) {
	r.possible = r.possible || b.hasQueues
	if junction := b.junctions[r.from.expires]; junction != nil && !delayed {
		r.atOnce, r.returns = append(r.atOnce, junction), r.returns || v.joined[[2]*node{junction, r.from}]
	}
	for _, to := range b.exchanges {
		v.follow(to, keys, delayed, r)
	}
}
