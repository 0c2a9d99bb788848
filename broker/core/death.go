package core

import (
	"encoding/binary"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// deaths is the x-death header: a table for each queue and reason, latest first.
type deaths []wire.Value

// deathsOf ignores an x-death that a publisher wrote.
func deathsOf(envelope message.Envelope) deaths {
	if !envelope.Died {
		return nil
	}
	header, _ := envelope.Properties.Headers().Get("x-death")
	return slices.Collect(header.Items())
}

func deathField(death wire.Value, name string) string {
	value, _ := death.Table().Get(name)
	return string(value.Data)
}

// DiedIn returns the queue and the reason of a message's last death, as its headers give them.
func DiedIn(m *message.Message) (queue, reason []byte, died bool) {
	death := lastDeath(m)
	name, died := death.Get("queue")
	why, _ := death.Get("reason")
	return name.Data, why.Data, died
}

func lastDeath(m *message.Message) wire.RawTable {
	header, _ := m.Properties().Headers().Get("x-death")
	for death := range header.Items() {
		return death.Table()
	}
	return nil
}

// LastDeath describes a message's last death, or is nil.
func LastDeath(m *message.Message) *control.Death {
	name, reason, died := DiedIn(m)
	if !died {
		return nil
	}
	field := func(name string) wire.Value {
		value, _ := lastDeath(m).Get(name)
		return value
	}
	death := &control.Death{Deaths: control.Deaths{Queue: string(name), Reason: string(reason)}, Exchange: string(field("exchange").Data)}
	death.Count, _ = field("count").Int()
	if time := field("time"); time.Kind == wire.KindTimestamp {
		death.Time = int64(binary.BigEndian.Uint64(time.Data)) * 1000
	}
	for key := range field("routing-keys").Items() {
		death.RoutingKeys = append(death.RoutingKeys, string(key.Data))
	}
	return death
}

// cycles reports whether the message would return to a queue with no consumer having rejected it since.
func (d deaths) cycles(target string) bool {
	for _, death := range d {
		if deathField(death, "reason") == queue.Rejected.String() {
			return false
		}
		if deathField(death, "queue") == target {
			return true
		}
	}
	return false
}

// addressIn returns the exchange and key that the message had when it died in a queue, if it did.
func (d deaths) addressIn(queue string) (wire.Address, bool) {
	for _, death := range d {
		keys, _ := death.Table().Get("routing-keys")
		for key := range keys.Items() {
			exchange := deathField(death, "exchange")
			if deathField(death, "queue") == queue && max(len(exchange), len(key.Data)) <= wire.MaxShortString {
				return wire.NewAddress(exchange, string(key.Data)), true
			}
		}
	}
	return nil, false
}

// afterDeath returns the message as its dead-letter exchange gets it.
func afterDeath(m *message.Message, from string, reason queue.Reason, target *queue.DeadLetter, now int64) (*message.Message, deaths) {
	envelope := m.Envelope()
	headers := envelope.Properties.Headers().Table()
	history := deathsOf(envelope)
	var death wire.Value
	if i := slices.IndexFunc(history, func(d wire.Value) bool {
		return deathField(d, "queue") == from && deathField(d, "reason") == reason.String()
	}); i >= 0 {
		death = repeatedDeath(history[i])
		history = slices.Delete(history, i, i+1)
	} else {
		death = firstDeath(envelope, from, reason, now)
	}
	history = slices.Insert(history, 0, death)

	exchange, name, why := stringOf(envelope.Address.Exchange()), wire.String(from), wire.String(reason.String())
	added := wire.Table{
		{Name: "x-death", Value: wire.Array(history...)},
		{Name: "x-first-death-exchange", Value: exchange},
		{Name: "x-first-death-queue", Value: name},
		{Name: "x-first-death-reason", Value: why},
		{Name: "x-last-death-exchange", Value: exchange},
		{Name: "x-last-death-queue", Value: name},
		{Name: "x-last-death-reason", Value: why},
	}
	if envelope.Died {
		added = slices.Delete(added, 1, 4)
	}
	if len(headers) > 0 {
		added = append(added, headers...).Sorted() // which keeps the first of each name
	}
	key := string(envelope.Address.RoutingKey())
	if target.RoutingKey != nil {
		key, envelope.BCC = *target.RoutingKey, nil
	}
	envelope.Address, envelope.Died = wire.NewAddress(target.Exchange, key), true
	if envelope.Properties.Has(wire.Expiration) {
		envelope.Properties = envelope.Properties.Without(wire.Expiration)
	}
	var room [768]byte // for the usual headers, which then need no allocation
	envelope.Properties = envelope.Properties.With(wire.Headers, added.AppendRaw(room[:0]))
	return message.Of(envelope, m.Body()), history
}

// routingKeys lists a message's key and those of its CC header.
func routingKeys(envelope message.Envelope) wire.Value {
	keys := []wire.Value{stringOf(envelope.Address.RoutingKey())}
	cc, _ := envelope.Properties.Headers().Get("CC")
	for key := range cc.Items() {
		if key.Kind == wire.KindString {
			keys = append(keys, key)
		}
	}
	return wire.Array(keys...)
}

func firstDeath(envelope message.Envelope, from string, reason queue.Reason, now int64) wire.Value {
	// In RabbitMQ's order, which clients with ordered tables show.
	death := wire.Table{
		{Name: "count", Value: wire.Int(1)},
		{Name: "reason", Value: wire.String(reason.String())},
		{Name: "queue", Value: wire.String(from)},
		{Name: "time", Value: wire.Timestamp(now / 1000)},
		{Name: "exchange", Value: stringOf(envelope.Address.Exchange())},
		{Name: "routing-keys", Value: routingKeys(envelope)},
	}
	if envelope.Properties.Has(wire.Expiration) {
		return wire.Nested(append(death, wire.Field{Name: "original-expiration", Value: stringOf(envelope.Properties.Get(wire.Expiration))}))
	}
	return wire.Nested(death)
}

func repeatedDeath(earlier wire.Value) wire.Value {
	death := earlier.Table().Table()
	value, _ := death.Get("count")
	count, _ := value.Int()
	return wire.Nested(slices.Insert(death.Without("count"), 0, wire.Field{Name: "count", Value: wire.Int(count + 1)}))
}

// stringOf is wire.String without the copy.
func stringOf(data []byte) wire.Value { return wire.Value{Kind: wire.KindString, Data: data} }

// afterDelay returns the message with x-delay negated, which is how consumers and exchanges know that it has waited.
func afterDelay(m *message.Message, waited bool) *message.Message {
	envelope := m.Envelope()
	if waited {
		var room [512]byte // for the usual headers, which then need no allocation
		headers := envelope.Properties.Headers().AppendWith(room[:0], delayHeader, wire.Int(-delayOf(envelope.Properties)))
		envelope.Properties = envelope.Properties.With(wire.Headers, headers)
	}
	return message.Of(envelope, m.Body())
}
