package broker

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// A StatefulSet whose pod is refused says so only in its events, and only once the old pod is gone.
// So the operator asks the API server first, with a dry run. It never creates a pod for real.

// +kubebuilder:rbac:groups="",resources=pods,verbs=create

const (
	reasonPodRefused = "PodRefused"
	// quotaRecount is how long a quota may go on counting a pod that has gone. After that, its room is someone else's.
	quotaRecount = 10 * time.Second
	// annotationAdmitted says, on the StatefulSet, when a pod that had been refused was last admitted in a dry run.
	annotationAdmitted = "messaging.warren.dev/admitted"
)

// checkReplacement says why the rollout's next pod would be refused, or returns nil.
func (r *reconciler) checkReplacement(ctx context.Context, s *state) error {
	step := s.nextRolloutStep()
	target := step.repair
	if target == nil && (!s.onlyOperatorChanged() || holdsUpgradeTurn(s.broker)) {
		target = step.replace
	}
	if target == nil || s.set == nil {
		return nil
	}
	return r.tryPod(ctx, s, target, &s.template, s.predecessor(target), "no pod is replaced, because Kubernetes would refuse the new %s: %v")
}

// checkMissingPod says why Kubernetes refuses to create a pod that should exist, or returns nil.
func (r *reconciler) checkMissingPod(ctx context.Context, s *state) error {
	key := client.ObjectKeyFromObject(s.broker)
	missing := find(s.active(), func(slot *slot) bool { return slot.pod == nil })
	if missing == nil || s.set == nil {
		r.missingSince.Delete(key)
		return nil
	}
	var counted *corev1.PodSpec
	if since, _ := r.missingSince.LoadOrStore(key, time.Now()); time.Since(since.(time.Time)) < quotaRecount {
		counted = s.predecessor(missing)
	}
	if err := r.tryPod(ctx, s, missing, &s.offered, counted, "Kubernetes refuses to create pod %s: %v"); err != nil {
		return err
	}
	return r.retryRefusedPod(ctx, s)
}

// retryRefusedPod touches the StatefulSet once a refusal has ended. Its controller doubles its pause after each
// refusal, up to a quarter of an hour, and tries at once only when the StatefulSet changes.
func (r *reconciler) retryRefusedPod(ctx context.Context, s *state) error {
	ready := meta.FindStatusCondition(s.broker.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Reason != reasonPodRefused {
		return nil
	}
	touched := s.set.DeepCopy()
	metav1.SetMetaDataAnnotation(&touched.ObjectMeta, annotationAdmitted, time.Now().UTC().Format(time.RFC3339))
	return client.IgnoreNotFound(r.client.Patch(ctx, touched, client.MergeFrom(s.set)))
}

// tryPod makes a dry run of a slot's pod. A quota is judged without the pod counted, if that is not nil.
// The format of a refusal takes the pod's name and the cause.
func (r *reconciler) tryPod(ctx context.Context, s *state, slot *slot, template *corev1.PodTemplateSpec, counted *corev1.PodSpec, format string) error {
	pod := s.podOf(slot, template)
	// Admission comes before storage, so a pod whose name is taken has been admitted.
	err := client.IgnoreAlreadyExists(r.client.Create(ctx, pod, client.DryRunAll))
	switch {
	case err == nil || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return err
	case !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err):
		return fmt.Errorf("trying pod %s: %w", slot.name, err)
	case fitsQuotaInPlaceOf(counted, err.Error()):
		return nil
	case r.assignsIDs(ctx, s, slot):
		s.broker.Status.AssignedIDs = true
		r.announce(s.broker, nil, "AssignedIDs", "The cluster refuses the image's user and group, and assigns its own, so the pods leave those to it")
		return waiting("Starting", "pod %s is to run with the user and group that the cluster assigns", slot.name)
	default:
		return stalled(reasonPodRefused, format, slot.name, err)
	}
}

// assignsIDs says that a pod which was refused with the default ids is admitted with none, and is given an fsGroup,
// as on OpenShift. Asking only after a refusal leaves alone every pod that runs.
func (r *reconciler) assignsIDs(ctx context.Context, s *state, slot *slot) bool {
	if s.broker.Spec.Pod.SecurityContext != nil || s.broker.Status.AssignedIDs {
		return false
	}
	pod := s.podOf(slot, &s.template)
	ids := pod.Spec.SecurityContext
	ids.RunAsUser, ids.RunAsGroup, ids.FSGroup = nil, nil, nil
	// The answer shows what admission has filled in only if the name is free.
	pod.Name, pod.GenerateName = "", slot.name+"-"
	return r.client.Create(ctx, pod, client.DryRunAll) == nil && pod.Spec.SecurityContext.FSGroup != nil
}

// podOf is the pod that the StatefulSet would create for a slot.
func (s *state) podOf(slot *slot, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = s.broker.Namespace, slot.name
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "StatefulSet", Name: s.set.Name, UID: s.set.UID, Controller: new(true),
	}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: v1alpha1.DataVolume, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: s.broker.ClaimName(slot.ordinal)},
	}})
	return pod
}

// predecessor is the pod that a quota may still count for a slot, or nil if the slot has never run one.
func (s *state) predecessor(slot *slot) *corev1.PodSpec {
	switch {
	case slot.pod != nil:
		return &slot.pod.Spec
	case slot.claim != nil && slot.claim.Annotations[annotationGroup] != "":
		return &s.set.Spec.Template.Spec
	default:
		return nil
	}
}

var exceededQuota = regexp.MustCompile(`exceeded quota: \S+, requested: (\S+), used: (\S+), limited: (\S+)`)

// fitsQuotaInPlaceOf says that a refusal is a quota's, and that there is room once the old pod has gone.
func fitsQuotaInPlaceOf(old *corev1.PodSpec, refusal string) bool {
	match := exceededQuota.FindStringSubmatch(refusal)
	if match == nil || old == nil {
		return false
	}
	used, limited := amounts(match[2]), amounts(match[3])
	for name, needed := range amounts(match[1]) {
		if strings.HasSuffix(name, "pods") {
			needed.Set(0) // It takes the old one's place in the count.
		}
		needed.Add(used[name])
		needed.Sub(quotaUsage(old, name))
		if needed.Cmp(limited[name]) > 0 {
			return false
		}
	}
	return true
}

// amounts reads a list such as limits.memory=1Gi,pods=3.
func amounts(list string) map[string]resource.Quantity {
	byName := map[string]resource.Quantity{}
	for entry := range strings.SplitSeq(list, ",") {
		name, text, _ := strings.Cut(entry, "=")
		byName[name], _ = resource.ParseQuantity(text) // The API server wrote it.
	}
	return byName
}

// quotaUsage is what a pod's containers count towards one entry of a quota, such as limits.memory or cpu.
func quotaUsage(pod *corev1.PodSpec, entry string) (total resource.Quantity) {
	for _, container := range pod.Containers {
		if name, isLimit := strings.CutPrefix(entry, "limits."); isLimit {
			total.Add(container.Resources.Limits[corev1.ResourceName(name)])
		} else {
			total.Add(container.Resources.Requests[corev1.ResourceName(strings.TrimPrefix(entry, "requests."))])
		}
	}
	return total
}
