package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A LabelSelector in each item of a list would cost more to validate than the API server allows.
// These types have the same fields and lower bounds, which fit a list of 32.

// NamespaceSelector selects the namespaces that meet all of its terms.
// +structType=atomic
type NamespaceSelector struct {
	// MatchLabels must all be present, with these values.
	MatchLabels Labels `json:"matchLabels,omitempty"`

	// MatchExpressions must all hold.
	// +kubebuilder:validation:MaxItems=4
	// +listType=atomic
	MatchExpressions []NamespaceRequirement `json:"matchExpressions,omitempty"`
}

// NamespaceRequirement is a condition on one label of a namespace.
// +kubebuilder:validation:XValidation:rule="(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",message="In and NotIn need values, and Exists and DoesNotExist take none",fieldPath=".values"
type NamespaceRequirement struct {
	// Key is the label's key.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && self.indexOf('/') <= 253",message="must be a label's key, such as team or example.com/team"
	Key string `json:"key"`

	// Operator is what is asked of the label.
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
	Operator metav1.LabelSelectorOperator `json:"operator"`

	// Values are those for In and NotIn.
	// +kubebuilder:validation:MaxItems=128
	// +listType=atomic
	Values []LabelValue `json:"values,omitempty"`
}

// Selector matches a namespace's labels.
func (s NamespaceSelector) Selector() (labels.Selector, error) {
	general := LabelSelector{MatchLabels: s.MatchLabels}
	for _, requirement := range s.MatchExpressions {
		general.MatchExpressions = append(general.MatchExpressions, LabelRequirement(requirement))
	}
	return general.Selector()
}
