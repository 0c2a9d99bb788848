package node

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

// certificates serves the TLS files as they are at each handshake. Reading three
// small files costs less than the handshake does, and needs no watcher.
type certificates struct {
	files  [3]string // certificate, key, and client authorities if any
	logger *slog.Logger

	mu          sync.Mutex
	contents    [3][]byte
	certificate tls.Certificate
	authorities *x509.CertPool
}

func loadCertificates(config Config) (*certificates, error) {
	c := &certificates{files: [3]string{config.TLSCertFile, config.TLSKeyFile, config.TLSClientCAFile}, logger: config.Logger}
	contents, err := c.read()
	if err != nil {
		return nil, err
	}
	return c, c.parse(contents)
}

func (c *certificates) read() (contents [3][]byte, err error) {
	for i, file := range c.files {
		if file != "" && err == nil {
			contents[i], err = os.ReadFile(file)
			contents[i] = bytes.TrimPrefix(contents[i], []byte("\uFEFF"))
		}
	}
	return contents, err
}

func (c *certificates) parse(contents [3][]byte) error {
	c.contents = contents
	certificate, err := tls.X509KeyPair(contents[0], contents[1])
	if err != nil {
		return fmt.Errorf("%s and %s: %w", c.files[0], c.files[1], err)
	}
	var authorities *x509.CertPool
	if c.files[2] != "" {
		authorities = x509.NewCertPool()
		if !authorities.AppendCertsFromPEM(contents[2]) {
			return fmt.Errorf("%s holds no PEM certificate", c.files[2])
		}
	}
	c.certificate, c.authorities = certificate, authorities
	return nil
}

// refresh keeps the last good files while the new ones are missing or half written.
func (c *certificates) refresh() {
	contents, err := c.read()
	if err != nil || slices.EqualFunc(contents[:], c.contents[:], bytes.Equal) {
		return
	}
	if err := c.parse(contents); err != nil {
		c.logger.Warn("keeping the previous TLS certificate", "error", err)
		return
	}
	c.logger.Info("reloaded the TLS certificate")
}

// config applies clientAuth only if there are authorities to check clients against.
func (c *certificates) config(clientAuth tls.ClientAuthType) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.refresh()
		config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{c.certificate}}
		if c.authorities != nil {
			config.ClientCAs, config.ClientAuth = c.authorities, clientAuth
		}
		return config, nil
	}}
}

// expiry is when the certificate that is served now expires.
func (c *certificates) expiry() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refresh()
	return c.certificate.Leaf.NotAfter
}
