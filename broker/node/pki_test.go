package node_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/node"
)

// identity is a self-signed certificate, which is its own authority.
type identity struct {
	certFile, keyFile string
	pool              *x509.CertPool
	certificate       tls.Certificate
}

func newIdentity(t *testing.T, name string) identity {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	id := identity{
		certFile: writeFile(t, t.TempDir(), "tls.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		keyFile:  writeFile(t, t.TempDir(), "tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
		pool:     x509.NewCertPool(),
	}
	id.certificate, err = tls.LoadX509KeyPair(id.certFile, id.keyFile)
	must(t, err)
	id.pool.AddCert(id.certificate.Leaf)
	return id
}

func (id identity) serve(c *node.Config) {
	c.TLSCertFile, c.TLSKeyFile, c.AMQPSListen, c.HTTPSListen = id.certFile, id.keyFile, "127.0.0.1:0", "127.0.0.1:0"
}

func writeFile(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
