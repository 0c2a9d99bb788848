package graph

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/internal/top"
)

// vertex is a queue or an exchange.
type vertex struct {
	name       string
	isExchange bool
}

type candidate struct {
	vertex
	depth int64
}

// outline is just enough of a topology to choose a part of it.
type outline struct {
	candidates []candidate
	// forwards is each object's dead-letter or alternate target.
	forwards map[vertex]vertex
}

func outlineOf(broker *core.Broker, vhost string) *outline {
	o := &outline{candidates: make([]candidate, 0, broker.Size(vhost)), forwards: map[vertex]vertex{}}
	for x := range broker.Exchanges(vhost) {
		v := vertex{x.Name, true}
		o.candidates = append(o.candidates, candidate{v, 0})
		if x.Alternate != nil {
			o.forwards[v] = vertex{*x.Alternate, true}
		}
	}
	for q := range broker.QueueStatuses(vhost) {
		v := vertex{q.Name, false}
		o.candidates = append(o.candidates, candidate{v, q.Counts.Ready})
		if to := q.DeadLetter; to != nil && to.Exchange == "" && to.RoutingKey != nil {
			o.forwards[v] = vertex{*to.RoutingKey, false}
		} else if to != nil {
			o.forwards[v] = vertex{to.Exchange, true}
		}
	}
	return o
}

// narrow keeps the objects whose names contain some text, with all that is upstream and downstream of them.
// If more match than the limit lets be drawn, it follows the bindings only of those that come first.
func (o *outline) narrow(broker *core.Broker, vhost, text string, limit int) {
	matches := func(name string) bool { return strings.Contains(strings.ToLower(name), text) }
	forwarders := map[vertex][]vertex{}
	for from, to := range o.forwards {
		forwarders[to] = append(forwarders[to], from)
	}
	downstream := func(v vertex) (next []vertex) {
		if to, forwards := o.forwards[v]; forwards {
			next = append(next, to)
		}
		if v.isExchange {
			for b := range broker.BindingsFrom(vhost, v.name) {
				if !matches(b.Destination) {
					next = append(next, vertex{b.Destination, b.ToExchange})
				}
			}
		}
		return next
	}
	upstream := func(v vertex) []vertex {
		next := slices.Clone(forwarders[v])
		for b := range broker.BindingsTo(vhost, v.name, v.isExchange) {
			next = append(next, vertex{b.Source, true})
		}
		return next
	}
	first := o.first(limit, matches)
	below, above := reach(first, downstream), reach(first, upstream)
	o.candidates = slices.DeleteFunc(o.candidates, func(c candidate) bool { return !matches(c.name) && !below[c.vertex] && !above[c.vertex] })
}

func reach(from []vertex, edges func(vertex) []vertex) map[vertex]bool {
	reached := map[vertex]bool{}
	for pending := slices.Clone(from); len(pending) > 0; pending = pending[1:] {
		if v := pending[0]; !reached[v] {
			reached[v], pending = true, append(pending, edges(v)...)
		}
	}
	return reached
}

func deepestFirst(a, b *candidate) int {
	if a.depth != b.depth {
		return cmp.Compare(b.depth, a.depth)
	}
	return cmp.Compare(a.name, b.name)
}

// first picks among some names up to limit exchanges, and as many of the deepest queues. With no limit it picks all.
func (o *outline) first(limit int, among func(name string) bool) (first []vertex) {
	queues, exchanges := top.New(max(limit, 0), deepestFirst), top.New(max(limit, 0), deepestFirst)
	for i := range o.candidates {
		switch c := &o.candidates[i]; {
		case !among(c.name):
		case c.isExchange:
			exchanges.Offer(c)
		default:
			queues.Offer(c)
		}
	}
	for _, c := range slices.Concat(exchanges.Sorted(), queues.Sorted()) {
		first = append(first, c.vertex)
	}
	return first
}

// choose returns the objects that a request asks for, in order of name, and how many it leaves out.
func (o *outline) choose(request control.TopologyRequest) (chosen []vertex, omitted int) {
	kept := map[vertex]bool{}
	keep := func(v vertex) {
		// What an object forwards to is kept with it, or it would seem to be missing.
		for more := true; more && !kept[v]; v, more = o.forwards[v] {
			kept[v], chosen = true, append(chosen, v)
		}
	}
	for _, v := range o.first(request.Limit, func(string) bool { return true }) {
		keep(v)
	}
	for _, name := range request.Include {
		keep(vertex{name, false})
	}
	for _, name := range request.IncludeExchanges {
		keep(vertex{name, true})
	}
	for _, c := range o.candidates {
		if !kept[c.vertex] {
			omitted++
		}
	}
	slices.SortStableFunc(chosen, func(a, b vertex) int { return cmp.Compare(a.name, b.name) })
	return chosen, omitted
}
