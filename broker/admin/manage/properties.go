package manage

import (
	"bytes"
	"encoding/binary"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
)

type textProperty struct {
	name     string
	property wire.Property
	value    *string
}

func textProperties(p *control.Properties) []textProperty {
	return []textProperty{
		{"content_type", wire.ContentType, &p.ContentType},
		{"content_encoding", wire.ContentEncoding, &p.ContentEncoding},
		{"correlation_id", wire.CorrelationID, &p.CorrelationID},
		{"reply_to", wire.ReplyTo, &p.ReplyTo},
		{"expiration", wire.Expiration, &p.Expiration},
		{"message_id", wire.MessageID, &p.MessageID},
		{"type", wire.MessageType, &p.Type},
		{"user_id", wire.UserID, &p.UserID},
		{"app_id", wire.AppID, &p.AppID},
	}
}

// maxHeaderBytes is what fits in a content header of the largest frame, beside the other properties.
const maxHeaderBytes = 124 << 10

func encodeProperties(p control.Properties) (wire.Properties, error) {
	encoded := wire.NoProperties
	for _, text := range textProperties(&p) {
		if len(*text.value) > wire.MaxShortString {
			return nil, invalid("the property %s is longer than %d bytes", text.name, wire.MaxShortString)
		}
		if *text.value != "" {
			encoded = encoded.With(text.property, []byte(*text.value))
		}
	}
	if headers := p.Headers.Raw(); len(headers) > maxHeaderBytes {
		return nil, invalid("the headers are larger than %d bytes", maxHeaderBytes)
	} else if len(headers) > 0 {
		encoded = encoded.With(wire.Headers, headers)
	}
	if p.DeliveryMode != 0 {
		encoded = encoded.With(wire.DeliveryMode, []byte{p.DeliveryMode})
	}
	if p.Priority != 0 {
		encoded = encoded.With(wire.Priority, []byte{p.Priority})
	}
	if p.Timestamp != 0 {
		encoded = encoded.With(wire.MessageTimestamp, binary.BigEndian.AppendUint64(nil, p.Timestamp))
	}
	return encoded, nil
}

// decodeProperties keeps no reference to the message's buffer.
func decodeProperties(encoded wire.Properties) control.Properties {
	p := control.Properties{
		Headers:      wire.RawTable(bytes.Clone(encoded.Headers())).Table(),
		DeliveryMode: encoded.Octet(wire.DeliveryMode),
		Priority:     encoded.Octet(wire.Priority),
	}
	for _, text := range textProperties(&p) {
		*text.value = string(encoded.Get(text.property))
	}
	if encoded.Has(wire.MessageTimestamp) {
		p.Timestamp = binary.BigEndian.Uint64(encoded.Get(wire.MessageTimestamp))
	}
	return p
}

// fieldsOf describes the properties that are present, even if they are empty or zero.
func fieldsOf(encoded wire.Properties) control.MessageFields {
	var present wire.Table
	note := func(name string, property wire.Property, kind wire.Kind) {
		if encoded.Has(property) {
			present = append(present, wire.Field{Name: name, Value: wire.Value{Kind: kind, Data: encoded.Get(property)}})
		}
	}
	for _, text := range textProperties(new(control.Properties)) {
		note(text.name, text.property, wire.KindString)
	}
	note("delivery_mode", wire.DeliveryMode, wire.KindUint8)
	note("priority", wire.Priority, wire.KindUint8)
	note("timestamp", wire.MessageTimestamp, wire.KindTimestamp)
	return control.MessageFields{Properties: control.FieldsOf(present), Headers: control.FieldsOf(encoded.Headers().Table())}
}
