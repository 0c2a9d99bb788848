package amqp

import (
	"crypto/tls"
	"time"
)

// Security describes a client's TLS session.
type Security struct {
	Version, CipherSuite uint16
	// The rest is of the client's certificate, if it showed one that was verified.
	Subject, Issuer     string
	NotBefore, NotAfter time.Time
}

// SecurityOf describes a session whose handshake is over.
func SecurityOf(state tls.ConnectionState) *Security {
	s := &Security{Version: state.Version, CipherSuite: state.CipherSuite}
	if len(state.VerifiedChains) > 0 {
		leaf := state.VerifiedChains[0][0]
		s.Subject, s.Issuer, s.NotBefore, s.NotAfter = leaf.Subject.String(), leaf.Issuer.String(), leaf.NotBefore, leaf.NotAfter
	}
	return s
}
