package trace

import "github.com/warren-mq/warren/broker/control"

// Of makes a Source of a whole topology, which must list the built-in exchanges that it uses.
func Of(topology control.Topology) Source {
	index := indexed{map[string]control.TopologyExchange{}, map[string][]control.TopologyBinding{}, map[string]bool{}}
	for _, exchange := range topology.Exchanges {
		index.exchanges[exchange.Name] = exchange
	}
	for _, binding := range topology.Bindings {
		index.bindings[binding.Source] = append(index.bindings[binding.Source], binding)
	}
	for _, queue := range topology.Queues {
		index.queues[queue.Name] = true
	}
	return index
}

type indexed struct {
	exchanges map[string]control.TopologyExchange
	bindings  map[string][]control.TopologyBinding
	queues    map[string]bool
}

func (x indexed) Exchange(name string) (control.TopologyExchange, []control.TopologyBinding, bool) {
	exchange, found := x.exchanges[name]
	return exchange, x.bindings[name], found
}

func (x indexed) HasQueue(name string) bool { return x.queues[name] }
