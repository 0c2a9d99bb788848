//go:build rabbitmq

package migrate

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/client-go/util/cert"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/shovel"
	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/rabbitmq"
	"github.com/warren-mq/warren/test/testbroker"
)

// source is a RabbitMQ that also serves TLS.
type source struct {
	*rabbitmq.Cluster
	https, certFile string
}

func startSource(t testing.TB, plugins ...rabbitmq.Plugin) *source {
	dir := t.TempDir()
	s := &source{https: daemon.Loopback(daemon.FreePort()), certFile: filepath.Join(dir, "tls.crt")}
	keyFile := filepath.Join(dir, "tls.key")
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(t, err)
	check(t, os.WriteFile(s.certFile, certificate, 0o600))
	check(t, os.WriteFile(keyFile, key, 0o600))
	_, port, _ := net.SplitHostPort(s.https)
	s.Cluster = rabbitmq.StartForTest(t, rabbitmq.Options{
		Plugins: append(plugins, rabbitmq.Management), CertFile: s.certFile, KeyFile: keyFile,
		Config: fmt.Sprintf("management.ssl.ip = 127.0.0.1\nmanagement.ssl.port = %s\nmanagement.ssl.certfile = %s\nmanagement.ssl.keyfile = %s", port, s.certFile, keyFile),
	})
	return s
}

// pair is one virtual host of the source, and a Warren of its own.
type pair struct {
	testing.TB
	rabbit   *source
	warren   *testbroker.Process
	vhost    string
	from, to string
}

// newPair gives the virtual host the queues, each bound to the exchange orders by its name.
func newPair(t testing.TB, rabbit *source, vhost string, queues map[string]amqp.Table, warrenFlags ...string) *pair {
	p := &pair{TB: t, rabbit: rabbit, warren: testbroker.StartProcess(t, warrenFlags...), vhost: vhost}
	p.from, p.to = rabbit.URL()+vhost, p.warren.URL()+vhost
	request(t, http.MethodPut, rabbit.HTTP, "vhosts/"+vhost, "{}")
	check(t, withChannel(p.from, func(channel *amqp.Channel) error {
		check(t, channel.ExchangeDeclare("orders", "topic", true, false, false, false, nil))
		for name, arguments := range queues {
			_, err := channel.QueueDeclare(name, true, false, false, false, arguments)
			check(t, err)
			check(t, channel.QueueBind(name, name, "orders", false, nil))
		}
		return nil
	}))
	return p
}

func (p *pair) migrate(stdin string, flags ...string) *command {
	return startPlugin(p, stdin, append([]string{
		"migrate", "--from", p.rabbit.URL(), "--from-api", "http://" + p.rabbit.HTTP,
		"--uri", p.warren.URL(), "--to-api", "http://" + p.warren.HTTP, "--vhost", p.vhost,
	}, flags...)...)
}

func (p *pair) publisher(queue string, withIDs bool) *publisher {
	return &publisher{uri: p.from, exchange: "orders", key: queue, withIDs: withIDs}
}

var quorum = amqp.Table{"x-queue-type": "quorum"}

func TestMigrate(t *testing.T) {
	rabbit := startSource(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *source)
	}{
		{"everything arrives", everythingArrives}, {"over TLS", overTLS}, {"a full queue", aFullQueue},
		{"into RabbitMQ", intoRabbitMQ}, {"each process is killed", eachProcessIsKilled},
		{"a stream keeps its offsets", aStreamKeepsItsOffsets},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, rabbit) })
	}
}

