package children

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/cert"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
)

const (
	// LabelComponent is BackupJob or RestoreJob, on a Job and its pods. It also names their container.
	LabelComponent = "app.kubernetes.io/component"
	BackupJob      = "backup"
	RestoreJob     = "restore"

	// AnnotationURL is the store that a Job uses.
	AnnotationURL = "messaging.warren.dev/url"

	// keyGoogleCredentials is the key of a store's Secret that holds a service account's key.
	keyGoogleCredentials = "credentials.json"

	store    = "store"
	storeDir = "/var/lib/backups"

	// maxCronJobName is Kubernetes' limit, which leaves room for the time in a Job's name.
	maxCronJobName = 52
)

// CronJobName names the CronJob that takes a Broker's backups.
func CronJobName(b *v1alpha1.Broker) string { return suffixed(b.Name, "-backup") }

// suffixed shortens a name that leaves no room for the suffix, and keeps it distinct with a digest.
func suffixed(name, suffix string) string {
	if len(name+suffix) > maxCronJobName {
		suffix = "-" + Digest(name) + suffix
		name = strings.TrimRight(name[:maxCronJobName-len(suffix)], "-")
	}
	return name + suffix
}

// CronJob takes the backups that spec.backup asks for. Kubernetes runs it, so they go on while the operator is
// down. It logs in as the default user. The credentials are the store's Secret, and are empty if it has none.
// The certificate is the one that the members serve, if any.
func CronJob(b *v1alpha1.Broker, image string, credentials *corev1.Secret, certificate []byte, paused bool) *batchv1.CronJob {
	spec := b.Spec.Backup
	pod, location := jobPod(b, BackupJob, image, spec.BackupStore, credentials)
	c := &pod.Spec.Containers[0]
	c.Env = append(c.Env, loginVariable(b, "USERNAME", corev1.BasicAuthUsernameKey), loginVariable(b, "PASSWORD", corev1.BasicAuthPasswordKey))
	args := []string{"take", "--from=" + memberURLs(b), "--to=" + location, fmt.Sprintf("--keep=%d", spec.Keep)}
	if name := b.Status.TLSSecretName; name != "" {
		// Trusting the members' own certificate works whoever signed it, and whatever it names.
		mount(&pod, secretVolume(serverTLS, name, corev1.TLSCertKey), secretsDir+serverTLS, true)
		args = append(args, "--ca-file="+secretFile(serverTLS, corev1.TLSCertKey), "--server-name="+certifiedName(b, certificate))
	}
	setArguments(&pod, args...)

	timeout, _ := spec.Timeout.Milliseconds() // The schema admits only durations that parse.
	job := batchv1.JobSpec{Template: pod, BackoffLimit: new(int32(3)), ActiveDeadlineSeconds: new(timeout / 1000)}
	return &batchv1.CronJob{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "CronJob"},
		ObjectMeta: objectMeta(b, CronJobName(b)),
		Spec: batchv1.CronJobSpec{
			Schedule: spec.Schedule, TimeZone: new("Etc/UTC"), Suspend: &paused,
			ConcurrencyPolicy:          batchv1.ForbidConcurrent,
			SuccessfulJobsHistoryLimit: new(int32(1)), FailedJobsHistoryLimit: new(int32(1)),
			JobTemplate: batchv1.JobTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{
					Labels:      JobLabels(b, BackupJob),
					Annotations: map[string]string{AnnotationURL: spec.URL, AnnotationRevision: Digest(job)},
				},
				Spec: job,
			},
		},
	}
}

func loginVariable(b *v1alpha1.Broker, name, key string) corev1.EnvVar {
	return corev1.EnvVar{Name: environmentPrefix + name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: b.DefaultUserSecretName()}, Key: key,
	}}}
}

// memberURLs names each member's HTTP API, so that the backup can be taken from a follower.
func memberURLs(b *v1alpha1.Broker) string {
	scheme, port := "http", v1alpha1.PortHTTP
	if b.Status.TLSSecretName != "" {
		scheme, port = "https", v1alpha1.PortHTTPS
	}
	var urls []string
	for ordinal := range int(b.Spec.Replicas) {
		urls = append(urls, fmt.Sprintf("%s://%s.%s:%d", scheme, b.PodName(ordinal), b.NodesHost(), port))
	}
	return strings.Join(urls, ",")
}

// certifiedName is a name that the certificate is good for, and the Service's if it can be.
func certifiedName(b *v1alpha1.Broker, certificate []byte) string {
	chain, err := cert.ParseCertsPEM(certificate)
	switch {
	case err != nil || chain[0].VerifyHostname(b.ServiceHost()) == nil:
	case len(chain[0].DNSNames) > 0:
		return strings.Replace(chain[0].DNSNames[0], "*", b.Name, 1)
	case len(chain[0].IPAddresses) > 0:
		return chain[0].IPAddresses[0].String()
	}
	return b.ServiceHost()
}

