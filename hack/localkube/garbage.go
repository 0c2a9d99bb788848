package localkube

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// collected lists the kinds that are deleted with their owners.
var collected = []metav1.TypeMeta{
	{APIVersion: "apps/v1", Kind: "StatefulSetList"},
	{APIVersion: "apps/v1", Kind: "DeploymentList"},
	{APIVersion: "batch/v1", Kind: "CronJobList"},
	{APIVersion: "batch/v1", Kind: "JobList"},
	{APIVersion: "messaging.warren.dev/v1alpha1", Kind: "UserList"},
	{APIVersion: "policy/v1", Kind: "PodDisruptionBudgetList"},
	{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicyList"},
	{APIVersion: "v1", Kind: "PodList"},
	{APIVersion: "v1", Kind: "PersistentVolumeClaimList"},
	{APIVersion: "v1", Kind: "ServiceList"},
	{APIVersion: "v1", Kind: "SecretList"},
	{APIVersion: "v1", Kind: "ConfigMapList"},
}

// collectGarbage deletes, in the background, objects whose owners are all gone.
func (c *Cluster) collectGarbage(ctx context.Context) error {
	for _, kind := range collected {
		list := metav1.PartialObjectMetadataList{TypeMeta: kind}
		if err := c.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil && !meta.IsNoMatchError(err) {
			return err
		}
		for _, object := range list.Items {
			if len(object.OwnerReferences) == 0 || object.DeletionTimestamp != nil || hasOwner(ctx, c.cache, &object) || hasOwner(ctx, c.api, &object) {
				continue
			}
			garbage := object.DeepCopy()
			garbage.TypeMeta = metav1.TypeMeta{APIVersion: kind.APIVersion, Kind: kind.Kind[:len(kind.Kind)-len("List")]}
			report(ctx, c.api.Delete(ctx, garbage, client.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion}))
		}
	}
	return nil
}

// hasOwner errs towards yes: an owner that cannot be read may still exist.
func hasOwner(ctx context.Context, from client.Reader, object *metav1.PartialObjectMetadata) bool {
	for _, ref := range object.OwnerReferences {
		owner := metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind}}
		err := from.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: ref.Name}, &owner)
		if client.IgnoreNotFound(err) != nil || owner.UID == ref.UID {
			return true
		}
	}
	return false
}
