package v1alpha1

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Shovel moves messages between a Broker and any AMQP 0-9-1 broker, from a Deployment in its own namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=warren,shortName=wshovel
// +kubebuilder:selectablefield:JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Broker",type=string,JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Moved",type=integer,JSONPath=`.status.moved`
// +kubebuilder:printcolumn:name="Left",type=integer,JSONPath=`.status.left`
// +kubebuilder:printcolumn:name="Rate",type=integer,JSONPath=`.status.rate`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters long, to fit in a label"
type Shovel struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ShovelSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status ShovelStatus `json:"status,omitzero"`
}

// ShovelSpec describes a shovel.
// +kubebuilder:validation:XValidation:rule="!has(self.from.uriSecretRef) || !has(self.to) || !has(self.to.uriSecretRef)",message="one end must be this Broker: remove one uriSecretRef",fieldPath=".to.uriSecretRef"
// +kubebuilder:validation:XValidation:rule="has(self.from.uriSecretRef) || has(self.to) && (has(self.to.uriSecretRef) || has(self.to.queue) && !(has(self.from.queues) && self.to.queue in self.from.queues) || has(self.to.exchange) && (!has(self.from.exchange) || self.from.exchange != self.to.exchange))",message="is where the messages come from: name another broker, queue or exchange",fieldPath=".to"
type ShovelSpec struct {
	// BrokerRef names the Broker.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name && (has(self.__namespace__) ? self.__namespace__ : '') == (has(oldSelf.__namespace__) ? oldSelf.__namespace__ : '')",message="cannot be changed: add a new resource"
	BrokerRef BrokerRef `json:"brokerRef"`

	// VHost is the virtual host of the end that is this Broker.
	// +kubebuilder:default="/"
	// +kubebuilder:validation:XValidation:rule="self != ''",message="must not be empty"
	// +optional
	VHost ShortString `json:"vhost,omitempty"`

	// From is where the messages are taken.
	From ShovelSource `json:"from"`

	// To is where they go. Unset is the queue, or the exchange, of the same name on this Broker.
	// +optional
	To ShovelDestination `json:"to,omitzero"`

	// Until is when it stops: once it is Deleted, or once each source queue has been Empty.
	// +kubebuilder:default=Deleted
	// +optional
	Until ShovelUntil `json:"until,omitempty"`

	// Pod places and labels its pod.
	// +optional
	Pod ShovelPod `json:"pod,omitzero"`
}

// ShovelUntil is when a shovel stops.
// +kubebuilder:validation:Enum=Deleted;Empty
type ShovelUntil string

// The ends of a shovel's work.
const (
	UntilDeleted ShovelUntil = "Deleted"
	UntilEmpty   ShovelUntil = "Empty"
)

// ShovelSource is some queues, or an exchange.
// +kubebuilder:validation:XValidation:rule="has(self.queues) != has(self.exchange)",message="give either queues or exchange",fieldPath=".queues"
// +kubebuilder:validation:XValidation:rule="!has(self.routingKeys) || has(self.exchange)",message="needs exchange",fieldPath=".routingKeys"
type ShovelSource struct {
	// URISecretRef names the address of another broker. Unset is this Broker.
	// +optional
	URISecretRef *URISecretRef `json:"uriSecretRef,omitempty"`

	// Queues are emptied, each in its own order.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +listType=set
	// +optional
	Queues []ShortString `json:"queues,omitempty"`

	// Exchange has its messages copied, through a queue that the shovel declares.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Exchange ShortString `json:"exchange,omitempty"`

	// RoutingKeys are those that the exchange is bound with. Unset is "#".
	// +kubebuilder:validation:MaxItems=100
	// +listType=set
	// +optional
	RoutingKeys []ShortString `json:"routingKeys,omitempty"`
}

