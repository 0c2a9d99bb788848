package children

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// affinity prefers separate nodes. This is not a second spread constraint because
// the scheduler ignores all of a pod's soft constraints on nodes that lack the
// label of one, and many clusters have no zones.
func affinity(b *v1alpha1.Broker, given *corev1.Affinity) *corev1.Affinity {
	if given == nil {
		given = &corev1.Affinity{}
	}
	if given.PodAntiAffinity == nil {
		given.PodAntiAffinity = &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
				Weight: 100,
				PodAffinityTerm: corev1.PodAffinityTerm{
					TopologyKey:   corev1.LabelHostname,
					LabelSelector: &metav1.LabelSelector{MatchLabels: Selector(b)},
				},
			}},
		}
	}
	return given
}

// spread prefers separate zones. A given constraint with no selector means the Broker's own pods.
func spread(b *v1alpha1.Broker, given []corev1.TopologySpreadConstraint) []corev1.TopologySpreadConstraint {
	if len(given) == 0 {
		given = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway,
		}}
	}
	for i := range given {
		if given[i].LabelSelector == nil {
			given[i].LabelSelector = &metav1.LabelSelector{MatchLabels: Selector(b)}
		}
	}
	return given
}

// resources fills in the defaults, which give way to whatever was set.
func resources(given v1alpha1.BrokerResources) corev1.ResourceRequirements {
	requests, limits := resourceList(given.Requests), resourceList(given.Limits)
	if given.Limits.Memory == nil {
		limit := resource.MustParse("512Mi")
		if requests.Memory().Cmp(limit) > 0 {
			limit = *requests.Memory()
		}
		limits[corev1.ResourceMemory] = limit
	}
	for name, request := range (corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("256Mi"),
	}) {
		if limit, ok := limits[name]; ok && limit.Cmp(request) < 0 {
			request = limit
		}
		if _, ok := requests[name]; !ok {
			requests[name] = request
		}
	}
	return corev1.ResourceRequirements{Requests: requests, Limits: limits}
}

func resourceList(amounts v1alpha1.ResourceAmounts) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]*resource.Quantity{
		corev1.ResourceCPU: amounts.CPU, corev1.ResourceMemory: amounts.Memory, corev1.ResourceEphemeralStorage: amounts.EphemeralStorage,
	} {
		if amount != nil {
			list[name] = amount.DeepCopy()
		}
	}
	return list
}

// Unschedulable is the scheduler's reason for not placing a pod, or "".
func Unschedulable(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return cmp.Or(condition.Message, condition.Reason)
		}
	}
	return ""
}
