package wire

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"strconv"
)

// Kind is the letter that types a field value.
type Kind byte

// The field types, as RabbitMQ reads them.
const (
	KindBool      Kind = 't'
	KindInt8      Kind = 'b'
	KindUint8     Kind = 'B'
	KindInt16     Kind = 's'
	KindUint16    Kind = 'u'
	KindInt32     Kind = 'I'
	KindUint32    Kind = 'i'
	KindInt64     Kind = 'l'
	KindFloat32   Kind = 'f'
	KindFloat64   Kind = 'd'
	KindDecimal   Kind = 'D'
	KindTimestamp Kind = 'T'
	KindString    Kind = 'S'
	KindBytes     Kind = 'x'
	KindArray     Kind = 'A'
	KindTable     Kind = 'F'
	KindVoid      Kind = 'V'

	// kindInt64Alias is read as KindInt64. Not every client can parse it.
	kindInt64Alias Kind = 'L'
)

// prefixed is the size of the kinds that start with their length.
const prefixed = -1

var kinds = [256]struct {
	name string
	size int
}{
	KindBool: {"bool", 1}, KindInt8: {"byte", 1}, KindUint8: {"unsignedbyte", 1},
	KindInt16: {"short", 2}, KindUint16: {"unsignedshort", 2},
	KindInt32: {"signedint", 4}, KindUint32: {"unsignedint", 4},
	KindInt64: {"long", 8}, kindInt64Alias: {"long", 8},
	KindFloat32: {"float", 4}, KindFloat64: {"double", 8}, KindDecimal: {"decimal", 5},
	KindTimestamp: {"timestamp", 8}, KindVoid: {"void", 0},
	KindString: {"longstr", prefixed}, KindBytes: {"binary", prefixed},
	KindArray: {"array", prefixed}, KindTable: {"table", prefixed},
}

// String is the type's name in RabbitMQ's error texts.
func (k Kind) String() string { return kinds[k].name }

// Value is a field value. Data is its encoding, without the letter or a length.
type Value struct {
	Kind Kind
	Data []byte
}

// Void is the value that holds nothing.
var Void = Value{Kind: KindVoid}

// String returns a long string value.
func String(s string) Value { return Value{KindString, []byte(s)} }

// Int returns a signed 64-bit value.
func Int(n int64) Value { return Value{KindInt64, binary.BigEndian.AppendUint64(nil, uint64(n))} }

// Float returns a 64-bit floating-point value.
func Float(f float64) Value {
	return Value{KindFloat64, binary.BigEndian.AppendUint64(nil, math.Float64bits(f))}
}

// Timestamp returns a timestamp value.
func Timestamp(seconds int64) Value { return Value{KindTimestamp, Int(seconds).Data} }

// Bool returns a boolean value.
func Bool(b bool) Value {
	if b {
		return Value{KindBool, []byte{1}}
	}
	return Value{KindBool, []byte{0}}
}

// Array returns an array value.
func Array(items ...Value) Value {
	size := 0
	for _, item := range items {
		size += len(item.Data) + 5
	}
	data := make([]byte, 0, size)
	for _, item := range items {
		data = item.append(data)
	}
	return Value{KindArray, data}
}

// Nested returns a table value.
func Nested(t Table) Value { return Value{KindTable, t.Raw()} }

// Int returns the value of an integer of any width.
func (v Value) Int() (int64, bool) {
	switch v.Kind {
	case KindInt8:
		return int64(int8(v.Data[0])), true
	case KindUint8:
		return int64(v.Data[0]), true
	case KindInt16:
		return int64(int16(binary.BigEndian.Uint16(v.Data))), true
	case KindUint16:
		return int64(binary.BigEndian.Uint16(v.Data)), true
	case KindInt32:
		return int64(int32(binary.BigEndian.Uint32(v.Data))), true
	case KindUint32:
		return int64(binary.BigEndian.Uint32(v.Data)), true
	case KindInt64:
		return int64(binary.BigEndian.Uint64(v.Data)), true
	default:
		return 0, false
	}
}

