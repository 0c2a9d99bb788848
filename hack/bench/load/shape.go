// Package load puts traffic on a broker and checks that all of it arrives.
package load

import (
	"fmt"
	"math"
	"slices"

	"github.com/warren-mq/warren/broker/wire"
)

// Routing is the way from a publisher to the queues.
type Routing int

// The ways to route.
const (
	// ByName uses the default exchange. Publishers share out the queues and take theirs in turn.
	ByName Routing = iota
	// Fanout copies each message to every queue.
	Fanout
	// Topic sends each of Bindings keys through the one wildcard binding that it matches.
	Topic
	// Headers does the same with bindings that match two headers.
	Headers
	// Expiry holds messages in a queue whose TTL is Delay, which dead-letters them.
	Expiry
	// Delayed holds messages for Delay in a delayed-message exchange.
	Delayed
)

// Shape is a workload. Queues, Publishers and Consumers default to 1, and Sizes to 1 KiB.
// Each publisher and consumer has a connection of its own, and all queues are durable.
type Shape struct {
	Queues, Publishers, Consumers int
	// Channels is how many channels each consumer subscribes on.
	Channels int
	Quorum   bool
	// Stream makes the one queue a stream, which every consumer reads from its start.
	Stream   bool
	Routing  Routing
	Bindings int
	// DelayMillis is for Expiry and Delayed.
	DelayMillis int64

	// Sizes are the body sizes, taken in turn.
	Sizes      []int
	Persistent bool
	// ExtraHeaders is the number of headers that routing does not need.
	ExtraHeaders int
	// Realistic has a stock client give each message ids and headers, and send it through a topic exchange under one of 4,096 keys.
	Realistic bool
	// Priorities is the number of levels, taken in turn.
	Priorities int
	// Keys is the number of values, taken in turn, of a header that Grouped queues group by.
	Keys    int
	Grouped bool

	// Window is the most unconfirmed messages per publisher. 0 means no confirms.
	Window int
	// Transaction is the number of messages per commit. 0 means no transactions.
	Transaction int
	// Prefetch limits each subscription, which acknowledges every message singly. 0 means auto-ack.
	Prefetch int
	// Get fetches with basic.get instead of subscribing.
	Get bool
	// Lead is the most deliveries that publishers may be ahead of consumers. See lead for the default.
	Lead int64
}

// Unbounded is the Lead of a shape that builds a backlog.
const Unbounded = math.MaxInt64

func (s Shape) withDefaults() Shape {
	s.Queues, s.Publishers, s.Consumers = max(1, s.Queues), max(1, s.Publishers), max(1, s.Consumers)
	s.Channels = max(1, s.Channels)
	if s.Realistic {
		s.Routing = Topic
	}
	if s.Sizes == nil {
		s.Sizes = []int{1024}
	}
	if s.Lead == 0 {
		s.Lead = s.lead()
	}
	return s
}

// lead is small enough to drain in a moment, and leaves room for every publisher's window twice over.
func (s Shape) lead() int64 {
	const messages, bytes = 20_000, 32 << 20
	total := 1
	for _, size := range s.Sizes {
		total += size
	}
	return int64(max(min(messages, bytes*len(s.Sizes)/total+1), 2*s.Window*s.Publishers*s.copies()))
}

// copies is the number of deliveries per message.
func (s Shape) copies() int {
	if s.Stream {
		return s.Consumers
	}
	if s.Routing == Fanout {
		return s.Queues
	}
	return 1
}

// batch is the most messages in one write.
func (s Shape) batch() int {
	if s.Transaction > 0 {
		return s.Transaction
	}
	batch := int(max(1, min(4096, s.Lead/int64(2*s.Publishers*s.copies()))))
	if s.Window > 0 {
		return min(batch, s.Window)
	}
	return batch
}

// properties are those of the index'th message, which must carry the given headers.
func (s Shape) properties(index int, headers wire.Table) wire.Properties {
	properties := wire.NoProperties
	if s.Persistent {
		properties = properties.With(wire.DeliveryMode, []byte{wire.Persistent})
	}
	if s.Priorities > 0 {
		properties = properties.With(wire.Priority, []byte{byte(index % s.Priorities)})
	}
	headers = slices.Clone(headers)
	for i := range s.ExtraHeaders {
		headers = append(headers, text(fmt.Sprintf("header-%d", i), fmt.Sprintf("a value of some length %d", i)))
	}
	if len(headers) > 0 {
		properties = properties.With(wire.Headers, headers.Raw())
	}
	return properties
}

func text(name, value string) wire.Field { return wire.Field{Name: name, Value: wire.String(value)} }

func number(name string, value int64) wire.Field {
	return wire.Field{Name: name, Value: wire.Int(value)}
}

// share returns which of n things fall to one of so many takers. Each thing and each taker gets at least one.
func share(n, taker, takers int) []int {
	var mine []int
	for i := taker % n; i < n; i += takers {
		mine = append(mine, i)
	}
	return mine
}
