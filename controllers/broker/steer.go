package broker

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/controllers/broker/children"
)

// clientService leads only to the updated pods during a rollout, once one of them is ready. A client
// whose pod is replaced then lands on one that will stay. Connections that are open are not affected.
func (s *state) clientService() *corev1.Service {
	service := children.Service(s.broker)
	updated := find(s.active(), func(slot *slot) bool {
		return slot.podReady() && !s.outdated(slot) && hasPorts(slot.pod, service.Spec.Ports)
	})
	if updated == nil || find(s.active(), s.outdated) == nil {
		return service
	}
	if hash := updated.pod.Labels[appsv1.StatefulSetRevisionLabel]; hash != "" {
		service.Spec.Selector[appsv1.StatefulSetRevisionLabel] = hash
	}
	return service
}

// hasPorts is false in a rollout that closes a port, which only the outdated pods can still serve.
func hasPorts(pod *corev1.Pod, ports []corev1.ServicePort) bool {
	var names []string
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			names = append(names, port.Name)
		}
	}
	return !slices.ContainsFunc(ports, func(port corev1.ServicePort) bool { return !slices.Contains(names, port.TargetPort.StrVal) })
}
