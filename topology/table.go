package topology

import (
	"cmp"
	"math"
)

// MaxMilliseconds bounds every time that a setting gives. It is ten years.
const MaxMilliseconds = 315_360_000_000

// The values of GroupBy. The name of a header follows ByHeader.
const (
	ByRoutingKey = "routingKey"
	ByHeader     = "header:"
)

const (
	unbounded   = math.MaxInt64
	typeKey     = "queue-type"
	priorityKey = "max-priority"
	groupByKey  = "group-by"
)

// Settings is the table of settings, in the order that forms and reports show them.
var Settings = append([]*Setting{
	// Of several bad or unequal arguments the first is reported, so these are in RabbitMQ's order.
	Type, Expires, MessageTTL, DeadLetterExchange, DeadLetterRoutingKey, DeadLetterStrategy,
	MaxLength, MaxBytes, MaxPriority, Overflow, SingleActiveConsumer, DeliveryLimit,
	RetryType, RetryMin, RetryMax, RetryMultiplier, RetryJitter,
	DeduplicationWindow, UniqueIDs, ConsumerTimeout, GroupBy, MaxAge,
	AlternateExchange, MaxDelayed, MaxDelayedBytes, CacheSize, CacheTTL,
}, ignored...)

// The settings of queues.
var (
	Type = &Setting{
		Key: typeKey, Argument: "x-queue-type", Field: "type", For: AllQueues,
		Kind: Choice, Choices: []string{string(Classic), string(Quorum), string(Stream)},
		Help: "A quorum queue keeps every message on disk, and a classic queue only the persistent ones. A stream keeps them after they are read.",
	}
	MessageTTL = &Setting{
		Key: "message-ttl", Argument: "x-message-ttl", Field: "messageTTL", For: Queues,
		Kind: Milliseconds, Max: MaxMilliseconds, Policy: Lower, Operator: Lower, Compared: true, noun: "message TTL",
		Help: "How long a message may wait before it expires.",
	}
	Expires = &Setting{
		Key: "expires", Argument: "x-expires", Field: "expires", For: Queues,
		Kind: Milliseconds, Min: 1, Max: MaxMilliseconds, Policy: Lower, Operator: Lower, Compared: true, noun: "queue expiry",
		Help: "How long the queue may go unused before it is deleted with its messages.",
	}
	MaxLength = &Setting{
		Key: "max-length", Argument: "x-max-length", Field: "maxLength", For: Queues,
		Kind: Count, Max: unbounded, Policy: Lower, Operator: Lower, Compared: true, noun: "maximum length",
		Help: "The most messages that may wait.",
	}
	MaxBytes = &Setting{
		Key: "max-length-bytes", Argument: "x-max-length-bytes", Field: "maxBytes", For: AllQueues,
		Kind: Bytes, Max: unbounded, Policy: Lower, Operator: Lower, Compared: true, noun: "maximum length in bytes",
		Help: "The most that the bodies of the waiting messages may total. A stream keeps this much of its latest messages.",
	}
	Overflow = &Setting{
		Key: "overflow", Argument: "x-overflow", Field: "overflow", For: Queues,
		Kind: Choice, Choices: []string{"drop-head", "reject-publish", "reject-publish-dlx"},
		Policy: Fills, QuorumPolicy: Replaces, Operator: Replaces, Compared: true, badChoice: "invalid_overflow", noun: "overflow value",
		Help: "What a full queue does: drop its oldest message, refuse the new one, or refuse and dead-letter it.",
	}
	DeadLetterExchange = &Setting{
		Key: "dead-letter-exchange", Argument: "x-dead-letter-exchange", Field: "deadLetter.exchange", For: Queues,
		Kind: Text, Policy: Fills, Compared: true, noun: "dead letter exchange name",
		Help: "The exchange that gets rejected, expired and dropped messages.",
	}
	DeadLetterRoutingKey = &Setting{
		Key: "dead-letter-routing-key", Argument: "x-dead-letter-routing-key", Field: "deadLetter.routingKey", For: Queues,
		Kind: Text, Policy: Fills, Compared: true, noun: "dead letter routing key",
		Help: "The routing key of dead letters, in place of their own.",
	}
	DeadLetterStrategy = &Setting{
		Key: "dead-letter-strategy", Argument: "x-dead-letter-strategy", For: Queues,
		Kind: Choice, Choices: []string{"at-most-once", "at-least-once"},
		Policy: Fills, Excludes: ClassicQueues, Compared: true, badChoice: "invalid_dlx_strategy", noun: "dead letter strategy",
		Help: "With at-least-once, a dead letter waits while its target is missing or full.",
	}
	DeliveryLimit = &Setting{
		Key: "delivery-limit", Argument: "x-delivery-limit", Field: "deliveryLimit", For: Queues,
		Kind: Count, Min: math.MinInt64, Max: unbounded, Policy: Lower, Operator: Lower, Excludes: ClassicQueues, Compared: true, noun: "delivery limit",
		Help: "How many times a message may return before it is dead-lettered. A negative number is no limit.",
	}
	RetryType = &Setting{
		Key: "delayed-retry-type", Argument: "x-delayed-retry-type", For: Queues,
		Kind: Choice, Choices: []string{"disabled", "all", "failed", "returned"},
		Policy: Replaces, Operator: Replaces, Compared: true, badChoice: "invalid_delayed_retry_type", noun: "delayed retry type",
		Help: "Which requeued messages are held back before their next delivery.",
	}
	RetryMin = &Setting{
		Key: "delayed-retry-min", Argument: "x-delayed-retry-min", Field: "retry.minDelay", For: Queues,
		Kind: Milliseconds, Min: 1, Max: MaxMilliseconds, Policy: Lower, Operator: Higher, Compared: true, noun: "minimum retry delay",
		Help: "The delay before the first retry.",
	}
	RetryMax = &Setting{
		Key: "delayed-retry-max", Argument: "x-delayed-retry-max", Field: "retry.maxDelay", For: Queues,
		Kind: Milliseconds, Min: 1, Max: MaxMilliseconds, Policy: Lower, Operator: Lower, Compared: true, noun: "maximum retry delay",
		Help: "The longest delay before a retry.",
	}
	RetryMultiplier = &Setting{
		Key: "delayed-retry-multiplier", Argument: "x-delayed-retry-multiplier", Field: "retry.multiplier", For: Queues,
		Kind: Number, Min: 1, Max: 1000, Policy: Fills, Operator: Higher, Compared: true, Level: 2, noun: "retry multiplier",
		Help: "Each retry's delay is the last one times this. Without it, the delay grows by the first delay each time.",
	}
	RetryJitter = &Setting{
		Key: "delayed-retry-jitter", Argument: "x-delayed-retry-jitter", Field: "retry.jitter", For: Queues,
		Kind: Percent, Max: 100, Policy: Fills, Operator: Higher, Compared: true, Level: 2, noun: "retry jitter",
		Help: "By how many percent a retry's delay varies at random.",
	}
	DeduplicationWindow = &Setting{
		Key: "deduplication-window", Argument: "x-deduplication-window", Field: "deduplicationWindow", For: AllQueues,
		Kind: Milliseconds, Min: 1, Max: MaxMilliseconds, Policy: Fills, Operator: Lower, Compared: true, noun: "deduplication window",
		Help: "How long a message id is remembered, so that a repeat is confirmed and not queued.",
	}
	UniqueIDs = &Setting{
		Key: "message-deduplication", Argument: "x-message-deduplication", For: Queues,
		Kind: Boolean, Policy: Fills, noun: "message deduplication flag",
		Help: "Refuses a message while another with the same x-deduplication-header is in the queue.",
	}
	MaxPriority = &Setting{
		Key: priorityKey, Argument: "x-max-priority", Field: "maxPriority", For: Queues,
		Kind: Count, Max: math.MaxUint8, Policy: Fills, Compared: true, noun: "maximum priority",
		Help: "The highest message priority that the queue tells apart.",
	}
	SingleActiveConsumer = &Setting{
		Key: "single-active-consumer", Argument: "x-single-active-consumer", Field: "singleActiveConsumer", For: Queues,
		Kind: Boolean, Policy: Fills, Compared: true, noun: "single active consumer flag",
		Help: "Delivers to one consumer at a time, and keeps the others in reserve.",
	}
	GroupBy = &Setting{
		Key: groupByKey, Argument: "x-group-by", Field: "groupBy", For: Queues,
		Kind: Text, Policy: Fills, Compared: true, Level: 2, noun: "group key; it should be routingKey or header:NAME",
		Help: "Delivers the messages of each key one at a time, in order. It is routingKey or header:NAME.",
	}
	ConsumerTimeout = &Setting{
		Key: "consumer-timeout", Argument: "x-consumer-timeout", Field: "consumerTimeout", For: AllQueues,
		Kind: Milliseconds, Max: unbounded, Policy: Lower, Operator: Lower, noun: "consumer timeout",
		Help: "How long a delivery may stay unacknowledged before its channel is closed.",
	}
)

