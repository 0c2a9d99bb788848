//go:build clients

package management

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/client-go/util/cert"

	"github.com/warren-mq/warren/test/daemon"
)

const haproxyConfig = `
defaults
  mode tcp
  timeout connect 1m
  timeout client 5m
  timeout server 5m
  source 127.0.0.2
listen amqp
  bind %s
  server warren %s send-proxy
listen amqps
  bind %s
  server warren %s send-proxy-v2
listen http
  bind %s
  server warren %s send-proxy-v2
`

// from dials with a loopback address of its own, so that each client is another machine to the broker.
func from(ip string) *net.Dialer { return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}} }

func TestClientsKeepTheirAddressesBehindHAProxy(t *testing.T) {
	t.Parallel()
	dir, free := t.TempDir(), func() string { return daemon.Loopback(daemon.FreePort()) }
	file := func(name string, content []byte) string {
		check(os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	secure, plainFront, secureFront, webFront := free(), free(), free(), free()
	b := start(t, "--proxy-protocol-from=127.0.0.2/32", "--amqps-listen", secure, "--tls-cert-file", file("crt", certificate), "--tls-key-file", file("key", key))
	b.do(`PUT users/ann {"password": "p", "tags": "management"}`, "PUT permissions/%2F/ann "+everything)

	config := fmt.Appendf(nil, haproxyConfig, plainFront, b.amqp, secureFront, secure, webFront, b.http)
	proxy := daemon.Daemon{Args: []string{"/usr/sbin/haproxy", "-db", "-n", "100", "-f", file("haproxy.cfg", config)}, Log: filepath.Join(dir, "log")}
	check(proxy.Start())
	t.Cleanup(proxy.Kill)
	check(proxy.Await(t.Context(), func() error { return daemon.Listening(webFront) }))

	for ip, uri := range map[string]string{"127.0.0.11": "amqp://ann:p@" + plainFront, "127.0.0.12": "amqps://ann:p@" + secureFront} {
		conn := must(amqp.DialConfig(uri, amqp.Config{Dial: from(ip).Dial, TLSClientConfig: &tls.Config{RootCAs: roots}}))
		contains(t, b.do("GET connections"), `"peer_host":"`+ip+`"`)
		check(conn.Close())
	}

	// One client's wrong passwords shut out that client, and no other behind the same proxy.
	whoami := func(ip, password string) int {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+webFront+"/api/whoami", nil))
		request.SetBasicAuth("ann", password)
		dial := func(ctx context.Context, network, address string) (net.Conn, error) {
			return from(ip).DialContext(ctx, network, address)
		}
		response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(request)
		check(err)
		defer response.Body.Close()
		return response.StatusCode
	}
	for guess := 0; whoami("127.0.0.13", fmt.Sprint("guess", guess)) != http.StatusTooManyRequests; guess++ {
		if guess == 100 {
			t.Fatal("wrong passwords are not limited")
		}
	}
	equal(t, whoami("127.0.0.14", "p"), http.StatusOK)
	contains(t, b.log(), "127.0.0.13")
}
