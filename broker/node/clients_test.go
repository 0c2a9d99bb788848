package node_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/internal/chans"
	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

// request returns the status and body of an answer. The login goes in the URL.
func request(t *testing.T, config *tls.Config, method, url, body string) (int, string) {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(withLogin(request))
	must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(answer)
}

func withLogin(request *http.Request) *http.Request {
	if password, ok := request.URL.User.Password(); ok {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	return request
}

func TestEachPortServesItsPaths(t *testing.T) {
	b := testbroker.Start(t, func(c *node.Config) { c.PprofListen = "127.0.0.1:0" })
	b.Dial(t)
	for url, want := range map[string]int{
		b.HTTP + "/":                         200,
		b.HTTP + "/healthz":                  200,
		b.HTTP + "/readyz":                   200,
		b.HTTP + "/node":                     200,
		b.HTTP + "/node/bootstrap":           405,
		b.HTTP + "/api/overview":             401,
		b.HTTP + "/metrics":                  401,
		b.HTTP + "/debug/pprof/":             404,
		"guest:guest@" + b.HTTP + "/metrics": 200,
		b.Metrics + "/metrics":               200,
		b.Metrics + "/readyz":                200,
		b.Metrics + "/api/overview":          404,
		b.Addr(node.Pprof) + "/debug/pprof/": 200,
	} {
		if status, body := request(t, nil, "GET", "http://"+url, ""); status != want {
			t.Errorf("%s answers %d, not %d: %.100s", url, status, want, body)
		}
	}
}

func TestCertificatesReloadWithoutDroppingClients(t *testing.T) {
	old, renewed := newIdentity(t, "old"), newIdentity(t, "renewed")
	b := testbroker.Start(t, old.serve)
	connect := func(trusted identity) *amqp.Connection {
		conn, err := amqp.DialTLS("amqps://guest:guest@"+b.Addr(node.AMQPS), &tls.Config{RootCAs: trusted.pool})
		must(t, err)
		if status, _ := request(t, &tls.Config{RootCAs: trusted.pool}, "GET", "https://"+b.Addr(node.HTTPS)+"/healthz", ""); status != 200 {
			t.Errorf("HTTPS answers %d", status)
		}
		return conn
	}
	earlier := connect(old)
	must(t, os.Rename(renewed.certFile, old.certFile))
	must(t, connect(old).Close()) // the key does not match yet
	must(t, os.Rename(renewed.keyFile, old.keyFile))
	must(t, connect(renewed).Close())
	must(t, earlier.Close())
}

func TestTheHealthCheckOfCertificatesKnowsWhenOneExpires(t *testing.T) {
	b := testbroker.Start(t, newIdentity(t, "valid for an hour").serve)
	for days, want := range map[string]int{"0": 200, "1": 503} {
		if status, body := request(t, nil, "GET", "http://guest:guest@"+b.HTTP+"/api/health/checks/certificate-expiration/"+days+"/days", ""); status != want {
			t.Errorf("within %s days: %d %s", days, status, body)
		}
	}
}

// A busy machine causes no election with either of these, and a test can outwait the short one.
const shortLeeway, longLeeway = 2 * time.Second, 20 * time.Second

// startPair starts a leader and a follower, which keep those roles however busy the machine is.
func startPair(t *testing.T, options ...func(*node.Config)) (leader, follower *testbroker.Broker) {
	secret := writeFile(t, t.TempDir(), "secret", "the secret of a pair of nodes")
	peers := []string{daemon.Loopback(daemon.FreePort()), daemon.Loopback(daemon.FreePort())}
	start := func(i int) *testbroker.Broker {
		return testbroker.Start(t, append(options, func(c *node.Config) {
			c.ClusterListen, c.ClusterPeers, c.ClusterSecretFile, c.ClusterBootstrap = peers[i], peers, secret, i == 0
			c.Leeway = longLeeway
		})...)
	}
	leader, follower = start(0), start(1)
	poll.UntilOK(t, "both are ready", func() error { return errors.Join(leader.Ready(), follower.Ready()) })
	return leader, follower
}

func TestAFollowerThatStopsTellsItsClients(t *testing.T) {
	leader, follower := startPair(t)
	addAda(t, leader)
	var closes []chan *amqp.Error
	var channel *amqp.Channel
	for range 2 { // one is idle, and the other in the middle of large frames both ways
		conn, err := amqp.Dial("amqp://ada:x@" + follower.AMQP)
		must(t, err)
		closes = append(closes, conn.NotifyClose(make(chan *amqp.Error, 1)))
		channel, err = conn.Channel()
		must(t, err)
	}
	queue, err := channel.QueueDeclare("", false, false, true, false, nil)
	must(t, err)
	deliveries, err := channel.Consume(queue.Name, "", true, false, false, false, nil)
	must(t, err)
	message := amqp.Publishing{Body: make([]byte, 300<<10)}
	for range 8 {
		must(t, channel.Publish("", queue.Name, false, false, message))
	}
	echoed := make(chan struct{}, 1)
	go func() {
		for range deliveries {
			_ = channel.Publish("", queue.Name, false, false, message) // it fails once the connection is closed
			chans.Signal(echoed)
		}
	}()
	<-echoed
	must(t, follower.Stop())
	for _, closed := range closes {
		if reason := <-closed; reason.Code != amqp.ConnectionForced || !strings.Contains(reason.Reason, "shutdown") {
			t.Errorf("a client was told %v", reason)
		}
	}
}

func TestAFollowerKnowsItsOwnLoopbackClients(t *testing.T) {
	_, follower := startPair(t)
	follower.Dial(t)
}

func TestAForwardedClientIsNeverLoopback(t *testing.T) {
	leader, follower := startPair(t, func(c *node.Config) { c.MaxFeatureLevel = 1 })
	leader.Dial(t)
	if _, err := amqp.Dial(follower.URL()); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("guest's login through the follower gave %v", err)
	}
	for address, want := range map[string]int{leader.HTTP: 200, follower.HTTP: 401} {
		if status, _ := request(t, nil, "GET", "http://guest:guest@"+address+"/api/whoami", ""); status != want {
			t.Errorf("guest's request got %d, not %d", status, want)
		}
	}
}

