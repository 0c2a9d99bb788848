package httpapi

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
)

func (r *request) publish() (control.Published, error) {
	var body struct {
		RoutingKey string             `json:"routing_key"`
		Properties control.Properties `json:"properties"`
		Payload    *string            `json:"payload"`
		Encoding   string             `json:"payload_encoding"`
	}
	err := r.decode(&body, r.messageLimit())
	p := control.Publication{VHost: r.vhost(), Exchange: r.exchange(), RoutingKey: body.RoutingKey, Properties: body.Properties}
	switch {
	case err != nil:
		return control.Published{}, err
	case body.Payload == nil:
		return control.Published{}, badRequest("payload is required")
	case body.Encoding == "string" || body.Encoding == "":
		p.Body = []byte(*body.Payload)
	case body.Encoding != "base64":
		return control.Published{}, badRequest("payload_encoding must be string or base64")
	default:
		if p.Body, err = base64.StdEncoding.DecodeString(*body.Payload); err != nil {
			return control.Published{}, badRequest("payload: %v", err)
		}
	}
	published, err := r.caller.Publish(p)
	return published, missingAs("exchange_not_found", err)
}

type messageJSON struct {
	Exchange    string             `json:"exchange"`
	RoutingKey  string             `json:"routing_key"`
	Redelivered bool               `json:"redelivered"`
	Properties  control.Properties `json:"properties"`
	Payload     string             `json:"payload"`
	Encoding    string             `json:"payload_encoding"`
	Size        int                `json:"payload_bytes"`
	Left        int64              `json:"message_count"`
}

func (r *request) getMessages() ([]messageJSON, error) {
	var body struct {
		// RabbitMQ's own tools send these numbers as strings.
		Count    json.Number `json:"count"`
		Truncate json.Number `json:"truncate"`
		AckMode  string      `json:"ackmode"`
		Encoding string      `json:"encoding"`
	}
	if err := r.decode(&body, smallBody); err != nil {
		return nil, err
	}
	count, err := body.Count.Int64()
	if err != nil || count < 1 {
		return nil, badRequest("count must be a whole number of at least 1")
	}
	truncate, err := cmp.Or(body.Truncate, "0").Int64()
	if err != nil || truncate < 0 {
		return nil, badRequest("truncate must be a whole number of bytes")
	}
	if !slices.Contains([]string{"", "auto", "base64"}, body.Encoding) {
		return nil, badRequest("encoding must be auto or base64")
	}
	got, err := r.fetch(body.AckMode, control.PeekRequest{VHost: r.vhost(), Queue: r.name(), Count: int(count), MaxBodyBytes: int(truncate)})
	messages := make([]messageJSON, len(got.Messages))
	for i, m := range got.Messages {
		messages[i] = messageJSON{m.Exchange, m.RoutingKey, m.Redelivered, m.Properties, string(m.Body), "string", m.Size, max(got.Ready-int64(i)-1, 0)}
		if body.Encoding == "base64" || !utf8.Valid(m.Body) {
			messages[i].Payload, messages[i].Encoding = base64.StdEncoding.EncodeToString(m.Body), "base64"
		}
	}
	return messages, missingAs("queue_not_found", err)
}

func (r *request) fetch(mode string, what control.PeekRequest) (control.Peeked, error) {
	switch mode {
	case "ack_requeue_true":
		// This is how people look at a queue, so it must not count towards a delivery limit.
		return r.caller.Peek(what)
	case "ack_requeue_false":
		return r.caller.Get(what, queue.Acknowledged)
	case "reject_requeue_true":
		// Nor must this, since nobody has asked for a message to be discarded.
		return r.caller.Get(what, queue.Interrupted)
	case "reject_requeue_false":
		return r.caller.Get(what, queue.Discarded)
	default:
		return control.Peeked{}, badRequest("ackmode must be ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false")
	}
}

// call makes a control call, and answers with its result.
func (r *request) call() (json.RawMessage, error) {
	limit := int64(smallBody)
	if r.name() == control.Publish.Name {
		limit = r.messageLimit()
	}
	body, err := r.read(limit)
	if err != nil {
		return nil, err
	}
	return r.api.calls.Invoke(r.Context(), r.caller, r.name(), body)
}
