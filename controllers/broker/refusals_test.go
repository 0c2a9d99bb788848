package broker

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/status"
)

// admitting stands for an API server that admits every pod. It notes what is patched.
type admitting struct {
	client.Client
	patched []client.Object
}

func (*admitting) Create(context.Context, client.Object, ...client.CreateOption) error { return nil }

func (a *admitting) Patch(_ context.Context, object client.Object, _ client.Patch, _ ...client.PatchOption) error {
	a.patched = append(a.patched, object)
	return nil
}

// The local cluster's StatefulSets never pause between attempts, as those of a real one do.
func TestTheStatefulSetIsTouchedOnlyWhenARefusalEnds(t *testing.T) {
	for reason, want := range map[string]int{"PodRefused": 1, "NoLeader": 0} {
		s, server := sketch("new"), &admitting{}
		s.broker.Spec.Replicas = 1
		s.slots[0].pod = nil
		s.broker.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: reason}}
		r := &reconciler{client: server}
		if err := r.checkMissingPod(t.Context(), s); err != nil || len(server.patched) != want {
			t.Errorf("after %s there were %d patches, and the error %v", reason, len(server.patched), err)
		}
		for _, set := range server.patched {
			if len(set.GetAnnotations()) == 0 {
				t.Error("the patch changes nothing")
			}
		}
	}
}

func TestTheRefusalOfOneSizeIsNotHeldAgainstAnother(t *testing.T) {
	storage := func(size string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
	}
	for refused, want := range map[string]string{"500Ti": "GrowingVolumes", "20Gi": "VolumeCannotGrow"} {
		s := sketch("new")
		claim := &corev1.PersistentVolumeClaim{Status: corev1.PersistentVolumeClaimStatus{
			Phase: corev1.ClaimBound, Capacity: storage("10Gi"), AllocatedResources: storage(refused),
			AllocatedResourceStatuses: map[corev1.ResourceName]corev1.ClaimResourceStatus{corev1.ResourceStorage: corev1.PersistentVolumeClaimControllerResizeInfeasible},
		}}
		claim.Spec.Resources.Requests = storage("20Gi")
		s.slots[0].claim = claim
		err := new(reconciler).growClaim(t.Context(), s, s.slots[0], resource.MustParse("20Gi"))
		if outcome, ok := errors.AsType[*status.Error](err); !ok || outcome.Reason != want {
			t.Errorf("with %s refused: %v, and not %s", refused, err, want)
		}
	}
}
