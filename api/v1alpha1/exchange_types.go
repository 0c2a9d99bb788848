package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Exchange routes what is published to it along its bindings.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=warren,shortName=wex
// +kubebuilder:selectablefield:JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Broker",type=string,JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Unroutable",type=integer,JSONPath=`.status.unroutable`
// +kubebuilder:printcolumn:name="VHost",type=string,JSONPath=`.spec.vhost`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="(has(self.spec.name) && size(self.spec.name) > 0 ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name) && size(oldSelf.spec.name) > 0 ? oldSelf.spec.name : oldSelf.metadata.name)",message="cannot be changed: another name is another object on the broker, so add a new resource",fieldPath=".spec.name"
// +kubebuilder:validation:XValidation:rule="!(has(self.spec.name) && size(self.spec.name) > 0 ? self.spec.name : self.metadata.name).startsWith('amq.')",message="names that begin with amq. are the broker's own; a Binding can use them with no resource",fieldPath=".spec.name"
type Exchange struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ExchangeSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status ExchangeStatus `json:"status,omitzero"`
}

// ExchangeSpec describes an exchange.
// +kubebuilder:validation:XValidation:rule="self.delayed || !has(self.maxLength)",message="needs delayed: no other exchange holds messages",fieldPath=".maxLength"
// +kubebuilder:validation:XValidation:rule="self.delayed || !has(self.maxBytes)",message="needs delayed: no other exchange holds messages",fieldPath=".maxBytes"
type ExchangeSpec struct {
	// BrokerRef names the Broker.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name && (has(self.__namespace__) ? self.__namespace__ : '') == (has(oldSelf.__namespace__) ? oldSelf.__namespace__ : '')",message="cannot be changed: nothing moves between brokers, so add a new resource"
	BrokerRef BrokerRef `json:"brokerRef"`

	// VHost is the name of the virtual host.
	// +kubebuilder:default="/"
	// +kubebuilder:validation:XValidation:rule="self != ''",message="must not be empty"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: nothing moves between virtual hosts, so add a new resource"
	// +optional
	VHost ShortString `json:"vhost,omitempty"`

	// Name is the exchange's name on the broker, in any script. Unset is metadata.name.
	// +optional
	Name ShortString `json:"name,omitempty"`

	// Type is how it routes.
	// +kubebuilder:default=direct
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: bindings mean something else to another type, so add a new Exchange"
	// +optional
	Type ExchangeType `json:"type,omitempty"`

	// Durable says that it outlives a restart of the broker. One that does not is declared again, empty.
	// +kubebuilder:default=true
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: it would have to be deleted and made again"
	// +optional
	Durable *bool `json:"durable,omitempty"`

	// Internal says that only other exchanges may publish to it.
	// +kubebuilder:default=false
	// +optional
	Internal bool `json:"internal,omitempty"`

	// Delayed holds each message for the milliseconds in its x-delay header.
	// +kubebuilder:default=false
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: it is part of the exchange's type, so add a new Exchange"
	// +optional
	Delayed bool `json:"delayed,omitempty"`

	// MaxLength is the most messages that a delayed exchange may hold. It refuses more.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000
	// +optional
	MaxLength *int64 `json:"maxLength,omitempty"`

	// MaxBytes is the most that the bodies held by a delayed exchange may total, such as 1Gi. It refuses more.
	// +optional
	MaxBytes ByteSize `json:"maxBytes,omitempty"`

	// AlternateExchange takes the messages that no binding matches.
	// +optional
	AlternateExchange ShortString `json:"alternateExchange,omitempty"`

	// Arguments are raw AMQP arguments, for what has no field. Integers stay integers.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Arguments *runtime.RawExtension `json:"arguments,omitempty"`

	// DeletionPolicy says what deleting the resource does. Delete spares an exchange that holds delayed messages.
	// +kubebuilder:validation:Enum=Delete;Retain
	// +kubebuilder:default=Delete
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// ExchangeType is how an exchange routes.
// +kubebuilder:validation:Enum=direct;fanout;topic;headers;consistent-hash
type ExchangeType string

// The types of exchange.
const (
	ExchangeDirect         ExchangeType = "direct"
	ExchangeFanout         ExchangeType = "fanout"
	ExchangeTopic          ExchangeType = "topic"
	ExchangeHeaders        ExchangeType = "headers"
	ExchangeConsistentHash ExchangeType = "consistent-hash"
)

// ConditionDueMessagesWaiting says that a delayed exchange's due messages cannot go on, and why. The Exchange stays Ready meanwhile.
const ConditionDueMessagesWaiting = "DueMessagesWaiting"

// ExchangeStatus is the state of an exchange.
type ExchangeStatus struct {
	TopologyStatus `json:",inline"`

	// Delayed is how many messages a delayed exchange holds.
	// +optional
	Delayed *int64 `json:"delayed,omitempty"`

	// DueMessagesWaiting is how many of those are due and have nowhere to go. The condition of that name says why.
	// +optional
	DueMessagesWaiting int64 `json:"dueMessagesWaiting,omitempty"`

	// Damaged is how many delayed messages were set aside because they cannot be read from the disk.
	// +optional
	Damaged int64 `json:"damaged,omitempty"`

	// Unroutable is how many messages reached no queue from it.
	// +optional
	Unroutable int64 `json:"unroutable,omitempty"`

	// LastUnroutableTime is when the last of those came.
	// +optional
	LastUnroutableTime *metav1.Time `json:"lastUnroutableTime,omitempty"`

	// Settings are those in force, and where each came from.
	// +listType=map
	// +listMapKey=name
	// +optional
	Settings []EffectiveSetting `json:"settings,omitempty"`
}

// ExchangeList is a list of Exchanges.
// +kubebuilder:object:root=true
type ExchangeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Exchange `json:"items"`
}

func init() { register(&Exchange{}, &ExchangeList{}) }

// CommonStatus is the part of the status that every kind has.
func (e *Exchange) CommonStatus() *Status { return &e.Status.Status }

// TopologyStatus is the part of the status that every topology kind has.
func (e *Exchange) TopologyStatus() *TopologyStatus { return &e.Status.TopologyStatus }

// BrokerRef names the Broker.
func (e *Exchange) BrokerRef() BrokerRef { return e.Spec.BrokerRef }

// AMQPName is its name on the broker.
func (e *Exchange) AMQPName() string { return cmp.Or(string(e.Spec.Name), e.Name) }

// VHost is the name of its virtual host.
func (e *Exchange) VHost() string { return cmp.Or(string(e.Spec.VHost), DefaultVHost) }
