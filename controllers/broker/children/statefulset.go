package children

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// StatefulSet runs size pods of a template. The size is not simply
// spec.replicas: a pod stays until its member has left the group.
func StatefulSet(b *v1alpha1.Broker, template corev1.PodTemplateSpec, size int) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "StatefulSet"},
		ObjectMeta: objectMeta(b, b.Name),
		Spec: appsv1.StatefulSetSpec{
			Replicas:    new(int32(size)), //nolint:gosec // at most seven
			ServiceName: b.NodesServiceName(),
			Selector:    &metav1.LabelSelector{MatchLabels: Selector(b)},
			Template:    template,
			// Readiness needs a majority, so pods cannot wait for each other.
			PodManagementPolicy: appsv1.ParallelPodManagement,
			// The operator replaces pods itself, since it knows which one leads.
			UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
			// Deleting the StatefulSet must never delete data, whatever the Broker's policy.
			PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
				WhenDeleted: appsv1.RetainPersistentVolumeClaimRetentionPolicyType,
				WhenScaled:  appsv1.RetainPersistentVolumeClaimRetentionPolicyType,
			},
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
				ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.DataVolume, Labels: Labels(b)},
				Spec: corev1.PersistentVolumeClaimSpec{
					AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					StorageClassName: b.Spec.Storage.StorageClassName,
					Resources: corev1.VolumeResourceRequirements{
						Requests: corev1.ResourceList{corev1.ResourceStorage: *b.Spec.Storage.Size},
					},
				},
			}},
		},
	}
}
