// Package graph describes a virtual host as a graph of exchanges, queues and bindings,
// or the part of it that a search reaches. It checks no permission.
package graph

import (
	"strings"

	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// Describe describes a virtual host, or a part of it.
func Describe(broker *core.Broker, rates stats.Rates, request control.TopologyRequest) control.Topology {
	vhost := request.VHost
	outline := outlineOf(broker, vhost)
	if request.Search != "" {
		outline.narrow(broker, vhost, strings.ToLower(request.Search), request.Limit)
	}
	chosen, omitted := outline.choose(request)

	topology := control.Topology{
		VHost: vhost, Omitted: omitted,
		Exchanges: []control.TopologyExchange{}, Queues: []control.TopologyQueue{}, Bindings: []control.TopologyBinding{},
	}
	drawn := map[vertex]bool{}
	for _, v := range chosen {
		if v.isExchange {
			if x, found := broker.Exchange(vhost, v.name); found {
				drawn[v] = true
				topology.Exchanges = append(topology.Exchanges, describeExchange(&x, rates.Of(stats.Exchange(vhost, v.name))))
			}
		} else if q, found := broker.Queue(vhost, v.name); found {
			drawn[v] = true
			topology.Queues = append(topology.Queues, describeQueue(&q, rates.OfQueue(q.ID)))
		}
	}
	for _, v := range chosen {
		for b := range broker.BindingsTo(vhost, v.name, v.isExchange) {
			if drawn[vertex{b.Source, true}] && drawn[v] {
				topology.Bindings = append(topology.Bindings, describeBinding(b))
			}
		}
	}
	return topology
}

func describeExchange(x *core.ExchangeInfo, rate stats.Rate) control.TopologyExchange {
	described := control.TopologyExchange{
		Name: x.Name, Type: x.Type, Internal: x.Internal, Arguments: x.Effective().Over(x.Arguments).Sorted(), ManagedBy: x.ManagedBy, Rate: rate[stats.In],
		Waiting: x.Waiting, WaitingReason: x.WaitingReason, Damaged: x.Damaged, Unroutable: x.Unroutable.Count,
	}
	described.Policy, described.OperatorPolicy = x.Match.Names()
	if x.Alternate != nil {
		described.Alternate = *x.Alternate
	}
	return described
}

func describeQueue(q *core.QueueInfo, rate stats.Rate) control.TopologyQueue {
	described := control.TopologyQueue{
		Name: q.Name, Type: string(q.Type), Arguments: q.Effective().Over(q.Arguments).Sorted(), ManagedBy: q.ManagedBy, Counts: stats.CountsOf(q.Counts), Rates: rate.Messages(),
	}
	described.Policy, described.OperatorPolicy = q.Match.Names()
	described.WaitingReason, described.Verdict = q.WaitingReason, stats.Facts(&q.QueueStatus, &rate).Judge()
	if q.DeadLetter != nil {
		described.DeadLetter = &control.DeadLetter{Exchange: q.DeadLetter.Exchange, RoutingKey: q.DeadLetter.RoutingKey}
	}
	return described
}

func describeBinding(b *core.BindingInfo) control.TopologyBinding {
	described := control.TopologyBinding{Arguments: b.Arguments, ArgumentsLiteral: b.Arguments.Literal(), ManagedBy: b.ManagedBy}
	described.Source, described.Destination, described.ToExchange, described.RoutingKey = b.Source, b.Destination, b.ToExchange, b.Key
	return described
}
