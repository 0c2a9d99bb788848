package node_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/test/testbroker"
)

func TestPrivateMetricsNameATenantOnlyToAMonitoringLogin(t *testing.T) {
	b := testbroker.Start(t, func(c *node.Config) { c.PrivateMetrics = true })
	api := "http://guest:guest@" + b.HTTP + "/api/"
	request(t, nil, "PUT", api+"vhosts/tenant-shop", "")
	request(t, nil, "PUT", api+"permissions/tenant-shop/guest", `{"configure":".*","write":".*","read":".*"}`)
	request(t, nil, "PUT", api+"queues/tenant-shop/tenant-orders", "{}")
	request(t, nil, "PUT", api+"users/prometheus", `{"password":"x","tags":"monitoring"}`)
	request(t, nil, "PUT", api+"users/neighbour", `{"password":"x","tags":"management"}`)
	for login, want := range map[string]struct {
		status int
		names  bool
	}{"": {200, false}, "prometheus:x@": {200, true}, "prometheus:wrong@": {401, false}, "neighbour:x@": {403, false}} {
		status, text := request(t, nil, "GET", "http://"+login+b.Metrics+"/metrics", "")
		if status != want.status || strings.Contains(text, "tenant-") != want.names || status == 200 && !strings.Contains(text, "warren_raft_leader 1") {
			t.Errorf("the login %q got %d:\n%.2000s", login, status, text)
		}
	}
}

func TestTheFlagsForQueuesReachTheBroker(t *testing.T) {
	p := testbroker.StartProcess(t, "--default-queue-type", "quorum", "--consumer-timeout", "50ms", "--queue-metrics", "1")
	channel := p.Channel(t)
	for _, name := range []string{"orders", "mail"} {
		_, err := channel.QueueDeclare(name, true, false, false, false, nil)
		must(t, err)
	}
	if _, queue := request(t, nil, "GET", "http://guest:guest@"+p.HTTP+"/api/queues/%2F/orders?columns=type", ""); !strings.Contains(queue, "quorum") {
		t.Errorf("the queue is %s", queue)
	}
	if _, text := request(t, nil, "GET", "http://"+p.Metrics+"/metrics", ""); !strings.Contains(text, "warren_queues_unreported 1\n") {
		t.Errorf("the metrics are:\n%s", text)
	}
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	must(t, channel.Publish("", "orders", false, false, amqp.Publishing{}))
	_, err := channel.Consume("orders", "", false, false, false, false, nil)
	must(t, err)
	if reason := <-closed; reason.Code != amqp.PreconditionFailed {
		t.Errorf("a consumer that never acknowledges was told %v", reason)
	}
}
