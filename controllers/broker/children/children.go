// Package children builds the Kubernetes objects that run a Broker. It does no I/O.
//
// No label or annotation of the Broker is copied: GitOps tools would take the
// child for one of theirs, and prune it.
package children

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// Selector selects a Broker's pods. The StatefulSet also puts it on their claims.
func Selector(b *v1alpha1.Broker) map[string]string {
	return map[string]string{v1alpha1.LabelBroker: b.Name}
}

// Labels are on every child.
func Labels(b *v1alpha1.Broker) map[string]string {
	return map[string]string{
		v1alpha1.LabelBroker:     b.Name,
		v1alpha1.LabelManagedBy:  v1alpha1.ManagedByOperator,
		"app.kubernetes.io/name": "warren",
	}
}

func objectMeta(b *v1alpha1.Broker, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:      name,
		Namespace: b.Namespace,
		Labels:    Labels(b),
		// BlockOwnerDeletion is left out: it would need the right to update finalizers.
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "Broker", Name: b.Name, UID: b.UID, Controller: new(true),
		}},
	}
}

// Digest is a short fingerprint of a Kubernetes value.
func Digest(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // API types always encode
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:6])
}
