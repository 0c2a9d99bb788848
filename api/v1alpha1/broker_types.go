package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Broker is an AMQP 0-9-1 broker of one, three, five or seven members. An empty
// spec gives a durable broker of one.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=warren,shortName=wbroker
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:metadata:labels="servicebinding.io/provisioned-service=true"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="In-Sync",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Leader",type=string,JSONPath=`.status.leader`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`,priority=1
// +kubebuilder:printcolumn:name="Level",type=integer,JSONPath=`.status.featureLevel.current`,priority=1
// +kubebuilder:printcolumn:name="Last-Backup",type=date,JSONPath=`.status.backup.lastSuccess.time`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')",message="metadata.name also names a Service and a StatefulSet: use at most 52 lowercase letters, digits and dashes, starting with a letter"
// +kubebuilder:validation:XValidation:rule="!isQuantity(string(self.spec.storage.size)) || !quantity(string(self.spec.storage.size)).isLessThan(quantity(string(oldSelf.spec.storage.size))) || (has(oldSelf.status) && has(oldSelf.status.storageSize) && !quantity(string(self.spec.storage.size)).isLessThan(quantity(string(oldSelf.status.storageSize))))",message="volumes cannot shrink",fieldPath=".spec.storage.size"
type Broker struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	Spec BrokerSpec `json:"spec,omitzero"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status BrokerStatus `json:"status,omitzero"`
}

// BrokerSpec says how to run a broker.
//
// +kubebuilder:validation:XValidation:rule="(has(self.external) && has(self.external.secretName)) == (has(oldSelf.external) && has(oldSelf.external.secretName))",message="cannot be added or removed, since the messages would stay behind; create another Broker",fieldPath=".external"
// +kubebuilder:validation:XValidation:rule="!has(self.settings) || !has(self.settings.maxMessageSize) || !isQuantity(string(self.settings.maxMessageSize)) || (has(self.resources) && has(self.resources.limits) && has(self.resources.limits.memory) ? !isQuantity(string(self.resources.limits.memory)) || !quantity(string(self.resources.limits.memory)).sub(quantity(string(self.settings.maxMessageSize))).isLessThan(quantity(string(self.settings.maxMessageSize))) : !quantity(string(self.settings.maxMessageSize)).isGreaterThan(quantity('256Mi')))",message="must be at most half of resources.limits.memory, which is 512Mi unless it is set",fieldPath=".settings.maxMessageSize"
// +kubebuilder:validation:XValidation:rule="!has(self.backup) || !has(self.external) || !has(self.external.secretName)",message="cannot be set on an external Broker",fieldPath=".backup"
// +kubebuilder:validation:XValidation:rule="!has(self.restoreFrom) || !has(self.external) || !has(self.external.secretName)",message="cannot be set on an external Broker",fieldPath=".restoreFrom"
type BrokerSpec struct {
	// Replicas is the number of members. Three survive the loss of one, five of
	// two and seven of three. It can be changed while the broker runs.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Enum=1;3;5;7
	Replicas int32 `json:"replicas,omitempty"`

	// Suspended stops the pods, and keeps the volumes and all else.
	Suspended bool `json:"suspended,omitempty"`

	// Image is the broker's container image. Unset is the operator's own.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^[!-~]*$')",message="must be an image's name, with no spaces"
	Image string `json:"image,omitempty"`

	// FeatureLevel says when the features of a new image come into use, after which the image cannot
	// be rolled back. Automatic, which unset means, waits until all members have run it in good
	// health for a while. Hold keeps the level where it is, and Raise does not wait.
	FeatureLevel FeatureLevelPolicy `json:"featureLevel,omitempty"`

	// Settings tune the broker. A change restarts the pods one at a time.
	Settings BrokerSettings `json:"settings,omitzero"`

	// Resources are those of each member. Unset, it requests 100m of CPU and
	// 256Mi of memory and is limited to 512Mi. The memory limit sizes the broker's budget.
	Resources BrokerResources `json:"resources,omitzero"`

	// Storage is the volume of each member.
	// +kubebuilder:default={}
	Storage BrokerStorage `json:"storage,omitzero"`

	// Service is the Service that clients connect to.
	// +kubebuilder:default={}
	Service BrokerService `json:"service,omitzero"`

	// TLS serves AMQP on 5671 and HTTP on 15671.
	TLS BrokerTLS `json:"tls,omitzero"`

	// Pod labels and places the pods. A change restarts them one at a time.
	Pod BrokerPod `json:"pod,omitzero"`

	// AllowedNamespaces selects the other namespaces whose resources may use this
	// Broker. Unset admits none, and {} admits all.
	// +nullable
	AllowedNamespaces *LabelSelector `json:"allowedNamespaces,omitempty"`

	// TenantLimits bound each other namespace, which cannot raise them. The first entry that selects a namespace counts.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	TenantLimits []TenantLimit `json:"tenantLimits,omitempty"`

	// Backup takes backups on a schedule, while the broker runs.
	Backup BrokerBackup `json:"backup,omitzero"`

	// RestoreFrom is the backup to start from whenever all of the Broker's volumes are empty. It never touches one that holds data.
	RestoreFrom BrokerRestore `json:"restoreFrom,omitzero"`

	// External runs nothing, and applies topology to an existing RabbitMQ.
	External ExternalBroker `json:"external,omitzero"`
}

// BrokerResources are a container's requests and limits.
//
// +kubebuilder:validation:XValidation:rule="!has(self.limits) || !has(self.limits.memory) || !isQuantity(string(self.limits.memory)) || !quantity(string(self.limits.memory)).isLessThan(quantity('64Mi'))",message="must be at least 64Mi",fieldPath=".limits.memory"
// +kubebuilder:validation:XValidation:rule="!has(self.limits) || !has(self.limits.memory) || !has(self.requests) || !has(self.requests.memory) || !isQuantity(string(self.limits.memory)) || !isQuantity(string(self.requests.memory)) || !quantity(string(self.limits.memory)).isLessThan(quantity(string(self.requests.memory)))",message="must not exceed limits.memory",fieldPath=".requests.memory"
// +kubebuilder:validation:XValidation:rule="!has(self.limits) || !has(self.limits.cpu) || !has(self.requests) || !has(self.requests.cpu) || !isQuantity(string(self.limits.cpu)) || !isQuantity(string(self.requests.cpu)) || !quantity(string(self.limits.cpu)).isLessThan(quantity(string(self.requests.cpu)))",message="must not exceed limits.cpu",fieldPath=".requests.cpu"
type BrokerResources struct {
	// Requests are what the scheduler reserves.
	Requests ResourceAmounts `json:"requests,omitzero"`
	// Limits are what the member may use at most.
	Limits ResourceAmounts `json:"limits,omitzero"`
}

// The rules below take the place of a Quantity's own pattern, which lets through values
// such as 1e1.5 that do not decode, and whose refusal is a regular expression.

// ResourceAmounts are amounts of a node's resources.
type ResourceAmounts struct {
	// CPU is a number of cores, such as 2 or 500m.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,6}([.][0-9]{1,3})?m?$')",message="must be a number of cores, such as 2 or 500m"
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// Memory is a size, such as 512Mi.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$')",message="must be a size, such as 512Mi or 10Gi"
	Memory *resource.Quantity `json:"memory,omitempty"`
	// EphemeralStorage is a size. The broker writes only to its volume, so this covers its logs.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$')",message="must be a size, such as 512Mi or 10Gi"
	EphemeralStorage *resource.Quantity `json:"ephemeral-storage,omitempty"`
}

// BrokerStorage is a member's volume.
//
// +kubebuilder:validation:XValidation:rule="has(self.storageClassName) == has(oldSelf.storageClassName) && (!has(self.storageClassName) || self.storageClassName == oldSelf.storageClassName)",message="is immutable, since a volume cannot change its class",fieldPath=".storageClassName"
type BrokerStorage struct {
	// Size may grow, with no restart, if the storage class allows expansion.
	// +kubebuilder:default="10Gi"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$')",message="must be a size, such as 512Mi or 10Gi"
	// +kubebuilder:validation:XValidation:rule="!isQuantity(string(self)) || !quantity(string(self)).isLessThan(quantity('1G'))",message="must be at least 1G"
	Size *resource.Quantity `json:"size,omitempty"`

	// StorageClassName is immutable. Unset is the cluster's default class.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')",message="must be a Kubernetes name: lowercase letters, digits, dashes and dots"
	// +nullable
	StorageClassName *string `json:"storageClassName,omitempty"`

	// DeletionPolicy says what becomes of the volumes when the Broker is deleted.
	// Retain keeps them for a new Broker of the same name.
	// +kubebuilder:default=Retain
	DeletionPolicy VolumePolicy `json:"deletionPolicy,omitempty"`
}

// VolumePolicy says what becomes of a deleted Broker's volumes.
// +kubebuilder:validation:Enum=Retain;Delete
type VolumePolicy string

// The volume policies.
const (
	RetainVolumes VolumePolicy = "Retain"
	DeleteVolumes VolumePolicy = "Delete"
)

// BrokerService is the clients' Service.
//
// +kubebuilder:validation:XValidation:rule="!has(self.loadBalancerSourceRanges) || size(self.loadBalancerSourceRanges) == 0 || self.type == 'LoadBalancer'",message="needs type LoadBalancer",fieldPath=".loadBalancerSourceRanges"
type BrokerService struct {
	// Type is the Service's type.
	// +kubebuilder:default=ClusterIP
	// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer
	Type corev1.ServiceType `json:"type,omitempty"`

	// Annotations are set on the Service.
	// +kubebuilder:validation:MaxProperties=64
	Annotations map[string]string `json:"annotations,omitempty"`

	// Labels are set on the Service. The operator's own labels win.
	Labels Labels `json:"labels,omitempty"`

	// LoadBalancerSourceRanges are the networks that a load balancer admits, such as 10.0.0.0/8. Unset admits all.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=49
	// +kubebuilder:validation:items:Format=cidr
	// +listType=atomic
	LoadBalancerSourceRanges []string `json:"loadBalancerSourceRanges,omitempty"`

	// ExternalTrafficPolicy is the Service's, unless its type is ClusterIP. Local keeps the clients' own addresses.
	// +kubebuilder:validation:Enum=Cluster;Local
	ExternalTrafficPolicy corev1.ServiceExternalTrafficPolicy `json:"externalTrafficPolicy,omitempty"`

	// ProxyProtocolFrom are the networks of the load balancers that may name a client's address in a PROXY header,
	// such as 10.0.4.0/24. Connections with no header are served too. A change restarts the pods one at a time.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=49
	// +kubebuilder:validation:items:Format=cidr
	// +listType=atomic
	ProxyProtocolFrom []string `json:"proxyProtocolFrom,omitempty"`
}

// BrokerTLS turns TLS on.
//
// +kubebuilder:validation:XValidation:rule="has(self.secretName) || !(has(self.clientCASecretName) || (has(self.required) && self.required))",message="is needed by the other TLS settings",fieldPath=".secretName"
type BrokerTLS struct {
	// SecretName names a kubernetes.io/tls Secret. Renewals apply with no restart.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be a Kubernetes name: lowercase letters, digits, dashes and dots"
	// +nullable
	SecretName string `json:"secretName,omitempty"`

	// ClientCASecretName names a Secret whose ca.crt signs the certificates that clients may log in with.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be a Kubernetes name: lowercase letters, digits, dashes and dots"
	ClientCASecretName string `json:"clientCASecretName,omitempty"`

	// Required closes the plain ports, 5672 and 15672.
	Required bool `json:"required,omitempty"`

	// DefaultTransport is what the Secrets of the default user, and of Users with no transport, connect by.
	// Unset is TLS. With Plain, turning TLS on changes no application's address until its User asks.
	DefaultTransport Transport `json:"defaultTransport,omitempty"`
}

// Transport chooses between a Broker's TLS and plain ports, while it has both.
// +kubebuilder:validation:Enum=TLS;Plain
type Transport string

// The transports.
const (
	TransportTLS   Transport = "TLS"
	TransportPlain Transport = "Plain"
)

// The API server does not hold an int32 to its range, and a larger number would not
// decode. Hence the rules on the weights and skews below.

// BrokerPod is what may be set on a Broker's pods.
type BrokerPod struct {
	// Labels are added to the pods. The operator's own labels win.
	Labels Labels `json:"labels,omitempty"`

	// Annotations are added to the pods. Change one to restart the broker.
	// +kubebuilder:validation:MaxProperties=64
	Annotations map[string]string `json:"annotations,omitempty"`

	// NodeSelector is the pod's.
	NodeSelector Labels `json:"nodeSelector,omitempty"`

	// Affinity is the pod's. Without a podAntiAffinity, members prefer separate nodes.
	// +kubebuilder:validation:XValidation:rule="!has(self.nodeAffinity) || !has(self.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution) || self.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term, term.weight >= 1 && term.weight <= 100)",message="each weight must be from 1 to 100",fieldPath=".nodeAffinity"
	// +kubebuilder:validation:XValidation:rule="!has(self.podAffinity) || !has(self.podAffinity.preferredDuringSchedulingIgnoredDuringExecution) || self.podAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term, term.weight >= 1 && term.weight <= 100)",message="each weight must be from 1 to 100",fieldPath=".podAffinity"
	// +kubebuilder:validation:XValidation:rule="!has(self.podAntiAffinity) || !has(self.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution) || self.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term, term.weight >= 1 && term.weight <= 100)",message="each weight must be from 1 to 100",fieldPath=".podAntiAffinity"
	Affinity *corev1.Affinity `json:"affinity,omitempty"`

	// Tolerations are the pod's.
	// +kubebuilder:validation:MaxItems=64
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// TopologySpreadConstraints are the pod's. Unset, members prefer separate zones.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:XValidation:rule="[self.maxSkew, self.?minDomains.orValue(1)].all(n, n >= 1 && n <= 1000000)",message="maxSkew and minDomains must be from 1 to 1000000"
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`

	// PriorityClassName is the pod's.
	// +kubebuilder:validation:MaxLength=253
	PriorityClassName string `json:"priorityClassName,omitempty"`

	// SecurityContext is the pod's. Unset, the user, the group and fsGroup are 65532, or the cluster's choice where it
	// refuses those and assigns its own. Once it is set they are only what it says. The settings that the restricted level needs are filled in.
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`

	// ServiceAccountName is the pod's. Its token is never mounted.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')",message="must be a Kubernetes name: lowercase letters, digits, dashes and dots"
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// ImagePullSecrets are the pod's.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

// ExternalBroker points at a RabbitMQ that runs elsewhere.
type ExternalBroker struct {
	// SecretName names a Secret whose uri is an amqp:// or amqps:// address with
	// credentials. Its ca.crt, if it has one, is trusted.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be a Kubernetes name: lowercase letters, digits, dashes and dots"
	// +nullable
	SecretName string `json:"secretName,omitempty"`
}

// BrokerList is a list of Brokers.
//
// +kubebuilder:object:root=true
type BrokerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Broker `json:"items"`
}

func init() { register(&Broker{}, &BrokerList{}) }

// CommonStatus is the part of the status that every kind has.
func (b *Broker) CommonStatus() *Status { return &b.Status.Status }

// IsExternal reports whether b stands for a RabbitMQ that runs elsewhere.
func (b *Broker) IsExternal() bool { return b.Spec.External.SecretName != "" }

// Available reports whether b served clients when the operator last looked.
func (b *Broker) Available() bool {
	return meta.IsStatusConditionTrue(b.Status.Conditions, ConditionAvailable)
}
