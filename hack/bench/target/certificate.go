package target

import (
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"

	"k8s.io/client-go/util/cert"
)

// certificate is a server's files, and what a client needs to trust them.
type certificate struct {
	certFile, keyFile string
	client            *tls.Config
}

// newCertificate writes a certificate for loopback into dir, if the setup has TLS.
func newCertificate(dir string, setup Setup) (certificate, error) {
	if !setup.TLS {
		return certificate{}, nil
	}
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return certificate{}, err
	}
	roots, err := cert.NewPoolFromBytes(chain)
	c := certificate{filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"), &tls.Config{RootCAs: roots}}
	return c, errors.Join(err, os.WriteFile(c.certFile, chain, 0o600), os.WriteFile(c.keyFile, key, 0o600))
}
