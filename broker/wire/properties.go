package wire

import (
	"encoding/binary"
	"math/bits"
)

// Property is one of a message's properties, numbered in wire order.
type Property uint8

// The properties of the basic class.
const (
	ContentType Property = iota
	ContentEncoding
	Headers
	DeliveryMode
	Priority
	CorrelationID
	ReplyTo
	Expiration
	MessageID
	MessageTimestamp
	MessageType
	UserID
	AppID
	ClusterID
	propertyCount
)

// Persistent is the delivery mode of a message that asks to be kept on disk.
const Persistent = 2

func (p Property) flag() uint16 { return 0x8000 >> p }

// cut splits off the value of p, without its length, at the start of data.
func (p Property) cut(data []byte) (value, rest []byte, ok bool) {
	size := 8
	switch p {
	case Headers:
		return cutLong(data)
	case DeliveryMode, Priority:
		size = 1
	case MessageTimestamp:
	default:
		return cutShort(data)
	}
	if len(data) < size {
		return nil, nil, false
	}
	return data[:size], data[size:], true
}

func (p Property) append(dst, value []byte) []byte {
	switch p {
	case Headers:
		return append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
	case DeliveryMode, Priority, MessageTimestamp:
		return append(dst, value...)
	default:
		return appendShort(dst, value)
	}
}

// Properties is a message's encoded property flags and values. Its methods read
// in place; With and Without return a copy.
type Properties []byte

// NoProperties has no property set.
var NoProperties = Properties{0, 0}

func (p Properties) flags() uint16 {
	if len(p) < 2 {
		return 0
	}
	return binary.BigEndian.Uint16(p)
}

// Has reports whether a property is set.
func (p Properties) Has(property Property) bool { return p.flags()&property.flag() != 0 }

// Get returns a property's bytes without any length, or nil if it is not set.
func (p Properties) Get(want Property) []byte {
	if !p.Has(want) {
		return nil
	}
	rest := []byte(p[2:])
	for flags := p.flags(); ; {
		property := Property(bits.LeadingZeros16(flags))
		value, after, _ := property.cut(rest)
		if property == want {
			return value
		}
		rest, flags = after, flags&^property.flag()
	}
}

// Octet returns the delivery mode or the priority, or 0 if it is not set.
func (p Properties) Octet(property Property) byte {
	if value := p.Get(property); len(value) > 0 {
		return value[0]
	}
	return 0
}

// Headers returns the header table, which may be empty.
func (p Properties) Headers() RawTable { return p.Get(Headers) }

// With returns the properties with one set. A string is at most MaxShortString bytes.
func (p Properties) With(property Property, value []byte) Properties {
	return p.AppendWith(make([]byte, 0, len(p)+len(value)+6), property, value)
}

// AppendWith is With into a buffer of the caller's.
func (p Properties) AppendWith(dst []byte, property Property, value []byte) Properties {
	return p.rebuild(dst, p.flags()|property.flag(), property, value)
}

// Without returns the properties with one removed.
func (p Properties) Without(property Property) Properties {
	return p.rebuild(make([]byte, 0, len(p)), p.flags()&^property.flag(), property, nil)
}

func (p Properties) rebuild(dst []byte, flags uint16, changed Property, value []byte) Properties {
	out := binary.BigEndian.AppendUint16(dst, flags)
	for property := range propertyCount {
		switch {
		case flags&property.flag() == 0:
		case property == changed:
			out = property.append(out, value)
		default:
			out = property.append(out, p.Get(property))
		}
	}
	return out
}

// Normalize checks properties that came from outside; see RawTable.Normalize.
func (p Properties) Normalize() error {
	flags := p.flags()
	if len(p) < 2 || flags<<propertyCount != 0 {
		return Errorf(SyntaxError, "content header has unknown property flags")
	}
	rest := []byte(p[2:])
	for flags != 0 {
		property := Property(bits.LeadingZeros16(flags))
		value, after, ok := property.cut(rest)
		if !ok {
			return Errorf(SyntaxError, "content header is cut short")
		}
		if property == Headers {
			if err := RawTable(value).Normalize(); err != nil {
				return err
			}
		}
		rest, flags = after, flags&^property.flag()
	}
	if len(rest) > 0 {
		return Errorf(SyntaxError, "content header has %d bytes too many", len(rest))
	}
	return nil
}
