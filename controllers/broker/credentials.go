package broker

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
)

// credentials are a Broker's generated Secrets.
type credentials struct {
	uid                   types.UID
	operator, defaultUser *corev1.Secret
}

// credentialMemory lets a deleted Secret come back with the values that pods and applications have.
type credentialMemory struct{ byBroker sync.Map }

func (m *credentialMemory) recall(b *v1alpha1.Broker) credentials {
	if known, ok := m.byBroker.Load(client.ObjectKeyFromObject(b)); ok && known.(credentials).uid == b.UID {
		return known.(credentials)
	}
	return credentials{uid: b.UID, operator: &corev1.Secret{}, defaultUser: &corev1.Secret{}}
}

func (m *credentialMemory) keep(b *v1alpha1.Broker, known credentials) {
	m.byBroker.Store(client.ObjectKeyFromObject(b), known)
}

func (m *credentialMemory) forget(broker types.NamespacedName) { m.byBroker.Delete(broker) }

func (r *reconciler) applySecrets(ctx context.Context, b *v1alpha1.Broker) (credentials, error) {
	known := r.credentials.recall(b)
	var err error
	if known.operator, err = r.applySecret(ctx, b, children.OperatorSecret, known.operator); err != nil {
		return known, err
	}
	if known.defaultUser, err = r.applySecret(ctx, b, children.DefaultUserSecret, known.defaultUser); err != nil {
		return known, err
	}
	r.credentials.keep(b, known)
	b.Status.Binding = &v1alpha1.SecretName{Name: known.defaultUser.Name}
	return known, nil
}

func (r *reconciler) applySecret(
	ctx context.Context, b *v1alpha1.Broker, build func(*v1alpha1.Broker, map[string][]byte) *corev1.Secret, last *corev1.Secret,
) (*corev1.Secret, error) {
	wanted := build(b, last.Data)
	current, err := readChild[corev1.Secret](ctx, r, b.Name, client.ObjectKeyFromObject(wanted))
	if err != nil {
		return nil, err
	}
	if current == nil {
		return wanted, r.apply(ctx, wanted, nil)
	}
	wanted = build(b, current.Data)
	err = r.apply(ctx, wanted, current)
	wanted.ResourceVersion = current.ResourceVersion
	return wanted, err
}
