package broker_test

import (
	"crypto/tls"
	"crypto/x509"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// issue puts a new certificate, for a name that is not the Service's, in the Secret "tls".
// It returns the settings of a client that trusts only that one.
func (s *site) issue() *tls.Config {
	s.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey("mq.example.com", nil, nil)
	s.Must(err)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "tls"},
		Data:       map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key},
	}
	s.Must(api.Update(s.Context(), secret))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &tls.Config{RootCAs: roots, ServerName: "mq.example.com", MinVersion: tls.VersionTLS12}
}

func (s *site) awaitTLSLogin(trust *tls.Config) {
	s.Helper()
	s.Eventually(func() error {
		conn, err := s.connectTLS(trust)
		if err != nil {
			return err
		}
		if !conn.ConnectionState().HandshakeComplete {
			s.Error("the default user's uri does not use TLS")
		}
		return conn.Close()
	})
}

func (s *site) awaitPorts(want ...int32) {
	s.Helper()
	await(s, "main", "to have other ports", func(service *corev1.Service) bool {
		return len(service.Spec.Ports) == len(want) &&
			!slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return !slices.Contains(want, port.Port) })
	})
}

func TestTLSIsTurnedOnRenewedAndTurnedOff(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.apply("{replicas: 3}")
	s.awaitReady()
	pods := s.pods()

	s.apply("{replicas: 3, tls: {secretName: tls, required: true}}")
	s.awaitCondition(v1alpha1.ConditionReconciling, "SecretNotFound", "tls")
	s.Kubectl("", "create", "secret", "generic", "tls", "--from-literal=tls.crt=nonsense")
	s.awaitCondition(v1alpha1.ConditionStalled, "InvalidSecret", "tls.crt")
	if s.awaitLogin(); !maps.Equal(pods, s.pods()) {
		t.Error("a pod was replaced by one that cannot start")
	}

	trust := s.issue()
	s.awaitReady()
	s.awaitPorts(v1alpha1.PortAMQPS, v1alpha1.PortHTTPS)
	s.awaitTLSLogin(trust)

	pods = s.pods()
	s.awaitTLSLogin(s.issue())
	s.Must(op.Stop())
	s.startOperator(firstImage)
	if !maps.Equal(pods, s.pods()) {
		t.Error("the renewal restarted a pod")
	}

	s.apply("{replicas: 3}")
	s.awaitReady()
	s.awaitPorts(v1alpha1.PortAMQP, v1alpha1.PortHTTP)
	s.awaitLogin()
}
