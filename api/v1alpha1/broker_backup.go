package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionBackedUp is true while a Broker's last scheduled backup succeeded. It has no bearing on Ready.
const ConditionBackedUp = "BackedUp"

// LabelBackup holds a Broker's name on the pods that back it up or restore it. They
// cannot have LabelBroker, by which its Services and its StatefulSet select members.
const LabelBackup = "messaging.warren.dev/backup"

// BackupStore is where backups are kept, and how a Job reaches them.
type BackupStore struct {
	// URL is s3://BUCKET/FOLDER, gs://BUCKET/FOLDER, azblob://CONTAINER/FOLDER, or pvc://CLAIM/FOLDER for a volume in this namespace.
	// A query sets options, such as ?region=eu-west-1 or ?endpoint=https://minio.example.com&use_path_style=true.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^(s3|gs|azblob|pvc)://[A-Za-z0-9][-_.A-Za-z0-9]*([/?][^[:space:][:cntrl:]#]*)?$')",message="must be s3://BUCKET/FOLDER, gs://BUCKET/FOLDER, azblob://CONTAINER/FOLDER or pvc://CLAIM/FOLDER, with no spaces; credentials go in secretName"
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('pvc://') || self.matches('^pvc://[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?(/[-_A-Za-z0-9][-_.A-Za-z0-9]*)*/?$')",message="must be pvc://CLAIM or pvc://CLAIM/FOLDER, with a folder of letters, digits, dashes, dots and underscores"
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('pvc://warren-data-')",message="must not be a member's own volume"
	URL string `json:"url"`

	// SecretName names a Secret whose keys become the Job's environment, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
	// Its credentials.json is a Google service account's key, and its ca.crt is trusted. Workload identity and volumes need none.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be a Kubernetes name: lowercase letters, digits, dashes and dots"
	SecretName string `json:"secretName,omitempty"`

	// Pod is what the Job's pod does not take from spec.pod.
	Pod BackupPod `json:"pod,omitzero"`
}

// Claim returns the claim and the folder in it that a pvc:// URL names. For any other, claim is empty.
func (s BackupStore) Claim() (claim, folder string) {
	path, found := strings.CutPrefix(s.URL, "pvc://")
	if found {
		claim, folder, _ = strings.Cut(path, "/")
	}
	return claim, folder
}

// BackupPod is what may be set on the pod of a backup or a restore.
type BackupPod struct {
	// ServiceAccountName is the pod's, for workload identity. Unset is that of spec.pod. It gets no token for Kubernetes' API.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')",message="must be a Kubernetes name: lowercase letters, digits, dashes and dots"
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// Labels are added to the pod. The operator's own labels win.
	// +kubebuilder:validation:XValidation:rule="!('messaging.warren.dev/broker' in self)",message="must not have messaging.warren.dev/broker, which would make the pod a member"
	Labels Labels `json:"labels,omitempty"`

	// Annotations are added to the pod.
	// +kubebuilder:validation:MaxProperties=64
	Annotations map[string]string `json:"annotations,omitempty"`

	// Resources are the pod's. The defaults are those of a member.
	Resources BrokerResources `json:"resources,omitzero"`
}

// BrokerBackup schedules backups.
type BrokerBackup struct {
	BackupStore `json:",inline"`

	// Schedule is in cron's five fields, or is @hourly, @daily, @weekly or @monthly. Times are in UTC.
	// +kubebuilder:default="0 * * * *"
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self in ['@hourly', '@daily', '@midnight', '@weekly', '@monthly'] || self.matches('^[^ ]+( [^ ]+){4}$')",message="must be cron's five fields (minute, hour, day, month and weekday) with one space between them, such as '0 * * * *', or @hourly, @daily, @weekly or @monthly"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^ ]+( [^ ]+){4}$') || self.matches('^(?i)([*?]|[0-5]?[0-9](-[0-5]?[0-9])?)(/[1-9][0-9]?)?(,([*?]|[0-5]?[0-9](-[0-5]?[0-9])?)(/[1-9][0-9]?)?)*( |$)')",message="its minute must be from 0 to 59"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^ ]+( [^ ]+){4}$') || self.matches('^(?i)([^ ]+ ){1}([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?(,([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)*( |$)')",message="its hour must be from 0 to 23"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^ ]+( [^ ]+){4}$') || self.matches('^(?i)([^ ]+ ){2}([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?)*( |$)')",message="its day must be from 1 to 31"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^ ]+( [^ ]+){4}$') || self.matches('^(?i)([^ ]+ ){3}([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?)*( |$)')",message="its month must be from 1 to 12, or a name such as jan"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^ ]+( [^ ]+){4}$') || self.matches('^(?i)([^ ]+ ){4}([*?]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?(,([*?]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?)*( |$)')",message="its weekday must be from 0 (Sunday) to 6, or a name such as mon"
	Schedule string `json:"schedule,omitempty"`

	// Keep is how many backups of this Broker's data are kept. Those of an earlier Broker at the same URL are never pruned.
	// +kubebuilder:default=48
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	Keep int32 `json:"keep,omitempty"`

	// Timeout is how long a backup may take, with its retries, before it gives way to the next.
	// +kubebuilder:default="6h"
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9][0-9]*(d|h|s|m([^s]|$))')",message="must be at least 1s"
	Timeout Duration `json:"timeout,omitempty"`
}

// BrokerRestore names the backup that a Broker with no data starts from.
type BrokerRestore struct {
	BackupStore `json:",inline"`

	// Name is the backup's, or latest for the newest complete one.
	// +kubebuilder:default=latest
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9][-_.:A-Za-z0-9]*$')",message="must be a backup's name, or latest"
	Name string `json:"name,omitempty"`
}

// BackupStatus is how the scheduled backups have gone.
type BackupStatus struct {
	// Since is when the operator first saw spec.backup.
	Since metav1.Time `json:"since"`
	// LastSuccess is the newest backup that a Job completed.
	LastSuccess *BackupRecord `json:"lastSuccess,omitempty"`
	// LastFailure is the newest attempt that failed. It stays after a success.
	LastFailure *BackupFailure `json:"lastFailure,omitempty"`
	// Due is the schedule's first time after the last success. It is in the past while a backup runs, or fails.
	Due *metav1.Time `json:"due,omitempty"`
}

// BackupRecord is a backup that a Job took or restored.
type BackupRecord struct {
	// Name is the backup's, as spec.restoreFrom takes it.
	Name string `json:"name,omitempty"`
	// URL is where it is kept.
	URL string `json:"url"`
	// Time is when the Job finished.
	Time metav1.Time `json:"time"`
	// Messages is how many it holds.
	Messages int64 `json:"messages,omitempty"`
	// Warning is what went wrong without spoiling it, such as the pruning of older ones.
	Warning string `json:"warning,omitempty"`
}

// BackupFailure is an attempt at a backup that failed.
type BackupFailure struct {
	// Job is the Job that made it.
	Job string `json:"job"`
	// Time is when it ended.
	Time metav1.Time `json:"time"`
	// Message says why.
	Message string `json:"message"`
}
