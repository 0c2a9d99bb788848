package broker

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/controllers/broker/children"
)

// annotationMounts changes on a running pod when a Secret that it mounts does.
// That makes the kubelet refresh the files at once rather than in a minute or two.
const annotationMounts = "messaging.warren.dev/mounts"

func (r *reconciler) refreshMounts(ctx context.Context, s *state, mounted []*corev1.Secret) error {
	var versions []string
	for _, secret := range mounted {
		versions = append(versions, secret.ResourceVersion)
	}
	digest := children.Digest(versions)
	for _, slot := range s.slots {
		if !slot.hasPod() || slot.container().State.Running == nil || slot.pod.Annotations[annotationMounts] == digest {
			continue
		}
		pod := slot.pod.DeepCopy()
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationMounts, digest)
		if err := r.client.Patch(ctx, pod, client.MergeFrom(slot.pod)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
