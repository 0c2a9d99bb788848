package broker

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
)

const (
	// annotationGroup records on a claim whose data it holds.
	annotationGroup = "messaging.warren.dev/group"
	// finalizerVolumes is present only under the policy Delete, so that other
	// Brokers can be deleted with no operator. An owner reference would do without
	// it, but would go on deleting after a change to Retain that the operator missed.
	finalizerVolumes = "messaging.warren.dev/delete-volumes"
)

func (r *reconciler) guardVolumes(ctx context.Context, b *v1alpha1.Broker) error {
	return r.reporter.SetFinalizer(ctx, b, finalizerVolumes, b.Spec.Storage.DeletionPolicy == v1alpha1.DeleteVolumes)
}

// finalize leaves the other children to the garbage collector. Kubernetes keeps each claim until its pod has stopped.
func (r *reconciler) finalize(ctx context.Context, b *v1alpha1.Broker) error {
	orphaning := controllerutil.ContainsFinalizer(b, metav1.FinalizerOrphanDependents)
	if b.Spec.Storage.DeletionPolicy == v1alpha1.DeleteVolumes && !b.IsExternal() && !orphaning {
		claims, err := listClaims(ctx, r.live, b, client.MatchingLabels(children.Selector(b)))
		if err != nil {
			return err
		}
		for _, claim := range claims {
			if err := r.deleteClaim(ctx, claim); err != nil {
				return err
			}
		}
	}
	return client.IgnoreNotFound(r.reporter.SetFinalizer(ctx, b, finalizerVolumes, false))
}

func (r *reconciler) deleteClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	return client.IgnoreNotFound(r.client.Delete(ctx, claim, client.Preconditions{UID: &claim.UID}))
}

// foreign says that a claim holds the data of a group other than the Broker's.
func (s *state) foreign(claim *corev1.PersistentVolumeClaim) bool {
	held, own := claim.Annotations[annotationGroup], s.broker.Status.Group
	if s.group != nil {
		own = s.group.ID
	}
	return held != "" && own != "" && held != own
}

// tendClaims marks each claim with the group that its pod reports, and deletes
// those of members that have left. All that these held is on the members that stay.
func (r *reconciler) tendClaims(ctx context.Context, s *state) error {
	for _, slot := range s.slots {
		if !slot.hasClaim() {
			continue
		}
		marked := slot.claim.DeepCopy()
		for key, value := range children.Labels(s.broker) {
			metav1.SetMetaDataLabel(&marked.ObjectMeta, key, value)
		}
		if slot.node != nil && slot.node.Group != "" {
			metav1.SetMetaDataAnnotation(&marked.ObjectMeta, annotationGroup, slot.node.Group)
		}
		if !maps.Equal(marked.Labels, slot.claim.Labels) || !maps.Equal(marked.Annotations, slot.claim.Annotations) {
			if err := r.client.Patch(ctx, marked, client.MergeFrom(slot.claim)); client.IgnoreNotFound(err) != nil {
				return err
			}
		}

		left := s.group != nil && slot.ordinal >= max(s.size(), int(s.broker.Spec.Replicas))
		// Until the StatefulSet has shrunk, it would only make the claim again.
		shrunk := s.set != nil && int(*s.set.Spec.Replicas) <= slot.ordinal && s.set.Status.ObservedGeneration >= s.set.Generation
		if left && shrunk && !s.foreign(marked) {
			if err := r.deleteClaim(ctx, slot.claim); err != nil {
				return err
			}
			r.announce(s.broker, slot.claim, "VolumeDeleted", "Deleted claim %s, since its member has left the group", slot.claim.Name)
		}
	}
	return nil
}
