package children

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
)

const (
	// AnnotationRevision is a digest of a pod's template. A pod with another is due for replacement.
	AnnotationRevision = "messaging.warren.dev/revision"
	// AnnotationSpec is a digest of the part of the spec that shaped the pod. If
	// only the revision differs, it is the operator that changed.
	AnnotationSpec = "messaging.warren.dev/spec"

	// Container names the broker's container.
	Container = "broker"

	// user is the image's user and group.
	user = 65532

	dataDir     = "/var/lib/warren"
	secretsDir  = "/etc/warren/"
	operator    = "operator"
	defaultUser = "default-user"
	serverTLS   = "tls"
	clientCA    = "client-ca"
)

// PodTemplate is a member's pod. It does not depend on the number of members,
// so scaling restarts none. The environment is that of Environment, or of an earlier template.
func PodTemplate(b *v1alpha1.Broker, image string, environment []corev1.EnvVar) corev1.PodTemplateSpec {
	settings := podSettings(b)
	served := b.Spec.TLS
	served.DefaultTransport = "" // It shapes only Secrets.
	volumes := secretVolumes(b)
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels: labels.Merge(settings.Labels.Set(), Labels(b)),
			Annotations: labels.Merge(settings.Annotations, map[string]string{
				AnnotationSpec: Digest(v1alpha1.BrokerSpec{
					Image: b.Spec.Image, Resources: b.Spec.Resources, TLS: served, Pod: *settings,
					Settings: v1alpha1.BrokerSettings{MaxMessageSize: b.Spec.Settings.MaxMessageSize, LogLevel: b.Spec.Settings.LogLevel},
				}),
			}),
		},
		Spec: corev1.PodSpec{
			Containers:                    []corev1.Container{container(b, image, environment, volumes)},
			Volumes:                       volumes,
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			TerminationGracePeriodSeconds: new(int64(30)),
			SecurityContext:               securityContext(settings.SecurityContext),
			ServiceAccountName:            settings.ServiceAccountName,
			NodeSelector:                  settings.NodeSelector.Set(),
			Affinity:                      affinity(b, settings.Affinity),
			TopologySpreadConstraints:     spread(b, settings.TopologySpreadConstraints),
			Tolerations:                   settings.Tolerations,
			PriorityClassName:             settings.PriorityClassName,
			ImagePullSecrets:              settings.ImagePullSecrets,
		},
	}
	template.Annotations[AnnotationRevision] = Digest(template)
	// A stop takes up to 2 s for the hook, 30 s to copy transient messages, and 20 s to hand over and let clients go.
	// That is left out of the revision, or every Broker that is pinned to the first release would be restarted for it.
	template.Spec.TerminationGracePeriodSeconds = new(int64(60))
	return template
}

// podSettings is a copy of spec.pod that leaves the user and group to a cluster which assigns its own.
func podSettings(b *v1alpha1.Broker) *v1alpha1.BrokerPod {
	settings := b.Spec.Pod.DeepCopy()
	if settings.SecurityContext == nil && b.Status.AssignedIDs {
		settings.SecurityContext = &corev1.PodSecurityContext{}
	}
	return settings
}

// securityContext fills in what the restricted Pod Security level needs, and the image's own ids if none is given.
func securityContext(given *corev1.PodSecurityContext) *corev1.PodSecurityContext {
	if given == nil {
		given = &corev1.PodSecurityContext{RunAsUser: new(int64(user)), RunAsGroup: new(int64(user)), FSGroup: new(int64(user))}
	}
	given.RunAsNonRoot = cmp.Or(given.RunAsNonRoot, new(true))
	given.FSGroupChangePolicy = cmp.Or(given.FSGroupChangePolicy, new(corev1.FSGroupChangeOnRootMismatch))
	given.SeccompProfile = cmp.Or(given.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	return given
}

// ContainerSecurityContext is what the restricted Pod Security level needs of a container, with a read-only root.
func ContainerSecurityContext() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}