func everythingArrives(t *testing.T, rabbit *source) {
	p := newPair(t, rabbit, "shop", map[string]amqp.Table{
		"billing": quorum, "dead": nil, "history": {"x-queue-type": "stream"},
		"short": {"x-message-ttl": 0, "x-dead-letter-exchange": "orders", "x-dead-letter-routing-key": "dead"},
	})
	request(t, http.MethodPut, rabbit.HTTP, "users/app", `{"password": "sesame", "tags": ""}`)
	request(t, http.MethodPut, rabbit.HTTP, "permissions/shop/app", `{"configure": "", "write": ".*", "read": ".*"}`)
	request(t, http.MethodPut, rabbit.HTTP, "policies/shop/bounded", `{"pattern": "^billing$", "definition": {"max-length": 100000}}`)
	billing := p.publisher("billing", false)
	billing.backlog(t, 3000)
	check(t, withChannel("amqp://app:sesame@"+rabbit.AMQP+"/shop", func(channel *amqp.Channel) error {
		return channel.Publish("orders", "short", false, false, amqp.Publishing{UserId: "app", DeliveryMode: amqp.Persistent})
	}))
	check(t, withChannel(p.from, func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare("fleeting", true, true, false, false, nil)
		return err
	}))
	awaitDepth(t, p.from, "dead", func(ready int) bool { return ready == 1 })

	p.migrate("no\n").want(1, "users 1", "policies", "3001 messages", `Not carried over:`, "Go ahead?", "Nothing was changed")
	if _, err := depth(p.to, "billing"); err == nil {
		t.Fatal("the answer was no")
	}
	p.migrate("y\n").want(0, "shop billing 3000 3000 0 3000", "Moved 3001 messages, and none is left")
	p.migrate("", "--yes").want(0, "Moved 0 messages")

	asApp := "amqp://app:sesame@" + p.warren.AMQP + "/shop"
	if duplicates := billing.verify(t, asApp, "billing"); duplicates > 0 {
		t.Errorf("%d duplicates", duplicates)
	}
	check(t, withChannel(asApp, func(channel *amqp.Channel) error {
		d, _, err := channel.Get("dead", true)
		if deaths, _ := d.Headers["x-death"].([]any); len(deaths) != 1 || d.UserId != "app" || d.Headers["x-first-death-queue"] != "short" {
			t.Errorf("the dead letter is %+v", d)
		}
		return err
	}))
	request(t, http.MethodGet, p.warren.HTTP, "policies/shop/bounded", "")
	_, err := depth(p.from, "fleeting")
	check(t, err)
}

func overTLS(t *testing.T, rabbit *source) {
	p := newPair(t, rabbit, "secure", map[string]amqp.Table{"jobs": nil})
	p.publisher("jobs", false).backlog(t, 10)
	untrusted := "amqps://guest:guest@" + rabbit.AMQPS
	trusted := untrusted + "/?cacertfile=" + rabbit.certFile
	p.migrate("", "--yes", "--from", trusted).want(2, "must be https://")
	p.migrate("", "--yes", "--from", trusted, "--from-api", "https://"+rabbit.HTTP).want(2, "reading the source's definitions")
	p.migrate("", "--yes", "--from", untrusted, "--from-api", "https://"+rabbit.https).want(2, "certificate")
	p.migrate("", "--yes", "--from", trusted, "--from-api", "https://"+rabbit.https).want(0, "Moved 10 messages")
}

// An interrupted migration says what is left, and the next one finishes.
func aFullQueue(t *testing.T, rabbit *source) {
	p := newPair(t, rabbit, "full", map[string]amqp.Table{"jobs": quorum})
	jobs := p.publisher("jobs", false)
	jobs.backlog(t, 500)
	request(t, http.MethodPut, p.warren.HTTP, "vhosts/full", "{}")
	request(t, http.MethodPut, p.warren.HTTP, "policies/full/small", `{"pattern": "", "priority": 9, "definition": {"max-length": 100, "overflow": "reject-publish"}}`)
	first := p.migrate("", "--yes")
	poll.Until(t, "it says why it waits", func() bool { return strings.Contains(first.said(), "is full") })
	check(t, first.Process.Signal(syscall.SIGINT))
	first.want(1, "the source still has")
	request(t, http.MethodDelete, p.warren.HTTP, "policies/full/small", "")
	p.migrate("", "--yes").want(0, "none is left")
	if duplicates := jobs.verify(t, p.to, "jobs"); duplicates > 0 {
		t.Errorf("%d duplicates", duplicates)
	}
}

