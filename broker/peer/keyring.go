// Package peer opens connections between the nodes of a cluster.
//
// Every node derives the same key pair from the cluster secret, and trusts that
// key alone, so a mutual TLS 1.3 handshake proves that both ends hold the secret.
// The caller then says who it is and what it wants (a Hello), and is accepted or
// refused with a reason. What follows depends on the purpose.
package peer

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
	"net"
	"os"
	"sync"
	"time"
)

// MinSecretSize is the shortest secret accepted. Anyone who can reach a node
// learns the public key, and could try out short secrets at leisure.
const MinSecretSize = 16

const serverName = "warren-cluster"

// Keyring makes and accepts the connections of one cluster.
type Keyring struct {
	// Locations lets Dial reach a node that DNS has out of date. Replace it only before the first connection.
	Locations *Locations

	file string
	dial func(ctx context.Context, network, address string) (net.Conn, error)

	mu     sync.Mutex
	secret []byte
	tls    *tls.Config
}

// OpenKeyring reads the cluster secret, less surrounding space, from a file. It
// is read again for each connection, so that it can be replaced under running nodes.
func OpenKeyring(file string) (*Keyring, error) {
	k := &Keyring{file: file, Locations: new(Locations), dial: new(net.Dialer).DialContext}
	if err := k.reload(); err != nil {
		return nil, fmt.Errorf("reading the cluster secret: %w", err)
	}
	return k, nil
}

// Secret returns the cluster secret.
func (k *Keyring) Secret() []byte {
	secret, _ := k.current()
	return secret
}

func (k *Keyring) current() ([]byte, *tls.Config) {
	k.mu.Lock()
	defer k.mu.Unlock()
	_ = k.reload() // While the file is missing or half written, the last secret serves.
	return k.secret, k.tls
}

func (k *Keyring) reload() error {
	text, err := os.ReadFile(k.file)
	if err != nil {
		return err
	}
	secret := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if k.tls != nil && bytes.Equal(secret, k.secret) {
		return nil
	}
	config, err := deriveTLS(secret)
	if err == nil {
		k.secret, k.tls = secret, config
	}
	return err
}

func deriveTLS(secret []byte) (*tls.Config, error) {
	if len(secret) < MinSecretSize {
		return nil, fmt.Errorf("it has %d bytes and needs at least %d", len(secret), MinSecretSize)
	}
	seed, err := hkdf.Key(sha256.New, secret, nil, "warren peer key 1", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	// Valid for ever, so that a wrong clock cannot split a cluster.
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{serverName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key, Leaf: certificate}},
		ServerName:                  serverName,
		RootCAs:                     trusted,
		ClientCAs:                   trusted,
		ClientAuth:                  tls.RequireAndVerifyClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, nil
}
