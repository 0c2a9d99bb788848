package management

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/admin/metrics"
	"github.com/warren-mq/warren/broker/control"
)

func (b *broker) scrape() string {
	status, body := client{tb: b.tb, http: b.process.Metrics}.send("GET "+metrics.Path, func(r *http.Request) { r.Header.Del("Authorization") })
	equal(b.tb, status, http.StatusOK)
	return body
}

// oddName needs escaping in a label.
const oddName = "a\"b\\c订"

func TestMetricsCountAndStayBounded(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.addQueues(2 * metrics.MaxQueues)
	channel := b.channel("/")
	must(channel.QueueDeclare(oddName, true, false, false, false, nil))
	private := must(channel.QueueDeclare("", false, false, true, false, nil)).Name
	b.put(oddName, "1", "2", "3")
	b.put(private, "1")
	b.put("q00999", "1")
	b.put("nowhere", "1")
	_, _, err := channel.Get(oddName, false)
	check(err)

	text := b.scrape()
	contains(t, text,
		`warren_queue_messages_ready{queue="a\"b\\c订",vhost="/"} 2`, `warren_queue_messages_ready{queue="q00999",vhost="/"} 1`,
		"warren_messages_published_total 6\n", "warren_messages_unroutable_total 1\n", "warren_messages_ready 4\n", "warren_messages_unacked 1\n",
		"warren_connections 1\n", "warren_raft_leader 1\n", fmt.Sprintf("warren_queues_unreported %d\n", metrics.MaxQueues+2))
	equal(t, strings.Count(text, "warren_queue_consumers{"), metrics.MaxQueues)
	equal(t, strings.Contains(text, private), false)
}

func TestControlCallsAreNotTraffic(t *testing.T) {
	t.Parallel()
	b := start(t)
	// ask publishes on a new channel, and returns it once it has a direct reply.
	ask := func(exchange, key string, answer func()) *amqp.Channel {
		channel := b.channel("/")
		replies := must(channel.Consume(control.ReplyQueue, "", true, false, false, false, nil))
		check(channel.Publish(exchange, key, false, false, amqp.Publishing{ReplyTo: control.ReplyQueue}))
		answer()
		<-replies
		return channel
	}
	counts := func(n int) {
		t.Helper()
		for _, name := range []string{"published", "routed", "delivered"} {
			contains(t, b.scrape(), fmt.Sprintf("warren_messages_%s_total %d\n", name, n))
		}
	}
	caller := ask(control.Exchange, control.GetReport.Name, func() {})
	counts(0)
	check(caller.Close())
	counts(0)

	// An application's direct replies are.
	b.do("PUT queues/%2F/rpc")
	server := b.channel("/")
	requests := must(server.Consume("rpc", "", true, false, false, false, nil))
	ask("", "rpc", func() { check(server.Publish("", (<-requests).ReplyTo, false, false, amqp.Publishing{})) })
	contains(t, b.scrape(), "warren_messages_delivered_total 2\n")
}

// Its queues' and virtual hosts' names are all that the open port tells of a tenant.
func TestTheMetricsPortKeepsSecrets(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT vhosts/shop", `PUT users/private-user {"password": "private-password", "tags": ""}`,
		`PUT permissions/shop/private-user {"configure": ".*", "write": ".*", "read": ".*"}`,
		`PUT exchanges/shop/private-exchange {"type": "topic"}`, `PUT queues/shop/orders {"arguments": {"private-name": "private-value"}}`,
		`POST bindings/shop/e/private-exchange/q/orders {"routing_key": "private-key"}`,
		`POST exchanges/shop/private-exchange/publish {"routing_key": "private-key", "payload": "private-body"}`)
	must(b.as("private-user", "private-password").channel("shop").Consume("orders", "private-tag", false, false, false, false, nil))

	open := b.client
	open.http = b.process.Metrics
	var served string
	for _, path := range []string{metrics.Path, control.NodePath, control.HealthPath, control.ReadyPath} {
		served += open.do("GET " + path)
	}
	contains(t, served, `queue="orders",vhost="shop"`)
	equal(t, regexp.MustCompile(`.*private-.*`).FindString(served), "")
	for _, path := range []string{"/", "/api/overview", "/debug/pprof/", "/debug/vars"} {
		open.expect("GET "+path, 404)
	}
}
