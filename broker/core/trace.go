package core

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/internal/top"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/trace"
	"github.com/warren-mq/warren/broker/wire"
)

// Trace says where a message would go, and why. It routes one as a publish would, and stores nothing.
// It checks no permission.
func (b *Broker) Trace(request control.RouteRequest) (control.Trace, error) {
	b.mu.RLock()
	v := b.vhosts[request.VHost]
	b.mu.RUnlock()
	if v == nil {
		return control.Trace{}, wire.Errorf(wire.NotFound, "vhost %s not found", request.VHost)
	}
	return new(tracer).trace(v, request)
}

// TraceOffline is Trace on a description of a virtual host, which must list the built-in exchanges that it uses.
func TraceOffline(described control.Topology, request control.RouteRequest) (control.Trace, error) {
	v := &VHost{name: described.VHost, exchanges: map[string]*Exchange{}, queues: map[string]*Queue{}}
	v.exchanges[""] = &Exchange{vhost: v}
	var lastID uint64
	for _, q := range described.Queues {
		lastID++
		v.queues[q.Name] = &Queue{vhost: v, id: lastID, name: q.Name}
		v.queues[q.Name].endpoint.queue = v.queues[q.Name]
	}
	for _, d := range described.Exchanges {
		x := &Exchange{vhost: v, spec: ExchangeSpec{Name: d.Name, Type: d.Type, Internal: d.Internal, Arguments: d.Arguments}, bindings: map[bindingKey]*Binding{}}
		var err error
		if x.kind, x.router, err = newRouter[*endpoint](&x.spec); err != nil {
			return control.Trace{}, fmt.Errorf("exchange '%s': %w", d.Name, err)
		}
		if d.Alternate != "" {
			x.alternate = &d.Alternate
		}
		if d.Type == routing.Delayed || d.Type == routing.Deduplicating {
			lastID++
			x.hold = &Queue{vhost: v, id: lastID, role: holding, holder: x}
		}
		x.endpoint.exchange, v.exchanges[d.Name] = x, x
	}
	t := tracer{dangling: map[string][]control.TopologyBinding{}}
	for _, d := range described.Bindings {
		b, exists, err := v.findBinding(BindingSpec{Source: d.Source, Destination: d.Destination, ToExchange: d.ToExchange, Key: d.RoutingKey, Arguments: d.Arguments})
		if err != nil {
			t.dangling[d.Source] = append(t.dangling[d.Source], d)
		} else if !exists {
			if err := b.from.router.Bind(d.RoutingKey, d.Arguments, b.to); err != nil {
				return control.Trace{}, fmt.Errorf("exchange '%s': %w", d.Source, err)
			}
			lastID++
			b.id, b.ownership.ManagedBy, b.from.bindings[b.bindingKey] = lastID, d.ManagedBy, b
		}
	}
	return t.trace(v, request)
}

// tracer watches a router.
type tracer struct {
	router router
	visits []trace.Visit
	// bindings has a copy of each visit's, to be sorted and described with no lock held.
	bindings [][]Binding
	// hashed is the properties that the route depends on.
	hashed []string
	// dangling is the described bindings whose destination is not, by source.
	dangling map[string][]control.TopologyBinding
}

func (t *tracer) trace(v *VHost, request control.RouteRequest) (control.Trace, error) {
	if len(request.RoutingKey) > wire.MaxShortString || len(request.Exchange) > wire.MaxShortString {
		return control.Trace{}, refuse("the routing key or the exchange's name is longer than %d bytes", wire.MaxShortString)
	}
	if len(request.MessageID) > wire.MaxShortString || len(request.CorrelationID) > wire.MaxShortString {
		return control.Trace{}, refuse("an id is longer than %d bytes", wire.MaxShortString)
	}
	properties := wire.NoProperties.With(wire.Headers, request.Headers.Raw()).
		With(wire.MessageID, []byte(request.MessageID)).With(wire.CorrelationID, []byte(request.CorrelationID))
	if request.Timestamp != 0 {
		properties = properties.With(wire.MessageTimestamp, binary.BigEndian.AppendUint64(nil, request.Timestamp))
	}
	envelope, err := NewEnvelope(wire.NewAddress(request.Exchange, request.RoutingKey), properties)
	if err != nil {
		return control.Trace{}, err
	}
	// The messages are not recycled, since the visits point into them.
	queues, err := t.follow(v, message.Of(envelope, nil))
	if err != nil {
		return control.Trace{}, err
	}
	for i, bindings := range t.bindings {
		t.describe(&t.visits[i], bindings)
	}
	slices.Sort(queues)
	found := control.Trace{Queues: slices.Compact(queues), Steps: trace.Steps(t.visits, request.Limit), Hashed: t.hashed}
	if request.Limit > 0 && len(found.Queues) > request.Limit {
		found.Queues, found.OmittedQueues = found.Queues[:request.Limit], len(found.Queues)-request.Limit
	}
	return found, nil
}

