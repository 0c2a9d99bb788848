package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Policy gives settings to the queues and exchanges whose names match, whoever declares them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=warren,shortName=wpol
// +kubebuilder:selectablefield:JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Broker",type=string,JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Pattern",type=string,JSONPath=`.spec.pattern`
// +kubebuilder:printcolumn:name="Enforce",type=boolean,JSONPath=`.spec.enforce`
// +kubebuilder:printcolumn:name="Queues",type=integer,JSONPath=`.status.queues`
// +kubebuilder:printcolumn:name="Exchanges",type=integer,JSONPath=`.status.exchanges`
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`,priority=1
// +kubebuilder:printcolumn:name="VHost",type=string,JSONPath=`.spec.vhost`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="(has(self.spec.name) && size(self.spec.name) > 0 ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name) && size(oldSelf.spec.name) > 0 ? oldSelf.spec.name : oldSelf.metadata.name)",message="cannot be changed: another name is another object on the broker, so add a new resource",fieldPath=".spec.name"
type Policy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PolicySpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// PolicySpec describes a policy.
// +kubebuilder:validation:XValidation:rule="!self.allVirtualHosts || !has(self.vhost)",message="must be unset with allVirtualHosts",fieldPath=".vhost"
// +kubebuilder:validation:XValidation:rule="(has(self.vhost) ? self.vhost : '/') == (has(oldSelf.vhost) ? oldSelf.vhost : '/')",message="cannot be changed: nothing moves between virtual hosts, so add a new resource",fieldPath=".vhost"
// +kubebuilder:validation:XValidation:rule="!has(self.alternateExchange) || self.applyTo in ['exchanges', 'all']",message="is for exchanges: set applyTo to exchanges or all",fieldPath=".alternateExchange"
// +kubebuilder:validation:XValidation:rule="has(self.messageTTL) || has(self.maxLength) || has(self.maxBytes) || has(self.overflow) || has(self.deadLetter) || has(self.deliveryLimit) || has(self.retry) || has(self.deduplicationWindow) || has(self.maxPriority) || has(self.singleActiveConsumer) || has(self.groupBy) || has(self.consumerTimeout) || has(self.retention) || has(self.expires) || has(self.alternateExchange) || has(self.definition)",message="a Policy must set something, in a field or here",fieldPath=".definition"
// +kubebuilder:validation:XValidation:rule="!has(self.retention) || self.applyTo == 'streams'",message="is for streams: set applyTo to streams",fieldPath=".retention"
// +kubebuilder:validation:XValidation:rule="!has(self.maxBytes) || self.applyTo != 'streams'",message="is not for streams: set retention.maxBytes",fieldPath=".maxBytes"
type PolicySpec struct {
	// BrokerRef names the Broker.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name && (has(self.__namespace__) ? self.__namespace__ : '') == (has(oldSelf.__namespace__) ? oldSelf.__namespace__ : '')",message="cannot be changed: nothing moves between brokers, so add a new resource"
	BrokerRef BrokerRef `json:"brokerRef"`

	// VHost is the name of the virtual host. Unset is /.
	// +kubebuilder:validation:XValidation:rule="self != ''",message="must not be empty"
	// +optional
	VHost ShortString `json:"vhost,omitempty"`

	// AllVirtualHosts applies it in every virtual host, present and future. Only the Broker's own namespace may set it.
	// +kubebuilder:default=false
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: nothing moves between virtual hosts, so add a new resource"
	// +optional
	AllVirtualHosts bool `json:"allVirtualHosts,omitempty"`

	// Name is the policy's name on the broker, in any script. Unset is metadata.name.
	// +optional
	Name ShortString `json:"name,omitempty"`

	// Pattern is an unanchored regular expression over names. Unset matches every name.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Pattern string `json:"pattern,omitempty"`

	// ApplyTo says which kinds of object it matches.
	// +kubebuilder:default=queues
	// +optional
	ApplyTo PolicyTarget `json:"applyTo,omitempty"`

	// Priority decides between policies that match the same object: only the highest applies.
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=-2147483648
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Priority int32 `json:"priority,omitempty"`

	// Enforce makes it an operator policy, which caps manifests, arguments and ordinary policies. Only the Broker's own namespace may set it.
	// +kubebuilder:default=false
	// +optional
	Enforce bool `json:"enforce,omitempty"`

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

	// Overflow is what a full queue does. Unset is reject-publish if the Policy sets a length limit.
	// +optional
	Overflow Overflow `json:"overflow,omitempty"`

	// DeadLetter is where rejected, expired and dropped messages go.
	// +optional
	DeadLetter *DeadLetter `json:"deadLetter,omitempty"`

	// DeliveryLimit is how many times a message may return before it is dead-lettered, or dropped if its queue has no dead-letter exchange.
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

	// MaxPriority is the highest message priority that a queue tells apart.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=255
	// +optional
	MaxPriority *int32 `json:"maxPriority,omitempty"`

	// SingleActiveConsumer delivers to one consumer at a time, and keeps the others in reserve.
	// +optional
	SingleActiveConsumer *bool `json:"singleActiveConsumer,omitempty"`

	// GroupBy delivers the messages of each key one at a time and in order, to any number of consumers. It is routingKey or header:NAME.
	// +optional
	GroupBy GroupBy `json:"groupBy,omitempty"`

	// ConsumerTimeout is how long a consumer may hold a message unacknowledged.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be longer than zero"
	// +optional
	ConsumerTimeout Duration `json:"consumerTimeout,omitempty"`

	// Retention is what a stream keeps. It needs applyTo: streams.
	// +optional
	Retention *Retention `json:"retention,omitempty"`

	// Expires deletes a queue, with its messages, once it has been unused for that long. It never deletes one that a Queue manages.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be longer than zero"
	// +optional
	Expires Duration `json:"expires,omitempty"`

	// AlternateExchange takes the messages that no binding of an exchange matches.
	// +optional
	AlternateExchange ShortString `json:"alternateExchange,omitempty"`

	// Definition holds raw policy keys, for what has no field. Integers stay integers.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Definition *runtime.RawExtension `json:"definition,omitempty"`
}

// PolicyTarget is the kinds of object that a policy matches.
// +kubebuilder:validation:Enum=queues;exchanges;all;classic_queues;quorum_queues;streams
type PolicyTarget string

// The targets of a policy.
const (
	ApplyToQueues        PolicyTarget = "queues"
	ApplyToExchanges     PolicyTarget = "exchanges"
	ApplyToAll           PolicyTarget = "all"
	ApplyToClassicQueues PolicyTarget = "classic_queues"
	ApplyToQuorumQueues  PolicyTarget = "quorum_queues"
	ApplyToStreams       PolicyTarget = "streams"
)

// PolicyStatus is the state of a policy.
type PolicyStatus struct {
	TopologyStatus `json:",inline"`
	PolicyCounts   `json:",inline"`
}

// PolicyCounts says what a policy governs: the objects that it matches, less those where a higher priority wins.
type PolicyCounts struct {
	// Queues is how many queues it governs.
	// +optional
	Queues *int64 `json:"queues,omitempty"`

	// Exchanges is how many exchanges it governs.
	// +optional
	Exchanges *int64 `json:"exchanges,omitempty"`
}

// PolicyList is a list of Policies.
// +kubebuilder:object:root=true
type PolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Policy `json:"items"`
}

func init() { register(&Policy{}, &PolicyList{}) }

// CommonStatus is the part of the status that every kind has.
func (p *Policy) CommonStatus() *Status { return &p.Status.Status }

// TopologyStatus is the part of the status that every topology kind has.
func (p *Policy) TopologyStatus() *TopologyStatus { return &p.Status.TopologyStatus }

// BrokerRef names the Broker.
func (p *Policy) BrokerRef() BrokerRef { return p.Spec.BrokerRef }

// AMQPName is its name on the broker.
func (p *Policy) AMQPName() string { return cmp.Or(string(p.Spec.Name), p.Name) }

// VHost is the name of its virtual host, or empty if it applies in all of them.
func (p *Policy) VHost() string {
	if p.Spec.AllVirtualHosts {
		return ""
	}
	return cmp.Or(string(p.Spec.VHost), DefaultVHost)
}
