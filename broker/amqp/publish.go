package amqp

import (
	"cmp"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// incoming is the message that a channel is receiving.
type incoming struct {
	expected  wire.FrameType // 0 between messages
	address   wire.Address
	mandatory bool
	message   *message.Message
	// The body will have size bytes, and the message has room for capacity.
	size, capacity int
	// admitted is the memory that has been taken for it.
	admitted int64
}

const (
	// smallMessage is the size up to which a connection's own share of memory covers a body that is arriving.
	smallMessage = 8 << 10
	// largeMessage is the size above which a body takes memory only as it arrives, and is charged until it is sent.
	largeMessage = frameMax
)

// publish starts a message.
func (ch *channel) publish(arguments []byte) error {
	m, err := wire.ParsePublish(arguments)
	if err != nil {
		return err
	}
	if m.Immediate {
		return wire.Errorf(wire.NotImplemented, "immediate=true")
	}
	c := ch.c
	if c.intake.settling != nil {
		c.resolveSettlements()
	}
	if c.account.Alarm() != nil && string(m.Address.Exchange()) != control.Exchange {
		c.awaitAlarm()
	}
	if ch.serving() {
		in := &ch.incoming
		in.expected, in.address, in.mandatory = wire.FrameHeader, append(in.address[:0], m.Address...), m.Mandatory
	}
	return nil
}

// awaitAlarm stops reading from a publisher until the broker has room.
func (c *connection) awaitAlarm() {
	c.flush()
	c.blocked.Store(true)
	defer c.blocked.Store(false)
	told := false
	for alarm := c.account.Alarm(); alarm != nil; alarm = c.account.Alarm() {
		if !told && c.hello.can("connection.blocked") {
			told = true
			c.out.send(0, 0, &wire.ConnectionBlocked{Reason: alarm.String()})
		}
		if !c.await(alarm.Over) {
			return
		}
	}
	if told {
		c.out.send(0, 0, &wire.ConnectionUnblocked{})
	}
}

// content takes a header or a body frame.
func (ch *channel) content(frame wire.Frame) error {
	in := &ch.incoming
	var err error
	switch {
	case frame.Type == wire.FrameHeader && in.expected == wire.FrameHeader:
		err = ch.header(frame.Payload)
	case frame.Type == in.expected:
		err = ch.body(frame.Payload)
	case in.expected == wire.FrameHeader:
		err = wire.Errorf(wire.UnexpectedFrame, "expected content header for class 60, got non content header frame instead")
	default:
		err = wire.Errorf(wire.UnexpectedFrame, "expected content body, got non content body frame instead")
	}
	if err != nil || in.message == nil || len(in.message.Body()) < in.size {
		return err
	}
	m := in.message
	in.message = nil
	err = ch.accept(m, in.mandatory)
	ch.endIncoming()
	return err
}

func (ch *channel) header(payload []byte) error {
	c, in := ch.c, &ch.incoming
	size, properties, err := wire.ParseContentHeader(payload)
	if err != nil {
		return err
	}
	limit := c.server.broker.MaxMessageSize()
	if size > uint64(limit) {
		return wire.Errorf(wire.PreconditionFailed, "message size %d is larger than configured max size %d", size, limit)
	}
	envelope, err := c.session.Envelope(in.address, properties)
	if err != nil {
		return ch.refuseProperties(err)
	}
	if properties.Has(wire.ReplyTo) && string(properties.Get(wire.ReplyTo)) == control.ReplyQueue {
		replies := ch.replyConsumer()
		if replies == nil {
			return ch.refuseProperties(wire.Errorf(wire.PreconditionFailed, "fast reply consumer does not exist"))
		}
		envelope.Properties = envelope.Properties.With(wire.ReplyTo, []byte(replies.core.Queue().Name()))
	}
	if c.intake.assembling+int64(size) > max(4*int64(limit), 4<<20) {
		return wire.Errorf(wire.ResourceError, "the unfinished messages of this connection would pass %d bytes", max(4*limit, 4<<20))
	}
	if size > smallMessage || c.intake.assembling > 0 {
		if err := ch.admit(int64(size) + int64(len(payload))); err != nil || !ch.serving() {
			return err
		}
	}
	in.expected, in.size, in.capacity = wire.FrameBody, int(size), int(size)
	c.intake.assembling += int64(size)
	if size > largeMessage {
		in.capacity = 0
	}
	in.message = message.New(envelope, in.capacity)
	return nil
}

// admit takes the memory for a message that is about to come, waiting for its turn if need be.
func (ch *channel) admit(size int64) error {
	c := ch.c
	switch all := c.server.broker.Budget(); {
	case c.intake.admitted == 0:
		if !c.takeUnlocked(budget.Receiving, size) {
			return nil
		}
	case c.account.Room(budget.Receiving) > -all.Capacity(budget.Receiving)/2:
		// The rest of its other messages is behind this one, so waiting could be for ever.
		c.account.Charge(budget.Receiving, size)
	default:
		return wire.Errorf(wire.ResourceError, "vhost '%s' has no memory for more unfinished messages on this connection", c.session.VHost())
	}
	if !ch.serving() {
		c.account.Charge(budget.Receiving, -size)
		return nil
	}
	ch.incoming.admitted = size
	c.intake.admitted += size
	return nil
}

// refuseProperties returns err, unless the exchange is wrong too: RabbitMQ looks at that first.
func (ch *channel) refuseProperties(err error) error {
	if !wire.AsError(err).Code.ClosesChannel() {
		return err
	}
	ch.c.flush()
	return cmp.Or(ch.c.session.CheckPublish(ch.incoming.address.Exchange()), err)
}

func (ch *channel) replyConsumer() *consumer {
	ch.c.out.mu.Lock()
	defer ch.c.out.mu.Unlock()
	return ch.replies
}

func (ch *channel) body(part []byte) error {
	in := &ch.incoming
	received := len(in.message.Body()) + len(part)
	if received > in.size {
		return wire.Errorf(wire.FrameError, "content body frame exceeds remaining content size")
	}
	if received > in.capacity {
		ch.enlarge(received)
	}
	in.message.Append(part)
	return nil
}

// enlarge makes room in a large message, in proportion to what has come, so that a mere claim costs little.
func (ch *channel) enlarge(received int) {
	const growth = 256
	in := &ch.incoming
	in.capacity = min(in.size, growth*received)
	old := in.message
	in.message = message.New(old.Envelope(), in.capacity)
	in.message.Append(old.Body())
	old.Release()
}

func (ch *channel) endIncoming() {
	in := &ch.incoming
	if in.message != nil {
		in.message.Release()
	}
	ch.c.intake.admitted -= in.admitted
	ch.c.intake.received += in.admitted
	ch.c.intake.assembling -= int64(in.size)
	in.expected, in.message, in.size, in.admitted = 0, nil, 0, 0
}

// accept takes over a whole message.
func (ch *channel) accept(m *message.Message, mandatory bool) error {
	c := ch.c
	ch.published++
	if string(m.Address().Exchange()) == control.Exchange {
		return ch.callControl(m)
	}
	if ch.tx != nil {
		return ch.tx.publish(m, mandatory)
	}
	batch := c.currentBatch()
	routed, err := batch.Publish(c.session, m)
	if err != nil {
		m.Release()
		return err
	}
	if mandatory && !routed {
		ch.giveBack(m)
	}
	if runs := c.intake.runs; len(runs) > 0 && runs[len(runs)-1].channel == ch {
		runs[len(runs)-1].count++
	} else {
		c.intake.runs = append(runs, publishRun{ch, 1})
	}
	return nil
}

// giveBack returns a mandatory message that no queue took.
func (ch *channel) giveBack(m *message.Message) {
	o, address := &ch.c.out, m.Address()
	out := o.open(0)
	out.bytes = wire.AppendMethod(out.bytes, ch.id, &wire.BasicReturn{
		Code: wire.NoRoute, Text: wire.NoRoute.String(), Exchange: string(address.Exchange()), RoutingKey: string(address.RoutingKey()),
	})
	o.addContent(ch.id, m.Properties(), m)
	if size := int64(len(m.Body())); size > largeMessage {
		ch.c.account.Charge(budget.Receiving, size)
		ch.c.returned.Add(size)
		out.returned += size
	}
	o.close()
}