// Restore writes the backup that spec.restoreFrom names to the first member's volume. Its name
// changes with the attempt, and with its pod, since a Job cannot be edited.
func Restore(b *v1alpha1.Broker, image string, credentials *corev1.Secret, attempt string) *batchv1.Job {
	spec := b.Spec.RestoreFrom
	pod, location := jobPod(b, RestoreJob, image, spec.BackupStore, credentials)
	mount(&pod, claimVolume(v1alpha1.DataVolume, b.ClaimName(0)), dataDir, false)
	setArguments(&pod, "restore", "--from="+location, "--name="+spec.Name, "--data-dir="+dataDir+"/data", "--if-empty")

	job := &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: objectMeta(b, suffixed(b.Name, "-restore")+"-"+Digest([]any{pod, attempt})[:8]),
		Spec: batchv1.JobSpec{
			Template: pod,
			// With Kubernetes' backoff, a store that is out of reach is tried for about half an hour.
			BackoffLimit: new(int32(10)),
			PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
				Action:      batchv1.PodFailurePolicyActionFailJob,
				OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpIn, Values: []int32{control.BackupMisused, control.BackupRefused}},
			}}},
		},
	}
	job.Labels = JobLabels(b, RestoreJob)
	job.Annotations = map[string]string{AnnotationURL: spec.URL}
	return job
}

// JobLabels are on a Broker's Jobs of one kind.
func JobLabels(b *v1alpha1.Broker, kind string) map[string]string {
	return labels.Merge(Labels(b), labels.Set{LabelComponent: kind})
}

// JobPodLabels are on the pods of those Jobs.
func JobPodLabels(b *v1alpha1.Broker, kind string) map[string]string {
	return map[string]string{
		v1alpha1.LabelBackup:     b.Name,
		v1alpha1.LabelManagedBy:  v1alpha1.ManagedByOperator,
		LabelComponent:           kind,
		"app.kubernetes.io/name": "warren-backup",
	}
}

// jobPod returns a pod that can reach a store, and the store's URL as that pod sees it.
// It runs as the members' user and on their nodes, so that it can use their volumes.
func jobPod(b *v1alpha1.Broker, kind, image string, from v1alpha1.BackupStore, credentials *corev1.Secret) (pod corev1.PodTemplateSpec, location string) {
	members := podSettings(b)
	c := corev1.Container{
		Name: kind, Image: image, Command: []string{"/warren-backup"},
		Resources: resources(from.Pod.Resources), SecurityContext: ContainerSecurityContext(),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	c.Env = []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: fmt.Sprint(c.Resources.Limits.Memory().Value() / 4 * 3)}}
	if from.SecretName != "" {
		c.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: from.SecretName}}}}
	}
	var files []string
	if len(credentials.Data[keyGoogleCredentials]) > 0 {
		files = append(files, keyGoogleCredentials)
		c.Env = append(c.Env, corev1.EnvVar{Name: "GOOGLE_APPLICATION_CREDENTIALS", Value: secretFile(store, keyGoogleCredentials)})
	}
	if len(credentials.Data[v1alpha1.KeyCA]) > 0 {
		files = append(files, v1alpha1.KeyCA)
		c.Env = append(c.Env, corev1.EnvVar{Name: "SSL_CERT_FILE", Value: secretFile(store, v1alpha1.KeyCA)})
	}

	pod = corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(from.Pod.Labels.Set(), JobPodLabels(b, kind)), Annotations: from.Pod.Annotations},
		Spec: corev1.PodSpec{
			Containers:                   []corev1.Container{c},
			RestartPolicy:                corev1.RestartPolicyNever,
			ServiceAccountName:           cmp.Or(from.Pod.ServiceAccountName, members.ServiceAccountName),
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			SecurityContext:              securityContext(members.SecurityContext),
			NodeSelector:                 members.NodeSelector.Set(),
			Tolerations:                  members.Tolerations,
			ImagePullSecrets:             members.ImagePullSecrets,
		},
	}
	if members.Affinity != nil {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: members.Affinity.NodeAffinity}
	}
	if len(files) > 0 {
		mount(&pod, secretVolume(store, from.SecretName, files...), secretsDir+store, true)
	}
	claim, folder := from.Claim()
	if claim == "" {
		return pod, from.URL
	}
	mount(&pod, claimVolume("backups", claim), storeDir, kind == RestoreJob)
	return pod, path.Join(storeDir, folder)
}

// setArguments doubles each dollar, or Kubernetes would expand $(NAME) in a URL to a credential, which errors then quote.
func setArguments(pod *corev1.PodTemplateSpec, args ...string) {
	c := &pod.Spec.Containers[0]
	for _, arg := range append(args, "--result-file="+corev1.TerminationMessagePathDefault) {
		c.Args = append(c.Args, strings.ReplaceAll(arg, "$", "$$"))
	}
}

func claimVolume(name, claim string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}
}

func mount(pod *corev1.PodTemplateSpec, volume corev1.Volume, at string, readOnly bool) {
	c := &pod.Spec.Containers[0]
	pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: at, ReadOnly: readOnly})
}
