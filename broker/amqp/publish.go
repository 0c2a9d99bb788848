package amqp

import (
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/session"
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

// receiving is the memory of a connection's messages that have not reached its session.
type receiving struct {
	// assembling is the size of the messages that have come in part.
	assembling int64
	// admitted is the memory that has been taken for those, and received that for whole ones.
	admitted, received int64
}

const (
	// smallMessage is the size up to which a connection's own share of memory covers a body that is arriving.
	smallMessage = 8 << 10
	// largeMessage is the size above which a body takes memory only as it arrives, and is charged until it is sent.
	largeMessage = session.LargeMessage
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
	if c.settling.channel != nil {
		c.applySettlements()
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

// takeUnblocked takes the memory for a message once there is room and no alarm, and reports whether it did.
// An alarm may be raised while many publishers wait for room, and none of them must slip past it.
func (ch *channel) takeUnblocked(size int64) bool {
	c := ch.c
	for c.takeUnlocked(budget.Receiving, size) {
		if c.account.Alarm() == nil || string(ch.incoming.address.Exchange()) == control.Exchange {
			return true
		}
		c.account.Charge(budget.Receiving, -size)
		c.awaitAlarm()
		if !ch.serving() {
			break
		}
	}
	return false
}

// awaitAlarm stops reading from a publisher until the broker has room.
func (c *connection) awaitAlarm() {
	c.blocked.Store(true)
	defer c.blocked.Store(false)
	told := false
	for alarm := c.account.Alarm(); alarm != nil; alarm = c.account.Alarm() {
		if !told && c.client.can("connection.blocked") {
			told = true
			c.out.send(0, &wire.ConnectionBlocked{Reason: alarm.String()})
		}
		if !c.await(alarm.Over) {
			return
		}
	}
	if told {
		c.out.send(0, &wire.ConnectionUnblocked{})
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
	limit := c.server.config.MaxMessageSize
	if size > uint64(limit) {
		return wire.Errorf(wire.PreconditionFailed, "message size %d is larger than configured max size %d", size, limit)
	}
	envelope, err := core.NewEnvelope(in.address, properties)
	if err != nil {
		return ch.refuseProperties(err)
	}
	if properties.Has(wire.ReplyTo) && string(properties.Get(wire.ReplyTo)) == control.ReplyQueue {
		address := ch.session.ReplyAddress()
		if address == "" {
			return ch.refuseProperties(wire.Errorf(wire.PreconditionFailed, "fast reply consumer does not exist"))
		}
		envelope.Properties = envelope.Properties.With(wire.ReplyTo, []byte(address))
	}
	if c.receiving.assembling+int64(size) > max(4*int64(limit), 4<<20) {
		return wire.Errorf(wire.ResourceError, "the unfinished messages of this connection would pass %d bytes", max(4*limit, 4<<20))
	}
	if size > smallMessage || c.receiving.assembling > 0 {
		if err := ch.admit(int64(size) + int64(len(payload))); err != nil || !ch.serving() {
			return err
		}
	}
	in.expected, in.size, in.capacity = wire.FrameBody, int(size), int(size)
	c.receiving.assembling += int64(size)
	if size > largeMessage {
		in.capacity = 0
	}
	in.message = message.New(envelope, in.capacity)
	return nil
}

// admit takes the memory for a message that is about to come, waiting for its turn if need be.
func (ch *channel) admit(size int64) error {
	c := ch.c
	switch all := c.server.member.Budget(); {
	case c.receiving.admitted == 0:
		if !ch.takeUnblocked(size) {
			return nil
		}
	case c.account.Room(budget.Receiving) > -all.Capacity(budget.Receiving)/2:
		// The rest of its other messages is behind this one, so waiting could be for ever.
		c.account.Charge(budget.Receiving, size)
	default:
		return wire.Errorf(wire.ResourceError, "vhost '%s' has no memory for more unfinished messages on this connection", c.vhost)
	}
	if !ch.serving() {
		c.account.Charge(budget.Receiving, -size)
		return nil
	}
	ch.incoming.admitted = size
	c.receiving.admitted += size
	return nil
}

// refuseProperties returns err, unless the exchange is wrong too: RabbitMQ looks at that first.
func (ch *channel) refuseProperties(err error) error {
	if wire.AsError(err).Code.ClosesChannel() {
		check := &session.Call{Verb: session.CheckPublish, Name: string(ch.incoming.address.Exchange())}
		ch.wait(wire.IDBasicPublish, func(done func(session.Result)) { ch.session.Call(check, done) })
	}
	return err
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
	ch.c.receiving.admitted -= in.admitted
	ch.c.receiving.received += in.admitted
	ch.c.receiving.assembling -= int64(in.size)
	in.expected, in.message, in.size, in.admitted = 0, nil, 0, 0
}

// endReceiving gives back the memory that was taken for whole messages, now that the session has been charged for them.
func (c *connection) endReceiving() {
	if r := &c.receiving; r.received > 0 {
		c.account.Charge(budget.Receiving, -r.received)
		r.received = 0
	}
}

// accept takes over a whole message.
func (ch *channel) accept(m *message.Message, mandatory bool) error {
	ch.published++
	if ch.c.settling.channel != nil {
		ch.c.applySettlements()
	}
	switch {
	case !ch.serving():
		m.Release()
	case string(m.Address().Exchange()) != control.Exchange:
		return ch.session.Publish(m, mandatory)
	case ch.session.ReplyAddress() == "" || ch.session.Transactional():
		m.Release()
		return wire.Errorf(wire.PreconditionFailed, "a control call needs a consumer of %s on its channel, and no transaction", control.ReplyQueue)
	default:
		ch.session.CallControl(m)
	}
	return nil
}

// Confirm implements session.ChannelClient.
func (ch *channel) Confirm(count uint64, accepted bool) {
	method := wire.IDBasicNack
	if accepted {
		method = wire.IDBasicAck
	}
	out := ch.c.out.open()
	ch.confirmed += count
	out.bytes = wire.AppendConfirm(out.bytes, ch.id, method, ch.confirmed, count > 1)
	ch.c.out.close()
}

// Return implements session.ChannelClient.
func (ch *channel) Return(m *message.Message) {
	o, address := &ch.c.out, m.Address()
	out := o.open()
	ch.returned++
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
