package shovel

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/shovel"
)

const (
	// annotationRoutes holds the routes, which the pod is given as an argument too.
	annotationRoutes = "messaging.warren.dev/routes"
	// annotationSecrets holds the versions of the Secrets, so that an edit replaces the pod at once.
	annotationSecrets = "messaging.warren.dev/secrets"
	// maxUnbind bounds the earlier bindings that are remembered.
	maxUnbind = 100
)

// routesOf is what the pod is to do. The earlier routes tell which bindings are to go.
func routesOf(s *v1alpha1.Shovel, earlier []shovel.Route) (routes []shovel.Route) {
	add := func(source shovel.Source, from v1alpha1.ShortString) {
		queue, exchange := s.Spec.Target(from)
		to := shovel.Destination{Queue: string(queue), Exchange: string(exchange), RoutingKey: (*string)(s.Spec.To.RoutingKey)}
		routes = append(routes, shovel.Route{From: source, To: to, UntilEmpty: s.Spec.Until == v1alpha1.UntilEmpty})
	}
	for _, queue := range s.Spec.From.Queues {
		add(shovel.Source{Queue: string(queue)}, queue)
	}
	if s.Spec.From.Exchange == "" {
		return routes
	}
	own := shovel.Source{Queue: s.OwnQueue()}
	for _, key := range s.Spec.From.Keys() {
		own.Bindings = append(own.Bindings, shovel.Binding{Exchange: string(s.Spec.From.Exchange), RoutingKey: string(key)})
	}
	for _, route := range earlier {
		for _, binding := range slices.Concat(route.From.Bindings, route.From.Unbind) {
			if !slices.Contains(own.Bindings, binding) && len(own.Unbind) < maxUnbind {
				own.Unbind = append(own.Unbind, binding)
			}
		}
	}
	add(own, "")
	return routes
}

// lockQueue is the exclusive queue on this Broker by which a pod keeps its replacement waiting. No Shovel's own queue has a colon.
func lockQueue(s *v1alpha1.Shovel) string { return s.OwnQueue() + ":lock" }

// permissionFor is the least that the routes need on this Broker.
func permissionFor(s *v1alpha1.Shovel, routes []shovel.Route) v1alpha1.Permission {
	configure := []string{lockQueue(s)}
	var write, read []string
	for _, route := range routes {
		if s.Spec.From.URISecretRef == nil {
			read = append(read, route.From.Queue)
			for _, binding := range slices.Concat(route.From.Bindings, route.From.Unbind) {
				configure, write, read = append(configure, route.From.Queue), append(write, route.From.Queue), append(read, binding.Exchange)
			}
		}
		if s.Spec.To.URISecretRef == nil {
			write = append(write, route.To.Exchange)
		}
	}
	p := v1alpha1.Permission{VHost: s.Spec.VHost, Configure: exactly(configure), Write: exactly(write), Read: exactly(read)}
	// A message that is put in a queue keeps its exchange, which may be any.
	if slices.Contains(write, "") {
		p.Write = ".*"
	}
	return p
}

// exactly is a pattern for those names, or for all if that would be too long for a User.
func exactly(names []string) string {
	const maxPattern = 1024
	if len(names) == 0 {
		return ""
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for i, name := range names {
		names[i] = regexp.QuoteMeta(name)
	}
	if pattern := "^(" + strings.Join(names, "|") + ")$"; len(pattern) <= maxPattern {
		return pattern
	}
	return ".*"
}

func labelsOf(s *v1alpha1.Shovel) labels.Set {
	return labels.Set{v1alpha1.LabelShovel: s.Name, v1alpha1.LabelManagedBy: v1alpha1.ManagedByOperator, "app.kubernetes.io/name": "warren-shovel"}
}

// end is the Secret with one end's address.
type end struct {
	v1alpha1.URISecretRef
	version string
}

// deploymentSpec runs one pod at a time, since two would share the queues out and lose their order.
func deploymentSpec(s *v1alpha1.Shovel, image string, routes []shovel.Route, from, to end) appsv1.DeploymentSpec {
	encoded, _ := json.Marshal(routes) // They are plain data.
	settings := s.Spec.Pod.DeepCopy()
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      labels.Merge(settings.Labels.Set(), labelsOf(s)),
			Annotations: map[string]string{annotationRoutes: string(encoded), annotationSecrets: from.version + " " + to.version},
		},
		Spec: corev1.PodSpec{
			Containers:                   []corev1.Container{container(s, image, string(encoded))},
			Volumes:                      []corev1.Volume{from.volume("from"), to.volume("to")},
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			// The user is the image's, or the one that the cluster assigns.
			SecurityContext:  &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
			NodeSelector:     settings.NodeSelector.Set(),
			Tolerations:      settings.Tolerations,
			ImagePullSecrets: settings.ImagePullSecrets,
		},
	}
	template.Annotations[children.AnnotationRevision] = children.Digest(template)
	return appsv1.DeploymentSpec{
		Replicas: new(int32(1)), Template: template, RevisionHistoryLimit: new(int32(1)),
		Selector: &metav1.LabelSelector{MatchLabels: labels.Set{v1alpha1.LabelShovel: s.Name}},
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
	}
}

func container(s *v1alpha1.Shovel, image, routes string) corev1.Container {
	lock := "--to-lock="
	if s.Spec.To.URISecretRef != nil {
		lock = "--from-lock="
	}
	return corev1.Container{
		Name: "shovel", Image: image, Command: []string{"/warren-shovel"},
		Args: []string{
			"--from-dir=/etc/warren/from", "--to-dir=/etc/warren/to", fmt.Sprintf("--listen=:%d", v1alpha1.PortMetrics),
			"--name=Shovel " + s.Namespace + "/" + s.Name, "--status-token=" + string(s.UID), lock + lockQueue(s),
			// Kubernetes would expand $(NAME) in a queue's name.
			"--routes=" + strings.ReplaceAll(routes, "$", "$$"),
		},
		Env:   []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: "384MiB"}},
		Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: v1alpha1.PortMetrics, Protocol: corev1.ProtocolTCP}},
		VolumeMounts: []corev1.VolumeMount{
			{Name: "from", MountPath: "/etc/warren/from", ReadOnly: true}, {Name: "to", MountPath: "/etc/warren/to", ReadOnly: true},
		},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")},
		},
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromString("metrics")}},
			PeriodSeconds: 2, TimeoutSeconds: 3, SuccessThreshold: 1, FailureThreshold: 3,
		},
		SecurityContext: children.ContainerSecurityContext(),
	}
}

// volume holds only the address and the authorities, whatever else is in the Secret.
func (e end) volume(name string) corev1.Volume {
	project := func(key, path string, optional bool) corev1.VolumeProjection {
		return corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: e.Name}, Items: []corev1.KeyToPath{{Key: key, Path: path}}, Optional: &optional,
		}}
	}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{project(e.Key, "uri", false), project(v1alpha1.KeyCA, v1alpha1.KeyCA, true)},
	}}}
}
