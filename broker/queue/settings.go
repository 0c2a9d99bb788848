package queue

import (
	"fmt"
	"math"
	"slices"

	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// Unlimited is the value of a limit or a time to live that is not set.
const Unlimited = math.MaxInt64

// Type says which messages a durable queue keeps on disk.
type Type string

// The queue types.
const (
	Classic Type = "classic" // those whose delivery mode is persistent
	Quorum  Type = "quorum"  // all
)

// Overflow says what happens at a length limit.
type Overflow string

// The overflow modes.
const (
	DropHead         Overflow = "drop-head"
	RejectPublish    Overflow = "reject-publish"
	RejectPublishDLX Overflow = "reject-publish-dlx"
)

// Settings are a queue's arguments, parsed. Times are in milliseconds.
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
	// UniqueIDs refuses a message while another with its id is in the queue.
	UniqueIDs bool
	// CacheSize, if set, bounds the remembered ids, which are then only those in headers.
	CacheSize            int64
	MaxPriority          uint8 // 0 is no priorities
	SingleActiveConsumer bool
	ConsumerTimeout      int64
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

// ComparedArguments are those that a second declare must repeat.
var ComparedArguments = []string{
	"x-expires", "x-message-ttl", "x-dead-letter-exchange", "x-dead-letter-routing-key", "x-dead-letter-strategy",
	"x-max-length", "x-max-length-bytes", "x-max-in-memory-length", "x-max-in-memory-bytes", "x-max-priority",
	"x-overflow", "x-queue-mode", "x-queue-version", "x-single-active-consumer", "x-delivery-limit",
	"x-quorum-initial-group-size", "x-queue-leader-locator", "x-queue-master-locator",
	"x-delayed-retry-type", "x-delayed-retry-min", "x-delayed-retry-max", "x-deduplication-window",
}

// ArgumentError is a bad argument, with the reason in RabbitMQ's words.
type ArgumentError struct {
	Name, Reason string
}

func (e *ArgumentError) Error() string { return fmt.Sprintf("invalid arg '%s': %s", e.Name, e.Reason) }

// ParseSettings reads a queue's arguments, ignoring those it does not know.
// Any error is an *ArgumentError.
func ParseSettings(arguments wire.Table) (Settings, error) {
	p := parser{arguments: arguments}
	s := Settings{
		Type:                 p.queueType(),
		Expires:              p.integer("x-expires", 1, message.MaxTTL, Unlimited),
		MessageTTL:           p.integer("x-message-ttl", 0, message.MaxTTL, Unlimited),
		DeadLetter:           p.deadLetter(),
		MaxLength:            p.integer("x-max-length", 0, Unlimited, Unlimited),
		MaxBytes:             p.integer("x-max-length-bytes", 0, Unlimited, Unlimited),
		Overflow:             Overflow(p.choice("x-overflow", "invalid_overflow", string(DropHead), string(RejectPublish), string(RejectPublishDLX))),
		DeliveryLimit:        p.integer("x-delivery-limit", math.MinInt64, Unlimited, Unlimited),
		Retry:                p.retry(),
		DeduplicationWindow:  p.integer("x-deduplication-window", 1, message.MaxTTL, 0),
		UniqueIDs:            p.boolean("x-message-deduplication"),
		SingleActiveConsumer: p.boolean("x-single-active-consumer"),
		ConsumerTimeout:      p.integer("x-consumer-timeout", 0, Unlimited, DefaultConsumerTimeout),
	}
	if s.DeliveryLimit < 0 {
		s.DeliveryLimit = Unlimited
	}
	switch priority := p.integer("x-max-priority", 0, Unlimited, -1); {
	case priority > math.MaxUint8:
		p.fail("x-max-priority", "{max_value_exceeded,%d}", priority)
	case priority >= 0:
		s.MaxPriority = uint8(max(priority, 1))
	}
	// These tune RabbitMQ's storage and placement. They are checked, and change nothing.
	p.integer("x-max-in-memory-length", 0, Unlimited, 0)
	p.integer("x-max-in-memory-bytes", 0, Unlimited, 0)
	p.integer("x-quorum-initial-group-size", 1, Unlimited, 0)
	p.integer("x-queue-version", 1, 2, 0)
	p.choice("x-queue-mode", "invalid_queue_mode", "default", "lazy")
	p.choice("x-queue-leader-locator", "invalid_queue_locator_arg", "client-local", "balanced", "random", "least-leaders", "min-masters")
	return s, p.err
}

// ParseCache reads the arguments of a deduplicating exchange, as the settings of
// the queue that its messages pass through. Any error is an *ArgumentError.
func ParseCache(arguments wire.Table) (Settings, error) {
	s, _ := ParseSettings(nil)
	p := parser{arguments: arguments}
	s.Type = Quorum // so that every id is logged
	s.DeduplicationWindow = p.integer("x-cache-ttl", 1, message.MaxTTL, message.MaxTTL)
	if s.CacheSize = p.integer("x-cache-size", 1, Unlimited, 0); s.CacheSize == 0 {
		p.fail("x-cache-size", "missing")
	}
	return s, p.err
}

// parser keeps the first error.
type parser struct {
	arguments wire.Table
	err       error
}

func (p *parser) fail(name, format string, args ...any) {
	if p.err == nil {
		p.err = &ArgumentError{name, fmt.Sprintf(format, args...)}
	}
}

func (p *parser) integer(name string, least, most, unset int64) int64 {
	value, ok := p.arguments.Get(name)
	if !ok {
		return unset
	}
	n, ok := value.Int()
	switch {
	case !ok:
		p.fail(name, `"expected integer, got %s"`, value.Kind)
	case n == 0 && least > 0:
		p.fail(name, "{value_zero,0}")
	case n < least:
		p.fail(name, "{value_negative,%d}", n)
	case n > most:
		p.fail(name, "{value_too_large,%d}", n)
	}
	return n
}

func (p *parser) text(name string) *string {
	value, ok := p.arguments.Get(name)
	switch {
	case !ok:
		return nil
	case value.Kind != wire.KindString:
		p.fail(name, "{unacceptable_type,%s}", value.Kind)
	case len(value.Data) > wire.MaxShortString:
		p.fail(name, "{value_too_long,%d}", len(value.Data))
	}
	return new(string(value.Data))
}

// choice returns one of the choices, or the first if the argument is not set.
func (p *parser) choice(name, complaint string, choices ...string) string {
	text := p.text(name)
	if text == nil {
		return choices[0]
	}
	if !slices.Contains(choices, *text) {
		p.fail(name, "%s", complaint)
	}
	return *text
}

func (p *parser) queueType() Type {
	const name = "x-queue-type"
	value, _ := p.arguments.Get(name)
	complaint := fmt.Sprintf(`"unsupported queue type '%s'"`, value.Data)
	if string(value.Data) == "stream" {
		complaint = "streams are not supported; use a quorum queue"
	}
	return Type(p.choice(name, complaint, string(Classic), string(Quorum)))
}

func (p *parser) boolean(name string) bool {
	value, set := p.arguments.Get(name)
	b, ok := value.Bool()
	if set && !ok {
		p.fail(name, "{unacceptable_type,%s}", value.Kind)
	}
	return b
}

func (p *parser) deadLetter() *DeadLetter {
	exchange, key := p.text("x-dead-letter-exchange"), p.text("x-dead-letter-routing-key")
	strategy := p.choice("x-dead-letter-strategy", "invalid_dlx_strategy", "at-most-once", "at-least-once")
	if exchange != nil {
		return &DeadLetter{*exchange, key, strategy == "at-least-once"}
	}
	if key != nil {
		p.fail("x-dead-letter-routing-key", "routing_key_but_no_dlx_defined")
	}
	return nil
}

func (p *parser) retry() Retry {
	kind := p.choice("x-delayed-retry-type", "invalid_delayed_retry_type", "disabled", "all", "failed", "returned")
	least := p.integer("x-delayed-retry-min", 1, message.MaxTTL, 0)
	most := p.integer("x-delayed-retry-max", 1, message.MaxTTL, least)
	if least == 0 || kind == "disabled" {
		return Retry{}
	}
	return Retry{Failed: kind != "returned", Returned: kind != "failed", Min: least, Max: most}
}
