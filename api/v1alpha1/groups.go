package v1alpha1

// GroupBy says where a message's key is: routingKey, or header:NAME.
// +kubebuilder:validation:MaxLength=255
// +kubebuilder:validation:XValidation:rule="size(bytes(self)) <= 255",message="must be at most 255 bytes long"
// +kubebuilder:validation:XValidation:rule="self == 'routingKey' || self.startsWith('header:') && size(self) > 7 && self.substring(7) == self.substring(7).trim()",message="must be routingKey or header:NAME"
type GroupBy string
