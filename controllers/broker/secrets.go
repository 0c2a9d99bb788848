package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/status"
)

// annotationMounts changes on a running pod when a Secret that it mounts does.
// That makes the kubelet refresh the files at once rather than in a minute or two.
const annotationMounts = "messaging.warren.dev/mounts"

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

// readTLSSecrets returns those Secrets that the spec or a pod names and that
// exist. The error says what keeps a new pod from using the spec's.
func (r *reconciler) readTLSSecrets(ctx context.Context, s *state) (found []*corev1.Secret, problem error) {
	key, spec := client.ObjectKeyFromObject(s.broker), s.broker.Spec.TLS
	names := slices.DeleteFunc([]string{spec.SecretName, spec.ClientCASecretName, s.reachableTLS()}, func(name string) bool { return name == "" })
	slices.Sort(names)
	names = slices.Compact(names)
	r.secrets.Keep(key, names...)
	for _, name := range names {
		secret, err := r.secrets.Get(ctx, key, name)
		switch {
		case err == nil:
			found = append(found, secret)
			problem = gravest(problem, checkTLSSecret(spec, secret))
		case !apierrors.IsNotFound(err):
			problem = gravest(problem, err)
		case name == spec.SecretName || name == spec.ClientCASecretName:
			problem = gravest(problem, status.Waiting("SecretNotFound", "Secret %s, which spec.tls names, does not exist", name).After(restPoll))
		}
	}
	return found, problem
}

func checkTLSSecret(spec v1alpha1.BrokerTLS, secret *corev1.Secret) error {
	if secret.Name == spec.SecretName {
		if _, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]); err != nil {
			return stalled("InvalidSecret", "Secret %s needs a certificate in tls.crt and its key in tls.key: %v", secret.Name, err)
		}
	}
	if secret.Name == spec.ClientCASecretName && !x509.NewCertPool().AppendCertsFromPEM(secret.Data[children.KeyCA]) {
		return stalled("InvalidSecret", "Secret %s needs a PEM certificate in ca.crt", secret.Name)
	}
	return nil
}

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
