package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// BrokerRef names a Broker.
type BrokerRef struct {
	// Name is the Broker's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="must be a Kubernetes name: lowercase letters, digits, dashes and dots"
	Name string `json:"name"`

	// Namespace is the Broker's namespace. Unset is the resource's own.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$')",message="must be a namespace's name: lowercase letters, digits and dashes"
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// From resolves the reference of a resource in that namespace.
func (r BrokerRef) From(namespace string) types.NamespacedName {
	if r.Namespace != "" {
		namespace = r.Namespace
	}
	return types.NamespacedName{Namespace: namespace, Name: r.Name}
}

// ShortString is an AMQP name or routing key: any text of up to 255 bytes.
// +kubebuilder:validation:MaxLength=255
// +kubebuilder:validation:XValidation:rule="size(bytes(self)) <= 255",message="must be at most 255 bytes long"
type ShortString string

// DefaultVHost is the virtual host that every broker has.
const DefaultVHost = "/"

// DeletionPolicy says what becomes of the object on the broker when its resource is deleted.
type DeletionPolicy string

// The deletion policies.
const (
	// DeletionIfEmpty deletes the object unless it holds messages, and otherwise releases it.
	DeletionIfEmpty DeletionPolicy = "IfEmpty"
	// DeletionDelete deletes the object with whatever it holds.
	DeletionDelete DeletionPolicy = "Delete"
	// DeletionRetain releases the object: it stays, and clients may delete it.
	DeletionRetain DeletionPolicy = "Retain"
)

// TopologyStatus is the status of a resource that is declared on a broker.
type TopologyStatus struct {
	Status `json:",inline"`

	// Declared says that an external broker has accepted this resource. Such a broker keeps no record of owners itself.
	// +optional
	Declared bool `json:"declared,omitempty"`

	// SharedBy is the namespace whose virtual host it was declared in, if that is another's.
	// +optional
	SharedBy string `json:"sharedBy,omitempty"`
}

// EffectiveSetting is one setting that is in force on a queue or an exchange.
type EffectiveSetting struct {
	// Name is the setting's key in a policy, such as max-length.
	Name string `json:"name"`

	// Value is as the broker has it: durations are milliseconds, and sizes are bytes.
	Value string `json:"value"`

	// Source is Manifest, Policy or EnforcedPolicy, or Default for what the broker supplies.
	Source SettingSource `json:"source"`

	// Policy is the name on the broker of the policy that it came from.
	// +optional
	Policy string `json:"policy,omitempty"`
}

// SettingSource is where an effective setting came from.
type SettingSource string

// The sources of a setting.
const (
	SourceManifest       SettingSource = "Manifest"
	SourcePolicy         SettingSource = "Policy"
	SourceEnforcedPolicy SettingSource = "EnforcedPolicy"
	SourceDefault        SettingSource = "Default"
)

// Usage is how much of one limit is used.
type Usage struct {
	// Name is the limit's field, such as storage or connections.
	Name string `json:"name"`

	// Used is a count, or bytes for storage.
	Used int64 `json:"used"`

	// Limit is in the same unit.
	Limit int64 `json:"limit"`
}
