package remote

import (
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
)

const (
	tunnelName = "warren-tunnel"
	// tunnelLease is how long a tunnel pod outlives a plugin that was killed, or a laptop that was closed.
	tunnelLease = 45 * time.Second
	// tunnelAfterlife leaves time to read why a tunnel pod failed.
	tunnelAfterlife = 10 * time.Second
)

// tunnelJob runs a pod that passes two ports on to a Broker's Service. The pod has no login, no token and no
// port that another pod could reach, so it gives its namespace nothing that it did not have.
// It is a Job so that Kubernetes deletes it, once the plugin has stopped putting its deadline off.
func tunnelJob(broker *v1alpha1.Broker, image string, secure bool) *batchv1.Job {
	ports := []corev1.ContainerPort{{Name: "amqp", ContainerPort: v1alpha1.PortAMQP}, {Name: "http", ContainerPort: v1alpha1.PortHTTP}}
	if secure {
		ports = []corev1.ContainerPort{{Name: "amqps", ContainerPort: v1alpha1.PortAMQPS}, {Name: "https", ContainerPort: v1alpha1.PortHTTPS}}
	}
	labels := map[string]string{"app.kubernetes.io/name": tunnelName}
	// A quota may demand each of the four.
	resources := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
	}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{GenerateName: tunnelName + "-", Labels: labels},
		Spec: batchv1.JobSpec{
			ActiveDeadlineSeconds:   new(int64(tunnelLease.Seconds())),
			TTLSecondsAfterFinished: new(int32(tunnelAfterlife.Seconds())),
			BackoffLimit:            new(int32(0)),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{
					Containers: []corev1.Container{{
						Name: tunnelName, Image: image, Command: []string{"/warren"}, Ports: ports, Resources: resources,
						Args: []string{"tunnel", "--to=" + broker.ServiceHost(), fmt.Sprintf("--ports=%d,%d", ports[0].ContainerPort, ports[1].ContainerPort)},
						SecurityContext: &corev1.SecurityContext{
							AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
							Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
						},
					}},
					RestartPolicy:                 corev1.RestartPolicyNever,
					AutomountServiceAccountToken:  new(false),
					EnableServiceLinks:            new(false),
					TerminationGracePeriodSeconds: new(int64(1)),
					// The user is the image's, or the one that the cluster assigns.
					SecurityContext: &corev1.PodSecurityContext{
						RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
					},
				},
			},
		},
	}
}
