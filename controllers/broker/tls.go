package broker

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/status"
)

// maxAuthorities bounds a ca.crt, which is copied into the status and each User's Secret.
const maxAuthorities = 256 << 10

// reachableTLS names the TLS Secret to reach the Broker with, or none for plain
// AMQP. It is the spec's, unless a rollout has yet to give a ready pod that.
func (s *state) reachableTLS() string {
	wanted := s.broker.Spec.TLS.SecretName
	ready := find(s.slots[:], (*slot).podReady)
	if ready == nil || find(s.slots[:], func(slot *slot) bool { return slot.podReady() && children.TLSSecretOf(slot.pod) == wanted }) != nil {
		return wanted
	}
	return children.TLSSecretOf(ready.pod)
}

// servedTLS names the TLS Secret that clients should expect. It changes when the last pod has.
func (s *state) servedTLS() string {
	wanted := s.broker.Spec.TLS.SecretName
	if find(s.slots[:], func(slot *slot) bool { return slot.pod != nil && children.TLSSecretOf(slot.pod) != wanted }) != nil {
		return s.broker.Status.TLSSecretName
	}
	return wanted
}

// readTLSSecrets returns those Secrets that the spec or a pod names and that
// exist. The error says what keeps a new pod from using the spec's.
func (r *reconciler) readTLSSecrets(ctx context.Context, s *state) (found []*corev1.Secret, problem error) {
	key, spec := client.ObjectKeyFromObject(s.broker), s.broker.Spec.TLS
	names := []string{spec.SecretName, spec.ClientCASecretName, s.reachableTLS(), s.servedTLS()}
	names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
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
	serves, ca := secret.Name == spec.SecretName, secret.Data[v1alpha1.KeyCA]
	if serves {
		if _, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]); err != nil {
			return stalled("InvalidSecret", "Secret %s needs a certificate in tls.crt and its key in tls.key: %v", secret.Name, err)
		}
		if len(ca) > maxAuthorities {
			return stalled("InvalidSecret", "the ca.crt of Secret %s is over %d KiB", secret.Name, maxAuthorities>>10)
		}
	}
	if (serves && len(ca) > 0 || secret.Name == spec.ClientCASecretName) && !x509.NewCertPool().AppendCertsFromPEM(ca) {
		return stalled("InvalidSecret", "Secret %s needs a PEM certificate in ca.crt", secret.Name)
	}
	return nil
}

func secretNamed(secrets []*corev1.Secret, name string) *corev1.Secret {
	if i := slices.IndexFunc(secrets, func(secret *corev1.Secret) bool { return secret.Name == name }); i >= 0 {
		return secrets[i]
	}
	return &corev1.Secret{}
}

// describeTLS says what clients should expect and trust. While the pods move to
// another Secret, that is the authorities of both.
func (s *state) describeTLS(supplied []*corev1.Secret, allUsable bool) {
	st := &s.broker.Status
	st.TLSSecretName = s.servedTLS()
	switch {
	case st.TLSSecretName == "":
		st.CACertificates = ""
	case allUsable:
		trusted := authorities(secretNamed(supplied, st.TLSSecretName))
		if wanted := s.broker.Spec.TLS.SecretName; wanted != st.TLSSecretName {
			trusted = append(trusted, authorities(secretNamed(supplied, wanted))...)
		}
		st.CACertificates = string(trusted)
	}
}

// authorities are a Secret's ca.crt, or else the end of its chain if that signed
// itself. They are encoded afresh, so that a key in the same file goes no further.
func authorities(secret *corev1.Secret) []byte {
	roots, err := cert.ParseCertsPEM(secret.Data[v1alpha1.KeyCA])
	if err != nil {
		chain, _ := cert.ParseCertsPEM(secret.Data[corev1.TLSCertKey])
		roots = slices.DeleteFunc(chain, func(c *x509.Certificate) bool { return !bytes.Equal(c.RawIssuer, c.RawSubject) })
	}
	encoded, _ := cert.EncodeCertificates(roots...) // It writes to memory.
	return encoded
}
