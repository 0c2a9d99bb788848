package light

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/warren-mq/warren/broker/wire"
)

// readSize is what the read buffer grows to on a busy connection.
const readSize = 256 << 10

// Delivery is what is kept of a message. It is valid during OnDelivery.
type Delivery struct {
	Channel uint16
	Tag     uint64
	Size    int
	// Stamp is the start of the body, or 0 if the body is too short for one.
	Stamp   uint64
	ReplyTo []byte

	received int
}

// Ack gathers an acknowledgement of that one message.
func (c *Conn) Ack(d *Delivery) {
	c.out = wire.AppendConfirm(c.out, d.Channel, wire.IDBasicAck, d.Tag, false)
}

// Requeue sends a delivery back to its queue, with the next write.
func (c *Conn) Requeue(d *Delivery) {
	c.out = wire.AppendConfirm(c.out, d.Channel, wire.IDBasicNack, d.Tag, false)
	const requeueBit = 0b10
	c.out[len(c.out)-2] |= requeueBit // The flags come just before the frame's end.
}

// Poll reads once, handles every whole frame, and writes what that gathered.
func (c *Conn) Poll() error {
	n, err := c.socket.Read(c.in[c.end:])
	if err != nil {
		return err
	}
	c.end += n
	for {
		frame, size, err := wire.ParseFrame(c.in[c.start:c.end], FrameMax)
		if err != nil {
			return err
		}
		if size > c.end-c.start {
			c.makeRoom(size)
			return c.Flush()
		}
		c.start += size
		if err := c.handle(frame); err != nil {
			return err
		}
	}
}

// makeRoom moves the start of a frame of the given size to the front of a buffer that can hold it.
func (c *Conn) makeRoom(size int) {
	partial := c.in[c.start:c.end]
	if filled := c.end == len(c.in); size > len(c.in) || filled && len(c.in) < readSize {
		c.in = make([]byte, max(size, 2*len(c.in)))
	}
	c.start, c.end = 0, copy(c.in, partial)
}

func (c *Conn) handle(frame wire.Frame) error {
	if int(frame.Channel) >= len(c.incoming) {
		return fmt.Errorf("a frame came on channel %d, which is not open", frame.Channel)
	}
	d := &c.incoming[frame.Channel]
	switch frame.Type {
	case wire.FrameMethod:
		return c.handleMethod(d, frame.Payload)
	case wire.FrameHeader:
		size, properties, err := wire.ParseContentHeader(frame.Payload)
		if err != nil {
			return err
		}
		d.Size, d.Stamp, d.received = int(size), 0, 0
		d.ReplyTo = append(d.ReplyTo[:0], properties.Get(wire.ReplyTo)...)
	case wire.FrameBody:
		if d.received == 0 && len(frame.Payload) >= stampSize {
			d.Stamp = binary.LittleEndian.Uint64(frame.Payload)
		}
		d.received += len(frame.Payload)
	default:
		return nil
	}
	if d.received == d.Size {
		c.OnDelivery(d)
	}
	return nil
}

func (c *Conn) handleMethod(d *Delivery, payload []byte) error {
	id, arguments, err := wire.ParseMethodID(payload)
	if err != nil {
		return err
	}
	switch id {
	case wire.IDBasicDeliver:
		if len(arguments) == 0 || len(arguments) < 1+int(arguments[0])+8 {
			return errors.New("basic.deliver is cut short")
		}
		d.Tag = binary.BigEndian.Uint64(arguments[1+int(arguments[0]):])
		return nil
	case wire.IDBasicAck:
		ack, err := wire.ParseSettlement(id, arguments)
		c.confirms.ack(ack.Tag, ack.Multiple)
		return err
	case wire.IDBasicNack:
		return errors.New("the broker refused a message (basic.nack)")
	}
	method := wire.NewMethod(id)
	if method == nil {
		return fmt.Errorf("unknown method %d/%d", id>>16, id&0xFFFF)
	}
	if err := wire.Decode(arguments, method); err != nil {
		return err
	}
	switch m := method.(type) {
	case *wire.ConnectionClose:
		return fmt.Errorf("the broker closed the connection: %s", m.Text)
	case *wire.ChannelClose:
		return fmt.Errorf("the broker closed the channel: %s", m.Text)
	case *wire.ConnectionCloseOk:
		return ErrClosed
	case *wire.ConnectionBlocked, *wire.ConnectionUnblocked:
		return nil
	case *wire.BasicGetOk:
		d.Tag = m.DeliveryTag
	}
	c.replies = append(c.replies, method)
	return nil
}