// Float returns the value of a floating-point number of either width.
func (v Value) Float() (float64, bool) {
	switch v.Kind {
	case KindFloat32:
		return float64(math.Float32frombits(binary.BigEndian.Uint32(v.Data))), true
	case KindFloat64:
		return math.Float64frombits(binary.BigEndian.Uint64(v.Data)), true
	default:
		return 0, false
	}
}

// Bool returns the value of a boolean.
func (v Value) Bool() (value, ok bool) {
	return v.Kind == KindBool && v.Data[0] != 0, v.Kind == KindBool
}

// IsText reports whether Data is the bytes of a string or a byte array.
func (v Value) IsText() bool { return v.Kind == KindString || v.Kind == KindBytes }

// Table returns the fields of a table, or none for any other kind.
func (v Value) Table() RawTable {
	if v.Kind != KindTable {
		return nil
	}
	return v.Data
}

// Items yields the elements of an array, or none for any other kind.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for rest := v.Data; v.Kind == KindArray && len(rest) > 0; {
			item, after, ok := cutValue(rest)
			if !ok || !yield(item) {
				return
			}
			rest = after
		}
	}
}

// Equal compares as RabbitMQ does: the width of a number does not matter, and
// a string equals a byte array, but 1 is neither 1.0 nor "1".
func (v Value) Equal(other Value) bool {
	if a, ok := v.Int(); ok {
		b, ok := other.Int()
		return ok && a == b
	}
	if a, ok := v.Float(); ok {
		b, ok := other.Float()
		return ok && a == b
	}
	if a, ok := v.Bool(); ok {
		b, ok := other.Bool()
		return ok && a == b
	}
	return (v.Kind == other.Kind || v.IsText() && other.IsText()) && bytes.Equal(v.Data, other.Data)
}

// String is the value as error texts show it.
func (v Value) String() string {
	if n, ok := v.Int(); ok {
		return strconv.FormatInt(n, 10)
	}
	if f, ok := v.Float(); ok && f == math.Trunc(f) && math.Abs(f) < 1e15 {
		return strconv.FormatFloat(f, 'f', 1, 64) // or 1.0 would look like the 1 that it differs from
	}
	if v.IsText() {
		return string(v.Data)
	}
	text, _ := v.MarshalJSON()
	return string(text)
}

func (v Value) append(dst []byte) []byte {
	dst = append(dst, byte(v.Kind))
	if kinds[v.Kind].size == prefixed {
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(v.Data)))
	}
	return append(dst, v.Data...)
}

// cutValue splits off the value at the start of data.
func cutValue(data []byte) (v Value, rest []byte, ok bool) {
	if len(data) == 0 || kinds[data[0]].name == "" {
		return Value{}, nil, false
	}
	kind, data := Kind(data[0]), data[1:]
	if kind == kindInt64Alias {
		kind = KindInt64
	}
	size := kinds[kind].size
	if size == prefixed {
		data, rest, ok = cutLong(data)
		return Value{kind, data}, rest, ok
	}
	if len(data) < size {
		return Value{}, nil, false
	}
	return Value{kind, data[:size:size]}, data[size:], true
}

// cutLong splits off bytes that follow a 32-bit length.
func cutLong(data []byte) (field, rest []byte, ok bool) {
	if len(data) < 4 || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, nil, false
	}
	end := 4 + int(binary.BigEndian.Uint32(data))
	return data[4:end:end], data[end:], true
}

// cutShort splits off bytes that follow an 8-bit length.
func cutShort(data []byte) (field, rest []byte, ok bool) {
	if len(data) == 0 || int(data[0]) >= len(data) {
		return nil, nil, false
	}
	end := 1 + int(data[0])
	return data[1:end:end], data[end:], true
}
