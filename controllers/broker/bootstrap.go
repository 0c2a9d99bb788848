package broker

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
)

// bootstrap lets pod 0 start a group, but only when every volume of the Broker
// has a running pod which says that it is empty. The volumes are the record of
// whether a group exists: unlike a status or an annotation, they cannot be lost
// while the data remains. A new Broker has one pod until this has happened.
func (r *reconciler) bootstrap(ctx context.Context, s *state) error {
	if s.group != nil || !allEmpty(s.active()) {
		return nil
	}
	b, first := s.broker, s.slots[0]
	claims, err := listClaims(ctx, r.live, b)
	if err != nil {
		return err
	}
	for ordinal, claim := range claims {
		if !allEmpty(s.slots[ordinal:ordinal+1]) && !s.foreign(claim) {
			return waiting("Starting", "claim %s may hold data, so no new group is started until its pod has answered or it is gone", claim.Name)
		}
	}
	if b.Spec.RestoreFrom.URL != "" || restoreMark(claims[0]) != "" {
		return r.beginRestore(ctx, s, claims[0])
	}

	var secret corev1.Secret
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: b.OperatorSecretName()}, &secret); err != nil {
		return err
	}
	grant := control.BootstrapGrant(bytes.TrimSpace(secret.Data[v1alpha1.KeyClusterSecret]), first.node.Nonce)
	if _, err := r.callNode(ctx, first.pod, http.MethodPost, control.BootstrapPath, strings.NewReader(grant)); err != nil {
		return waiting("Starting", "pod %s did not take the grant to start a group: %v", first.name, err)
	}
	r.announce(b, first.pod, "Bootstrapped", "Pod %s started a new group, since no volume holds one", first.name)
	return waiting("Starting", "pod %s is starting a new group", first.name)
}

func allEmpty(slots []*slot) bool {
	return find(slots, func(slot *slot) bool { return !slot.hasPod() || slot.node == nil || slot.node.Group != "" }) == nil
}
