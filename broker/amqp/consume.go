package amqp

import (
	"time"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/internal/buffers"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

func (ch *channel) qos(m *wire.BasicQos) error {
	if m.PrefetchSize != 0 {
		return wire.Errorf(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	// As in RabbitMQ, setting the limit for each consumer clears the shared one.
	shared := int(m.PrefetchCount)
	if !m.Global {
		ch.prefetch, shared = int(m.PrefetchCount), 0
	}
	ch.session.SharePrefetch(shared, ch.replyWith(m.ID(), false, &wire.BasicQosOk{}))
	return nil
}

func (ch *channel) consume(m *wire.BasicConsume) error {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	if m.ConsumerTag == "" {
		m.ConsumerTag = core.RandomName("amq.ctag-")
	}
	spec := core.ConsumerSpec{Queue: name, NoAck: m.NoAck, Exclusive: m.Exclusive, Prefetch: ch.prefetch, Arguments: m.Arguments}
	return ch.session.Consume(m.ConsumerTag, spec, ch.replyWith(m.ID(), m.NoWait, &wire.BasicConsumeOk{ConsumerTag: m.ConsumerTag}))
}

// Deliver implements session.ChannelClient.
func (ch *channel) Deliver(d *session.Deliveries) {
	o := &ch.c.out
	out := o.open()
	out.cost.Add(d.Cost)
	if d.Consumer.IsGetter() {
		item := &d.Items[0]
		address := item.Entry.Message.Address()
		out.bytes = wire.AppendMethod(out.bytes, ch.id, &wire.BasicGetOk{
			DeliveryTag: d.FirstTag, Redelivered: item.Entry.Redelivered(),
			Exchange: string(address.Exchange()), RoutingKey: string(address.RoutingKey()), Messages: count(d.Left),
		})
		o.addContent(ch.id, item.Properties, item.Entry.Message)
		o.close()
		return
	}
	out.bytes = buffers.Grow(out.bytes, copiedSize(d))
	for i := range d.Items {
		item := &d.Items[i]
		m := item.Entry.Message
		out.bytes = wire.AppendDeliver(out.bytes, ch.id, d.Consumer.Tag, d.FirstTag+uint64(i), item.Entry.Redelivered(), m.Address())
		o.addContent(ch.id, item.Properties, m)
	}
	o.closeDeliveries()
}

// copiedSize is about what deliveries add to an output's bytes, which leave out large bodies.
func copiedSize(d *session.Deliveries) int {
	size := int(d.Cost.Bytes - d.Cost.Large)
	if size >= len(d.Items)*copyLimit {
		size = 0
	}
	return size + len(d.Items)*len(d.Consumer.Tag)
}

// Cancelled implements session.ChannelClient.
func (ch *channel) Cancelled(consumer *session.Consumer) {
	if ch.c.client.can("consumer_cancel_notify") {
		ch.c.out.send(ch.id, &wire.BasicCancel{ConsumerTag: consumer.Tag, NoWait: true})
	}
}

// getPause is how long a get waits before it asks again whether there is memory for a large message.
const getPause = 20 * time.Millisecond

// get waits for its answer, since that may be as large as any message.
func (ch *channel) get(m *wire.BasicGet) error {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	for {
		result, ok := ch.wait(m.ID(), func(done func(session.Result)) { ch.session.Get(name, m.NoAck, done) })
		if ok && !result.Found && !result.Retry {
			ch.emptyGets++
			ch.c.out.send(ch.id, &wire.BasicGetEmpty{})
		}
		if !ok || !result.Retry {
			return nil
		}
		paused := make(chan struct{})
		time.AfterFunc(getPause, func() { close(paused) })
		if !ch.c.await(paused) || !ch.serving() {
			return nil
		}
	}
}

func (ch *channel) recover(requeue, noWait bool) error {
	if !requeue {
		return wire.Errorf(wire.NotImplemented, "requeue=false")
	}
	if _, ok := ch.wait(wire.IDBasicRecover, func(done func(session.Result)) { ch.session.Call(&session.Call{Verb: session.Sync}, done) }); !ok {
		return nil
	}
	// The answer goes first: clients take it as the line between old deliveries and new.
	last := ch.session.LastTag(func() {
		if !noWait {
			ch.c.out.send(ch.id, &wire.BasicRecoverOk{})
		}
	})
	for ch.serving() && ch.session.Requeue(last) == session.Unfinished {
		ch.c.flush()
		ch.c.awaitRoom()
	}
	return nil
}
