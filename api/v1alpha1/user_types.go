package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// User is a login, with its permissions and a Secret for the applications that use it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=warren,shortName=wuser
// +kubebuilder:selectablefield:JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Broker",type=string,JSONPath=`.spec.brokerRef.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Secret",type=string,JSONPath=`.status.binding.name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="(has(self.spec.name) && size(self.spec.name) > 0 ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name) && size(oldSelf.spec.name) > 0 ? oldSelf.spec.name : oldSelf.metadata.name)",message="cannot be changed: another name is another object on the broker, so add a new resource",fieldPath=".spec.name"
// +kubebuilder:validation:XValidation:rule="(has(self.spec.name) && size(self.spec.name) > 0 ? self.spec.name : self.metadata.name) != 'warren-operator'",message="warren-operator is the operator's own login",fieldPath=".spec.name"
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 248",message="metadata.name must be at most 248 characters long, to leave room for its Secret's suffix"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.passwordSecretRef) || self.spec.passwordSecretRef.name != self.metadata.name + '-user'",message="is the Secret that the operator writes for this User; keep the password in one of another name",fieldPath=".spec.passwordSecretRef.name"
type User struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec UserSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status UserStatus `json:"status,omitzero"`
}

// UserSpec describes a user.
type UserSpec struct {
	// BrokerRef names the Broker.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name && (has(self.__namespace__) ? self.__namespace__ : '') == (has(oldSelf.__namespace__) ? oldSelf.__namespace__ : '')",message="cannot be changed: nothing moves between brokers, so add a new resource"
	BrokerRef BrokerRef `json:"brokerRef"`

	// Name is the user's name on the broker, in any script. Unset is metadata.name.
	// +optional
	Name ShortString `json:"name,omitempty"`

	// PasswordSecretRef names the password, in a Secret of this namespace. Unset generates one.
	// +optional
	PasswordSecretRef *PasswordSecretRef `json:"passwordSecretRef,omitempty"`

	// Tags give access to the console and the HTTP API.
	// +kubebuilder:validation:MaxItems=4
	// +listType=set
	// +optional
	Tags []UserTag `json:"tags,omitempty"`

	// Permissions say what the user may do, a virtual host each.
	// +kubebuilder:validation:MaxItems=256
	// +listType=map
	// +listMapKey=vhost
	// +optional
	Permissions []Permission `json:"permissions,omitempty"`

	// Limits bound what the user may have open, over all virtual hosts.
	// +optional
	Limits *UserLimits `json:"limits,omitempty"`

	// Transport is what the addresses in its Secret connect by, while the Broker serves both. Unset is the Broker's tls.defaultTransport.
	// +optional
	Transport Transport `json:"transport,omitempty"`
}

// UserLimits bound a user. Unset is no limit, and zero allows nothing.
type UserLimits struct {
	// Connections is the most connections that it may have.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	// +optional
	Connections *int32 `json:"connections,omitempty"`

	// Channels is the most channels that it may have, over all its connections.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	// +optional
	Channels *int32 `json:"channels,omitempty"`
}

// PasswordSecretRef names one key of a Secret.
type PasswordSecretRef struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="must be a Kubernetes name: lowercase letters, digits, dashes and dots"
	Name string `json:"name"`

	// Key is the key that holds the password.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[-._a-zA-Z0-9]+$')",message="must be a key of a Secret: letters, digits, dashes, dots and underscores"
	// +kubebuilder:default=password
	// +optional
	Key string `json:"key,omitempty"`
}

// UserTag is a role in the console and the HTTP API.
// +kubebuilder:validation:Enum=management;policymaker;monitoring;administrator
type UserTag string

// The tags. Monitoring and administrator see every virtual host.
const (
	TagManagement    UserTag = "management"
	TagPolicymaker   UserTag = "policymaker"
	TagMonitoring    UserTag = "monitoring"
	TagAdministrator UserTag = "administrator"
)

// Permission is three unanchored regular expressions over the names of exchanges and queues.
type Permission struct {
	// VHost is the name of the virtual host.
	// +kubebuilder:default="/"
	// +kubebuilder:validation:XValidation:rule="self != ''",message="must not be empty"
	// +optional
	VHost ShortString `json:"vhost,omitempty"`

	// Configure matches the names that the user may declare and delete. Empty allows nothing.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Configure string `json:"configure,omitempty"`

	// Write matches the names that the user may publish to, or bind as a destination. Empty allows nothing.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Write string `json:"write,omitempty"`

	// Read matches the names that the user may consume from, or bind as a source. Empty allows nothing.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Read string `json:"read,omitempty"`

	// Topics narrow write and read to some routing keys. A topic exchange with no entry takes every key.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=exchange
	// +optional
	Topics []TopicPermission `json:"topics,omitempty"`
}

// TopicPermission is two unanchored regular expressions over the routing keys of a topic exchange.
// In them, {username} and {vhost} stand for those names.
type TopicPermission struct {
	// Exchange is the exchange's name on the broker.
	// +kubebuilder:validation:MinLength=1
	Exchange ShortString `json:"exchange"`

	// Write matches the keys that the user may publish with. Empty allows only the empty key.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Write string `json:"write,omitempty"`

	// Read matches the keys that the user may bind with. Empty allows only the empty key.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Read string `json:"read,omitempty"`
}

// UserStatus is the state of a user.
type UserStatus struct {
	TopologyStatus `json:",inline"`

	// Binding names the Secret with the user's credentials, under the keys of the Service Binding specification.
	// +optional
	Binding *SecretName `json:"binding,omitempty"`

	// TunnelImage is what the kubectl plugin runs in this namespace, for someone who may not reach the Broker's pods. It is the operator's image.
	// +optional
	TunnelImage string `json:"tunnelImage,omitempty"`

	// Usage is what the user has open against each of its limits.
	// +listType=map
	// +listMapKey=name
	// +optional
	Usage []Usage `json:"usage,omitempty"`
}

// SecretName names the Secret that the operator writes for the user.
func (u *User) SecretName() string { return u.Name + "-user" }

// BindingData is what its Secret holds. The virtual host is that of the first permission.
func (u *User) BindingData(b *Broker, password string) map[string][]byte {
	home := DefaultVHost
	if len(u.Spec.Permissions) > 0 {
		home = cmp.Or(string(u.Spec.Permissions[0].VHost), DefaultVHost)
	}
	data := b.BindingData(u.AMQPName(), password, home, u.Spec.Transport)
	if len(u.Spec.Tags) > 0 {
		data[KeyHTTPURL] = []byte(b.HTTPURL(u.Spec.Transport))
	}
	return data
}

// UserList is a list of Users.
// +kubebuilder:object:root=true
type UserList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []User `json:"items"`
}

func init() { register(&User{}, &UserList{}) }

// CommonStatus is the part of the status that every kind has.
func (u *User) CommonStatus() *Status { return &u.Status.Status }

// TopologyStatus is the part of the status that every topology kind has.
func (u *User) TopologyStatus() *TopologyStatus { return &u.Status.TopologyStatus }

// BrokerRef names the Broker.
func (u *User) BrokerRef() BrokerRef { return u.Spec.BrokerRef }

// AMQPName is its name on the broker.
func (u *User) AMQPName() string { return cmp.Or(string(u.Spec.Name), u.Name) }
