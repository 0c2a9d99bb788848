// Package topology is the model of what a broker holds: its objects, the table
// of their settings, policies and limits. The broker, the operator and the
// plugin all read it. It has no state, does no I/O and knows no Kubernetes.
//
// Settings lists every setting once. Check refuses bad arguments by it, a
// PolicySet finds the policies of an object, and Resolve says what is in force.
package topology

import (
	"cmp"
	"fmt"

	"github.com/warren-mq/warren/broker/wire"
)

// Queue is what queue.declare asks for.
type Queue struct {
	Name                           string
	Durable, Exclusive, AutoDelete bool
	Arguments                      wire.Table
}

// Exchange is what exchange.declare asks for.
type Exchange struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
	Arguments                     wire.Table
}

// Binding is what queue.bind and exchange.bind ask for.
type Binding struct {
	Source, Destination string
	ToExchange          bool
	Key                 string
	Arguments           wire.Table
}

// QueueType says which messages a durable queue keeps on disk.
type QueueType string

// The queue types.
const (
	Classic QueueType = "classic" // those whose delivery mode is persistent
	Quorum  QueueType = "quorum"  // all
	Stream  QueueType = "stream"  // all, whoever has read them
)

// Check refuses a type that Warren does not have. The empty type passes, and stands for the default.
func (t QueueType) Check() error {
	if t == "" || t == Classic || t == Quorum || t == Stream {
		return nil
	}
	return fmt.Errorf("the queue type must be %s, %s or %s, not %.40q", Classic, Quorum, Stream, t)
}

// Type is the type that the arguments name, or else classic.
func (q *Queue) Type() QueueType {
	value, _ := q.Arguments.Get(Type.Argument)
	return cmp.Or(QueueType(value.Data), Classic)
}

// Class is a set of sorts of object. It says what a setting or a policy is for.
type Class uint8

// Each object is of exactly one of the first six classes.
const (
	ClassicQueues Class = 1 << iota
	QuorumQueues
	PlainExchanges
	DelayedExchanges
	DeduplicatingExchanges
	Streams

	// Queues give each message to one consumer.
	Queues    = ClassicQueues | QuorumQueues
	AllQueues = Queues | Streams
	Exchanges = PlainExchanges | DelayedExchanges | DeduplicatingExchanges
)

// Has reports whether the two sets overlap.
func (c Class) Has(other Class) bool { return c&other != 0 }

// Class is the queue's class.
func (q *Queue) Class() Class { return q.Type().Class() }

// Class is that of the queues of the type.
func (t QueueType) Class() Class {
	switch t {
	case Quorum:
		return QuorumQueues
	case Stream:
		return Streams
	default:
		return ClassicQueues
	}
}

// The exchange types that keep messages in a queue of their own.
const (
	DelayedExchange       = "x-delayed-message"
	DeduplicatingExchange = "x-message-deduplication"
)

// Class is the exchange's class.
func (x *Exchange) Class() Class {
	switch x.Type {
	case DelayedExchange:
		return DelayedExchanges
	case DeduplicatingExchange:
		return DeduplicatingExchanges
	default:
		return PlainExchanges
	}
}
