package amqp

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// maxConsumers bounds the consumers of one channel.
const maxConsumers = 100_000

// consumer is a core.Sink that writes to a channel.
type consumer struct {
	ch     *channel
	tag    string
	spec   core.ConsumerSpec
	noWait bool
	core   *core.Consumer
	// reserved is the room that Reserve has set aside, and reservedLarge the part for
	// large messages. The queue's lock guards them.
	reserved, reservedLarge int64
	// credit is room for a large message that has been taken ahead of it.
	credit atomic.Int64
	// removed is guarded by the outbox's lock.
	removed bool
}

func (ch *channel) qos(m *wire.BasicQos) error {
	if m.PrefetchSize != 0 {
		return wire.Errorf(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	// As in RabbitMQ, setting the limit for each consumer clears the shared one.
	shared := int64(m.PrefetchCount)
	if !m.Global {
		ch.prefetch, shared = int(m.PrefetchCount), 0
	}
	ch.sharedPrefetch.Store(shared)
	ch.reply(false, &wire.BasicQosOk{})
	ch.c.resume(&ch.stalled, ch.hasRoom)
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
	ch.c.out.mu.Lock()
	taken, consumers, hasReplies := ch.consumers[m.ConsumerTag] != nil, len(ch.consumers), ch.replies != nil
	ch.c.out.mu.Unlock()
	switch {
	case taken:
		return wire.Errorf(wire.NotAllowed, "attempt to reuse consumer tag '%s'", m.ConsumerTag)
	case consumers >= maxConsumers:
		return wire.Errorf(wire.NotAllowed, "reached maximum (%d) of consumers per channel", maxConsumers)
	case name == control.ReplyQueue && hasReplies:
		return wire.Errorf(wire.PreconditionFailed, "reply consumer already set")
	case name == control.ReplyQueue && !m.NoAck:
		return wire.Errorf(wire.PreconditionFailed, "reply consumer cannot acknowledge")
	}
	if err := ch.c.affordState("consumer", consumerMemory); err != nil {
		return err
	}
	spec := core.ConsumerSpec{Queue: name, NoAck: m.NoAck, Exclusive: m.Exclusive, Prefetch: ch.prefetch, Arguments: m.Arguments}
	_, err = ch.c.session.Consume(spec, &consumer{ch: ch, tag: m.ConsumerTag, spec: spec, noWait: m.NoWait})
	return err
}

func (k *consumer) Started(started *core.Consumer) {
	ch := k.ch
	ch.c.out.mu.Lock()
	if ch.consumers == nil {
		ch.consumers = map[string]*consumer{}
	}
	k.core, ch.consumers[k.tag] = started, k
	ch.c.chargeState(consumerMemory)
	if k.spec.Queue == control.ReplyQueue {
		ch.replies = k
	}
	ch.c.out.mu.Unlock()
	ch.reply(k.noWait, &wire.BasicConsumeOk{ConsumerTag: k.tag})
}

func (c *connection) hasRoom() bool { return c.out.pending.Load() < c.server.outboxLimit.Load() }

// limit bounds the unacknowledged deliveries of all the channel's consumers, unless it is 0.
func (ch *channel) limit() int64 {
	shared := ch.sharedPrefetch.Load()
	if ch.c.account.Alarm().Has(budget.LowOnMemory) && (shared == 0 || shared > scarcePrefetch) {
		return scarcePrefetch
	}
	return shared
}

func (ch *channel) hasRoom() bool {
	limit := ch.limit()
	return limit == 0 || ch.inFlight.Load() < limit
}

func (k *consumer) Reserve(size int) bool {
	ch, c := k.ch, k.ch.c
	if !c.hasRoom() && c.stall(&c.out.stalled, k, c.hasRoom) {
		return false
	}
	var large int64
	if size > largeMessage {
		large = int64(size)
		if !k.startSending(large) {
			return false
		}
	}
	switch {
	case k.spec.NoAck:
	case ch.limit() == 0:
		ch.inFlight.Add(1)
	case c.stall(&ch.stalled, k, ch.takeRoom):
		c.endSending(large)
		c.resumeAfterShortage()
		return false
	}
	const framing = 64
	k.reservedLarge += large
	k.reserved += int64(size + framing)
	c.out.pending.Add(int64(size + framing))
	return true
}

func (ch *channel) takeRoom() bool {
	if !ch.hasRoom() {
		return false
	}
	ch.inFlight.Add(1)
	return true
}

// stall adds a consumer to a waiting list unless there is room, which it checks under the lock that resume takes.
func (c *connection) stall(waiting *[]*consumer, k *consumer, hasRoom func() bool) bool {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if hasRoom() {
		return false
	}
	if len(*waiting) == cap(*waiting) {
		// Consumers can come and go for as long as there is no room.
		left := slices.DeleteFunc(*waiting, func(k *consumer) bool { return k.removed })
		*waiting = slices.Grow(left, len(left))
	}
	*waiting = append(*waiting, k)
	return true
}

// resume wakes waiting consumers in turn, for as long as there is room.
func (c *connection) resume(waiting *[]*consumer, hasRoom func() bool) {
	for {
		c.out.mu.Lock()
		if len(*waiting) == 0 || !hasRoom() {
			c.out.mu.Unlock()
			return
		}
		k := (*waiting)[0]
		(*waiting)[0] = nil
		if len(*waiting) == 1 {
			*waiting = (*waiting)[:0]
		} else {
			*waiting = (*waiting)[1:]
		}
		c.out.mu.Unlock()
		k.core.Resume()
	}
}

func (k *consumer) Deliver(entries *queue.Entries, fence journal.Ticket) {
	ch, o := k.ch, &k.ch.c.out
	out := o.open(fence)
	var awaited delivery
	if !k.spec.NoAck {
		awaited = ch.awaiting(k.core, true)
	}
	for i := range entries.Len() {
		e := entries.At(i)
		out.bytes = wire.AppendDeliver(out.bytes, ch.id, k.tag, ch.nextTag(&awaited, e), e.Redelivered(), e.Message.Address())
		o.addContent(ch.id, k.core.Properties(e), e.Message)
	}
	ch.chargeDeliveries()
	out.large += k.reservedLarge
	o.closeDeliveries(k.reserved)
	k.reserved, k.reservedLarge = 0, 0
}

func (k *consumer) Send(alone bool) { k.ch.c.writer.start(alone) }

// awaiting returns the pattern for deliveries that need an ack. The outbox is locked.
func (ch *channel) awaiting(from *core.Consumer, prefetched bool) delivery {
	d := delivery{sent: time.Now().UnixMilli(), timeout: uint32(min(from.Timeout(), noTimeout)), prefetched: prefetched}
	d.Consumer = from
	ch.c.watch(d.sent, d.timeout)
	return d
}

// nextTag numbers a delivery, and keeps it if the pattern is one from awaiting.
func (ch *channel) nextTag(pattern *delivery, e *queue.Entry) uint64 {
	ch.unacked.lastTag++
	if pattern.live() {
		pattern.tag, pattern.Entry = ch.unacked.lastTag, e.Out()
		ch.unacked.add(pattern)
	}
	return ch.unacked.lastTag
}

func (k *consumer) Cancelled() {
	// Under one lock, or the notice could follow the channel's close.
	ch := k.ch
	out := ch.c.out.open(0)
	switch {
	case k.removed || !ch.c.hello.can("consumer_cancel_notify"):
	case ch.deleting:
		ch.cancelled = append(ch.cancelled, k.tag)
	default:
		out.bytes = wire.AppendMethod(out.bytes, ch.id, &wire.BasicCancel{ConsumerTag: k.tag, NoWait: true})
	}
	k.remove()
	ch.c.out.close()
	k.Send(false)
}

// remove frees the consumer's tag. The outbox is locked.
func (k *consumer) remove() {
	if k.removed {
		return
	}
	k.removed = true
	k.ch.c.chargeState(-consumerMemory)
	delete(k.ch.consumers, k.tag)
	if k.ch.replies == k {
		k.ch.replies = nil
	}
}

// removeConsumer frees a tag, and returns the consumer that had it.
func (ch *channel) removeConsumer(tag string) *consumer {
	ch.c.out.mu.Lock()
	defer ch.c.out.mu.Unlock()
	k := ch.consumers[tag]
	if k != nil {
		k.remove()
	}
	return k
}

func (ch *channel) listConsumers() []*consumer {
	ch.c.out.mu.Lock()
	defer ch.c.out.mu.Unlock()
	return slices.Collect(maps.Values(ch.consumers))
}

func (ch *channel) cancel(m *wire.BasicCancel) {
	if k := ch.removeConsumer(m.ConsumerTag); k != nil {
		ch.c.server.broker.Cancel(k.core)
	}
	ch.reply(m.NoWait, &wire.BasicCancelOk{ConsumerTag: m.ConsumerTag})
}

func (ch *channel) haltConsumers() {
	for _, k := range ch.listConsumers() {
		k.core.Halt()
	}
}

func (ch *channel) cancelConsumers() {
	var cancelled []*core.Consumer
	for _, k := range ch.listConsumers() {
		ch.removeConsumer(k.tag)
		cancelled = append(cancelled, k.core)
	}
	if ch.c.ending == byNode {
		ch.c.server.broker.Interrupt(cancelled...)
	} else {
		ch.c.server.broker.Cancel(cancelled...)
	}
}

func (ch *channel) get(m *wire.BasicGet) error {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	c, o := ch.c, &ch.c.out
	// The size is known only when the message is out, so room is found for one like the others.
	if usual := c.session.UsualSize(name); usual > largeMessage {
		if !c.takeUnlocked(budget.Sending, usual) {
			return nil
		}
		defer c.account.Charge(budget.Sending, -usual)
	}
	found, err := ch.c.session.Get(name, m.NoAck, func(from *core.Consumer, e *queue.Entry, left int64, fence journal.Ticket) {
		out := o.open(fence)
		var awaited delivery
		if !m.NoAck {
			awaited = ch.awaiting(from, false)
		}
		address := e.Message.Address()
		out.bytes = wire.AppendMethod(out.bytes, ch.id, &wire.BasicGetOk{
			DeliveryTag: ch.nextTag(&awaited, e), Redelivered: e.Redelivered(),
			Exchange: string(address.Exchange()), RoutingKey: string(address.RoutingKey()), Messages: count(left),
		})
		o.addContent(ch.id, from.Properties(e), e.Message)
		ch.chargeDeliveries()
		if size := int64(e.Size); size > largeMessage {
			c.account.Charge(budget.Sending, size)
			c.large.Add(size)
			out.large += size
		}
		o.close()
	})
	if err == nil && !found {
		ch.reply(false, &wire.BasicGetEmpty{})
	}
	return err
}

func (ch *channel) recover(requeue, noWait bool) error {
	if !requeue {
		return wire.Errorf(wire.NotImplemented, "requeue=false")
	}
	// The answer goes first: clients take it as the line between old deliveries and new.
	out := ch.c.out.open(0)
	last := ch.unacked.lastTag
	if !noWait {
		out.bytes = wire.AppendMethod(out.bytes, ch.id, &wire.BasicRecoverOk{})
	}
	ch.c.out.close()
	ch.requeue(last, false)
	ch.c.resume(&ch.stalled, ch.hasRoom)
	return nil
}
