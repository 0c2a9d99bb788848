// Package message holds messages in pooled, counted buffers that queues share.
//
// A buffer is laid out as the log stores it, so that writing and reading a
// message is one copy:
//
//	time         8 bytes, big-endian Unix milliseconds
//	flags        1 byte; bit 0 says that the broker wrote the x-death header
//	lengths      of the properties and of the BCC keys, as unsigned varints
//	address      the exchange and the routing key, as AMQP short strings
//	properties   as in an AMQP content header
//	BCC keys     the elements of an AMQP array
//	body         the rest
package message

import (
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
)

// MaxTTL is the longest expiration or delay, in milliseconds: ten years.
const MaxTTL = 315_360_000_000

// Message is immutable once it is in a queue.
type Message struct {
	data                           []byte
	address, properties, bcc, body uint32 // where each part starts
	// shares counts the references beyond the first.
	shares atomic.Int32
	// Ticket must be committed before the message is delivered from a durable queue.
	Ticket journal.Ticket
}

// Envelope is all of a message but its body.
type Envelope struct {
	Address    wire.Address
	Properties wire.Properties
	BCC        []byte
	// Died says that the x-death header is the broker's, and not a publisher's.
	Died bool
}

const (
	flagsAt   = 8
	fixedSize = 9
	flagDied  = 1
)

// New returns a message with one reference and room for a body, which Append fills.
func New(envelope Envelope, bodySize int) *Message {
	m := alloc(fixedSize + 2*binary.MaxVarintLen32 + len(envelope.Address) + len(envelope.Properties) + len(envelope.BCC) + bodySize)
	data := binary.AppendUvarint(m.data[:fixedSize], uint64(len(envelope.Properties)))
	if data[flagsAt] = 0; envelope.Died {
		data[flagsAt] = flagDied
	}
	data = binary.AppendUvarint(data, uint64(len(envelope.BCC)))
	m.address = uint32(len(data))
	data = append(data, envelope.Address...)
	m.properties = uint32(len(data))
	data = append(data, envelope.Properties...)
	m.bcc = uint32(len(data))
	m.data = append(data, envelope.BCC...)
	m.body = uint32(len(m.data))
	return m
}

// Of returns a whole message with one reference.
func Of(envelope Envelope, body []byte) *Message {
	m := New(envelope, len(body))
	m.Append(body)
	return m
}

var errMalformed = errors.New("stored message is malformed")

// Decode copies a stored payload into a message with one reference.
func Decode(payload []byte) (*Message, error) {
	var stored Message
	if err := stored.View(payload); err != nil {
		return nil, err
	}
	m := alloc(len(payload))
	m.data = append(m.data, payload...)
	m.address, m.properties, m.bcc, m.body = stored.address, stored.properties, stored.bcc, stored.body
	return m, nil
}

// View makes a zero Message read a stored payload in place. It must be neither retained nor released.
func (m *Message) View(payload []byte) error {
	size := uint64(len(payload))
	at := uint64(fixedSize)
	var lengths [4]uint64 // properties, BCC keys, exchange, routing key
	for i := range lengths {
		if at >= size {
			return errMalformed
		}
		n := 1 + int(payload[at])
		if lengths[i] = uint64(n); i < 2 {
			lengths[i], n = binary.Uvarint(payload[at:])
		}
		if n <= 0 || lengths[i] > size {
			return errMalformed
		}
		at += uint64(n)
	}
	if at+lengths[0]+lengths[1] > size {
		return errMalformed
	}
	m.data = payload
	m.address, m.properties = uint32(at-lengths[2]-lengths[3]), uint32(at)
	m.bcc, m.body = uint32(at+lengths[0]), uint32(at+lengths[0]+lengths[1])
	return nil
}

// Append adds to the body.
func (m *Message) Append(part []byte) { m.data = append(m.data, part...) }

// Payload is the message as it is stored.
func (m *Message) Payload() []byte { return m.data }

// Address is the exchange and key that the message was published with.
func (m *Message) Address() wire.Address { return m.data[m.address:m.properties] }

// Properties are as the consumer gets them.
func (m *Message) Properties() wire.Properties { return m.data[m.properties:m.bcc] }

// BCC is the header of that name, which consumers do not see, or an empty array.
func (m *Message) BCC() wire.Value {
	return wire.Value{Kind: wire.KindArray, Data: m.data[m.bcc:m.body]}
}

// Envelope returns all but the body, in place.
func (m *Message) Envelope() Envelope {
	return Envelope{m.Address(), m.Properties(), m.BCC().Data, m.data[flagsAt]&flagDied != 0}
}

// Body is the content.
func (m *Message) Body() []byte { return m.data[m.body:] }

// Time is when the message entered its queues, in Unix milliseconds.
func (m *Message) Time() int64 { return int64(binary.BigEndian.Uint64(m.data)) }

// SetTime sets Time.
func (m *Message) SetTime(now int64) { binary.BigEndian.PutUint64(m.data, uint64(now)) }

// Persistent reports whether the delivery mode asks for disk.
func (m *Message) Persistent() bool {
	return m.Properties().Octet(wire.DeliveryMode) == wire.Persistent
}

// ParseExpiration reads the expiration property. The error is RabbitMQ's word for the fault.
func ParseExpiration(text []byte) (int64, error) {
	ttl, err := strconv.ParseInt(string(text), 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		unsigned := strings.TrimLeft(string(text), "+-")
		if leftover := strings.TrimLeft(unsigned, "0123456789"); leftover != unsigned && leftover != "" {
			return 0, errors.New("{leftover_string," + strconv.Quote(leftover) + "}")
		}
		return 0, errors.New("no_integer")
	case ttl < 0:
		return 0, errors.New("{value_negative," + string(text) + "}")
	case ttl > MaxTTL:
		return 0, errors.New("{value_too_large," + string(text) + "}")
	}
	return ttl, nil
}
