package broker_test

import (
	"maps"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
)

func TestVolumesGrowWithNoRestartThoughTheOperatorKeepsDying(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.apply("{replicas: 3}")
	s.awaitReady()
	pods := s.pods()
	s.Must(op.Stop())

	s.startCrashingOperator(firstImage)
	s.apply("{replicas: 3, storage: {size: 20Gi}}")
	s.awaitReady()
	for name := range pods {
		if size := get[corev1.PersistentVolumeClaim](s, "warren-data-"+name).Status.Capacity.Storage().String(); size != "20Gi" {
			t.Errorf("the volume of %s has %s", name, size)
		}
	}
	if size := get[appsv1.StatefulSet](s, "main").Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String(); size != "20Gi" {
		t.Errorf("a new member would get %s", size)
	}
	if !maps.Equal(pods, s.pods()) {
		t.Error("a pod was restarted")
	}
}

func TestAGrowthThatTheClassRefusesCanBeTakenBack(t *testing.T) {
	s := newSite(t)
	s.Kubectl("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: rigid}, provisioner: kubernetes.io/no-provisioner}", "apply", "--filename=-")
	s.startOperator(firstImage)
	s.apply("{storage: {storageClassName: rigid}}")
	s.awaitReady()
	s.apply("{storage: {storageClassName: rigid, size: 20Gi}}")
	s.awaitCondition(v1alpha1.ConditionStalled, "VolumeCannotGrow", "back to 10Gi")
	s.apply("{storage: {storageClassName: rigid, size: 10Gi}}")
	s.awaitReady()
}

func TestAGrowthThatTheDriverRefusesCanBeTakenBackOrLowered(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{}")
	s.awaitReady()
	s.apply("{storage: {size: 500Ti}}")
	s.awaitCondition(v1alpha1.ConditionStalled, "VolumeCannotGrow", "the largest volume is 64Ti; set spec.storage.size back to 10Gi")
	if size := get[appsv1.StatefulSet](s, "main").Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String(); size != "10Gi" {
		t.Errorf("a new member would ask for %s", size)
	}
	s.apply("{storage: {size: 10Gi}}")
	s.awaitReady()
	s.apply("{storage: {size: 20Gi}}")
	s.awaitReady()
	if size := get[corev1.PersistentVolumeClaim](s, "warren-data-main-0").Status.Capacity.Storage().String(); size != "20Gi" {
		t.Errorf("the volume has %s", size)
	}
}

func TestAChangeToRetainThatTheOperatorMissedStillKeepsTheVolume(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.apply("{storage: {deletionPolicy: Delete}}")
	s.awaitReady()
	s.Must(op.Stop())
	s.apply("{storage: {deletionPolicy: Retain}}")
	s.Kubectl("", "delete", "broker", "main", "--wait=false")
	s.startOperator(firstImage)
	awaitGone[v1alpha1.Broker](s, "main")
	if get[corev1.PersistentVolumeClaim](s, "warren-data-main-0").DeletionTimestamp != nil {
		t.Error("the volume is being deleted")
	}
}
