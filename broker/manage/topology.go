package manage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/trace"
)

// Topology describes a virtual host, or a part of it.
func (c *Caller) Topology(request control.TopologyRequest) (control.Topology, error) {
	vhost := request.VHost
	if err := c.see(vhost); err != nil {
		return control.Topology{}, err
	}
	bindings := c.broker.Bindings(vhost)
	chosen, omitted := c.outline(vhost, bindings).choose(request)

	topology := control.Topology{
		VHost: vhost, Omitted: omitted,
		Exchanges: []control.TopologyExchange{}, Queues: []control.TopologyQueue{}, Bindings: []control.TopologyBinding{},
	}
	rates, drawn := c.sampler.latest(), map[vertex]bool{}
	for _, v := range chosen {
		if v.isExchange {
			if x, found := c.broker.Exchange(vhost, v.name); found {
				drawn[v] = true
				topology.Exchanges = append(topology.Exchanges, describeExchange(&x, rates[subject{control.KindExchange, vhost, v.name}]))
			}
		} else if q, found := c.broker.Queue(vhost, v.name); found {
			drawn[v] = true
			topology.Queues = append(topology.Queues, describeQueue(&q, rates[subject{control.KindQueue, vhost, v.name}]))
		}
	}
	for _, b := range bindings {
		if drawn[vertex{b.Source, true}] && drawn[vertex{b.Destination, b.ToExchange}] {
			topology.Bindings = append(topology.Bindings, describeBinding(b))
		}
	}
	return topology, nil
}

func describeExchange(x *core.ExchangeInfo, rates control.Rates) control.TopologyExchange {
	described := control.TopologyExchange{
		Name: x.Name, Type: x.Type, Internal: x.Internal, Arguments: x.Policy.Over(x.Arguments).Sorted(), ManagedBy: x.ManagedBy, Rate: rates.Published,
	}
	if x.Alternate != nil {
		described.Alternate = *x.Alternate
	}
	return described
}

func describeQueue(q *core.QueueInfo, rates control.Rates) control.TopologyQueue {
	described := control.TopologyQueue{
		Name: q.Name, Type: string(q.Type), Arguments: q.Policy.Over(q.Arguments).Sorted(), ManagedBy: q.ManagedBy, Counts: countsOf(q.Counts), Rates: rates,
	}
	if q.DeadLetter != nil {
		described.DeadLetter = &control.DeadLetter{Exchange: q.DeadLetter.Exchange, RoutingKey: q.DeadLetter.RoutingKey}
	}
	return described
}

func describeBinding(b core.BindingInfo) control.TopologyBinding {
	described := control.TopologyBinding{Arguments: b.Arguments, ManagedBy: b.ManagedBy}
	described.Source, described.Destination, described.ToExchange, described.RoutingKey = b.Source, b.Destination, b.ToExchange, b.Key
	return described
}

type vertex struct {
	name       string
	isExchange bool
}

func byName(a, b vertex) int { return cmp.Compare(a.name, b.name) }

// outline is just enough of a topology to choose a part of it.
type outline struct {
	vertices []vertex
	depth    map[vertex]int64 // of the queues that are not empty
	// forwards is each object's dead-letter or alternate target.
	forwards map[vertex]vertex
	bindings []core.BindingInfo
}

func (c *Caller) outline(vhost string, bindings []core.BindingInfo) *outline {
	o := &outline{depth: map[vertex]int64{}, forwards: map[vertex]vertex{}, bindings: bindings}
	for x := range c.broker.Exchanges(vhost) {
		v := vertex{x.Name, true}
		if o.vertices = append(o.vertices, v); x.Alternate != nil {
			o.forwards[v] = vertex{*x.Alternate, true}
		}
	}
	for q := range c.broker.Queues(vhost) {
		v := vertex{q.Name, false}
		if o.vertices = append(o.vertices, v); q.Counts.Ready > 0 {
			o.depth[v] = q.Counts.Ready
		}
		if to := q.DeadLetter; to != nil && to.Exchange == "" && to.RoutingKey != nil {
			o.forwards[v] = vertex{*to.RoutingKey, false}
		} else if to != nil {
			o.forwards[v] = vertex{to.Exchange, true}
		}
	}
	return o
}

// choose returns the objects that a request asks for, in order of name. Past the limit, deep queues come first.
func (o *outline) choose(request control.TopologyRequest) (chosen []vertex, omitted int) {
	candidates := o.vertices
	if request.Search != "" {
		candidates = o.around(strings.ToLower(request.Search))
	}
	slices.SortFunc(candidates, func(a, b vertex) int {
		if len(o.depth) > 0 && o.depth[a] != o.depth[b] {
			return cmp.Compare(o.depth[b], o.depth[a])
		}
		return byName(a, b)
	})
	kept := map[vertex]bool{}
	keep := func(v vertex) {
		// What an object forwards to is kept with it, or it would seem to be missing.
		for more := true; more && !kept[v]; v, more = o.forwards[v] {
			kept[v], chosen = true, append(chosen, v)
		}
	}
	for _, name := range request.Include {
		keep(vertex{name, false})
	}
	taken := map[bool]int{}
	for _, v := range candidates {
		if taken[v.isExchange]++; request.Limit <= 0 || taken[v.isExchange] <= request.Limit {
			keep(v)
		} else if !kept[v] {
			omitted++
		}
	}
	slices.SortFunc(chosen, byName)
	return chosen, omitted
}

// around returns the objects whose names contain some text, with all that is upstream and downstream of them.
func (o *outline) around(text string) []vertex {
	downstream, upstream := map[vertex][]vertex{}, map[vertex][]vertex{}
	link := func(from, to vertex) {
		downstream[from], upstream[to] = append(downstream[from], to), append(upstream[to], from)
	}
	for _, b := range o.bindings {
		link(vertex{b.Source, true}, vertex{b.Destination, b.ToExchange})
	}
	for from, to := range o.forwards {
		link(from, to)
	}
	matches := slices.DeleteFunc(slices.Clone(o.vertices), func(v vertex) bool { return !strings.Contains(strings.ToLower(v.name), text) })
	reach := func(edges map[vertex][]vertex) map[vertex]bool {
		reached := map[vertex]bool{}
		for pending := slices.Clone(matches); len(pending) > 0; pending = pending[1:] {
			if v := pending[0]; !reached[v] {
				reached[v], pending = true, append(pending, edges[v]...)
			}
		}
		return reached
	}
	below, above := reach(downstream), reach(upstream)
	return slices.DeleteFunc(o.vertices, func(v vertex) bool { return !below[v] && !above[v] })
}

// TraceRoute says where a message would go.
func (c *Caller) TraceRoute(request control.RouteRequest) (control.Trace, error) {
	if err := c.see(request.VHost); err != nil {
		return control.Trace{}, err
	}
	return trace.Route(liveTopology{c.broker, request.VHost}, request)
}

// liveTopology is a trace.Source.
type liveTopology struct {
	broker *core.Broker
	vhost  string
}

func (t liveTopology) Exchange(name string) (control.TopologyExchange, []control.TopologyBinding, bool) {
	x, found := t.broker.Exchange(t.vhost, name)
	var bindings []control.TopologyBinding
	for _, b := range t.broker.BindingsFrom(t.vhost, name) {
		bindings = append(bindings, describeBinding(b))
	}
	return describeExchange(&x, control.Rates{}), bindings, found
}

func (t liveTopology) HasQueue(name string) bool {
	_, found := t.broker.Queue(t.vhost, name)
	return found
}
