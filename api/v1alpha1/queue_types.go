package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Queue holds messages until consumers acknowledge them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=warren,shortName=wq
// +kubebuilder:selectablefield:JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Broker",type=string,JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Messages",type=integer,JSONPath=`.status.messages`
// +kubebuilder:printcolumn:name="Unacked",type=integer,JSONPath=`.status.unacked`
// +kubebuilder:printcolumn:name="Consumers",type=integer,JSONPath=`.status.consumers`
// +kubebuilder:printcolumn:name="Oldest",type=date,JSONPath=`.status.oldestMessageTime`
// +kubebuilder:printcolumn:name="Delayed",type=integer,JSONPath=`.status.delayed`,priority=1
// +kubebuilder:printcolumn:name="Dropped",type=integer,JSONPath=`.status.dropped`,priority=1
// +kubebuilder:printcolumn:name="Lag",type=integer,JSONPath=`.status.stream.lag`,priority=1
// +kubebuilder:printcolumn:name="VHost",type=string,JSONPath=`.spec.vhost`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="(has(self.spec.name) && size(self.spec.name) > 0 ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name) && size(oldSelf.spec.name) > 0 ? oldSelf.spec.name : oldSelf.metadata.name)",message="cannot be changed: another name is another object on the broker, so add a new resource",fieldPath=".spec.name"
// +kubebuilder:validation:XValidation:rule="!(has(self.spec.name) && size(self.spec.name) > 0 ? self.spec.name : self.metadata.name).startsWith('amq.')",message="names that begin with amq. are the broker's own; a Binding can use them with no resource",fieldPath=".spec.name"
type Queue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec QueueSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status QueueStatus `json:"status,omitzero"`
}