// ShovelDestination is a queue, or an exchange.
// +kubebuilder:validation:XValidation:rule="!has(self.queue) || !has(self.exchange)",message="give either queue or exchange",fieldPath=".queue"
// +kubebuilder:validation:XValidation:rule="!has(self.routingKey) || has(self.exchange)",message="needs exchange",fieldPath=".routingKey"
type ShovelDestination struct {
	// URISecretRef names the address of another broker. Unset is this Broker.
	// +optional
	URISecretRef *URISecretRef `json:"uriSecretRef,omitempty"`

	// Queue takes all the messages. The shovel does not declare it.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Queue ShortString `json:"queue,omitempty"`

	// Exchange routes the messages anew.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Exchange ShortString `json:"exchange,omitempty"`

	// RoutingKey is what they are published to the exchange with. Unset is each message's own.
	// +optional
	RoutingKey *ShortString `json:"routingKey,omitempty"`
}

// URISecretRef names an amqp:// or amqps:// address, in a Secret of this namespace. A ca.crt beside it is trusted.
type URISecretRef struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="must be a Kubernetes name: lowercase letters, digits, dashes and dots"
	Name string `json:"name"`

	// Key is the key that holds the address.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[-._a-zA-Z0-9]+$')",message="must be a key of a Secret: letters, digits, dashes, dots and underscores"
	// +kubebuilder:default=uri
	// +optional
	Key string `json:"key,omitempty"`
}

// ShovelPod is the settings of a shovel's pod.
type ShovelPod struct {
	// Labels are added to the pod's own.
	// +optional
	Labels Labels `json:"labels,omitempty"`

	// NodeSelector is the labels that its node must have.
	// +optional
	NodeSelector Labels `json:"nodeSelector,omitempty"`

	// Tolerations are as in a pod.
	// +listType=atomic
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// ImagePullSecrets are as in a pod.
	// +listType=atomic
	// +optional
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

// ShovelStatus is the state of a shovel.
type ShovelStatus struct {
	Status `json:",inline"`

	// Moved is how many messages the destination has confirmed since the pod started.
	// +optional
	Moved *int64 `json:"moved,omitempty"`

	// Left is how many wait at the source.
	// +optional
	Left *int64 `json:"left,omitempty"`

	// Rate is messages a second, over the last few seconds.
	// +optional
	Rate *int64 `json:"rate,omitempty"`

	// CompletedGeneration is the generation that has run until Empty. An edit runs it again.
	// +optional
	CompletedGeneration int64 `json:"completedGeneration,omitempty"`
}

// LabelShovel holds the name of the Shovel that a child belongs to.
const LabelShovel = "messaging.warren.dev/shovel"

// ShovelList is a list of Shovels.
// +kubebuilder:object:root=true
type ShovelList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Shovel `json:"items"`
}

func init() { register(&Shovel{}, &ShovelList{}) }

// CommonStatus is the part of the status that every kind has.
func (s *Shovel) CommonStatus() *Status { return &s.Status.Status }

// BrokerRef names the Broker.
func (s *Shovel) BrokerRef() BrokerRef { return s.Spec.BrokerRef }

// ChildName names its Deployment and its User.
func (s *Shovel) ChildName() string { return s.Name + "-shovel" }

// OwnQueue names the queue through which it copies from an exchange.
func (s *Shovel) OwnQueue() string { return "shovel." + s.Namespace + "." + s.Name }

// Target is where the messages of one source queue go, or those of the source exchange for "". One of the two is empty.
func (s *ShovelSpec) Target(from ShortString) (queue, exchange ShortString) {
	if s.To.Queue != "" || s.To.Exchange != "" {
		return s.To.Queue, s.To.Exchange
	}
	return from, s.From.Exchange
}

// Keys are those that the source exchange is bound with.
func (s *ShovelSource) Keys() []ShortString {
	if len(s.RoutingKeys) == 0 && s.Exchange != "" {
		return []ShortString{"#"}
	}
	return s.RoutingKeys
}

// VirtualHost is the virtual host of the end that is this Broker.
func (s *ShovelSpec) VirtualHost() string { return cmp.Or(string(s.VHost), DefaultVHost) }
