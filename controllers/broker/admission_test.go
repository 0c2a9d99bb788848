package broker_test

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
)

func TestAPodThatWouldBeRefusedCostsALoneBrokerNothing(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{pod: {priorityClassName: absent}}")
	s.awaitCondition(v1alpha1.ConditionStalled, "PodRefused", "no PriorityClass with name absent")
	statuses, err := api.Watch(t.Context(), &v1alpha1.BrokerList{}, client.InNamespace(s.Namespace))
	s.Must(err)
	s.apply("{}")
	corrected := s.awaitReady().Generation
	t.Log("the corrected spec is never said to be refused, which would fail a deployment tool's wait")
	for event := range statuses.ResultChan() {
		b := event.Object.(*v1alpha1.Broker)
		if b.Generation == corrected && says(b, v1alpha1.ConditionStalled, "PodRefused", "") {
			t.Errorf("the status was %+v", b.Status.Conditions)
		}
		if says(b, v1alpha1.ConditionReady, "Running", "") {
			break
		}
	}
	statuses.Stop()
	before := s.pods()

	s.apply("{pod: {priorityClassName: absent}}")
	if b := s.awaitCondition(v1alpha1.ConditionStalled, "PodRefused", "no pod is replaced"); !b.Available() || !maps.Equal(s.pods(), before) {
		t.Errorf("the pods went from %v to %v", before, s.pods())
	}
	t.Log("a pod that is evicted meanwhile comes back")
	s.replacePod("main-0")
	s.awaitLogin()
}

func TestAQuotaIsJudgedWithoutThePodThatGoes(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{}")
	s.awaitReady()
	before := s.pods()

	// No quota controller runs here, so the test keeps the quota's status.
	memory := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceLimitsMemory: resource.MustParse(amount)}
	}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "team"}, Spec: corev1.ResourceQuotaSpec{Hard: memory("1Gi")}}
	s.Must(api.Create(t.Context(), quota))
	quota.Status = corev1.ResourceQuotaStatus{Hard: memory("1Gi"), Used: memory("512Mi")}
	s.Must(api.Status().Update(t.Context(), quota))

	s.apply("{resources: {limits: {memory: 1025Mi}}}")
	s.awaitCondition(v1alpha1.ConditionStalled, "PodRefused", "exceeded quota: team")
	if !maps.Equal(s.pods(), before) {
		t.Error("the pod was replaced")
	}
	s.apply("{resources: {limits: {memory: 1Gi}}}")
	awaitGone[corev1.Pod](s, "main-0")

	t.Log("the quota stays as full as it was, as if another pod had taken the room")
	s.awaitCondition(v1alpha1.ConditionStalled, "PodRefused", "refuses to create pod main-0")
	s.Must(api.Delete(t.Context(), quota))
	s.awaitReady()
}
