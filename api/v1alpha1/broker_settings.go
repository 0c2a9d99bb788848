package v1alpha1

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
)

// The settings have no defaults in the schema. An unset one is left to the broker, and so does not shape the pod.

// BrokerSettings tune the broker.
type BrokerSettings struct {
	// MaxMessageSize is the largest message body: up to 512Mi, and at most half of the memory limit. Unset is 16Mi, or a sixteenth of the memory limit if that is less.
	// +kubebuilder:validation:XValidation:rule="!isQuantity(string(self)) || (!quantity(string(self)).isLessThan(quantity('1')) && !quantity(string(self)).isGreaterThan(quantity('512Mi')))",message="must be from 1 byte to 512Mi"
	MaxMessageSize ByteSize `json:"maxMessageSize,omitempty"`

	// ConsumerTimeout is how long a consumer may hold a message unacknowledged, on queues that do not say. Unset is 30m.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be longer than zero"
	ConsumerTimeout Duration `json:"consumerTimeout,omitempty"`

	// DefaultQueueType is the type of a queue that a client declares with none, unless its virtual host has a default. Unset is classic.
	// +kubebuilder:validation:Enum=quorum;classic
	DefaultQueueType string `json:"defaultQueueType,omitempty"`

	// LogLevel is the least level that is logged. Unset is info.
	// +kubebuilder:validation:Enum=debug;info;warn;error
	LogLevel string `json:"logLevel,omitempty"`

	// QueueMetrics is how many queues have metrics of their own, the deepest first. Unset is 500.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	QueueMetrics int32 `json:"queueMetrics,omitempty"`
}

// TenantLimit bounds what a namespace may use, over all its virtual hosts. An unset limit is none.
type TenantLimit struct {
	// NamespaceSelector selects the namespaces, each of which gets these limits. Unset or {} selects all.
	NamespaceSelector NamespaceSelector `json:"namespaceSelector,omitzero"`

	// Storage is the size of all the messages that are held for it.
	Storage ByteSize `json:"storage,omitempty"`

	// Queues is the number of its queues.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	Queues *int32 `json:"queues,omitempty"`

	// Connections is the number of connections to its virtual hosts.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	Connections *int32 `json:"connections,omitempty"`

	// VirtualHosts is the number of its virtual hosts.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	VirtualHosts *int32 `json:"virtualHosts,omitempty"`
}

// TenantLimit returns the first of spec.tenantLimits that selects a namespace with those labels, or nil.
func (b *Broker) TenantLimit(namespace labels.Labels) (*TenantLimit, error) {
	for i := range b.Spec.TenantLimits {
		limit := &b.Spec.TenantLimits[i]
		selector, err := limit.NamespaceSelector.Selector()
		if err != nil {
			return nil, fmt.Errorf("spec.tenantLimits[%d].namespaceSelector: %w", i, err)
		}
		if selector.Matches(namespace) {
			return limit, nil
		}
	}
	return nil, nil //nolint:nilnil // no limit applies
}

// FeatureLevelPolicy says when a Broker's feature level rises.
// +kubebuilder:validation:Enum=Automatic;Hold;Raise
type FeatureLevelPolicy string

// The feature level policies.
const (
	FeatureLevelAutomatic FeatureLevelPolicy = "Automatic"
	FeatureLevelHold      FeatureLevelPolicy = "Hold"
	FeatureLevelRaise     FeatureLevelPolicy = "Raise"
)

// FeatureLevelStatus says which releases can read a Broker's data.
type FeatureLevelStatus struct {
	// Current is the level in force. An image that supports only a lower one cannot run.
	Current int32 `json:"current,omitempty"`
	// Reason says why the level has not risen to the highest that the image supports.
	Reason string `json:"reason,omitempty"`
	// NeedsNewerImage names the fields of the spec that the image cannot put into effect.
	// +listType=atomic
	NeedsNewerImage []string `json:"needsNewerImage,omitempty"`
	// Images are those that the pods have lately run, the latest last.
	// +listType=atomic
	Images []ImageLevel `json:"images,omitempty"`
}

// ImageLevel is the highest feature level that an image supports.
type ImageLevel struct {
	// Image is the image's name.
	Image string `json:"image"`
	// Level is the highest that it supports.
	Level int32 `json:"level"`
}

// FeatureLevel is the level in force when the operator last looked, or 0 if it has not yet.
func (b *Broker) FeatureLevel() int32 { return b.Status.FeatureLevel.Current }
