package httpapi

import (
	"cmp"
	"crypto/tls"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/auth"
)

// securityJSON is a connection's TLS session. What it does not have is empty, as in RabbitMQ.
type securityJSON struct {
	Protocol    string `json:"ssl_protocol"`
	KeyExchange string `json:"ssl_key_exchange"`
	Cipher      string `json:"ssl_cipher"`
	Hash        string `json:"ssl_hash"`
	Subject     string `json:"peer_cert_subject"`
	Issuer      string `json:"peer_cert_issuer"`
	Validity    string `json:"peer_cert_validity"`
}

func showSecurity(s *amqp.Security) (shown securityJSON) {
	if s == nil {
		return shown
	}
	shown.Protocol = strings.Replace(tls.VersionName(s.Version), "TLS ", "tlsv", 1)
	// A suite is named as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, and in TLS 1.3 has no key exchange.
	suite := strings.TrimPrefix(strings.ToLower(tls.CipherSuiteName(s.CipherSuite)), "tls_")
	exchange, rest, found := strings.Cut(suite, "_with_")
	if !found {
		exchange, rest = "any", suite
	}
	cipher, bits, _ := strings.Cut(rest, "_sha")
	shown.KeyExchange, shown.Cipher, shown.Hash = exchange, cipher, "sha"+bits
	if !s.NotAfter.IsZero() {
		shown.Subject, shown.Issuer = s.Subject, s.Issuer
		shown.Validity = s.NotBefore.UTC().Format(time.RFC3339) + " - " + s.NotAfter.UTC().Format(time.RFC3339)
	}
	return shown
}

type attemptsJSON struct {
	Protocol  string `json:"protocol"`
	All       int64  `json:"auth_attempts"`
	Failed    int64  `json:"auth_attempts_failed"`
	Succeeded int64  `json:"auth_attempts_succeeded"`
}

// attemptsOf returns a node's counts by protocol. The leader checks every login, so the others have none.
func (r *request) attemptsOf() (map[string]*auth.Attempts, error) {
	node, err := r.getNode()
	if err != nil || !node.Leader {
		return nil, err
	}
	return r.api.manager.LoginAttempts(), nil
}

func (r *request) authAttempts() ([]attemptsJSON, error) {
	all, err := r.attemptsOf()
	shown := []attemptsJSON{}
	for _, protocol := range slices.Sorted(maps.Keys(all)) {
		failed, succeeded := all[protocol].Counts()
		shown = append(shown, attemptsJSON{protocol, failed + succeeded, failed, succeeded})
	}
	return shown, err
}

func (r *request) resetAuthAttempts() error {
	all, err := r.attemptsOf()
	if err := cmp.Or(r.caller.MayAdminister(), err); err != nil {
		return err
	}
	for _, attempts := range all {
		attempts.Reset()
	}
	return nil
}

// authAttemptsBySource is empty, as RabbitMQ's is unless it is told to track addresses.
func (r *request) authAttemptsBySource() ([]struct{}, error) {
	_, err := r.getNode()
	return []struct{}{}, err
}
