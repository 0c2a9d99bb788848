package session

import (
	"bytes"
	"encoding/binary"

	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// codec writes values to its data, or reads them from it, so that each layout is described once.
// Numbers are unsigned varints, and strings and lists start with their length.
// Members of different releases exchange these layouts, so a change to one needs a new feature level.
type codec struct {
	data    []byte
	reading bool
	// malformed is set by the first value that cannot be read. All later ones are then zero.
	malformed bool
	// lend, unless it is nil, is given a large message in place of a copy. It may replace data.
	lend func(*message.Message)
}

func reader(data []byte) *codec { return &codec{data: data, reading: true} }

func (c *codec) fail() { c.data, c.malformed = nil, true }

func number[T ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int | ~int64](c *codec, value *T) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*value))
		return
	}
	n, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.fail()
		return
	}
	*value, c.data = T(n), c.data[size:]
}

func (c *codec) flags(flags ...*bool) {
	var bits uint64
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	number(c, &bits)
	for i := 0; c.reading && i < len(flags); i++ {
		*flags[i] = bits&(1<<i) != 0
	}
}

// length is that of something whose parts take at least a byte each.
func (c *codec) length(n int) int {
	number(c, &n)
	if c.reading && (n < 0 || n > len(c.data)) {
		c.fail()
		return 0
	}
	return n
}

// bytes reads in place.
func (c *codec) bytes(value *[]byte) {
	n := c.length(len(*value))
	if c.reading {
		*value, c.data = c.data[:n:n], c.data[n:]
	} else {
		c.data = append(c.data, *value...)
	}
}

func (c *codec) strings(values ...*string) {
	for _, value := range values {
		n := c.length(len(*value))
		if c.reading {
			*value, c.data = string(c.data[:n]), c.data[n:]
		} else {
			c.data = append(c.data, *value...)
		}
	}
}

// list reads into the slice's own memory, if that is enough, and expects it to be zeroed.
func list[T any](c *codec, items *[]T, each func(*T)) {
	n := c.length(len(*items))
	if c.reading && n <= cap(*items) {
		*items = (*items)[:n]
	} else if c.reading {
		*items = make([]T, n)
	}
	for i := range *items {
		each(&(*items)[i])
	}
}

func (c *codec) table(table *wire.Table) {
	raw := []byte(table.Raw())
	c.bytes(&raw)
	if c.reading && len(raw) > 0 {
		*table = wire.RawTable(bytes.Clone(raw)).Table()
	}
}

func (c *codec) error(err *error) {
	var reason wire.Error
	if *err != nil {
		reason = *wire.AsError(*err)
	}
	number(c, &reason.Code)
	if reason.Code == 0 {
		return
	}
	c.strings(&reason.Detail)
	if c.reading {
		*err = new(reason)
	}
}

// message reads a copy with one reference. It is an empty one if the data is malformed.
func (c *codec) message(m **message.Message) {
	var payload []byte
	if !c.reading {
		payload = (*m).Payload()
	}
	if len(payload) >= lendFrom && c.lend != nil {
		c.length(len(payload))
		c.lend(*m)
		return
	}
	c.bytes(&payload)
	if !c.reading {
		return
	}
	var err error
	if *m, err = message.Decode(payload); err != nil {
		*m = message.New(message.Envelope{}, 0)
		c.fail()
	}
}