// QueueSpec describes a queue.
// +kubebuilder:validation:XValidation:rule="self.durable || !has(self.type) || self.type == 'classic'",message="a quorum queue or a stream is always durable",fieldPath=".durable"
// +kubebuilder:validation:XValidation:rule="(has(self.type) ? self.type : self.durable ? 'quorum' : 'classic') == (has(oldSelf.type) ? oldSelf.type : oldSelf.durable ? 'quorum' : 'classic')",message="cannot be changed: it decides how the messages are stored",fieldPath=".type"
// +kubebuilder:validation:XValidation:rule="self.overflow != 'reject-publish-dlx' || has(self.deadLetter)",message="reject-publish-dlx needs deadLetter",fieldPath=".overflow"
// +kubebuilder:validation:XValidation:rule="!has(self.retention) || has(self.type) && self.type == 'stream'",message="is for streams: set type to stream",fieldPath=".retention"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'stream' || !has(self.messageTTL)",message="is not for streams: set retention.maxAge",fieldPath=".messageTTL"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'stream' || !has(self.maxLength)",message="is not for streams: set retention.maxBytes",fieldPath=".maxLength"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'stream' || !has(self.maxBytes)",message="is not for streams: set retention.maxBytes",fieldPath=".maxBytes"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'stream' || self.overflow == 'reject-publish'",message="is not for streams, which never refuse a message",fieldPath=".overflow"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'stream' || !has(self.deadLetter)",message="is not for streams",fieldPath=".deadLetter"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'stream' || !has(self.deliveryLimit)",message="is not for streams",fieldPath=".deliveryLimit"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'stream' || !has(self.retry)",message="is not for streams",fieldPath=".retry"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'stream' || !has(self.maxPriority)",message="is not for streams",fieldPath=".maxPriority"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'stream' || !self.singleActiveConsumer",message="is not for streams, whose consumers take turns by sharing a name",fieldPath=".singleActiveConsumer"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'stream' || !has(self.groupBy)",message="is not for streams, which give every consumer every message in order",fieldPath=".groupBy"
type QueueSpec struct {
	// BrokerRef names the Broker.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name && (has(self.__namespace__) ? self.__namespace__ : '') == (has(oldSelf.__namespace__) ? oldSelf.__namespace__ : '')",message="cannot be changed: nothing moves between brokers, so add a new resource"
	BrokerRef BrokerRef `json:"brokerRef"`

	// VHost is the name of the virtual host.
	// +kubebuilder:default="/"
	// +kubebuilder:validation:XValidation:rule="self != ''",message="must not be empty"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: nothing moves between virtual hosts, so add a new resource"
	// +optional
	VHost ShortString `json:"vhost,omitempty"`

	// Name is the queue's name on the broker, in any script. Unset is metadata.name.
	// +optional
	Name ShortString `json:"name,omitempty"`

	// Durable says that it outlives a restart of the broker. One that does not is declared again, empty.
	// +kubebuilder:default=true
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: it would have to be deleted and made again"
	// +optional
	Durable *bool `json:"durable,omitempty"`

	// Type is quorum, which keeps every message on disk; classic, which follows each message's delivery mode; or stream, which keeps messages after they are read. Unset is quorum, or classic if the queue is not durable.
	// +optional
	Type QueueType `json:"type,omitempty"`

	// Retention is what a stream keeps. Unset is everything.
	// +optional
	Retention *Retention `json:"retention,omitempty"`

	// MessageTTL is how long a message may wait, such as 7d, 1h30m, 90s or 500ms.
	// +optional
	MessageTTL Duration `json:"messageTTL,omitempty"`

	// MaxLength is the most messages that may be ready.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000
	// +optional
	MaxLength *int64 `json:"maxLength,omitempty"`

	// MaxBytes is the most that the bodies of the ready messages may total, such as 1Gi.
	// +optional
	MaxBytes ByteSize `json:"maxBytes,omitempty"`

	// Overflow is what a full queue does: refuse the new message, drop the oldest, or refuse and dead-letter the new one.
	// +kubebuilder:default=reject-publish
	// +optional
	Overflow Overflow `json:"overflow,omitempty"`

	// DeadLetter is where rejected, expired and dropped messages go.
	// +optional
	DeadLetter *DeadLetter `json:"deadLetter,omitempty"`

	// DeliveryLimit is how many times a message may return before it is dead-lettered, or dropped if deadLetter is unset. Unset is no limit.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	// +optional
	DeliveryLimit *int32 `json:"deliveryLimit,omitempty"`

	// Retry holds a requeued message back for a while before it is delivered again.
	// +optional
	Retry *Retry `json:"retry,omitempty"`

	// DeduplicationWindow is how long a message id is remembered. A message that repeats one is confirmed and not queued.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be longer than zero"
	// +optional
	DeduplicationWindow Duration `json:"deduplicationWindow,omitempty"`

	// MaxPriority is the highest message priority that the queue tells apart.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=255
	// +optional
	MaxPriority *int32 `json:"maxPriority,omitempty"`

	// SingleActiveConsumer delivers to one consumer at a time, and keeps the others in reserve.
	// +kubebuilder:default=false
	// +optional
	SingleActiveConsumer bool `json:"singleActiveConsumer,omitempty"`

	// GroupBy delivers the messages of each key one at a time and in order, to any number of consumers. It is routingKey or header:NAME.
	// +optional
	GroupBy GroupBy `json:"groupBy,omitempty"`

	// ConsumerTimeout is how long a consumer may hold a message unacknowledged. Unset is the Broker's.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be longer than zero"
	// +optional
	ConsumerTimeout Duration `json:"consumerTimeout,omitempty"`

	// Arguments are raw x-arguments, for what has no field. Integers stay integers.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Arguments *runtime.RawExtension `json:"arguments,omitempty"`

	// DeletionPolicy says what deleting the resource does. IfEmpty leaves a queue that holds messages on the broker.
	// +kubebuilder:validation:Enum=IfEmpty;Delete;Retain
	// +kubebuilder:default=IfEmpty
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// QueueType is how a queue stores messages.
// +kubebuilder:validation:Enum=quorum;classic;stream
type QueueType string

// The types of queue.
const (
	QueueQuorum  QueueType = "quorum"
	QueueClassic QueueType = "classic"
	QueueStream  QueueType = "stream"
)

// Overflow is what a full queue does.
// +kubebuilder:validation:Enum=reject-publish;drop-head;reject-publish-dlx
type Overflow string

// The ways to overflow.
const (
	OverflowRejectPublish    Overflow = "reject-publish"
	OverflowDropHead         Overflow = "drop-head"
	OverflowRejectPublishDLX Overflow = "reject-publish-dlx"
)

// DeadLetter is where a queue sends the messages that die in it.
type DeadLetter struct {
	// Exchange is the exchange's name on the broker. "" is the default exchange, which routes to the queue that routingKey names.
	Exchange ShortString `json:"exchange"`

	// RoutingKey replaces the message's own. Unset keeps it.
	// +optional
	RoutingKey *ShortString `json:"routingKey,omitempty"`
}

// Retry is the backoff before a requeued message returns. It grows from minDelay to maxDelay with each failed delivery.
// +kubebuilder:validation:XValidation:rule="!has(self.multiplier) || has(self.maxDelay)",message="is needed with a multiplier: without it the delay cannot grow",fieldPath=".maxDelay"
// +kubebuilder:validation:XValidation:rule="!has(self.maxDelay) || !self.minDelay.matches('^([0-9]{1,4}d)?([0-9]{1,12}(h|m|s|ms))*$') || !self.maxDelay.matches('^([0-9]{1,4}d)?([0-9]{1,12}(h|m|s|ms))*$') || timestamp((self.minDelay.contains('d') ? int(self.minDelay.split('d')[0]) : 0) * 86400) + duration('0s' + self.minDelay.substring(self.minDelay.indexOf('d') + 1)) <= timestamp((self.maxDelay.contains('d') ? int(self.maxDelay.split('d')[0]) : 0) * 86400) + duration('0s' + self.maxDelay.substring(self.maxDelay.indexOf('d') + 1))",message="must not be shorter than minDelay",fieldPath=".maxDelay"
type Retry struct {
	// MinDelay is the first delay.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be longer than zero"
	MinDelay Duration `json:"minDelay"`

	// MaxDelay is the longest delay. Unset is minDelay.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be longer than zero"
	// +optional
	MaxDelay Duration `json:"maxDelay,omitempty"`

	// Multiplier makes each delay that many times the last. Unset adds minDelay each time.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	Multiplier *float64 `json:"multiplier,omitempty"`

	// Jitter varies each delay at random by up to this share of it, such as 20%, so that messages that failed together do not return together.
	// +optional
	Jitter Percent `json:"jitter,omitempty"`
}

// QueueStatus is the state of a queue.
type QueueStatus struct {
	TopologyStatus `json:",inline"`
	QueueCounts    `json:",inline"`

	// Stream is set for a stream on a Broker that Warren runs.
	// +optional
	Stream *StreamStatus `json:"stream,omitempty"`

	// OldestMessageTime is when the oldest ready message entered the queue.
	// +optional
	OldestMessageTime *metav1.Time `json:"oldestMessageTime,omitempty"`

	// DeadLettered counts its dead letters by reason: rejected, expired, maxlen or delivery_limit.
	// +optional
	DeadLettered map[string]int64 `json:"deadLettered,omitempty"`

	// Settings are those in force, and where each came from.
	// +listType=map
	// +listMapKey=name
	// +optional
	Settings []EffectiveSetting `json:"settings,omitempty"`

	// TenantUsage is, on a subscriber's Queue, what the whole namespace uses of each of the Broker's tenantLimits.
	// +listType=map
	// +listMapKey=name
	// +optional
	TenantUsage []Usage `json:"tenantUsage,omitempty"`
}

// The conditions that a Queue has while something is wrong with its messages. It stays Ready meanwhile.
const (
	// ConditionDeadLettersWaiting says that dead letters cannot go on, and why.
	ConditionDeadLettersWaiting = "DeadLettersWaiting"
	// ConditionDamaged says that messages were set aside because they cannot be read.
	ConditionDamaged = "Damaged"
)

// QueueCounts says what a queue holds. A count that cannot be read is absent.
type QueueCounts struct {
	// Messages is how many are ready for delivery.
	// +optional
	Messages *int64 `json:"messages,omitempty"`

	// Unacked is how many are delivered and not yet acknowledged.
	// +optional
	Unacked *int64 `json:"unacked,omitempty"`

	// Delayed is how many wait for a retry, or for a dead-letter target.
	// +optional
	Delayed *int64 `json:"delayed,omitempty"`

	// Consumers is how many consumers it has.
	// +optional
	Consumers *int64 `json:"consumers,omitempty"`

	// DeadLettersWaiting is how many of the delayed messages wait for a dead-letter target. The condition of that name says why.
	// +optional
	DeadLettersWaiting int64 `json:"deadLettersWaiting,omitempty"`

	// Damaged is how many were set aside because they cannot be read from the disk.
	// +optional
	Damaged int64 `json:"damaged,omitempty"`

	// Dropped is how many it has dropped for lack of room, since the broker last started or changed its leader.
	// +optional
	Dropped int64 `json:"dropped,omitempty"`
}

// QueueList is a list of Queues.
// +kubebuilder:object:root=true
type QueueList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Queue `json:"items"`
}

func init() { register(&Queue{}, &QueueList{}) }

// CommonStatus is the part of the status that every kind has.
func (q *Queue) CommonStatus() *Status { return &q.Status.Status }

// TopologyStatus is the part of the status that every topology kind has.
func (q *Queue) TopologyStatus() *TopologyStatus { return &q.Status.TopologyStatus }

// BrokerRef names the Broker.
func (q *Queue) BrokerRef() BrokerRef { return q.Spec.BrokerRef }

// AMQPName is its name on the broker.
func (q *Queue) AMQPName() string { return cmp.Or(string(q.Spec.Name), q.Name) }

// VHost is the name of its virtual host.
func (q *Queue) VHost() string { return cmp.Or(string(q.Spec.VHost), DefaultVHost) }
