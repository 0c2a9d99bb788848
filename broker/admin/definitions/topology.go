package definitions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

func (r *resolver) exchanges() error {
	for i, e := range r.file.Exchanges {
		e.VHost = r.vhost(e.VHost)
		switch {
		case e.Type == "":
			return missing("exchanges", i, "type")
		case e.Name == "" || strings.HasPrefix(e.Name, "amq."):
			// Built in, as in RabbitMQ.
		case !slices.Contains(routing.Types, e.Type):
			r.leaveOut(object{control.KindExchange, e.VHost, e.Name}, "there is no exchange type %q", e.Type)
		default:
			e.Folded = r.fold(e.VHost, e.Name, "exchange", e.Arguments)
			r.Exchanges = append(r.Exchanges, e)
		}
	}
	return nil
}

func (r *resolver) queues() error {
	unlimited := map[string]int{}
	for i, q := range r.file.Queues {
		if q.Name == "" {
			return missing("queues", i, "name")
		}
		q.VHost = r.vhost(q.VHost)
		argument, _ := q.Arguments.Get("x-queue-type")
		declared := string(argument.Data)
		q.Type = cmp.Or(queueType(declared), queueType(q.Type), r.defaultType[q.VHost], "classic")
		id := object{control.KindQueue, q.VHost, q.Name}
		if q.Type != "classic" && q.Type != "quorum" {
			r.leaveOut(id, "there is no queue type %q", q.Type)
			continue
		}
		if strings.HasPrefix(q.Name, "amq.") {
			r.leaveOut(id, "the server named it for a client, which will ask for a new one")
			continue
		}
		if q.Type == "quorum" && declared != "quorum" {
			q.Arguments = q.Arguments.With("x-queue-type", wire.String("quorum"))
		}
		q.Folded = r.fold(q.VHost, q.Name, q.Type, q.Arguments)
		if settings := q.Settings(); r.limitsDeliveries(q) && !has(settings, "x-delivery-limit") {
			if !has(settings, "x-dead-letter-exchange") {
				unlimited[q.VHost]++
			} else {
				q.Overrides = q.Overrides.With("x-delivery-limit", wire.Int(rabbitDeliveryLimit))
			}
		}
		r.Queues = append(r.Queues, q)
	}
	for _, vhost := range sortedKeys(unlimited) {
		r.omit("default", vhost, "delivery-limit",
			"quorum queues with no dead-letter exchange (%d) keep a message that RabbitMQ would drop after %d redeliveries",
			unlimited[vhost], rabbitDeliveryLimit)
	}
	return nil
}

// rabbitDeliveryLimit is what RabbitMQ 4 gives a quorum queue that sets no limit.
const rabbitDeliveryLimit = 20

func (r *resolver) limitsDeliveries(q Queue) bool {
	version := cmp.Or(r.file.RabbitMQVersion, r.file.RabbitVersion)
	return q.Type == "quorum" && r.file.ProductName != Product && strings.HasPrefix(version, "4.")
}

// queueType shortens the names of Erlang modules that some releases export.
func queueType(name string) string {
	if name == "undefined" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, "rabbit_"), "_queue")
}

func (r *resolver) bindings() error {
	for i, b := range r.file.Bindings {
		b.VHost = r.vhost(b.VHost)
		switch {
		case b.Destination == "":
			return missing("bindings", i, "destination")
		case b.DestinationType != control.KindQueue && b.DestinationType != control.KindExchange:
			return fmt.Errorf("bindings[%d].destination_type: must be queue or exchange, not %q", i, b.DestinationType)
		case b.Source == "":
			// Every queue is bound to the default exchange already.
		case r.left[object{control.KindExchange, b.VHost, b.Source}] || r.left[object{b.DestinationType, b.VHost, b.Destination}]:
			r.omit("binding", b.VHost, b.Source+" to "+b.Destination, "one of its ends is left out")
		case strings.HasPrefix(b.Source, "amq.rabbitmq."):
			r.omit("binding", b.VHost, b.Source+" to "+b.Destination, "there is no exchange %s", b.Source)
		default:
			r.Bindings = append(r.Bindings, b)
		}
	}
	return nil
}
