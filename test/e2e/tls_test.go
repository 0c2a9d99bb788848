//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/client-go/util/cert"

	"github.com/warren-mq/warren/test/poll"
)

// issueCertificate returns the settings of a client that trusts only the new certificate.
func (ns *namespace) issueCertificate() *tls.Config {
	ns.t.Helper()
	host := "main." + ns.name + ".svc"
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	must(ns.t, err)
	ns.apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}, "type": "kubernetes.io/tls",
		"stringData": {"tls.crt": %q, "tls.key": %q}}`, certificate, key))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &tls.Config{RootCAs: roots, ServerName: host, MinVersion: tls.VersionTLS12}
}

func (ns *namespace) awaitTLSLogin(trust *tls.Config) {
	ns.t.Helper()
	uri := ns.secret("main-default-user", "uri")
	poll.Within(ns.t, patience, func() error {
		conn, err := amqp.DialConfig(uri, amqp.Config{TLSClientConfig: trust, Dial: func(string, string) (net.Conn, error) {
			return ns.dialService("main", 5671)
		}})
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func TestACertificateIsRenewedWithNoRestart(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.applyBroker("tls: {secretName: tls, required: true}")
	ns.await("broker/main", readyReason, "SecretNotFound")
	trust := ns.issueCertificate()
	ns.awaitReady("broker/main")
	ns.awaitTLSLogin(trust)
	if ports := ns.get("service/main", "{.spec.ports[*].port}"); ports != "5671 15671" {
		t.Errorf("the Service has the ports %s", ports)
	}

	container := ns.get("pod/main-0", "{.status.containerStatuses[0].containerID}")
	renewed := time.Now()
	ns.awaitTLSLogin(ns.issueCertificate())
	t.Logf("the new certificate was served after %v", time.Since(renewed).Round(100*time.Millisecond))
	ns.await("pod/main-0", "{.status.containerStatuses[0].containerID}", container)
}