// The settings of exchanges.
var (
	AlternateExchange = &Setting{
		Key: "alternate-exchange", Argument: "alternate-exchange", Field: "alternateExchange", For: Exchanges,
		Kind: Text, Policy: Fills, Compared: true, noun: "alternate exchange name",
		Help: "The exchange that gets the messages that no binding matches.",
	}
	// These two have keys of their own, so that a policy for everything that bounds queues leaves exchanges alone.
	MaxDelayed = &Setting{
		Key: "max-delayed-messages", Argument: "x-max-length", Field: "maxLength", For: DelayedExchanges,
		Kind: Count, Max: unbounded, Policy: Lower, Operator: Lower, Compared: true, Level: 2, noun: "maximum number of delayed messages",
		Help: "The most messages that a delayed exchange may hold. It refuses more.",
	}
	MaxDelayedBytes = &Setting{
		Key: "max-delayed-bytes", Argument: "x-max-length-bytes", Field: "maxBytes", For: DelayedExchanges,
		Kind: Bytes, Max: unbounded, Policy: Lower, Operator: Lower, Compared: true, Level: 2, noun: "maximum size of delayed messages",
		Help: "The most that the bodies in a delayed exchange may total. It refuses more.",
	}
	CacheSize = &Setting{
		Key: "cache-size", Argument: "x-cache-size", For: DeduplicatingExchanges,
		Kind: Count, Min: 1, Max: unbounded, Policy: Fills, Operator: Lower, noun: "cache size",
		Help: "How many ids a deduplicating exchange remembers.",
	}
	CacheTTL = &Setting{
		Key: "cache-ttl", Argument: "x-cache-ttl", For: DeduplicatingExchanges,
		Kind: Milliseconds, Min: 1, Max: MaxMilliseconds, Policy: Fills, Operator: Lower, noun: "cache TTL",
		Help: "How long a deduplicating exchange remembers an id.",
	}
)

