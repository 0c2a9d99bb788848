package control

import "github.com/warren-mq/warren/broker/wire"

// Field is a header, a property or an argument as people are shown it. JSON alone would hide its type and damage its bytes.
type Field struct {
	Name string `json:"name"`
	// Type is AMQP's name for it, such as longstr.
	Type string `json:"type"`
	// Literal is what wire.Value.Literal writes.
	Literal string `json:"literal"`
}

// FieldsOf describes a table, in its own order.
func FieldsOf(table wire.Table) []Field {
	fields := make([]Field, len(table))
	for i, field := range table {
		fields[i] = Field{wire.NameLiteral(field.Name), field.Value.Kind.String(), field.Value.Literal()}
	}
	return fields
}

// MessageFields is a message's properties and headers, without loss.
type MessageFields struct {
	Properties []Field `json:"properties"`
	Headers    []Field `json:"headers"`
}
