package localkube

import (
	"context"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const claimProtection = "kubernetes.io/pvc-protection"

// maxVolume is the size past which growth fails, as a storage driver reports that.
var maxVolume = resource.MustParse("64Ti")

func defaultStorageClass() *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:           metav1.ObjectMeta{Name: "local", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner:          "kubernetes.io/no-provisioner",
		AllowVolumeExpansion: new(true),
	}
}

// syncClaims binds each claim of an existing class to a folder, grants any growth up to maxVolume, and lets a deleted claim go once no pod uses it.
func (c *Cluster) syncClaims(ctx context.Context) error {
	var claims corev1.PersistentVolumeClaimList
	if err := c.cache.List(ctx, &claims); err != nil {
		return err
	}
	for i := range claims.Items {
		if claim := &claims.Items[i]; claim.DeletionTimestamp != nil {
			report(ctx, c.releaseClaim(ctx, claim))
		} else {
			report(ctx, c.bindClaim(ctx, claim))
		}
	}
	return nil
}

func (c *Cluster) bindClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	status := corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests}
	if claim.Status.Phase == corev1.ClaimBound && claim.Spec.Resources.Requests.Storage().Cmp(maxVolume) > 0 {
		status.Capacity = claim.Status.Capacity
		status.AllocatedResourceStatuses = map[corev1.ResourceName]corev1.ClaimResourceStatus{corev1.ResourceStorage: corev1.PersistentVolumeClaimControllerResizeInfeasible}
		status.Conditions = []corev1.PersistentVolumeClaimCondition{{
			Type: corev1.PersistentVolumeClaimControllerResizeError, Status: corev1.ConditionTrue, Message: "the largest volume is " + maxVolume.String(),
		}}
	}
	if claim.Spec.StorageClassName == nil || equality.Semantic.DeepEqual(status, claim.Status) {
		return nil
	}
	if err := c.cache.Get(ctx, client.ObjectKey{Name: *claim.Spec.StorageClassName}, &storagev1.StorageClass{}); err != nil {
		return err
	}
	if err := os.MkdirAll(c.ClaimDir(claim), 0o700); err != nil {
		return err
	}
	claim.Status = status
	return c.api.Status().Update(ctx, claim)
}

func (c *Cluster) releaseClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	var pods corev1.PodList
	if err := c.cache.List(ctx, &pods, client.InNamespace(claim.Namespace)); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		for _, volume := range pod.Spec.Volumes {
			// A pod that never started does not hold its claim, as one that was never scheduled would not.
			if source := volume.PersistentVolumeClaim; source != nil && source.ClaimName == claim.Name && pod.Status.Phase == corev1.PodRunning {
				return nil
			}
		}
	}
	if !controllerutil.RemoveFinalizer(claim, claimProtection) {
		return nil
	}
	if err := c.api.Update(ctx, claim); err != nil {
		return err
	}
	return os.RemoveAll(c.ClaimDir(claim))
}

// ClaimDir is the folder that stands for a claim's volume.
func (c *Cluster) ClaimDir(claim *corev1.PersistentVolumeClaim) string {
	return filepath.Join(c.dir, "volumes", string(claim.UID))
}
