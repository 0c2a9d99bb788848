package wire

import (
	"bytes"
	"iter"
	"math"
	"slices"
	"strings"
)

const (
	// MaxTableDepth bounds the nesting of tables and arrays.
	MaxTableDepth = 64
	// MaxShortString is the longest name, key or tag, in bytes.
	MaxShortString = 255
)

// RawTable is an encoded table, without its length.
type RawTable []byte

// All yields the fields in place. It stops at anything malformed.
func (r RawTable) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for rest := []byte(r); len(rest) > 0; {
			name, after, _ := cutShort(rest)
			value, after, ok := cutValue(after)
			if !ok || !yield(name, value) {
				return
			}
			rest = after
		}
	}
}

// Get returns the first field of that name, in place.
func (r RawTable) Get(name string) (Value, bool) {
	if !r.MayHave(name) {
		return Value{}, false
	}
	for key, value := range r.All() {
		if string(key) == name {
			return value, true
		}
	}
	return Value{}, false
}

// MayHave is false if no field's name contains some text. It is much quicker than going through the fields.
func (r RawTable) MayHave(text string) bool { return bytes.Contains(r, []byte(text)) }

// Table returns a copy of the fields that shares no memory with r.
func (r RawTable) Table() Table {
	var t Table
	for name, value := range RawTable(bytes.Clone(r)).All() {
		t = append(t, Field{string(name), value})
	}
	return t
}

// AppendWith appends the table to dst as Table.With would change it, without decoding it.
func (r RawTable) AppendWith(dst []byte, name string, value Value) RawTable {
	for other, kept := range r.All() {
		if string(other) != name {
			dst = kept.append(appendShort(dst, other))
		}
	}
	return value.append(appendShort(dst, name))
}

// Normalize checks a table that came from outside, and rewrites in place the one
// type letter that not every client can read.
func (r RawTable) Normalize() error { return normalize(r, KindTable, 1) }

func normalize(data []byte, container Kind, depth int) error {
	if depth > MaxTableDepth {
		return Errorf(SyntaxError, "field table is nested more than %d deep", MaxTableDepth)
	}
	for len(data) > 0 {
		if container == KindTable {
			_, data, _ = cutShort(data)
		}
		value, rest, ok := cutValue(data)
		switch {
		case !ok && len(data) > 0 && kinds[data[0]].name == "":
			return Errorf(SyntaxError, "field table has a value of unknown type %q", data[0])
		case !ok:
			return Errorf(SyntaxError, "field table is cut short")
		case value.Kind == KindTable || value.Kind == KindArray:
			if err := normalize(value.Data, value.Kind, depth+1); err != nil {
				return err
			}
		case value.Kind == KindFloat32 || value.Kind == KindFloat64:
			if f, _ := value.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
				return Errorf(SyntaxError, "field table has a number that is not finite")
			}
		}
		data[0], data = byte(value.Kind), rest
	}
	return nil
}

// Field is one entry of a Table. Its name is at most MaxShortString bytes.
type Field struct {
	Name  string
	Value Value
}

// Table is a decoded field table. Its methods never change it.
type Table []Field

// Get returns the first field of that name.
func (t Table) Get(name string) (Value, bool) {
	for _, field := range t {
		if field.Name == name {
			return field.Value, true
		}
	}
	return Value{}, false
}

// With returns the table with a field set.
func (t Table) With(name string, value Value) Table {
	return append(t.Without(name), Field{name, value})
}

// Without returns the table less any fields of that name.
func (t Table) Without(name string) Table {
	return slices.DeleteFunc(slices.Clone(t), func(field Field) bool { return field.Name == name })
}

// Sorted returns the table ordered by name, with the first of any duplicates.
func (t Table) Sorted() Table {
	sorted := slices.Clone(t)
	slices.SortStableFunc(sorted, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(sorted, func(a, b Field) bool { return a.Name == b.Name })
}

// SortedThroughout is Sorted, and also for the tables within it.
func (t Table) SortedThroughout() Table {
	sorted := t.Sorted()
	for i := range sorted {
		sorted[i].Value = sorted[i].Value.sorted()
	}
	return sorted
}

func (v Value) sorted() Value {
	switch v.Kind {
	case KindTable:
		return Nested(v.Table().Table().SortedThroughout())
	case KindArray:
		var items []Value
		for item := range v.Items() {
			items = append(items, item.sorted())
		}
		return Array(items...)
	default:
		return v
	}
}

// Raw encodes the table.
func (t Table) Raw() RawTable {
	size := 0
	for _, field := range t {
		size += len(field.Name) + len(field.Value.Data) + 6
	}
	return t.AppendRaw(slices.Grow([]byte(nil), size))
}

// AppendRaw is Raw into the caller's buffer.
func (t Table) AppendRaw(dst []byte) RawTable {
	for _, field := range t {
		dst = field.Value.append(appendShort(dst, field.Name))
	}
	return dst
}

func appendShort[S string | []byte](dst []byte, s S) []byte {
	return append(append(dst, byte(len(s))), s...)
}