// follow routes a message, and routes it on from each exchange that would hold it for a while.
func (t *tracer) follow(v *VHost, m *message.Message) (queues []string, err error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	type leg struct {
		from         *Exchange
		message      *message.Message
		deduplicated bool
	}
	name := string(m.Address().Exchange())
	legs := []leg{{v.exchanges[name], m, false}}
	switch first := legs[0].from; {
	case first == nil:
		return nil, notFound(exchangeKind, name, v)
	case first.spec.Internal:
		return nil, wire.Errorf(wire.AccessRefused, "cannot publish to internal %s", first)
	}
	t.router.observer, queues = t, []string{}
	held := map[*Queue]bool{}
	for ; len(legs) > 0; legs = legs[1:] {
		l := legs[0]
		t.router.addKeys(l.message)
		for _, q := range t.router.route(l.from, l.deduplicated, nil) {
			switch {
			case q.role != holding:
				queues = append(queues, q.name)
			case held[q]:
			case q.isCache():
				legs = append(legs, leg{q.holder, l.message, true})
			default:
				legs = append(legs, leg{q.holder, afterDelay(l.message, true), false})
			}
			held[q] = true
		}
	}
	return queues, nil
}

// observe notes what the router has just done at an exchange.
func (t *tracer) observe(x *Exchange, diverted bool) {
	r := &t.router
	visit := trace.Visit{
		Exchange: x.spec.Name, Kind: x.kind, Message: routing.Message{Keys: slices.Clone(r.message.Keys), Properties: r.message.Properties},
		Matched: map[trace.Destination]bool{}, Missing: map[trace.Destination]bool{}, Alternate: x.alternate, Diverted: diverted,
	}
	for _, to := range r.matches {
		if to.queue != nil {
			visit.Matched[trace.Destination{Name: to.queue.name}] = true
		} else {
			visit.Matched[trace.Destination{Name: to.exchange.spec.Name, Exchange: true}] = true
		}
	}
	if diverted && x.vhost.exchanges[*x.alternate] == nil {
		visit.Missing[trace.Destination{Name: *x.alternate, Exchange: true}] = true
	}
	if property, set := x.spec.Arguments.Get("hash-property"); set && x.kind == routing.ConsistentHash && !slices.Contains(t.hashed, property.String()) {
		t.hashed = append(t.hashed, property.String())
	}
	t.visits, t.bindings = append(t.visits, visit), append(t.bindings, listedBindings(x, r.matches))
}

// listedBindings copies the bindings to where the message went, and as many of the others as a trace lists.
func listedBindings(x *Exchange, matches []*endpoint) (listed []Binding) {
	reached := make(map[*endpoint]bool, len(matches))
	for _, to := range matches {
		reached[to] = true
	}
	misses := top.New(trace.MaxMisses, oldestFirst)
	for _, b := range x.bindings {
		if reached[b.to] {
			listed = append(listed, *b)
		} else {
			misses.Offer(b)
		}
	}
	for _, b := range misses.Sorted() {
		listed = append(listed, *b)
	}
	return listed
}

func (t *tracer) describe(visit *trace.Visit, bindings []Binding) {
	slices.SortFunc(bindings, func(a, b Binding) int { return cmp.Compare(a.id, b.id) })
	visit.Bindings = make([]control.TopologyBinding, 0, len(bindings))
	for _, b := range bindings {
		route := control.Route{Source: b.spec.Source, Destination: b.spec.Destination, ToExchange: b.spec.ToExchange, RoutingKey: b.spec.Key}
		visit.Bindings = append(visit.Bindings, control.TopologyBinding{Route: route, Arguments: b.spec.Arguments, ManagedBy: b.ownership.ManagedBy})
	}
	for _, b := range t.dangling[visit.Exchange] {
		visit.Bindings = append(visit.Bindings, b)
		visit.Missing[trace.Destination{Name: b.Destination, Exchange: b.ToExchange}] = true
	}
}
