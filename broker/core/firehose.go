package core

import (
	"cmp"
	"encoding/binary"
	"sync"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/internal/workers"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// While a virtual host has tracing on, each publish and each delivery is described to its exchange
// amq.rabbitmq.trace, as by RabbitMQ's firehose. The workers do that, so that no client waits for it.

const (
	traceExchange = "amq.rabbitmq.trace"
	// firehoseBytes is how far the workers may fall behind before events are dropped.
	firehoseBytes = 16 << 20
	// eventsAtOnce bounds one step, which holds the topology.
	eventsAtOnce = 256
)

type firehose struct {
	vhost *VHost
	job   workers.Job

	// mu is taken with queues locked.
	mu     sync.Mutex
	events []event
	// bytes is what they take, with those that a worker has.
	bytes int64
	// running says that a worker has the job, or will. One at a time keeps the events in order.
	running bool
}

// event is a delivery if it has a queue, and otherwise a publish.
type event struct {
	message     *message.Message
	by          sender
	routed      []string
	queue       *Queue
	redelivered bool
}

func (e *event) size() int64 { return e.message.Footprint() + 128 + 16*int64(len(e.routed)) }

func (v *VHost) setTracing(on bool) {
	if on {
		v.firehose.CompareAndSwap(nil, &firehose{vhost: v})
	} else {
		v.firehose.Store(nil)
	}
}

// trace tells the firehose, if there is one, of what the consumer is given.
func (c *Consumer) trace(entries *queue.Entries) {
	if f := c.queue.vhost.firehose.Load(); f != nil {
		for i := range entries.Len() {
			c.queue.traceDelivery(f, entries.At(i), c.login)
		}
	}
}

// traceDelivery tells the firehose of a message that the locked queue hands out.
// A subscriber's doings are not the owner's to see, and replies hold the answers to control calls.
func (q *Queue) traceDelivery(f *firehose, e *queue.Entry, to *Login) {
	if q.role == declared && q.subscriber == nil && string(e.Message.Address().Exchange()) != traceExchange {
		f.add(event{message: e.Message, by: to.sender(), queue: q, redelivered: e.Redelivered()})
	}
}

func (f *firehose) add(e event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	v, size := f.vhost, e.size()
	if f.bytes > 0 && f.bytes+size > firehoseBytes || !v.account.Affords(budget.Sending, size) {
		v.broker.totals.untraced.Add(1)
		return
	}
	v.account.Charge(budget.Sending, size)
	e.message.Retain()
	f.events, f.bytes = append(f.events, e), f.bytes+size
	if !f.running {
		f.running = true
		v.broker.workers.Submit(v, &f.job, f)
	}
}

// Step publishes the next few events.
func (f *firehose) Step() {
	v := f.vhost
	f.mu.Lock()
	n, size := 0, int64(0)
	for ; n < min(len(f.events), eventsAtOnce) && size < maxBatchSize; n++ {
		size += f.events[n].size()
	}
	events := f.events[:n]
	f.events = f.events[n:]
	f.mu.Unlock()

	v.broker.background(func() {
		for done := 0; done < len(events); {
			done += f.publish(events[done:])
		}
	})
	for i := range events {
		events[i].message.Release()
	}
	clear(events)
	v.account.Charge(budget.Sending, -size)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.bytes -= size
	f.running = len(f.events) > 0
	if f.running {
		v.broker.workers.Submit(v, &f.job, f)
	} else {
		f.events = nil
	}
}

// publish deals with as many of the events as fit in one batch, and returns their number.
func (f *firehose) publish(events []event) (done int) {
	v := f.vhost
	if v.account.Alarm() != nil {
		v.broker.totals.untraced.Add(int64(len(events)))
		return len(events)
	}
	b := v.broker.NewBatch()
	defer b.Close()
	b.account = v.account
	b.holdTopology(v)
	x := v.exchanges[traceExchange]
	if x == nil || len(x.bindings) == 0 && x.taps.Load() == nil {
		return len(events)
	}
	for ; done < len(events) && (done == 0 || !b.mustEnd()); done++ {
		m := events[done].describe(v)
		from := len(b.targets)
		b.router.addKeys(m)
		b.targets = b.router.route(x, true, b.targets)
		b.involve(b.targets[from:]...)
		b.add(publication{message: m, from: int32(from), to: int32(len(b.targets))})
		b.watch(sender{}, nil)
		x.in.Add(1)
		x.out.Add(int64(len(b.targets) - from))
	}
	op := v.broker.newOperation()
	b.lock(op)
	b.apply(op)
	op.send()
	b.pace(op)
	op.finish()
	return done
}

// describe returns the trace of an event: the message's body, with all else in headers.
func (e *event) describe(v *VHost) *message.Message {
	address := e.message.Address()
	key := "publish." + string(address.Exchange())
	headers := wire.Table{
		{Name: "exchange_name", Value: wire.String(string(address.Exchange()))},
		{Name: "routing_keys", Value: routingKeys(e.message.Envelope())},
		{Name: "properties", Value: wire.Nested(propertyTable(e.message.Properties()))},
		{Name: "node", Value: wire.String(cmp.Or(v.broker.config.Node, "warren"))},
		{Name: "vhost", Value: wire.String(v.name)},
		{Name: "connection", Value: wire.String(e.by.address)},
		{Name: "channel", Value: int32Value(0)},
		{Name: "user", Value: wire.String(e.by.user)},
	}
	if e.queue == nil {
		names := make([]wire.Value, len(e.routed))
		for i, name := range e.routed {
			names[i] = wire.String(name)
		}
		headers = append(headers, wire.Field{Name: "routed_queues", Value: wire.Array(names...)})
	} else {
		key = "deliver." + e.queue.name
		redelivered := int32Value(0)
		if e.redelivered {
			redelivered = int32Value(1)
		}
		headers = append(headers, wire.Field{Name: "redelivered", Value: redelivered})
	}
	return message.Of(message.Envelope{
		Address:    wire.NewAddress(traceExchange, key[:min(len(key), wire.MaxShortString)]),
		Properties: wire.NoProperties.With(wire.Headers, headers.Raw()),
	}, e.message.Body())
}

func int32Value(n uint32) wire.Value {
	return wire.Value{Kind: wire.KindInt32, Data: binary.BigEndian.AppendUint32(nil, n)}
}

// propertyNames are in the order of the content header.
var propertyNames = [...]string{
	"content_type", "content_encoding", "headers", "delivery_mode", "priority", "correlation_id", "reply_to",
	"expiration", "message_id", "timestamp", "type", "user_id", "app_id", "cluster_id",
}

func propertyTable(properties wire.Properties) (table wire.Table) {
	for i, name := range propertyNames {
		property := wire.Property(i)
		if !properties.Has(property) {
			continue
		}
		value := wire.Value{Kind: wire.KindString, Data: properties.Get(property)}
		switch property {
		case wire.Headers:
			value.Kind = wire.KindTable
		case wire.DeliveryMode, wire.Priority:
			value = int32Value(uint32(properties.Octet(property)))
		case wire.MessageTimestamp:
			value = wire.Int(int64(binary.BigEndian.Uint64(value.Data)))
		}
		table = append(table, wire.Field{Name: name, Value: value})
	}
	return table
}
