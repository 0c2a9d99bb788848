package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/client-go/util/cert"

	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/steady"
	"github.com/warren-mq/warren/test/testcluster"
)

// dialThroughProxy connects over TLS, as a load balancer that names its client does.
func dialThroughProxy(address string, roots *x509.CertPool) (*amqp.Connection, error) {
	return amqp.DialConfig("amqps://"+address, amqp.Config{
		SASL:            []amqp.Authentication{&amqp.PlainAuth{Username: testcluster.Username, Password: testcluster.Password}},
		TLSClientConfig: &tls.Config{RootCAs: roots},
		Dial: func(network, address string) (net.Conn, error) {
			conn, err := net.Dial(network, address)
			if err == nil {
				_, err = io.WriteString(conn, "PROXY TCP4 192.0.2.7 192.0.2.1 4444 5671\r\n")
			}
			return conn, err
		},
	})
}

func TestAClientOverTLSBehindAProxyOutlastsItsLeaders(t *testing.T) {
	t.Parallel()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	certFile, keyFile := filepath.Join(t.TempDir(), "crt"), filepath.Join(t.TempDir(), "key")
	if err := errors.Join(err, os.WriteFile(certFile, certificate, 0o600), os.WriteFile(keyFile, key, 0o600)); err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)

	c := testcluster.New(t, testcluster.Options{Size: 3, Direct: true, Flags: []string{"--cluster-bootstrap"}})
	own, others, address := c.Members[0], c.Members[1:], daemon.Loopback(daemon.FreePort())
	own.Args = append(own.Args, "--amqps-listen", address, "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--proxy-protocol-from", "127.0.0.0/8")
	c.Revive()
	c.AwaitHealthy()
	c.HandOverTo(others[0])

	client := steady.Start(t, "secure-", steady.Go(func() (*amqp.Connection, error) { return dialThroughProxy(address, roots) }))
	client.AllowFor(steady.WatchStalls(t, testcluster.ShortLeeway))
	client.AwaitProgress()
	for _, next := range []*testcluster.Node{own, others[1]} {
		c.HandOverTo(next)
		client.AwaitProgress()
	}
	client.Excuse(steady.LeaderLost)
	others[1].Kill()
	client.AwaitProgress()

	outcome := client.Finish(testcluster.Connect(t, c.Leader()).Conn)
	if outcome.Violations != nil || outcome.Confirmed == 0 {
		t.Errorf("%d messages were confirmed, and the violations are %q", outcome.Confirmed, outcome.Violations)
	}
}
