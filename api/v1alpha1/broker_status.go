package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// ConditionAvailable is true while a Broker has a leader and so serves clients.
// Ready asks more: that every member is in sync and runs the present spec.
const ConditionAvailable = "Available"

// BrokerStatus is a broker as the operator last saw it.
type BrokerStatus struct {
	Status `json:",inline"`

	// Binding names the Secret with the default user's credentials.
	Binding *SecretName `json:"binding,omitempty"`
	// Replicas is the number of pods.
	// +optional
	Replicas int32 `json:"replicas"`
	// ReadyReplicas is the number of members that vote and are in sync.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// Selector is the label selector of the pods.
	Selector string `json:"selector,omitempty"`
	// Group identifies the data that the members share. It changes only if every volume is lost.
	Group string `json:"group,omitempty"`
	// Leader is the pod that leads.
	Leader string `json:"leader,omitempty"`
	// Version is the leader's version of Warren.
	Version string `json:"version,omitempty"`
	// FeatureLevel is the level in force, what it waits for, and what needs a newer image.
	FeatureLevel FeatureLevelStatus `json:"featureLevel,omitzero"`
	// Members has an entry for each pod that should exist.
	// +listType=atomic
	Members []BrokerMember `json:"members,omitempty"`
	// Revision identifies the pod template that all members last ran in good health.
	Revision string `json:"revision,omitempty"`
	// Rollout is set while members are being moved to another pod template.
	Rollout *BrokerRollout `json:"rollout,omitempty"`
	// Alarms say why publishers are blocked.
	// +listType=atomic
	Alarms []string `json:"alarms,omitempty"`
	// Backup is how the scheduled backups have gone.
	Backup *BackupStatus `json:"backup,omitempty"`
	// Restored is the backup that spec.restoreFrom last put into the volumes.
	Restored *BackupRecord `json:"restored,omitempty"`
	// StorageSize is the largest size that a member's volume has, or is on its way to.
	StorageSize *resource.Quantity `json:"storageSize,omitempty"`
	// AssignedIDs says that the pods leave their user and group to the cluster, because it refused the image's and assigns its own.
	AssignedIDs bool `json:"assignedIDs,omitempty"`
	// TLSSecretName is the Secret that the members serve TLS with, once they all do.
	TLSSecretName string `json:"tlsSecretName,omitempty"`
	// CACertificates is the PEM of the authorities by which clients can check the members' certificate, if its Secret has them.
	CACertificates string `json:"caCertificates,omitempty"`
}

// MemberRole is a pod's part in the group.
type MemberRole string

// The roles.
const (
	RoleLeader   MemberRole = "Leader"
	RoleFollower MemberRole = "Follower"
	RoleLearner  MemberRole = "Learner"
)

// BrokerMember is one pod of a Broker.
type BrokerMember struct {
	// Name is the pod's.
	Name string `json:"name"`
	// Role is Leader, Follower or Learner. It is unset before the pod joins, and while there is no leader.
	Role MemberRole `json:"role,omitempty"`
	// Ready says that it votes and is in sync.
	Ready bool `json:"ready"`
	// Lag is the number of committed log entries that it lacks, while it is not in sync.
	Lag int64 `json:"lag,omitempty"`
	// Problem says why it is not ready.
	Problem string `json:"problem,omitempty"`
}

// BrokerRollout is a change of the pods that is under way.
type BrokerRollout struct {
	// Revision identifies the new pod template.
	Revision string `json:"revision"`
	// Updated is the number of pods that have it.
	Updated int32 `json:"updated"`
	// OperatorUpgrade says that the operator changed, not the spec, and that it is
	// this Broker's turn. One Broker at a time has it.
	OperatorUpgrade bool `json:"operatorUpgrade,omitempty"`
}
