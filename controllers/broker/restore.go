package broker

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/status"
)

// A restore takes the place of bootstrap, so it happens only once every volume has been seen to be empty.
// The first claim is marked, the pods stop, a Job fills that volume, and the mark is removed. Pod 0 then
// starts as a group of one, which the others join. The members' pods know nothing of the backup, so one
// that loses its volume later catches up from the others, as in any Broker.

const (
	// annotationRestoring is the mark. Its value tells one restore into a volume from the next, and is on the Job too.
	annotationRestoring = "messaging.warren.dev/restoring"
	// annotationCredentials is the version of the store's Secret that a Job was created with.
	annotationCredentials = "messaging.warren.dev/credentials"
)

// restoreMark is empty unless a restore is under way.
func restoreMark(claim *corev1.PersistentVolumeClaim) string {
	if claim == nil || claim.DeletionTimestamp != nil {
		return ""
	}
	return claim.Annotations[annotationRestoring]
}

// beginRestore is called in place of the grant to start a group, with the first claim as the API server has it.
func (r *reconciler) beginRestore(ctx context.Context, s *state, claim *corev1.PersistentVolumeClaim) error {
	switch {
	case claim == nil || claim.DeletionTimestamp != nil:
		return waiting("Starting", "claim %s is being replaced", s.broker.ClaimName(0))
	case s.firstRelease():
		return s.checkImage()
	case restoreMark(claim) == "":
		marked := claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&marked.ObjectMeta, annotationRestoring, children.Digest(s.slots[0].node.Nonce))
		if err := r.client.Patch(ctx, marked, client.MergeFromWithOptions(claim, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
		r.announce(s.broker, claim, "Restoring", "No volume holds data, so claim %s is restored from %s", claim.Name, s.broker.Spec.RestoreFrom.URL)
	}
	return waiting("Restoring", "the volumes are empty, and their pods stop for the restore")
}

// restore takes the next step while the first claim is marked.
func (r *reconciler) restore(ctx context.Context, s *state) error {
	b, claim := s.broker, s.slots[0].claim
	r.pool.Drop(client.ObjectKeyFromObject(b))
	s.describeStopped("Restoring")
	if err := r.applyPods(ctx, s, s.template, 0); err != nil {
		return err
	}
	// Until the StatefulSet has shrunk, it may still create a pod.
	shrunk := s.set != nil && *s.set.Spec.Replicas == 0 && s.set.Status.ObservedGeneration >= s.set.Generation
	if !shrunk || b.Status.Replicas > 0 {
		return waiting("Restoring", "the volumes are empty, and their pods stop for the restore")
	}

	jobs, err := listJobs(ctx, r.client, b, children.RestoreJob)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		success := j.success()
		switch {
		case success == nil || j.Annotations[annotationRestoring] != restoreMark(claim):
		case !equality.Semantic.DeepEqual(success, b.Status.Restored):
			// The status is written first, because the Job goes with the mark.
			b.Status.Restored = success
			return waiting("Restoring", "the backup has been restored, and the pods are starting")
		default:
			r.announce(b, claim, "Restored", "Restored backup %s from %s", success.Name, success.URL)
			return r.endRestore(ctx, claim)
		}
	}
	if b.Spec.RestoreFrom.URL != "" {
		return r.runRestore(ctx, s, jobs)
	}
	if err := r.clearRestores(ctx, s, jobs); err != nil {
		return err
	}
	return r.endRestore(ctx, claim)
}

func (r *reconciler) endRestore(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	unmarked := claim.DeepCopy()
	delete(unmarked.Annotations, annotationRestoring)
	return cmp.Or(r.client.Patch(ctx, unmarked, client.MergeFrom(claim)), waiting("Starting", "the pods are starting"))
}

// runRestore sees to it that the one Job is that of the present spec, and says how it is doing.
func (r *reconciler) runRestore(ctx context.Context, s *state, jobs []job) error {
	b, mark := s.broker, restoreMark(s.slots[0].claim)
	spec := b.Spec.RestoreFrom
	credentials, err := r.readCredentials(ctx, b, spec.BackupStore, "spec.restoreFrom")
	if err != nil {
		return err
	}
	wanted := children.Restore(b, s.image, credentials, mark)
	wanted.Annotations[annotationRestoring], wanted.Annotations[annotationCredentials] = mark, credentials.ResourceVersion

	// New credentials are tried at once, but do not interrupt a restore that is at work.
	at := slices.IndexFunc(jobs, func(j job) bool {
		return j.Name == wanted.Name && (j.failure() == nil || j.running() || j.Annotations[annotationCredentials] == credentials.ResourceVersion)
	})
	underWay := status.Waiting("Restoring", "Job %s is restoring backup %s from %s", wanted.Name, spec.Name, spec.URL).After(busyPoll)
	if at < 0 {
		if err := r.clearRestores(ctx, s, jobs); err != nil {
			return err
		}
		return cmp.Or[error](client.IgnoreAlreadyExists(r.client.Create(ctx, wanted)), underWay)
	}
	switch j := jobs[at]; {
	case j.failed():
		return stalled("RestoreFailed", "backup %s at %s cannot be restored: %s; correct spec.restoreFrom or its Secret, or delete Job %s to try again",
			spec.Name, spec.URL, j.failure().Message, j.Name)
	case j.obstacle() != "":
		return waiting("Restoring", "Job %s cannot start: %s", j.Name, j.obstacle())
	case j.failure() != nil:
		return waiting("Restoring", "Job %s failed and tries again: %s", j.Name, j.failure().Message)
	default:
		return underWay
	}
}

// clearRestores deletes the Jobs, and is nil once none of their pods can write to the volume.
func (r *reconciler) clearRestores(ctx context.Context, s *state, jobs []job) error {
	for _, j := range jobs {
		if err := r.deleteJob(ctx, j); err != nil {
			return err
		}
	}
	left, err := listJobs(ctx, r.live, s.broker, children.RestoreJob)
	if err != nil {
		return err
	}
	var pods corev1.PodList
	if err := r.live.List(ctx, &pods, client.InNamespace(s.broker.Namespace), client.MatchingLabels(children.JobPodLabels(s.broker, children.RestoreJob))); err != nil {
		return err
	}
	if len(left) > 0 || len(pods.Items) > 0 {
		return waiting("Restoring", "the last Job that restored is stopping")
	}
	return nil
}

// dropRestores deletes the Jobs of a restore that is over or suspended. A finished pod would keep its claim from being deleted.
func (r *reconciler) dropRestores(ctx context.Context, s *state) error {
	jobs, err := listJobs(ctx, r.client, s.broker, children.RestoreJob)
	for _, j := range jobs {
		err = cmp.Or(err, r.deleteJob(ctx, j))
	}
	return err
}