func TestAForwardedClientKeepsItsAddressAndCertificate(t *testing.T) {
	server, client := newIdentity(t, "server"), newIdentity(t, "ada")
	leader, follower := startPair(t, server.serve, func(c *node.Config) { c.TLSClientCAFile, c.TLSRequireClientCert = client.certFile, true })
	addAda(t, leader)

	url, trusting := "amqps://"+follower.Addr(node.AMQPS), &tls.Config{RootCAs: server.pool}
	if _, err := amqp.DialTLS("amqps://ada:x@"+follower.Addr(node.AMQPS), trusting); err == nil {
		t.Error("a client without a certificate was let in")
	}
	conn, err := amqp.DialTLS_ExternalAuth(url, &tls.Config{RootCAs: server.pool, Certificates: []tls.Certificate{client.certificate}})
	must(t, err)
	channel, err := conn.Channel()
	must(t, err)
	large := strings.Repeat("through the follower ", 100_000)
	publishConfirmed(t, channel, "orders", large)
	expectMessage(t, channel, "orders", large)

	_, list := request(t, trusting, "GET", "https://ada:x@"+follower.Addr(node.HTTPS)+"/api/vhosts/%2F/connections", "")
	for _, want := range []string{conn.LocalAddr().String(), conn.RemoteAddr().String(), `"user":"ada"`, `"ssl":true`} {
		if !strings.Contains(list, want) {
			t.Errorf("the list of connections lacks %s: %s", want, list)
		}
	}
	must(t, conn.Close())
}

func TestBadConfigurationsAreRefusedWithTheFlag(t *testing.T) {
	running, id := testbroker.Start(t), newIdentity(t, "server")
	secret := writeFile(t, t.TempDir(), "secret", "the secret of a lone node")
	const loopback = "127.0.0.1:0"
	for want, config := range map[string]node.Config{
		"--amqp-listen":              {AMQPListen: running.AMQP},
		"in use by another process":  {DataDir: running.Config.DataDir},
		"--data-dir":                 {DataDir: secret + "/below"},
		"go together":                {TLSCertFile: id.certFile},
		"need --tls-cert-file":       {AMQPSListen: loopback},
		"holds no PEM certificate":   {TLSCertFile: id.certFile, TLSKeyFile: id.keyFile, TLSClientCAFile: secret},
		"needs --tls-client-ca-file": {TLSRequireClientCert: true},
		"--default-user-dir":         {DefaultUserDir: t.TempDir()},
		"--operator-password-file":   {OperatorPasswordFile: t.TempDir()},
		"half of the memory limit":   {MemoryLimit: 64 << 20, MaxMessageSize: 64 << 20},
		"need --cluster-listen":      {ClusterBootstrap: true},
		"needs --cluster-secret":     {ClusterListen: loopback},
		"--cluster-peers":            {ClusterListen: loopback, ClusterSecretFile: secret, ClusterPeers: []string{"no-port"}},
		"--cluster-advertise":        {ClusterListen: loopback, ClusterSecretFile: secret, ClusterAdvertise: ":1"},
		"reading the cluster secret": {ClusterListen: loopback, ClusterSecretFile: secret + ".missing"},
	} {
		if config.DataDir == "" {
			config.DataDir = t.TempDir()
		}
		started, err := node.Start(t.Context(), config)
		if err == nil {
			err = errors.Join(errors.New("it started"), started.Stop())
		}
		if !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}
