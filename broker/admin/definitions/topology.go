package definitions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

func (r *resolver) exchanges() error {
	r.Exchanges = r.file.Exchanges[:0]
	for i, x := range r.file.Exchanges {
		x.VHost = r.vhost(x.VHost)
		id, spec := object{control.KindExchange, x.VHost, x.Name}, x.Spec()
		delayedType, delays := x.Arguments.Get(routing.DelayedType)
		switch err := topology.Check(spec.Class(), spec.Arguments); {
		case x.Type == "":
			return missing("exchanges", i, "type")
		case x.Name == "" || strings.HasPrefix(x.Name, "amq."):
			// It is built in, as in RabbitMQ.
		case !slices.Contains(routing.Types, x.Type):
			r.leaveOut(id, "there is no exchange type %q", x.Type)
		case x.Type == routing.Delayed && delays && !slices.Contains(routing.Types, string(delayedType.Data)):
			r.leaveOut(id, "there is no exchange type %q", delayedType.Data)
		case err != nil && r.isExport():
			r.leaveOut(id, "%v", err)
		default:
			r.Exchanges = append(r.Exchanges, x)
		}
	}
	return nil
}

func (r *resolver) queues() error {
	r.Queues = r.file.Queues[:0]
	for i, q := range r.file.Queues {
		if q.Name == "" {
			return missing("queues", i, "name")
		}
		q.VHost = r.vhost(q.VHost)
		r.settleType(&q)
		id, spec := object{control.KindQueue, q.VHost, q.Name}, q.Spec()
		switch err := topology.Check(spec.Class(), spec.Arguments); {
		case topology.QueueType(q.Type).Check() != nil:
			r.leaveOut(id, "there is no queue type %q", q.Type)
		case strings.HasPrefix(q.Name, "amq."):
			r.leaveOut(id, "the server named it for a client, which will ask for a new one")
		case err != nil && r.isExport():
			r.leaveOut(id, "%v", err)
		default:
			r.Queues = append(r.Queues, q)
		}
	}
	return nil
}

// settleType sets a queue's Type to the one that the file gives it, and makes its argument agree.
// If the file gives none the Type is empty, and the default of the broker decides.
func (r *resolver) settleType(q *Queue) {
	argument, declared := q.Arguments.Get(topology.Type.Argument)
	q.Type = cmp.Or(queueType(string(argument.Data)), queueType(q.Type))
	if q.Type == "" && !q.Durable.Transient && !bool(q.AutoDelete) {
		q.Type = r.defaultType[q.VHost]
	}
	switch {
	case declared && q.Type == "":
		q.Arguments = q.Arguments.Without(topology.Type.Argument)
	case declared && q.Type != string(argument.Data):
		q.Arguments = q.Arguments.With(topology.Type.Argument, wire.String(q.Type))
	}
}

// queueType shortens the names of Erlang modules that some releases export.
func queueType(name string) string {
	if name == "undefined" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, "rabbit_"), "_queue")
}

func (r *resolver) bindings() error {
	r.Bindings = r.file.Bindings[:0]
	for i, b := range r.file.Bindings {
		b.VHost = r.vhost(b.VHost)
		switch {
		case b.Destination == "":
			return missing("bindings", i, "destination")
		case b.DestinationType != control.KindQueue && b.DestinationType != control.KindExchange:
			return fmt.Errorf("bindings[%d].destination_type: must be queue or exchange, not %q", i, b.DestinationType)
		case b.Source == "":
			// Every queue is bound to the default exchange already.
		case r.isDangling(&b):
			r.omitDangling(&b)
		case strings.HasPrefix(b.Source, "amq.rabbitmq.") && !r.fromWarren():
			r.omit("binding", b.VHost, b.String(), "the broker publishes nothing to %s", b.Source)
		default:
			r.Bindings = append(r.Bindings, b)
		}
	}
	return nil
}

func (r *resolver) isDangling(b *Binding) bool {
	return r.left[object{control.KindExchange, b.VHost, b.Source}] || r.left[object{b.DestinationType, b.VHost, b.Destination}]
}

func (r *resolver) omitDangling(b *Binding) {
	r.omit("binding", b.VHost, b.String(), "one of its ends is left out")
}

func (b *Binding) String() string { return b.Source + " to " + b.Destination }
