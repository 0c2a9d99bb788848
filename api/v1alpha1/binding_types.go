package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Binding routes messages from an exchange to a queue or another exchange.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=warren,shortName=wbind
// +kubebuilder:selectablefield:JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Broker",type=string,JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.spec.source`
// +kubebuilder:printcolumn:name="Destination",type=string,JSONPath=`.spec.destination`
// +kubebuilder:printcolumn:name="Key",type=string,JSONPath=`.spec.routingKey`
// +kubebuilder:printcolumn:name="VHost",type=string,JSONPath=`.spec.vhost`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type Binding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec BindingSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status BindingStatus `json:"status,omitzero"`
}

// BindingSpec describes a binding.
type BindingSpec struct {
	// BrokerRef names the Broker.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name && (has(self.__namespace__) ? self.__namespace__ : '') == (has(oldSelf.__namespace__) ? oldSelf.__namespace__ : '')",message="cannot be changed: nothing moves between brokers, so add a new resource"
	BrokerRef BrokerRef `json:"brokerRef"`

	// VHost is the name of the virtual host.
	// +kubebuilder:default="/"
	// +kubebuilder:validation:XValidation:rule="self != ''",message="must not be empty"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: nothing moves between virtual hosts, so add a new resource"
	// +optional
	VHost ShortString `json:"vhost,omitempty"`

	Route `json:",inline"`
}

// Route is what a binding routes. It may be edited: the new route is bound before the old is dropped.
type Route struct {
	// Source is the exchange's name on the broker. It needs no resource of its own.
	// +kubebuilder:validation:XValidation:rule="self != ''",message="must not be empty: the default exchange takes no bindings"
	// +kubebuilder:validation:XValidation:rule="!(self in ['amq.default', 'amq.warren.control'])",message="this exchange takes no bindings"
	Source ShortString `json:"source"`

	// Destination is the name on the broker of the queue or exchange. It needs no resource of its own.
	// +kubebuilder:validation:XValidation:rule="self != ''",message="must not be empty"
	// +kubebuilder:validation:XValidation:rule="!(self in ['amq.default', 'amq.warren.control'])",message="this exchange takes no bindings"
	Destination ShortString `json:"destination"`

	// DestinationType says which of the two the destination is.
	// +kubebuilder:default=queue
	// +optional
	DestinationType DestinationType `json:"destinationType,omitempty"`

	// RoutingKey is the key, the topic pattern, or the weight at a consistent-hash exchange.
	// +optional
	RoutingKey ShortString `json:"routingKey,omitempty"`

	// Arguments are what a headers exchange matches, such as {x-match: any, region: eu}.
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Arguments *runtime.RawExtension `json:"arguments,omitempty"`
}

// DestinationType is the kind of object that a binding leads to.
// +kubebuilder:validation:Enum=queue;exchange
type DestinationType string

// The types of destination.
const (
	DestinationQueue    DestinationType = "queue"
	DestinationExchange DestinationType = "exchange"
)

// BindingStatus is the state of a binding.
type BindingStatus struct {
	TopologyStatus `json:",inline"`

	// Bound is the route last bound on an external broker, which cannot be asked for it.
	// +optional
	Bound *Route `json:"bound,omitempty"`
}

// BindingList is a list of Bindings.
// +kubebuilder:object:root=true
type BindingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Binding `json:"items"`
}

func init() { register(&Binding{}, &BindingList{}) }

// CommonStatus is the part of the status that every kind has.
func (b *Binding) CommonStatus() *Status { return &b.Status.Status }

// TopologyStatus is the part of the status that every topology kind has.
func (b *Binding) TopologyStatus() *TopologyStatus { return &b.Status.TopologyStatus }

// BrokerRef names the Broker.
func (b *Binding) BrokerRef() BrokerRef { return b.Spec.BrokerRef }

// VHost is the name of its virtual host.
func (b *Binding) VHost() string { return cmp.Or(string(b.Spec.VHost), DefaultVHost) }
