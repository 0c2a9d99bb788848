package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// These types are spelled as Kubernetes' own, which bring no validation into a CRD.

// LabelValue is the value of a label.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:XValidation:rule="self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')",message="must be a label's value: letters and digits, with dashes, dots and underscores between them"
type LabelValue string

// Labels are labels by their keys.
// +kubebuilder:validation:MaxProperties=64
// +kubebuilder:validation:XValidation:rule="self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && key.indexOf('/') <= 253)",message="each key must be a label's key, such as team or example.com/team"
type Labels map[string]LabelValue

// Set is the labels as Kubernetes' types hold them.
func (l Labels) Set() labels.Set {
	set := make(labels.Set, len(l))
	for key, value := range l {
		set[key] = string(value)
	}
	return set
}

// LabelSelector selects what meets all of its terms.
// +structType=atomic
type LabelSelector struct {
	// MatchLabels must all be present, with these values.
	MatchLabels Labels `json:"matchLabels,omitempty"`

	// MatchExpressions must all hold.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	MatchExpressions []LabelRequirement `json:"matchExpressions,omitempty"`
}

// LabelRequirement is a condition on one label.
// +kubebuilder:validation:XValidation:rule="(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",message="In and NotIn need values, and Exists and DoesNotExist take none",fieldPath=".values"
type LabelRequirement struct {
	// Key is the label's key.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && self.indexOf('/') <= 253",message="must be a label's key, such as team or example.com/team"
	Key string `json:"key"`

	// Operator is what is asked of the label.
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
	Operator metav1.LabelSelectorOperator `json:"operator"`

	// Values are those for In and NotIn.
	// +kubebuilder:validation:MaxItems=1024
	// +listType=atomic
	Values []LabelValue `json:"values,omitempty"`
}

// Selector matches labels. That of nil matches none.
func (s *LabelSelector) Selector() (labels.Selector, error) {
	if s == nil {
		return labels.Nothing(), nil
	}
	standard := metav1.LabelSelector{MatchLabels: s.MatchLabels.Set()}
	for _, given := range s.MatchExpressions {
		requirement := metav1.LabelSelectorRequirement{Key: given.Key, Operator: given.Operator}
		for _, value := range given.Values {
			requirement.Values = append(requirement.Values, string(value))
		}
		standard.MatchExpressions = append(standard.MatchExpressions, requirement)
	}
	return metav1.LabelSelectorAsSelector(&standard)
}
