package broker_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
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
	s.awaitLogin()
	if !maps.Equal(pods, s.pods()) {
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

// awaitTrustingLogin logs in with nothing but what a Secret holds.
func (s *site) awaitTrustingLogin(name string) {
	s.Helper()
	s.Eventually(func() error {
		data := get[corev1.Secret](s, name).Data
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(data["ca.crt"]) || string(data["tls"]) != "enable" {
			return fmt.Errorf("%s has tls %q and ca.crt %q", name, data["tls"], data["ca.crt"])
		}
		_, err := cluster.Connect(s.T, string(data["uri"]), amqp.Config{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "mq.example.com"}})
		return err
	})
}

// issueClientCertificate puts a self-signed certificate for that login in the ca.crt of a new Secret.
func (s *site) issueClientCertificate(secret, login string) tls.Certificate {
	s.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.Must(err)
	signed, err := cert.NewSelfSignedCACert(cert.Config{CommonName: login}, key)
	s.Must(err)
	encoded, err := cert.EncodeCertificates(signed)
	s.Must(err)
	s.Kubectl("", "create", "secret", "generic", secret, "--from-literal=ca.crt="+string(encoded))
	return tls.Certificate{Certificate: [][]byte{signed.Raw}, PrivateKey: key}
}

func TestUsersTrustTheBrokerByTheirSecretsAndMayLogInByCertificate(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.Kubectl("", "create", "secret", "generic", "tls")
	trust := s.issue()
	s.apply("{tls: {secretName: tls, clientCASecretName: clients}}")
	s.Kubectl(`{apiVersion: messaging.warren.dev/v1alpha1, kind: User, metadata: {name: shop},
		spec: {brokerRef: {name: main}, permissions: [{vhost: /}]}}`, "apply", "--filename=-")
	s.awaitCondition(v1alpha1.ConditionReconciling, "SecretNotFound", "clients")
	s.Kubectl("", "create", "secret", "generic", "clients", "--from-literal=ca.crt=nonsense")
	s.awaitCondition(v1alpha1.ConditionStalled, "InvalidSecret", "ca.crt")
	s.Kubectl("", "delete", "secret", "clients")
	known, stranger := s.issueClientCertificate("clients", "shop"), s.issueClientCertificate("others", "shop")
	s.awaitReady()
	s.awaitTrustingLogin("shop-user")

	loginWith := func(certificate tls.Certificate) error {
		config := trust.Clone()
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
		_, err := cluster.Connect(t, "amqps://main."+s.Namespace+".svc", amqp.Config{TLSClientConfig: config, SASL: []amqp.Authentication{&amqp.ExternalAuth{}}})
		return err
	}
	s.Eventually(func() error { return loginWith(known) })
	if loginWith(stranger) == nil {
		t.Error("a certificate of another authority logs in")
	}

	t.Log("the Secrets follow a new authority, whose file also holds a key")
	trust = s.issue()
	renewed := get[corev1.Secret](s, "tls")
	renewed.Data["ca.crt"] = slices.Concat(renewed.Data[corev1.TLSCertKey], renewed.Data[corev1.TLSPrivateKeyKey])
	s.Must(api.Update(t.Context(), renewed))
	s.awaitTLSLogin(trust)
	for _, name := range []string{"shop-user", "main-default-user"} {
		await(s, name, "to have the new authorities", func(secret *corev1.Secret) bool {
			return bytes.Equal(secret.Data["ca.crt"], renewed.Data[corev1.TLSCertKey])
		})
		s.awaitTrustingLogin(name)
	}
}
