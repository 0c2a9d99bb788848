package broker_test

import (
	"fmt"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/test/traffic"
)

func (s *site) hold(pod string) {
	s.Helper()
	s.Kubectl("", "patch", "pod", pod, "--patch", `{"metadata": {"finalizers": ["test.warren.dev/hold"]}}`)
}

func (s *site) letGo(pod string) {
	s.Helper()
	s.Kubectl("", "patch", "pod", pod, "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
}

func (s *site) scale(replicas int) {
	s.Helper()
	s.Kubectl("", "scale", "broker/main", fmt.Sprint("--replicas=", replicas))
	if b := s.awaitReady(); int(b.Status.ReadyReplicas) != replicas || int(b.Status.Replicas) != replicas || len(b.Status.Members) != replicas {
		s.Fatalf("Ready at %d replicas with status %+v", replicas, b.Status)
	}
}

func TestScalingLosesNothingAndRestartsNoPod(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.apply("{}")
	group, first := s.awaitReady().Status.Group, s.pods()
	load := traffic.Start(t, s.connect)

	s.scale(7)
	s.scale(5)
	s.Must(op.Stop())
	s.startCrashingOperator(firstImage)
	s.scale(1)
	awaitGone[corev1.PersistentVolumeClaim](s, "warren-data-main-1")
	s.scale(3)
	load.Verify()
	if s.pods()["main-0"] != first["main-0"] || s.awaitReady().Status.Group != group {
		t.Error("pod 0 was restarted, or the group replaced")
	}
}

func TestAStaleVolumeFromAnEarlierSizeDoesNoHarm(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.apply("{replicas: 3}")
	s.awaitReady()
	load := traffic.Start(t, s.connect)

	stale := get[corev1.PersistentVolumeClaim](s, "warren-data-main-2").UID
	op.keepClaims.Store(true)
	s.scale(1)
	load.AwaitConfirms()
	s.scale(3)
	load.Verify()
	if get[corev1.PersistentVolumeClaim](s, "warren-data-main-2").UID != stale {
		t.Error("the test did not keep the stale volume")
	}
}

func TestAMissingMemberIsNamedAndHoldsUpScalingDown(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{replicas: 3}")
	s.awaitReady()
	load := traffic.Start(t, s.connect)

	s.hold("main-0")
	s.Kubectl("", "delete", "pod", "main-0", "--wait=false")
	await(s, "main", "to name the member", func(b *v1alpha1.Broker) bool {
		return says(b, v1alpha1.ConditionReconciling, "MemberMissing", "pod main-0 is terminating") && b.Available() && b.Status.ReadyReplicas == 2
	})
	s.apply("{replicas: 1}")
	s.awaitCondition(v1alpha1.ConditionReconciling, "Scaling", "no member is removed")
	load.AwaitConfirms()
	s.letGo("main-0")
	s.awaitReady()
	load.Verify()
}

func TestAFrozenLeaderIsReplacedInStatus(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{replicas: 3}")
	old := s.awaitReady().Status.Leader
	s.Must(cluster.Signal(s.Namespace, old, syscall.SIGSTOP))
	await(s, "main", "to have another leader", func(b *v1alpha1.Broker) bool { return b.Available() && b.Status.Leader != old })
	s.Must(cluster.Signal(s.Namespace, old, syscall.SIGCONT))
	s.awaitReady()
}

func TestAnEmptyFirstPodNeverStartsASecondGroup(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.apply("{replicas: 3}")
	group := s.awaitReady().Status.Group
	load := traffic.Start(t, s.connect)

	t.Log("the Broker and pod 0's volume are deleted, and the pods that have data cannot come back yet")
	s.hold("main-1")
	s.hold("main-2")
	s.Kubectl("", "delete", "broker/main", "pvc/warren-data-main-0")
	awaitGone[appsv1.StatefulSet](s, "main")
	// While they stop, the two are still a majority.
	s.Kubectl("", "wait", "pod/main-1", "pod/main-2", "--timeout=2m", "--for=jsonpath={.status.containerStatuses[0].state.terminated.reason}=Completed")
	s.apply("{}")
	await(s, "main", "to have heard from pod 0", func(b *v1alpha1.Broker) bool {
		return len(b.Status.Members) == 3 && b.Status.Members[0].Problem == "pod main-0 knows no leader"
	})
	s.awaitSurveys(op, 4)
	if b := get[v1alpha1.Broker](s, "main"); b.Available() || b.Status.Group != "" {
		t.Fatalf("a second group has started: %+v", b.Status)
	}

	s.letGo("main-1")
	s.letGo("main-2")
	if b := s.awaitReady(); b.Status.Group != group || b.Status.Replicas != 1 {
		t.Errorf("want one member of group %s, got %+v", group, b.Status)
	}
	load.Verify()
}

func TestOneVolumeOfAGroupAsksToBeRecovered(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{replicas: 3}")
	s.awaitReady()
	s.Kubectl("", "delete", "broker/main", "pvc/warren-data-main-1", "pvc/warren-data-main-2")
	awaitGone[appsv1.StatefulSet](s, "main")
	s.apply("{replicas: 3}")
	s.awaitCondition(v1alpha1.ConditionReconciling, "Starting", "warren recover")
}

func TestALoneBrokerThatLosesItsVolumeStartsAgainAndSaysSo(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{}")
	group := s.awaitReady().Status.Group
	s.Kubectl("", "delete", "pvc/warren-data-main-0", "--wait=false")
	s.awaitCondition(v1alpha1.ConditionStalled, "VolumeDeleting", "warren-data-main-0")
	s.Kubectl("", "delete", "pod/main-0", "--wait=false")
	await(s, "main", "to have a new group", func(b *v1alpha1.Broker) bool { return b.Status.Group != group })
	s.AwaitWarning("Broker/main", "GroupReplaced")
	s.awaitReady()
}

func TestDeletingTheStatefulSetKeepsTheGroup(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{replicas: 3, storage: {deletionPolicy: Delete}}")
	s.awaitReady()
	load, before := traffic.Start(t, s.connect), s.pods()
	s.Kubectl("", "delete", "statefulset", "main")
	for name, uid := range before {
		await(s, name, "to be replaced", func(pod *corev1.Pod) bool { return pod.UID != uid })
	}
	s.awaitReady()
	load.Verify()

	t.Log("deleting the Broker is what the policy is about")
	s.Kubectl("", "delete", "broker", "main")
	for name := range before {
		awaitGone[corev1.PersistentVolumeClaim](s, "warren-data-"+name)
	}
}
