package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// MarshalJSON writes the table as an object. JSON has fewer types, so this is
// for people and HTTP clients; Raw is the exact form.
func (t Table) MarshalJSON() ([]byte, error) {
	fields := make(map[string]Value, len(t))
	for _, field := range slices.Backward(t) {
		fields[field.Name] = field.Value
	}
	return json.Marshal(fields)
}

// MarshalJSON writes the nearest JSON value.
func (v Value) MarshalJSON() ([]byte, error) {
	if n, ok := v.Int(); ok {
		return json.Marshal(n)
	}
	if f, ok := v.Float(); ok {
		return json.Marshal(f)
	}
	switch v.Kind {
	case KindBool:
		return json.Marshal(v.Data[0] != 0)
	case KindString, KindBytes:
		return json.Marshal(string(v.Data))
	case KindTimestamp:
		return json.Marshal(binary.BigEndian.Uint64(v.Data))
	case KindDecimal:
		return json.Marshal(float64(binary.BigEndian.Uint32(v.Data[1:])) / math.Pow10(int(v.Data[0])))
	case KindArray:
		return json.Marshal(slices.AppendSeq([]Value{}, v.Items()))
	case KindTable:
		return v.Table().Table().MarshalJSON()
	default:
		return []byte("null"), nil
	}
}

// UnmarshalJSON reads an object, sorted by name. Integers stay integers.
// For the types that JSON lacks, it also takes a string of name=value, as ParseTable does.
func (t *Table) UnmarshalJSON(data []byte) error {
	var decoded any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&decoded); err != nil {
		return err
	}
	if text, ok := decoded.(string); ok && strings.Contains(text, "=") {
		parsed, err := ParseTable(text)
		*t = parsed
		return err
	}
	value, err := fromJSON(decoded, 1)
	if err != nil {
		return err
	}
	// RabbitMQ writes an empty table as [] in places.
	if value.Kind != KindTable && (value.Kind == KindString || len(value.Data) > 0) {
		return fmt.Errorf("expected an object, got %s", value.Kind)
	}
	*t = value.Table().Table()
	return nil
}

func fromJSON(decoded any, depth int) (Value, error) {
	if depth > MaxTableDepth {
		return Value{}, fmt.Errorf("table is nested more than %d deep", MaxTableDepth)
	}
	switch v := decoded.(type) {
	case bool:
		return Bool(v), nil
	case string:
		return String(v), nil
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return Int(n), nil
		}
		f, err := v.Float64()
		return Float(f), err
	case []any:
		items := make([]Value, len(v))
		for i, item := range v {
			var err error
			if items[i], err = fromJSON(item, depth+1); err != nil {
				return Value{}, err
			}
		}
		return Array(items...), nil
	case map[string]any:
		var t Table
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if len(name) > MaxShortString {
				return Value{}, fmt.Errorf("field name %.20q… is longer than %d bytes", name, MaxShortString)
			}
			value, err := fromJSON(v[name], depth+1)
			if err != nil {
				return Value{}, err
			}
			t = append(t, Field{name, value})
		}
		return Nested(t), nil
	default:
		return Void, nil
	}
}
