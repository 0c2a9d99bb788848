// Package graph draws a virtual host's topology, as a tree or for Mermaid.
package graph

import (
	"fmt"
	"strings"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/show"
)

// Subject is one virtual host to draw.
type Subject struct {
	Broker string `json:"broker"`
	control.Topology
	// Live says that it is from a running broker, and so has depths and rates.
	Live bool `json:"live"`
	// Shovels are known from manifests or a cluster, and not from the broker.
	Shovels []desired.Way `json:"shovels,omitempty"`
}

// Subjects are a broker's virtual hosts.
func Subjects(broker string, topologies []control.Topology, live bool) []Subject {
	subjects := make([]Subject, len(topologies))
	for i, topology := range topologies {
		subjects[i] = Subject{Broker: broker, Topology: topology, Live: live}
	}
	return subjects
}

// graph is exchanges and queues, and the ways between them.
type graph struct {
	title string
	// nodes are the exchanges, then the queues, then what is named but missing.
	nodes  []*node
	byName map[name]*node
}

type name struct {
	text       string
	isExchange bool
}

type node struct {
	name
	index   int
	details string
	missing bool
	edges   []edge
	// fed says that an edge ends here.
	fed bool
}

type edge struct {
	label string
	to    *node
	// fallback edges take what is dead or has no route.
	fallback bool
}

func newGraph(topology Subject) *graph {
	g := &graph{title: show.Text(topology.Broker + ", virtual host " + topology.VHost), byName: map[name]*node{}}
	for _, exchange := range topology.Exchanges {
		g.add(name{exchange.Name, true}, describeExchange(exchange))
	}
	for _, queue := range topology.Queues {
		g.add(name{queue.Name, false}, describeQueue(queue, topology.Live))
	}
	for _, binding := range topology.Bindings {
		g.link(name{binding.Source, true}, name{binding.Destination, binding.ToExchange}, describeBinding(binding), false)
	}
	for _, exchange := range topology.Exchanges {
		if exchange.Alternate != "" {
			g.link(name{exchange.Name, true}, name{exchange.Alternate, true}, "unroutable", true)
		}
	}
	for _, queue := range topology.Queues {
		if queue.DeadLetter != nil {
			g.linkDeadLetters(queue.Name, *queue.DeadLetter)
		}
	}
	for _, way := range topology.Shovels {
		label := "shovel " + way.Shovel
		if way.Status != "" {
			label += " (" + way.Status + ")"
		}
		g.link(g.end(way.From), g.end(way.To), show.Text(label), false)
	}
	return g
}

// end names one end of a shovel, and adds it if it is on another broker.
func (g *graph) end(end desired.End) name {
	if end.Secret == "" {
		return name{end.Name, end.IsExchange}
	}
	elsewhere := name{end.Name + " at " + end.Secret, end.IsExchange}
	if g.byName[elsewhere] == nil {
		g.add(elsewhere, "on another broker")
	}
	return elsewhere
}

func (g *graph) add(name name, details string) *node {
	added := &node{name: name, index: len(g.nodes), details: details}
	g.nodes, g.byName[name] = append(g.nodes, added), added
	return added
}

func (g *graph) find(name name) *node {
	if found := g.byName[name]; found != nil {
		return found
	}
	missing := g.add(name, "missing")
	missing.missing = true
	return missing
}

func (g *graph) link(from, to name, label string, fallback bool) {
	source, destination := g.find(from), g.find(to)
	source.edges, destination.fed = append(source.edges, edge{label, destination, fallback}), true
}

func (g *graph) linkDeadLetters(queue string, target control.DeadLetter) {
	to, label := name{target.Exchange, true}, "dead letters"
	if key := target.RoutingKey; key != nil && target.Exchange == "" {
		to = name{*key, false}
	} else if key != nil {
		label += fmt.Sprintf(" as %q", *key)
	}
	g.link(name{queue, false}, to, label, true)
}

// idle says that it is a built-in exchange that nothing uses.
func (n *node) idle() bool {
	return n.isExchange && !n.fed && len(n.edges) == 0 && (n.text == "" || strings.HasPrefix(n.text, "amq."))
}

func (n *node) title() string {
	if n.isExchange {
		return show.Exchange(n.text)
	}
	return show.Text(n.text)
}

func describeExchange(exchange control.TopologyExchange) string {
	details := show.Text(exchange.Type) + " exchange"
	if inner, delayed := exchange.Arguments.Get(routing.DelayedType); delayed {
		details = "delayed " + show.Text(inner.String()) + " exchange"
	}
	if exchange.Internal {
		details = "internal " + details
	}
	return details + describePolicies(exchange.Policy, exchange.OperatorPolicy)
}

func describePolicies(policy, enforced string) (details string) {
	if policy != "" {
		details += ", policy " + show.Text(policy)
	}
	if enforced != "" {
		details += ", enforced policy " + show.Text(enforced)
	}
	return details
}

func describeQueue(queue control.TopologyQueue, live bool) string {
	details := queue.Type + " queue" + describePolicies(queue.Policy, queue.OperatorPolicy)
	if live {
		details += fmt.Sprintf(", %d ready, %d unacked, %s", queue.Ready, queue.Unacked, show.Count(queue.Consumers, "consumer"))
		if queue.Delayed > 0 {
			details += fmt.Sprintf(", %d delayed", queue.Delayed)
		}
		if queue.Rates.Published > 0 || queue.Rates.Delivered > 0 {
			details += fmt.Sprintf(", %.0f/s in, %.0f/s out", queue.Rates.Published, queue.Rates.Delivered)
		}
	}
	return details
}

func describeBinding(binding control.TopologyBinding) string {
	var words []string
	if binding.RoutingKey != "" {
		words = append(words, binding.RoutingKey)
	}
	for _, argument := range binding.Arguments {
		if argument.Value.Kind == wire.KindVoid {
			words = append(words, argument.Name)
		} else {
			words = append(words, argument.Name+"="+argument.Value.String())
		}
	}
	return show.Text(strings.Join(words, " "))
}
