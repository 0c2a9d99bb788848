package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions of every kind, as kstatus reads them. Reconciling and Stalled
// are present only while they are true.
const (
	// ConditionReady says that the broker has committed this generation.
	ConditionReady = "Ready"
	// ConditionReconciling says that the operator is at work, or waits for something.
	ConditionReconciling = "Reconciling"
	// ConditionStalled says that a person must act.
	ConditionStalled = "Stalled"
)

// Status is the part of the status that every kind has.
type Status struct {
	// ObservedGeneration is the generation that the conditions describe. It is -1 until the operator has seen the resource.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready, and Reconciling or Stalled while it is false.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SecretName names a Secret in the resource's own namespace.
type SecretName struct {
	// Name is the Secret's name.
	Name string `json:"name"`
}
