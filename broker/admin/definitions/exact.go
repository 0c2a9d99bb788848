package definitions

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/warren-mq/warren/broker/wire"
)

// Exact holds, in AMQP's own encoding, the arguments that JSON would change: timestamps,
// decimals, whole floating-point numbers, and bytes that are not UTF-8. It stands beside
// the arguments, which stay as RabbitMQ writes them.
type Exact []byte

// ExactOf returns the arguments that need their exact form, or nil if none does.
func ExactOf(arguments wire.Table) Exact {
	var changed wire.Table
	for _, field := range arguments {
		if read := throughJSON(field); read.Name != field.Name || !read.Value.Equal(field.Value) {
			changed = append(changed, field)
		}
	}
	if changed == nil {
		return nil
	}
	return Exact(changed.Raw())
}

// UnmarshalJSON reads base64, and refuses what is not a table.
func (e *Exact) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*[]byte)(e))
	if err == nil {
		err = wire.RawTable(*e).Normalize()
	}
	if err != nil {
		return fmt.Errorf("exact_arguments must be an AMQP table in base64: %s", wire.AsError(err).Detail)
	}
	return nil
}

// restore puts back the exact form of each argument. One that somebody has edited or removed since the export stays so.
func (e Exact) restore(arguments wire.Table) wire.Table {
	for _, field := range wire.RawTable(e).Table() {
		read := throughJSON(field)
		i := slices.IndexFunc(arguments, func(f wire.Field) bool { return f.Name == read.Name && bytes.Equal(f.Value.Data, read.Value.Data) })
		if i >= 0 {
			arguments = slices.Replace(slices.Clone(arguments), i, i+1, field)
		}
	}
	return arguments
}

// throughJSON returns a field as it is read after being written as JSON.
func throughJSON(field wire.Field) wire.Field {
	// Nearly every queue has such an argument, and the garbage of a large export would outrun the collector.
	if field.Value.Kind == wire.KindString && utf8.Valid(field.Value.Data) && utf8.ValidString(field.Name) {
		return field
	}
	var read wire.Table
	text, err := wire.Table{field}.MarshalJSON()
	if err != nil || read.UnmarshalJSON(text) != nil {
		return wire.Field{Value: wire.Void}
	}
	return read[0]
}
