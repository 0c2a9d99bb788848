package routing

import "github.com/warren-mq/warren/broker/wire"

// The exchange types.
const (
	Direct         = "direct"
	Fanout         = "fanout"
	Topic          = "topic"
	Headers        = "headers"
	ConsistentHash = "x-consistent-hash"
	// Delayed holds each message for its x-delay header, and then routes it as the type in DelayedType.
	Delayed = "x-delayed-message"
	// Deduplicating is a fanout that drops a repeated x-deduplication-header.
	Deduplicating = "x-message-deduplication"
)

// DelayedType is the argument that says how a Delayed exchange routes.
const DelayedType = "x-delayed-type"

// Types lists every exchange type.
var Types = []string{Direct, Fanout, Topic, Headers, ConsistentHash, Delayed, Deduplicating}

// Kind is the type that an exchange routes as, whether or not it delays.
func Kind(exchangeType string, args wire.Table) (string, error) {
	if exchangeType != Delayed {
		return exchangeType, nil
	}
	value, _ := args.Get(DelayedType)
	kind := string(value.Data)
	if value.Kind != wire.KindString || kind == Delayed || kind == Deduplicating {
		return "", wire.Errorf(wire.PreconditionFailed, "Invalid argument, '%s' must be an existing exchange type", DelayedType)
	}
	return kind, nil
}