func container(b *v1alpha1.Broker, image string, environment []corev1.EnvVar, secrets []corev1.Volume) corev1.Container {
	c := corev1.Container{
		Name:    Container,
		Image:   image,
		Command: []string{"/warren"},
		Env: append([]corev1.EnvVar{{Name: "POD_NAME", ValueFrom: &corev1.EnvVarSource{
			FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"},
		}}}, environment...),
		Resources:    resources(b.Spec.Resources),
		VolumeMounts: []corev1.VolumeMount{{Name: v1alpha1.DataVolume, MountPath: dataDir}},
		// Recovery may take up to an hour before the broker counts as hung.
		StartupProbe:   probe(control.HealthPath, 1, 3600),
		LivenessProbe:  probe(control.HealthPath, 10, 6),
		ReadinessProbe: probe(control.ReadyPath, 1, 5),
		// The Service drops the pod first, so that the clients it closes do not dial it again.
		Lifecycle:       &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 2}}},
		SecurityContext: ContainerSecurityContext(),
		// Why a broker refuses to start then shows in the Broker's status.
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	c.Args = arguments(b, c.Resources.Limits.Memory().Value())
	for _, p := range append(clientPorts(!b.Spec.TLS.Required, b.Spec.TLS.SecretName != ""), metricsPort, clusterPort) {
		c.Ports = append(c.Ports, corev1.ContainerPort{Name: p.name, ContainerPort: p.number, Protocol: corev1.ProtocolTCP})
		c.Args = append(c.Args, fmt.Sprintf("--%s-listen=:%d", p.name, p.number))
	}
	for _, volume := range secrets {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: secretsDir + volume.Name, ReadOnly: true})
	}
	return c
}

// arguments never include --cluster-bootstrap: an empty pod waits to be let into
// a group, or for the operator's grant.
func arguments(b *v1alpha1.Broker, memoryLimit int64) []string {
	args := []string{
		"serve",
		// A subfolder, because the volume's root may hold lost+found.
		"--data-dir=" + dataDir + "/data",
		"--log-format=json",
		fmt.Sprintf("--memory-limit=%dMiB", memoryLimit>>20),
		"--operator-password-file=" + secretFile(operator, v1alpha1.KeyOperatorPassword),
		"--default-user-dir=" + secretsDir + defaultUser,
		"--cluster-secret-file=" + secretFile(operator, v1alpha1.KeyClusterSecret),
		"--cluster-advertise=" + b.PeerAddress("$(POD_NAME)"),
		fmt.Sprintf("--cluster-peers=%s:%d", b.NodesHost(), v1alpha1.PortCluster),
	}
	if b.Spec.TLS.SecretName != "" {
		args = append(args,
			"--tls-cert-file="+secretFile(serverTLS, corev1.TLSCertKey),
			"--tls-key-file="+secretFile(serverTLS, corev1.TLSPrivateKeyKey))
	}
	if b.Spec.TLS.Required {
		args = append(args, "--amqp-listen=", "--http-listen=")
	}
	if b.Spec.TLS.ClientCASecretName != "" {
		args = append(args, "--tls-client-ca-file="+secretFile(clientCA, v1alpha1.KeyCA))
	}
	return append(args, settingFlags(b.Spec.Settings)...)
}

func secretFile(volume, key string) string { return secretsDir + volume + "/" + key }

func secretVolumes(b *v1alpha1.Broker) []corev1.Volume {
	volumes := []corev1.Volume{
		secretVolume(operator, b.OperatorSecretName(), v1alpha1.KeyOperatorPassword, v1alpha1.KeyClusterSecret),
		secretVolume(defaultUser, b.DefaultUserSecretName(), corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey),
		secretVolume(serverTLS, b.Spec.TLS.SecretName, corev1.TLSCertKey, corev1.TLSPrivateKeyKey),
		secretVolume(clientCA, b.Spec.TLS.ClientCASecretName, v1alpha1.KeyCA),
	}
	return slices.DeleteFunc(volumes, func(v corev1.Volume) bool { return v.Secret.SecretName == "" })
}

// secretVolume mounts only the keys named: a CA's Secret may also hold its private key.
func secretVolume(name, secret string, keys ...string) corev1.Volume {
	source := &corev1.SecretVolumeSource{SecretName: secret, DefaultMode: new(int32(0o440))}
	for _, key := range keys {
		source.Items = append(source.Items, corev1.KeyToPath{Key: key, Path: key})
	}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: source}}
}

// TLSSecretOf names the Secret that a pod serves TLS with, if any.
func TLSSecretOf(pod *corev1.Pod) string {
	for _, volume := range pod.Spec.Volumes {
		if volume.Name == serverTLS && volume.Secret != nil {
			return volume.Secret.SecretName
		}
	}
	return ""
}

func probe(path string, periodSeconds, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString(metricsPort.name)}},
		PeriodSeconds:    periodSeconds,
		TimeoutSeconds:   3,
		FailureThreshold: failures,
	}
}
