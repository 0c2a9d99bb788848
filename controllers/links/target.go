package links

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Target says how to reach a broker.
type Target struct {
	// UID is the Broker's. A new Broker of the same name gets a new session.
	UID types.UID
	// URI is amqp://user:password@host:port, or amqps for TLS.
	URI string
	// External says that it is not a Warren broker, and knows plain AMQP only.
	External bool
	// CA is the PEM of the authorities to trust in place of the system's.
	CA []byte
	// Certificate is the PEM of the certificate that the operator gave the
	// broker. It is trusted as it is, for it need not name the Service.
	Certificate []byte
}

// sameBroker leaves trust out: a renewed certificate is no reason to reconnect.
func (t Target) sameBroker(other Target) bool {
	return t.UID == other.UID && t.URI == other.URI && t.External == other.External
}

// tlsConfig also trusts previous, which a pod serves until its volume is refreshed.
func (t Target) tlsConfig(host string, previous []byte) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	if len(t.CA) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(t.CA) {
			return nil, errors.New("ca.crt holds no PEM certificate")
		}
	}
	if len(t.Certificate) == 0 {
		return config, nil
	}
	given, err := x509.ParseCertificate(firstBlock(t.Certificate))
	if err != nil {
		return nil, errors.New("tls.crt holds no PEM certificate")
	}

	config.InsecureSkipVerify = true // VerifyConnection takes its place.
	config.VerifyConnection = func(state tls.ConnectionState) error {
		served := state.PeerCertificates[0]
		if served.Equal(given) || bytes.Equal(served.Raw, firstBlock(previous)) {
			return nil
		}
		// After a restart the previous certificate is known only by its issuer and names.
		options := x509.VerifyOptions{Roots: config.RootCAs, DNSName: host, Intermediates: x509.NewCertPool()}
		if len(given.DNSNames) > 0 && slices.Contains(served.DNSNames, given.DNSNames[0]) {
			options.DNSName = ""
		}
		for _, issuer := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(issuer)
		}
		_, err := served.Verify(options)
		return err
	}
	return config, nil
}

func firstBlock(data []byte) []byte {
	block, _ := pem.Decode(bytes.TrimPrefix(data, []byte("\ufeff")))
	if block == nil {
		return nil
	}
	return block.Bytes
}
