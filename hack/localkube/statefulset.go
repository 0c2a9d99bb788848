package localkube

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

var statefulSetKind = appsv1.SchemeGroupVersion.WithKind("StatefulSet")

// syncStatefulSets acts as the StatefulSet controller does under the Parallel and OnDelete policies.
func (c *Cluster) syncStatefulSets(ctx context.Context) error {
	var sets appsv1.StatefulSetList
	if err := c.cache.List(ctx, &sets); err != nil {
		return err
	}
	for i := range sets.Items {
		report(ctx, c.syncStatefulSet(ctx, &sets.Items[i]))
	}
	return nil
}

func (c *Cluster) syncStatefulSet(ctx context.Context, set *appsv1.StatefulSet) error {
	var list corev1.PodList
	if err := c.cache.List(ctx, &list, client.InNamespace(set.Namespace), client.MatchingLabels(set.Spec.Selector.MatchLabels)); err != nil {
		return err
	}
	if set.DeletionTimestamp != nil {
		return c.orphanPods(ctx, set)
	}
	revision, err := revisionOf(set)
	if err != nil {
		return err
	}
	present := map[int]bool{}
	var owned []corev1.Pod
	for _, pod := range list.Items {
		ordinal, err := strconv.Atoi(pod.Labels[appsv1.PodIndexLabel])
		if err != nil {
			continue
		}
		present[ordinal] = true
		switch {
		case metav1.GetControllerOf(&pod) == nil:
			pod.OwnerReferences = append(pod.OwnerReferences, *metav1.NewControllerRef(set, statefulSetKind))
			err = c.ifCurrent(ctx, set, func() error { return c.api.Update(ctx, &pod) })
		case !metav1.IsControlledBy(&pod, set):
			continue
		case ordinal >= int(*set.Spec.Replicas) && pod.DeletionTimestamp == nil:
			err = c.ifCurrent(ctx, set, func() error { return c.api.Delete(ctx, &pod, client.Preconditions{UID: &pod.UID}) })
		}
		if err != nil {
			return err
		}
		owned = append(owned, pod)
	}
	for ordinal := range int(*set.Spec.Replicas) {
		if !present[ordinal] {
			report(ctx, c.ifCurrent(ctx, set, func() error { return c.createPod(ctx, set, ordinal, revision) }))
		}
	}
	if status := statusOf(set, revision, owned); !equality.Semantic.DeepEqual(status, set.Status) {
		set.Status = status
		return c.api.Status().Update(ctx, set)
	}
	return nil
}

// ifCurrent runs act unless the cached set has since been edited or deleted.
func (c *Cluster) ifCurrent(ctx context.Context, set *appsv1.StatefulSet, act func() error) error {
	var live appsv1.StatefulSet
	if err := c.api.Get(ctx, client.ObjectKeyFromObject(set), &live); err != nil || live.ResourceVersion != set.ResourceVersion {
		return err
	}
	return act()
}

// orphanPods completes a delete with orphan propagation.
func (c *Cluster) orphanPods(ctx context.Context, set *appsv1.StatefulSet) error {
	if !controllerutil.RemoveFinalizer(set, metav1.FinalizerOrphanDependents) {
		return nil
	}
	var pods corev1.PodList
	if err := c.api.List(ctx, &pods, client.InNamespace(set.Namespace)); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if metav1.IsControlledBy(&pod, set) {
			pod.OwnerReferences = nil
			if err := c.api.Update(ctx, &pod); err != nil {
				return err
			}
		}
	}
	return c.api.Update(ctx, set)
}

func (c *Cluster) createPod(ctx context.Context, set *appsv1.StatefulSet, ordinal int, revision string) error {
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = set.Namespace, fmt.Sprintf("%s-%d", set.Name, ordinal)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, statefulSetKind)}
	pod.Labels = labels.Merge(pod.Labels, labels.Set{
		appsv1.StatefulSetPodNameLabel:  pod.Name,
		appsv1.PodIndexLabel:            strconv.Itoa(ordinal),
		appsv1.StatefulSetRevisionLabel: revision,
	})
	pod.Spec.Hostname, pod.Spec.Subdomain, pod.Spec.NodeName = pod.Name, set.Spec.ServiceName, "local"

	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := template.DeepCopy()
		claim.Namespace, claim.Name = set.Namespace, template.Name+"-"+pod.Name
		claim.Labels = labels.Merge(claim.Labels, set.Spec.Selector.MatchLabels)
		if policy := set.Spec.PersistentVolumeClaimRetentionPolicy; policy != nil && policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
			claim.OwnerReferences = pod.OwnerReferences
		}
		var existing corev1.PersistentVolumeClaim
		if err := c.api.Get(ctx, client.ObjectKeyFromObject(claim), &existing); err != nil {
			if err := c.api.Create(ctx, claim); err != nil {
				return err
			}
		} else if existing.DeletionTimestamp != nil {
			return nil // the pod waits for a new claim
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		}})
	}
	return c.api.Create(ctx, pod)
}

func revisionOf(set *appsv1.StatefulSet) (string, error) {
	template, err := json.Marshal(set.Spec.Template)
	return fmt.Sprintf("%s-%08x", set.Name, crc32.ChecksumIEEE(template)), err
}

func statusOf(set *appsv1.StatefulSet, revision string, pods []corev1.Pod) appsv1.StatefulSetStatus {
	// Under OnDelete the real controller never moves currentRevision on either.
	status := appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, UpdateRevision: revision, CurrentRevision: set.Status.CurrentRevision}
	if status.CurrentRevision == "" {
		status.CurrentRevision = revision
	}
	for _, pod := range pods {
		status.Replicas++
		if isReady(&pod) {
			status.ReadyReplicas++
			status.AvailableReplicas++
		}
		if pod.DeletionTimestamp != nil {
			continue
		}
		if pod.Labels[appsv1.StatefulSetRevisionLabel] == status.UpdateRevision {
			status.UpdatedReplicas++
		}
		if pod.Labels[appsv1.StatefulSetRevisionLabel] == status.CurrentRevision {
			status.CurrentReplicas++
		}
	}
	return status
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
