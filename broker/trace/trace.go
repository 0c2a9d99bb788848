// Package trace explains where a message would go. The broker's own routers make
// each decision, on a description of the topology, so it works offline too.
package trace

import (
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

// maxMisses is how many of one exchange's bindings are listed as not matching.
const maxMisses = 100

// Source is a topology that is read as far as the message gets.
type Source interface {
	// Exchange returns an exchange and the bindings that start at it.
	Exchange(name string) (_ control.TopologyExchange, _ []control.TopologyBinding, found bool)
	HasQueue(name string) bool
}

// Route follows a message through a topology. An error is a *wire.Error.
func Route(source Source, request control.RouteRequest) (control.Trace, error) {
	keys, err := routingKeys(request)
	if err != nil {
		return control.Trace{}, err
	}
	t := tracer{
		source:  source,
		trace:   control.Trace{Queues: []string{}, Steps: []control.Step{}},
		message: routing.Message{Keys: keys, Properties: wire.NoProperties.With(wire.Headers, request.Headers.Raw())},
		reached: map[string]bool{request.Exchange: true},
		pending: []string{request.Exchange},
	}
	if first, _, found := source.Exchange(request.Exchange); !found && request.Exchange != "" {
		return t.trace, wire.Errorf(wire.NotFound, "no exchange '%s' in vhost '%s'", request.Exchange, request.VHost)
	} else if first.Internal {
		return t.trace, wire.Errorf(wire.AccessRefused, "cannot publish to internal exchange '%s' in vhost '%s'", request.Exchange, request.VHost)
	}
	for ; len(t.pending) > 0; t.pending = t.pending[1:] {
		if t.pending[0] == "" {
			t.byName()
		} else if err := t.visit(t.pending[0]); err != nil {
			return t.trace, err
		}
	}
	slices.Sort(t.trace.Queues)
	t.trace.Queues = slices.Compact(t.trace.Queues)
	return t.trace, nil
}

func routingKeys(request control.RouteRequest) ([][]byte, error) {
	if len(request.RoutingKey) > wire.MaxShortString {
		return nil, wire.Errorf(wire.PreconditionFailed, "the routing key is longer than %d bytes", wire.MaxShortString)
	}
	keys := [][]byte{[]byte(request.RoutingKey)}
	for _, header := range []string{"CC", "BCC"} {
		list, present := request.Headers.Get(header)
		if present && list.Kind != wire.KindArray {
			return nil, wire.Errorf(wire.PreconditionFailed, "the header %s must be an array", header)
		}
		for key := range list.Items() {
			if key.Kind == wire.KindString {
				keys = append(keys, key.Data)
			}
		}
	}
	return keys, nil
}

type tracer struct {
	source  Source
	message routing.Message
	trace   control.Trace
	reached map[string]bool
	pending []string
}

// byName is the default exchange.
func (t *tracer) byName() {
	for _, key := range t.message.Keys {
		step := control.Step{Matched: true, Reason: "the default exchange sends it to the queue that its key names"}
		step.Destination, step.RoutingKey = string(key), string(key)
		t.add(step)
	}
}

func (t *tracer) visit(name string) error {
	exchange, bindings, _ := t.source.Exchange(name)
	kind, matched, err := t.match(exchange, bindings)
	if err != nil {
		return fmt.Errorf("exchange '%s': %w", name, err)
	}
	misses := 0
	for i, binding := range bindings {
		if !matched[i] {
			if misses++; misses > maxMisses {
				continue
			}
		}
		t.add(control.Step{TopologyBinding: binding, Matched: matched[i], Reason: reason(kind, binding, &t.message, matched[i])})
	}
	if exchange.Alternate != "" {
		step := control.Step{Alternate: true, Matched: misses == len(bindings), Reason: "no binding matches, so the alternate exchange takes it"}
		if !step.Matched {
			step.Reason = "a binding matches, so the alternate exchange is not needed"
		}
		step.Route = control.Route{Source: name, Destination: exchange.Alternate, ToExchange: true}
		t.add(step)
	}
	return nil
}

// candidate is a binding, as a router's destination.
type candidate struct {
	index int
	name  string
}

func (c candidate) String() string { return c.name }

// match says how an exchange routes, and which of its bindings take the message.
func (t *tracer) match(exchange control.TopologyExchange, bindings []control.TopologyBinding) (kind string, matched []bool, err error) {
	if kind, err = routing.Kind(exchange.Type, exchange.Arguments); err != nil {
		return "", nil, err
	}
	router, err := routing.New[candidate](kind, exchange.Arguments)
	if err != nil {
		return "", nil, err
	}
	for i, b := range bindings {
		if err := router.Bind(b.RoutingKey, b.Arguments, candidate{i, routing.DestinationName(b.Destination, b.ToExchange)}); err != nil {
			return "", nil, err
		}
	}
	matched = make([]bool, len(bindings))
	for _, c := range router.Match(&t.message, new(routing.Scratch), nil) {
		matched[c.index] = true
	}
	return kind, matched, nil
}

// add records a step and, if the message takes it, where that leads.
func (t *tracer) add(step control.Step) {
	switch {
	case !step.Matched:
	case !t.exists(step.Route):
		step.Matched, step.Reason = false, fmt.Sprintf("%q does not exist", step.Destination)
	case !step.ToExchange:
		t.trace.Queues = append(t.trace.Queues, step.Destination)
	case t.reached[step.Destination]:
		step.Reason += "; it has been there already, and goes no further"
	default:
		t.reached[step.Destination] = true
		t.pending = append(t.pending, step.Destination)
	}
	t.trace.Steps = append(t.trace.Steps, step)
}

func (t *tracer) exists(route control.Route) bool {
	if !route.ToExchange {
		return t.source.HasQueue(route.Destination)
	}
	if t.reached[route.Destination] {
		return true
	}
	_, _, found := t.source.Exchange(route.Destination)
	return found
}
