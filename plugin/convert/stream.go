package convert

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/topology"
)

// maxPartitions is far above real use, and keeps a slip of the hand from writing millions of resources.
const maxPartitions = 10_000

// superStream writes out the topology that a SuperStream stands for: an exchange, and a stream and a binding for each partition.
func (r *operatorReader) superStream(s *source, d *manifest.Document, spec operatorSpec) error {
	const usualPartitions = 3
	partitions, keys := cmp.Or(spec.Partitions, usualPartitions), spec.RoutingKeys
	switch {
	case partitions < 1 || partitions > maxPartitions:
		return d.Problem(manifest.Invalid, "spec.partitions", "must be from 1 to %d", maxPartitions)
	case len(keys) > 0 && len(keys) != partitions:
		return d.Problem(manifest.Invalid, "spec.routingKeys", "must have one key for each of the %d partitions", partitions)
	}
	for order := len(keys); order < partitions; order++ {
		keys = append(keys, strconv.Itoa(order))
	}
	s.file.Exchanges = append(s.file.Exchanges, definitions.Exchange{
		VHost: spec.VHost, Name: spec.Name, Type: "direct", Arguments: wire.Table{{Name: "x-super-stream", Value: wire.Bool(true)}},
	})
	s.remember(identity{control.KindExchange, spec.VHost, spec.Name}, d, original{})
	for order, key := range keys {
		partition := spec.Name + "-" + key
		s.file.Queues = append(s.file.Queues, definitions.Queue{VHost: spec.VHost, Name: partition, Type: string(topology.Stream)})
		s.file.Bindings = append(s.file.Bindings, definitions.Binding{
			VHost: spec.VHost, Source: spec.Name, Destination: partition, DestinationType: control.KindQueue, RoutingKey: key,
			Arguments: wire.Table{{Name: "x-stream-partition-order", Value: wire.Int(int64(order))}},
		})
	}
	return nil
}

// boundAmongQueues reports whether a stream's size is bounded by a policy that is for queues too. It follows inRabbitMQ.
func (c *converter) boundAmongQueues(q definitions.Queue) bool {
	match := c.policySets[q.VHost].Match(topology.Streams, q.Name)
	return slices.ContainsFunc([]*topology.Matcher{match.Policy, match.Operator}, func(m *topology.Matcher) bool {
		if m == nil {
			return false
		}
		_, bounds := m.Definition.Get(topology.MaxBytes.Key)
		return bounds && m.Classes().Has(topology.Queues)
	})
}