// ignored tune RabbitMQ's storage, placement, streams and federation.
var ignored = ignore([]*Setting{
	{Key: "max-in-memory-length", Argument: "x-max-in-memory-length", Kind: Count, Max: unbounded, Operator: Lower, Excludes: ClassicQueues, noun: "maximum memory in length"},
	{Key: "max-in-memory-bytes", Argument: "x-max-in-memory-bytes", Kind: Bytes, Max: unbounded, Operator: Lower, Excludes: ClassicQueues, noun: "maximum memory in bytes"},
	{Key: "quorum-initial-group-size", Argument: "x-quorum-initial-group-size", Kind: Count, Min: 1, Max: unbounded, noun: "group size"},
	{Key: "target-group-size", Kind: Count, Max: unbounded, Operator: Higher, Excludes: ClassicQueues, noun: "qq target count value"},
	{Key: "queue-version", Argument: "x-queue-version", Kind: Count, Min: 1, Max: 2, Operator: Replaces, noun: "queue-version value"},
	{
		Key: "queue-mode", Argument: "x-queue-mode", Kind: Choice, Choices: []string{"default", "lazy"},
		Excludes: QuorumQueues, badChoice: "invalid_queue_mode", noun: "queue-mode value",
	},
	{
		Key: "queue-leader-locator", Argument: "x-queue-leader-locator", For: AllQueues, Kind: Choice, Choices: []string{"client-local", "balanced", "random", "least-leaders", "min-masters"},
		badChoice: "invalid_queue_locator_arg", noun: "queue leader locator value",
	},
	{Key: "queue-master-locator", Argument: "x-queue-master-locator", Kind: Unchecked, Excludes: QuorumQueues},
	{Key: "initial-cluster-size", Argument: "x-initial-cluster-size", For: Streams, Kind: Count, Max: unbounded, Excludes: Queues, noun: "cluster size"},
	{Key: segmentSizeKey, Argument: "x-" + segmentSizeKey, For: Streams, Kind: Bytes, Max: 3_000_000_000, Excludes: Queues, noun: "segment size"},
	{Key: filterSizeKey, Argument: "x-" + filterSizeKey, For: Streams, Kind: Bytes, Min: 16, Max: 255, Excludes: Queues, noun: "filter size"},
	{Key: "federation-upstream", For: AllQueues, Kind: Text, noun: "federation upstream name"},
	{Key: "federation-upstream-set", For: AllQueues, Kind: Text, noun: "federation upstream set name"},
	{Key: "federation-upstream-pattern", For: AllQueues, Kind: Text, noun: "federation upstream pattern"},
})

func ignore(settings []*Setting) []*Setting {
	for _, s := range settings {
		s.For, s.Policy, s.Compared, s.Ignored = cmp.Or(s.For, Queues), Fills, s.Argument != "", true
	}
	return settings
}
