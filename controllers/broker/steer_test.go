package broker

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestARolloutSteersClientsToUpdatedPods(t *testing.T) {
	selected := func(pods string, ports ...corev1.ContainerPort) string {
		s := sketch(pods)
		for _, slot := range s.active() {
			slot.pod.Labels = map[string]string{appsv1.StatefulSetRevisionLabel: revisionOf(slot.pod.ObjectMeta)}
			slot.pod.Spec.Containers = []corev1.Container{{Ports: ports}}
		}
		return s.clientService().Spec.Selector[appsv1.StatefulSetRevisionLabel]
	}
	for pods, want := range map[string]string{
		"old* old old":  "",
		"old* old- old": "",
		"old* new? old": "",
		"old* new old":  "new",
		"old* new- old": "",
		"old* new new?": "new",
		"new* new new":  "",
	} {
		if got := selected(pods, corev1.ContainerPort{Name: "amqp"}, corev1.ContainerPort{Name: "http"}); got != want {
			t.Errorf("with pods %q the Service selects revision %q, want %q", pods, got, want)
		}
	}
	if got := selected("old* new old", corev1.ContainerPort{Name: "amqps"}); got != "" {
		t.Errorf("the Service selects revision %q, which lacks its ports", got)
	}
}
