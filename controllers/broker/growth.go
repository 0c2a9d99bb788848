package broker

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/controllers/status"
)

// growVolumes raises each claim's request. A StatefulSet's claim template cannot be edited, so once the
// volumes have grown it deletes the StatefulSet and leaves the pods running. The next reconcile creates it
// again, and it adopts them. Until then new members get the old size, which is known to be possible.
func (r *reconciler) growVolumes(ctx context.Context, s *state) error {
	size := *s.broker.Spec.Storage.Size
	var pending error
	for _, slot := range s.active() {
		if slot.hasClaim() {
			pending = gravest(pending, r.growClaim(ctx, s, slot, size))
		}
	}
	// The last good template would go with the StatefulSet, so a rollout ends first.
	if pending != nil || s.set == nil || s.set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().Equal(size) || s.hasFallback() {
		return pending
	}
	err := r.client.Delete(ctx, s.set, client.Preconditions{UID: &s.set.UID}, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	return cmp.Or(client.IgnoreNotFound(err), waiting("GrowingVolumes", "the StatefulSet is being replaced, with its pods left running"))
}

// growClaim returns nil once a claim's volume has that size, or will be created with it.
func (r *reconciler) growClaim(ctx context.Context, s *state, slot *slot, size resource.Quantity) error {
	claim := slot.claim
	asked, has := claim.Spec.Resources.Requests.Storage(), claim.Status.Capacity.Storage()
	if claim.Status.Phase != corev1.ClaimBound {
		if asked.Cmp(size) < 0 {
			return waiting("GrowingVolumes", "claim %s cannot grow until it is bound", claim.Name)
		}
		return nil
	}
	// A request that was refused may be lowered, but not as far as the volume's size.
	if asked.Cmp(size) < 0 || asked.Cmp(size) > 0 && has.Cmp(size) < 0 && growthFailure(claim) != "" {
		changed := claim.DeepCopy()
		changed.Spec.Resources.Requests[corev1.ResourceStorage] = size
		switch err := r.client.Patch(ctx, changed, client.MergeFrom(claim)); {
		case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
			return stalled("VolumeCannotGrow", "%v; remove the cause, or set spec.storage.size back to %s", err, expectedSize(claim))
		case err != nil:
			return err
		}
		slot.claim = changed
		r.announce(s.broker, claim, "GrowingVolume", "Growing claim %s to %s", claim.Name, &size)
	}
	switch failure := growthFailure(claim); {
	case has.Cmp(size) >= 0:
		return nil
	case failure != "" && asked.Equal(size) && !awaitsNewAttempt(claim):
		return stalled("VolumeCannotGrow", "the storage driver cannot grow claim %s to %s: %s; set spec.storage.size back to %s, "+
			"or set spec.suspended for a while if the driver grows only volumes that are not in use", claim.Name, &size, failure, has)
	default:
		return status.Waiting("GrowingVolumes", "claim %s has %s of %s; its events tell how the storage driver is getting on", claim.Name, has, &size).After(restPoll)
	}
}

// growthFailure is the storage driver's reason for not growing a claim, or "".
func growthFailure(claim *corev1.PersistentVolumeClaim) string {
	for _, condition := range claim.Status.Conditions {
		failed := condition.Type == corev1.PersistentVolumeClaimControllerResizeError || condition.Type == corev1.PersistentVolumeClaimNodeResizeError
		if failed && condition.Status == corev1.ConditionTrue {
			return cmp.Or(condition.Message, string(condition.Type))
		}
	}
	switch state := claim.Status.AllocatedResourceStatuses[corev1.ResourceStorage]; state {
	case corev1.PersistentVolumeClaimControllerResizeInfeasible, corev1.PersistentVolumeClaimNodeResizeInfeasible:
		return string(state)
	default:
		return ""
	}
}

// awaitsNewAttempt says that the driver has refused another size than the claim now asks for, and has yet to try this one.
func awaitsNewAttempt(claim *corev1.PersistentVolumeClaim) bool {
	tried, known := claim.Status.AllocatedResources[corev1.ResourceStorage]
	return known && !tried.Equal(*claim.Spec.Resources.Requests.Storage()) &&
		claim.Status.AllocatedResourceStatuses[corev1.ResourceStorage] == corev1.PersistentVolumeClaimControllerResizeInfeasible
}

// expectedSize is what a claim asks for, unless the storage driver has refused that.
func expectedSize(claim *corev1.PersistentVolumeClaim) *resource.Quantity {
	if growthFailure(claim) != "" {
		return claim.Status.Capacity.Storage()
	}
	return claim.Spec.Resources.Requests.Storage()
}
