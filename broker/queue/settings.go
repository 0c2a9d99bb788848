package queue

import (
	"math"
	"sync/atomic"

	"github.com/warren-mq/warren/topology"
)

// Unlimited is the value of a limit or a time to live that is not set.
const Unlimited = math.MaxInt64

// Type says which messages a durable queue keeps on disk.
type Type = topology.QueueType

// The queue types.
const (
	Classic = topology.Classic
	Quorum  = topology.Quorum
)

// Overflow says what happens at a length limit.
type Overflow string

// The overflow modes.
const (
	DropHead         Overflow = "drop-head"
	RejectPublish    Overflow = "reject-publish"
	RejectPublishDLX Overflow = "reject-publish-dlx"
)

// Settings are what a queue's arguments and policies add up to. Times are in milliseconds.
type Settings struct {
	Type                Type
	MessageTTL          int64
	Expires             int64
	MaxLength, MaxBytes int64
	Overflow            Overflow
	DeadLetter          *DeadLetter
	DeliveryLimit       int64
	Retry               Retry
	DeduplicationWindow int64 // 0 is off
	// CacheSize, if set, bounds the remembered ids, which are then only those in headers.
	CacheSize       int64
	ConsumerTimeout int64
	GroupBy         GroupBy

	MaxPriority          uint8 // 0 is no priorities
	SingleActiveConsumer bool
	// UniqueIDs refuses a message while another with its id is in the queue.
	UniqueIDs bool
	// Subscriber marks a queue that no publisher may be made to wait for.
	Subscriber bool
}

// lastShared is what share last returned.
var lastShared atomic.Pointer[Settings]

// share returns equal settings that other queues may have too, since queues tend to be made in runs of one kind.
func share(settings Settings) *Settings {
	last := lastShared.Load()
	if last == nil || *last != settings {
		last = new(settings)
		lastShared.Store(last)
	}
	return last
}

// DeadLetter says where messages go when they die.
type DeadLetter struct {
	Exchange   string
	RoutingKey *string // nil keeps each message's own
	// AtLeastOnce keeps a message while its target is missing or full.
	AtLeastOnce bool
}

// Retry says which requeued messages are held back, and for how long.
type Retry struct {
	Failed, Returned bool
	Min, Max         int64
	// Multiplier makes each delay that many times the last. If it is 0, each is Min longer.
	Multiplier float64
	// Jitter is by how many percent a delay varies at random.
	Jitter int64
}

// DefaultConsumerTimeout is how long a delivery may stay unacknowledged: 30 minutes.
const DefaultConsumerTimeout = 30 * 60 * 1000

// NewSettings reads the settings that are in force on a queue.
func NewSettings(e topology.Effective) Settings {
	s := Settings{
		Type:                 Type(e.Choice(topology.Type)),
		Expires:              e.Int(topology.Expires, Unlimited),
		MessageTTL:           e.Int(topology.MessageTTL, Unlimited),
		MaxLength:            e.Int(topology.MaxLength, Unlimited),
		MaxBytes:             e.Int(topology.MaxBytes, Unlimited),
		Overflow:             Overflow(e.Choice(topology.Overflow)),
		DeliveryLimit:        e.Int(topology.DeliveryLimit, Unlimited),
		Retry:                newRetry(e),
		DeduplicationWindow:  e.Int(topology.DeduplicationWindow, 0),
		UniqueIDs:            e.Bool(topology.UniqueIDs),
		SingleActiveConsumer: e.Bool(topology.SingleActiveConsumer),
		ConsumerTimeout:      e.Int(topology.ConsumerTimeout, DefaultConsumerTimeout),
	}
	if by := e.Text(topology.GroupBy); by != nil {
		s.GroupBy = GroupBy(*by)
	}
	if s.DeliveryLimit < 0 {
		s.DeliveryLimit = Unlimited
	}
	if priority := e.Int(topology.MaxPriority, -1); priority >= 0 {
		s.MaxPriority = uint8(max(priority, 1))
	}
	if exchange := e.Text(topology.DeadLetterExchange); exchange != nil {
		s.DeadLetter = &DeadLetter{*exchange, e.Text(topology.DeadLetterRoutingKey), e.Choice(topology.DeadLetterStrategy) == "at-least-once"}
	}
	return s
}

func newRetry(e topology.Effective) Retry {
	kind, least := e.Choice(topology.RetryType), e.Int(topology.RetryMin, 0)
	if least == 0 || kind == "disabled" {
		return Retry{}
	}
	return Retry{
		Failed: kind != "returned", Returned: kind != "failed", Min: least, Max: e.Int(topology.RetryMax, least),
		Multiplier: e.Number(topology.RetryMultiplier), Jitter: e.Int(topology.RetryJitter, 0),
	}
}

// HoldingSettings reads the settings that are in force on an exchange, as those
// of the queue that holds its delayed messages or its ids.
func HoldingSettings(e topology.Effective) Settings {
	s := NewSettings(nil)
	s.MaxLength, s.MaxBytes = e.Int(topology.MaxDelayed, Unlimited), e.Int(topology.MaxDelayedBytes, Unlimited)
	if s.MaxLength != Unlimited || s.MaxBytes != Unlimited {
		s.Overflow = RejectPublish
	}
	s.CacheSize = e.Int(topology.CacheSize, 0)
	if s.CacheSize > 0 {
		s.Type = Quorum // so that every id is logged
		s.DeduplicationWindow = e.Int(topology.CacheTTL, topology.MaxMilliseconds)
	}
	return s
}
