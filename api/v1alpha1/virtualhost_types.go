package v1alpha1

import (
	"cmp"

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
	Status TopologyStatus `json:"status,omitzero"`
}

// VirtualHostSpec describes a virtual host.
type VirtualHostSpec struct {
	// BrokerRef names the Broker.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name && (has(self.__namespace__) ? self.__namespace__ : '') == (has(oldSelf.__namespace__) ? oldSelf.__namespace__ : '')",message="cannot be changed: nothing moves between brokers, so add a new resource"
	BrokerRef BrokerRef `json:"brokerRef"`

	// Name is the virtual host's name on the broker, in any script. Unset is metadata.name.
	// +optional
	Name ShortString `json:"name,omitempty"`

	// DeletionPolicy says what deleting the resource does. IfEmpty leaves a virtual host that holds messages on the broker.
	// +kubebuilder:validation:Enum=IfEmpty;Delete;Retain
	// +kubebuilder:default=IfEmpty
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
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
func (v *VirtualHost) TopologyStatus() *TopologyStatus { return &v.Status }

// BrokerRef names the Broker.
func (v *VirtualHost) BrokerRef() BrokerRef { return v.Spec.BrokerRef }

// AMQPName is its name on the broker.
func (v *VirtualHost) AMQPName() string { return cmp.Or(string(v.Spec.Name), v.Name) }