func intoRabbitMQ(t *testing.T, rabbit *source) {
	p := newPair(t, rabbit, "back", map[string]amqp.Table{"other": nil})
	request(t, http.MethodPut, rabbit.HTTP, "users/returner", `{"password": "sesame", "tags": ""}`)
	request(t, http.MethodPut, rabbit.HTTP, "permissions/back/returner", `{"configure": "", "write": ".*", "read": ""}`)
	declare := func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare("jobs", true, false, false, false, nil)
		return err
	}
	check(t, withChannel(p.warren.URL(), func(channel *amqp.Channel) error {
		check(t, declare(channel))
		check(t, channel.QueueBind("jobs", "#", "amq.topic", false, nil))
		return channel.Publish("amq.topic", "key", false, false, amqp.Publishing{UserId: "guest", Headers: amqp.Table{"CC": []any{"other"}}})
	}))
	s := shovel.New(shovel.Route{From: shovel.Source{Queue: "jobs"}, To: shovel.Destination{Queue: "jobs"}}, shovel.Options{
		From: shovel.At(shovel.Address{URI: p.warren.URL()}), To: shovel.At(shovel.Address{URI: "amqp://returner:sesame@" + rabbit.AMQP + "/back"}),
	})
	go s.Run(t.Context())
	poll.Until(t, "it waits for the queue", func() bool { return strings.Contains(s.Status().Reason, `has no queue "jobs"`) })
	check(t, withChannel(p.from, declare))
	awaitDepth(t, p.from, "jobs", func(ready int) bool { return ready == 1 })
	awaitDepth(t, p.from, "other", func(ready int) bool { return ready == 0 })
	check(t, withChannel(p.from, func(channel *amqp.Channel) error {
		d, _, err := channel.Get("jobs", true)
		if h := d.Headers; h[control.MovedUserHeader] != "guest" || h[shovel.ExchangeHeader] != "amq.topic" || h[shovel.RoutingKeyHeader] != "key" || h[shovel.CCHeader] == nil {
			t.Errorf("the headers are %v", h)
		}
		return err
	}))
}

func eachProcessIsKilled(t *testing.T, rabbit *source) {
	queues := map[string]amqp.Table{"classic": nil, "quorum": quorum, "anonymous": quorum}
	p := newPair(t, rabbit, "busy", queues)
	publishers, stops := map[string]*publisher{}, []func(){}
	for name := range queues {
		publishers[name] = p.publisher(name, name != "anonymous")
		publishers[name].backlog(t, 15000)
		stops = append(stops, publishers[name].live(t))
	}
	arrived := map[string]int{}
	awaitProgress := func() {
		for name := range queues {
			arrived[name] = awaitDepth(t, p.to, name, func(ready int) bool { return ready > arrived[name]+200 })
		}
	}

	plugin := p.migrate("", "--yes", "--follow")
	awaitProgress()
	// What Warren reads only after the plugin has died is never acknowledged at the source.
	p.warren.Freeze()
	check(t, plugin.Process.Kill())
	p.warren.Thaw()
	plugin = p.migrate("", "--yes", "--follow")
	awaitProgress()
	p.warren.Restart(t)
	awaitProgress()
	check(t, rabbit.Restart(t.Context()))
	for name, publisher := range publishers {
		confirmed := publisher.count.Load()
		poll.Until(t, "publishing goes on to "+name, func() bool { return publisher.count.Load() > confirmed+200 })
	}
	for _, stop := range stops {
		stop()
	}
	for name := range queues {
		awaitDepth(t, p.from, name, func(ready int) bool { return ready == 0 })
	}
	check(t, plugin.Process.Signal(syscall.SIGINT))
	plugin.want(0, "none is left")
	for name, publisher := range publishers {
		duplicates := publisher.verify(t, p.to, name)
		t.Logf("%s: %d confirmed, %d duplicates", name, len(publisher.confirmed), duplicates)
		if publisher.withIDs && duplicates > 0 {
			t.Errorf("%s has duplicates", name)
		}
	}
}
