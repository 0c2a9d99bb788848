package v1alpha1

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VirtualHost is a space of its own for exchanges, queues and bindings.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=warren,shortName=wvh
// +kubebuilder:selectablefield:JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Broker",type=string,JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="VHost",type=string,JSONPath=`.spec.name`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="(has(self.spec.name) && size(self.spec.name) > 0 ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name) && size(oldSelf.spec.name) > 0 ? oldSelf.spec.name : oldSelf.metadata.name)",message="cannot be changed: another name is another object on the broker, so add a new resource",fieldPath=".spec.name"
type VirtualHost struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec VirtualHostSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status VirtualHostStatus `json:"status,omitzero"`
}

// VirtualHostSpec describes a virtual host.
type VirtualHostSpec struct {
	// BrokerRef names the Broker.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name && (has(self.__namespace__) ? self.__namespace__ : '') == (has(oldSelf.__namespace__) ? oldSelf.__namespace__ : '')",message="cannot be changed: nothing moves between brokers, so add a new resource"
	BrokerRef BrokerRef `json:"brokerRef"`

	// Name is the virtual host's name on the broker, in any script. Unset is metadata.name.
	// +optional
	Name ShortString `json:"name,omitempty"`

	// Description is shown in the console and the HTTP API.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Description string `json:"description,omitempty"`

	// Tags are shown beside the description.
	// +kubebuilder:validation:MaxItems=32
	// +listType=set
	// +optional
	Tags []ShortString `json:"tags,omitempty"`

	// DefaultQueueType is the type of a queue that an application declares without one. Unset is the Broker's.
	// +optional
	DefaultQueueType QueueType `json:"defaultQueueType,omitempty"`

	// Tracing copies every publish and delivery to the exchange amq.rabbitmq.trace. Whoever may read that exchange can then read them all.
	// +optional
	Tracing bool `json:"tracing,omitempty"`

	// Limits bound what the virtual host may use. The Broker's tenantLimits apply as well.
	// +optional
	Limits *VirtualHostLimits `json:"limits,omitempty"`

	// SharedWith opens the virtual host to other namespaces. A namespace gets all that its matching entries give.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	SharedWith []Share `json:"sharedWith,omitempty"`

	// DeletionPolicy says what deleting the resource does. IfEmpty leaves a virtual host that holds messages on the broker.
	// +kubebuilder:validation:Enum=IfEmpty;Delete;Retain
	// +kubebuilder:default=IfEmpty
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// VirtualHostLimits bound a virtual host. Unset is no limit, and zero allows nothing.
type VirtualHostLimits struct {
	// Storage is the most that its messages and remembered ids may total, such as 5Gi. At the limit its publishers are held back.
	// +optional
	Storage ByteSize `json:"storage,omitempty"`

	// Queues is the most queues that it may have.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	// +optional
	Queues *int32 `json:"queues,omitempty"`

	// Connections is the most connections that it may have.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	// +optional
	Connections *int32 `json:"connections,omitempty"`
}

// Share opens a virtual host to some namespaces.
// +kubebuilder:validation:XValidation:rule="(self.access == 'Subscribe') == (has(self.exchanges) && size(self.exchanges) > 0)",message="Subscribe needs the exchanges that may be bound to, and Full takes none",fieldPath=".exchanges"
// +kubebuilder:validation:XValidation:rule="self.access == 'Subscribe' || !has(self.queuePrefix)",message="only Subscribe takes a queuePrefix",fieldPath=".queuePrefix"
type Share struct {
	// NamespaceSelector selects the namespaces. {} selects all that the Broker admits.
	NamespaceSelector NamespaceSelector `json:"namespaceSelector"`

	// Access is Subscribe, for Queues of their own bound to the exchanges and nothing else, or Full, for all that the owner may do inside it.
	// +kubebuilder:default=Subscribe
	// +optional
	Access Access `json:"access,omitempty"`

	// Exchanges are the names on the broker of the exchanges that a subscriber may bind to.
	// +kubebuilder:validation:MaxItems=256
	// +listType=set
	// +optional
	Exchanges []ShortString `json:"exchanges,omitempty"`

	// QueuePrefix is what the names of a subscriber's queues must start with, so that all other names stay free for the owner.
	// +optional
	QueuePrefix ShortString `json:"queuePrefix,omitempty"`
}

// AllowsQueue reports whether a subscriber may give a queue that name.
func (s Share) AllowsQueue(name string) bool { return strings.HasPrefix(name, string(s.QueuePrefix)) }

// Access is what another namespace may do in a virtual host.
// +kubebuilder:validation:Enum=Subscribe;Full
type Access string

// The levels of access.
const (
	AccessSubscribe Access = "Subscribe"
	AccessFull      Access = "Full"
)

// VirtualHostStatus is the state of a virtual host.
type VirtualHostStatus struct {
	TopologyStatus `json:",inline"`

	// Usage is what the virtual host uses of each of its limits.
	// +listType=map
	// +listMapKey=name
	// +optional
	Usage []Usage `json:"usage,omitempty"`

	// TenantUsage is what the whole namespace uses of each of the Broker's tenantLimits.
	// +listType=map
	// +listMapKey=name
	// +optional
	TenantUsage []Usage `json:"tenantUsage,omitempty"`
}

// VirtualHostList is a list of VirtualHosts.
// +kubebuilder:object:root=true
type VirtualHostList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []VirtualHost `json:"items"`
}

func init() { register(&VirtualHost{}, &VirtualHostList{}) }

// CommonStatus is the part of the status that every kind has.
func (v *VirtualHost) CommonStatus() *Status { return &v.Status.Status }

// TopologyStatus is the part of the status that every topology kind has.
func (v *VirtualHost) TopologyStatus() *TopologyStatus { return &v.Status.TopologyStatus }

// BrokerRef names the Broker.
func (v *VirtualHost) BrokerRef() BrokerRef { return v.Spec.BrokerRef }

// AMQPName is its name on the broker.
func (v *VirtualHost) AMQPName() string { return cmp.Or(string(v.Spec.Name), v.Name) }
