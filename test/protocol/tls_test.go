package protocol

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/poll"
)

// issue makes a certificate for loopback. With no issuer it makes an authority.
func issue(t *testing.T, name string, issuer *tls.Certificate) *tls.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true, IsCA: issuer == nil,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, public, issuer.PrivateKey)
	check(t, err)
	leaf, err := x509.ParseCertificate(der)
	check(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

// save writes path.crt and path.key.
func save(t *testing.T, c *tls.Certificate, path string) {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(c.PrivateKey)
	check(t, err)
	check(t, os.WriteFile(path+".crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]}), 0o600))
	check(t, os.WriteFile(path+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func (w *process) httpGet(path string) string {
	response, err := http.Get("http://guest:guest@" + w.server.HTTP + "/api/" + path)
	check(w.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(w.t, err)
	return string(body)
}

func TestWarrenSpeaksTLS(t *testing.T) {
	authority, dir, address := issue(t, "authority", nil), t.TempDir(), daemon.Loopback(daemon.FreePort())
	server, ca := filepath.Join(dir, "server"), filepath.Join(dir, "ca")
	save(t, issue(t, "first", authority), server)
	save(t, authority, ca)
	w := startProcess(t, "--amqps-listen", address, "--https-listen", "127.0.0.1:0",
		"--tls-cert-file", server+".crt", "--tls-key-file", server+".key")
	w.putUser(control.User{Name: "app", Permissions: []control.Permission{fullRights("/")}})
	roots := x509.NewCertPool()
	roots.AddCert(authority.Leaf)
	dial := func(login amqp.Authentication, presented *tls.Certificate) (*connection, error) {
		conn, err := amqp.DialConfig("amqps://"+address, amqp.Config{SASL: []amqp.Authentication{login}, TLSClientConfig: &tls.Config{
			RootCAs: roots, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return presented, nil },
		}})
		if err == nil {
			t.Cleanup(func() { conn.Close() })
		}
		return &connection{conn, w.broker}, err
	}
	password, external, none := &amqp.PlainAuth{Username: "guest", Password: "guest"}, &amqp.ExternalAuth{}, &tls.Certificate{}

	check(t, drop(dial(password, none)))
	app := issue(t, "app", authority)
	if drop(dial(external, app)) == nil {
		t.Error("a certificate was trusted with no authority named")
	}

	w.killAndRestart("--tls-client-ca-file", ca+".crt")
	byPassword, err := dial(password, none)
	check(t, err)
	byCertificate, err := dial(external, app)
	check(t, err)
	ch := byPassword.channel()
	ch.queue("q", nil)
	byCertificate.channel().publish("", "q", amqp.Publishing{UserId: "app"})
	equal(t, "user id", ch.get("q").UserId, "app")
	listed := w.httpGet("connections")
	for _, want := range []string{`"ssl_protocol":"tlsv1.3"`, `"ssl_key_exchange":"any"`, `"ssl_hash":"sha256"`, `"peer_cert_subject":"CN=app"`, `"peer_cert_issuer":"CN=authority"`} {
		if !strings.Contains(listed, want) {
			t.Errorf("%s is not in %s", want, listed)
		}
	}

	for name, err := range map[string]error{
		"EXTERNAL with no certificate":       drop(dial(external, none)),
		"a password and a false certificate": drop(dial(password, issue(t, "app", issue(t, "authority", nil)))),
		"another authority's certificate":    drop(dial(external, issue(t, "app", issue(t, "authority", nil)))),
		"the certificate of no user":         drop(dial(external, issue(t, "nobody", authority))),
		"a certificate naming the operator":  drop(dial(external, issue(t, control.OperatorUser, authority))),
		"a user with no password":            drop(dial(&amqp.PlainAuth{Username: "app"}, app)),
	} {
		if err == nil {
			t.Errorf("%s was let in", name)
		}
	}

	save(t, issue(t, "renewed", authority), server)
	poll.Within(t, patience, func() error {
		conn, err := dial(password, app)
		if check(t, err); conn.ConnectionState().PeerCertificates[0].Subject.CommonName != "renewed" {
			return errors.Join(errors.New("the old certificate is still served"), conn.Close())
		}
		return nil
	})
	ch.send("q", "the old connection lives")
}
