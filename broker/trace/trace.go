// Package trace puts the way that a message took through some exchanges into words.
// It decides nothing: the broker's router makes the journey, and this package is told of each visit.
package trace

import (
	"fmt"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
)

// MaxMisses is how many of one exchange's bindings are listed as not matching.
const MaxMisses = 100

// Destination is a queue or an exchange.
type Destination struct {
	Name     string
	Exchange bool
}

func (d Destination) String() string { return routing.DestinationName(d.Name, d.Exchange) }

// Visit is what the router did at one exchange.
type Visit struct {
	Exchange string
	// Kind is how the exchange routes.
	Kind    string
	Message routing.Message
	// Bindings are the exchange's, oldest first. Those of the default exchange are implied.
	Bindings []control.TopologyBinding
	// Matched is where they sent the message.
	Matched map[Destination]bool
	// Missing is the destinations that are named, and do not exist.
	Missing map[Destination]bool
	// Alternate is nil if the exchange has none. Diverted says that the message was left for it.
	Alternate *string
	Diverted  bool
}

// Steps explains the visits of one message, which are in the order of arrival.
// Unless limit is 0, only the first so many bindings that take it to a queue are explained.
func Steps(visits []Visit, limit int) []control.Step {
	e := explanation{limit: limit, steps: []control.Step{}, reached: map[string]bool{}}
	for i := range visits {
		v := &visits[i]
		e.reached[v.Exchange] = true
		if v.Exchange == "" {
			e.byName(v)
		} else {
			e.byBindings(v)
		}
	}
	return e.steps
}

type explanation struct {
	steps   []control.Step
	reached map[string]bool
	// delivered counts the steps that take the message to a queue.
	delivered, limit int
}

func (e *explanation) byName(v *Visit) {
	for _, key := range v.Message.Keys {
		step := control.Step{Matched: v.Matched[Destination{Name: string(key)}], Reason: "the default exchange sends it to the queue that its key names"}
		step.Destination, step.RoutingKey = string(key), string(key)
		if !step.Matched {
			step.Reason = doesNotExist(step.Destination)
		}
		e.steps = append(e.steps, step)
	}
}

func (e *explanation) byBindings(v *Visit) {
	misses := 0
	for _, binding := range v.Bindings {
		if e.limit > 0 && e.delivered == e.limit && !binding.ToExchange {
			continue
		}
		matched := v.takes(binding)
		if !matched {
			misses++
		} else if !binding.ToExchange {
			e.delivered++
		}
		if matched || misses <= MaxMisses {
			e.add(v, control.Step{TopologyBinding: binding, Matched: matched, Reason: reason(v.Kind, binding, &v.Message, matched)})
		}
	}
	if v.Alternate == nil {
		return
	}
	step := control.Step{Alternate: true, Matched: v.Diverted, Reason: "no binding matches, so the alternate exchange takes it"}
	if !v.Diverted {
		step.Reason = "a binding matches, so the alternate exchange is not needed"
	}
	step.Route = control.Route{Source: v.Exchange, Destination: *v.Alternate, ToExchange: true}
	e.add(v, step)
}

// takes reports whether it was this binding that sent the message. A router names only
// destinations, and several bindings may lead to one, so each of those is asked alone.
func (v *Visit) takes(binding control.TopologyBinding) bool {
	to := Destination{binding.Destination, binding.ToExchange}
	if !v.Matched[to] || v.Kind == routing.ConsistentHash {
		return v.Matched[to]
	}
	router, err := routing.New[Destination](v.Kind, nil)
	return err == nil && router.Bind(binding.RoutingKey, binding.Arguments, to) == nil && len(router.Match(&v.Message, new(routing.Scratch), nil)) > 0
}

func (e *explanation) add(v *Visit, step control.Step) {
	step.ArgumentsLiteral = step.Arguments.Literal()
	switch {
	case v.Missing[Destination{step.Destination, step.ToExchange}]:
		step.Matched, step.Reason = false, doesNotExist(step.Destination)
	case !step.Matched || !step.ToExchange:
	case e.reached[step.Destination]:
		step.Reason += "; it has been there already, and goes no further"
	default:
		e.reached[step.Destination] = true
	}
	e.steps = append(e.steps, step)
}

func doesNotExist(name string) string { return fmt.Sprintf("%q does not exist", name) }
