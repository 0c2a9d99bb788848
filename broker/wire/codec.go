package wire

import (
	"encoding/binary"
	"unicode/utf8"
)

//go:generate go run ./internal/generate

// MethodID is a class number in the upper half and a method number in the lower.
type MethodID uint32

// Method is a method's arguments.
type Method interface {
	ID() MethodID
	// fields lists the arguments in wire order, for reading and writing alike.
	fields(c *codec)
}

// ParseMethodID splits the payload of a method frame.
func ParseMethodID(payload []byte) (id MethodID, arguments []byte, err error) {
	if len(payload) < 4 {
		return 0, nil, Errorf(FrameError, "method frame of %d bytes is too short", len(payload))
	}
	return MethodID(binary.BigEndian.Uint32(payload)), payload[4:], nil
}

// Decode fills m from a method frame's arguments, and keeps no reference to them.
func Decode(arguments []byte, m Method) error {
	c := codec{data: arguments, reading: true}
	m.fields(&c)
	if c.err == nil && len(c.data) > 0 {
		return malformed(m.ID())
	}
	if c.err == errCutShort { //nolint:errorlint // never wrapped
		return malformed(m.ID())
	}
	return c.err
}

// AppendMethod appends a method frame.
func AppendMethod(dst []byte, channel uint16, m Method) []byte {
	start := len(dst)
	c := codec{data: binary.BigEndian.AppendUint32(AppendFramePrefix(dst, FrameMethod, channel, 0), uint32(m.ID()))}
	m.fields(&c)
	binary.BigEndian.PutUint32(c.data[start+3:], uint32(len(c.data)-start-FramePrefix))
	return append(c.data, FrameEnd)
}

func malformed(id MethodID) error {
	return Errorf(FrameError, "cannot decode the arguments of method %d/%d", id>>16, id&0xFFFF)
}

var errCutShort = Errorf(FrameError, "method is cut short")

// codec reads fields from data, or appends them to it.
type codec struct {
	data    []byte
	reading bool
	err     error
}

func (c *codec) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func number[N ~uint8 | ~uint16 | ~uint32 | ~uint64](c *codec, n *N, size int) {
	switch {
	case !c.reading:
		for i := size - 1; i >= 0; i-- {
			c.data = append(c.data, byte(uint64(*n)>>(8*i)))
		}
	case len(c.data) < size:
		c.fail(errCutShort)
	default:
		var value uint64
		for _, b := range c.data[:size] {
			value = value<<8 | uint64(b)
		}
		*n, c.data = N(value), c.data[size:]
	}
}

func (c *codec) octet(n *uint8)     { number(c, n, 1) }
func (c *codec) short(n *uint16)    { number(c, n, 2) }
func (c *codec) long(n *uint32)     { number(c, n, 4) }
func (c *codec) longLong(n *uint64) { number(c, n, 8) }

// bits packs neighbouring flags into one octet.
func (c *codec) bits(flags ...*bool) {
	var packed uint8
	for i, flag := range flags {
		if *flag {
			packed |= 1 << i
		}
	}
	c.octet(&packed)
	for i := 0; c.reading && i < len(flags); i++ {
		*flags[i] = packed&(1<<i) != 0
	}
}

func (c *codec) take(field, rest []byte, ok bool) []byte {
	if !ok {
		c.fail(errCutShort)
	}
	c.data = rest
	return field
}

func (c *codec) shortString(s *string) {
	if !c.reading {
		c.data = appendShort(c.data, *s)
	} else if *s = string(c.take(cutShort(c.data))); !utf8.ValidString(*s) {
		c.fail(Errorf(FrameError, "Malformed UTF-8 in shortstr"))
	}
}

func (c *codec) longString(s *string) {
	if c.reading {
		*s = string(c.take(cutLong(c.data)))
	} else {
		c.data = append(binary.BigEndian.AppendUint32(c.data, uint32(len(*s))), *s...)
	}
}

func (c *codec) table(t *Table) {
	if !c.reading {
		c.longString(new(string(t.Raw())))
		return
	}
	raw := RawTable(c.take(cutLong(c.data)))
	if err := raw.Normalize(); err != nil {
		c.fail(err)
		return
	}
	*t = raw.Table()
}
