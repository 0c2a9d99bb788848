package topology_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/topology"
)

const (
	used       = "{range .status.usage[*]}{.name} {.used}/{.limit};{end}"
	tenantUsed = "{range .status.tenantUsage[*]}{.name} {.used}/{.limit};{end}"
)

func TestATenantCannotRaiseItsLimits(t *testing.T) {
	home := withBroker(t)
	const limits = "allowedNamespaces: {}, tenantLimits: [{namespaceSelector: {matchLabels: {size: large}}}, {namespaceSelector: {}, queues: 2, virtualHosts: 2}]"
	home.ready("Broker/main", limits)
	s := home.tenant()
	s.ready("VirtualHost/a", "limits: {queues: 100}")
	s.ready("VirtualHost/b", "limits: {queues: 1}, deletionPolicy: Retain")
	s.ready("Queue/one", "vhost: a")
	s.ready("Queue/two", "vhost: b")
	// The name is so long that the reason is cut off the broker's answer.
	s.apply("Queue/three", "vhost: a, name: "+strings.Repeat("q", 250))
	s.awaitStalled("Queue/three", topology.ReasonLimitReached)
	s.awaitStatus("VirtualHost/a", used+tenantUsed, "queues 1/100;queues 2/2;virtualHosts 2/2;")

	s.delete("Queue/two")
	s.awaitReady("Queue/three")

	// A virtual host that was released still counts.
	s.delete("VirtualHost/b")
	s.apply("VirtualHost/c", "")
	s.awaitStalled("VirtualHost/c", topology.ReasonLimitReached)

	// Neither another tenant nor the Broker's namespace is held back, and the first matching entry counts.
	other := home.tenant()
	other.ready("VirtualHost/other", "")
	other.ready("Queue/one", "vhost: other")
	home.ready("Queue/one", "")
	s.label("size=large")
	s.awaitReady("VirtualHost/c")
	s.awaitStatus("VirtualHost/a", tenantUsed, "")
}

func TestVirtualHostAndUserSettings(t *testing.T) {
	s := withBroker(t)
	s.ready("VirtualHost/shop", "description: The shop, tags: [prod], defaultQueueType: quorum, limits: {storage: 1Mi, connections: 5}")
	const rights = "permissions: [{vhost: shop, " + everything + `, topics: [{exchange: amq.topic, write: '^{username}\.', read: '.*'}]}]`
	s.ready("User/shop", "limits: {connections: 1}, "+rights)
	app := s.login(s.uri("shop-user"), "")
	_, err := s.connect(s.uri("shop-user"), "")
	s.refused(err, amqp.NotAllowed)
	s.awaitStatus("User/shop", used, "connections 1/1;")
	s.awaitStatus("VirtualHost/shop", used, "storage 0/1048576;connections 1/5;")

	app.declareQueue("untyped", nil)
	app.declareQueue("untyped", amqp.Table{"x-queue-type": "quorum"})
	app.publish("amq.topic", "shop.paid", "a")
	refused := app.another()
	closed := refused.NotifyClose(make(chan *amqp.Error, 1))
	if taken, _ := refused.send("amq.topic", "bank.paid", amqp.Publishing{}); taken {
		t.Fatal("a key outside the topic permission was taken")
	}
	s.refused(<-closed, amqp.AccessRefused)

	s.ready("User/shop", "permissions: [{vhost: shop, "+everything+"}]")
	s.awaitStatus("User/shop", used, "")
	s.login(s.uri("shop-user"), "").publish("amq.topic", "bank.paid", "b")
}

// The operator's own connection is to this virtual host.
func TestAFullVirtualHostIsStillManaged(t *testing.T) {
	s := withBroker(t)
	s.ready("VirtualHost/root", "name: /, limits: {storage: 1Ki}")
	s.ready("Queue/orders", "")
	app := s.admin("/")
	blocked := app.conn.NotifyBlocked(make(chan amqp.Blocking, 8))
	var sent int
	s.Eventually(func() error {
		sent++
		s.Must(app.Publish("", "orders", false, false, amqp.Publishing{Body: make([]byte, 2048)}))
		return differ("blocked", len(blocked) > 0, true)
	})
	s.Eventually(func() error {
		used := s.Kubectl("", "get", "wvh/root", "--output=jsonpath={.status.usage[0].used}")
		bytes, _ := strconv.Atoi(used)
		return differ("the status shows the limit reached by "+used, bytes >= 1024, true)
	})

	s.ready("VirtualHost/root", "name: /, limits: {storage: 1Gi}")
	s.awaitCounts("Queue/orders", fmt.Sprint(sent, " 0 0"))
}

func TestADelayedExchangeIsBounded(t *testing.T) {
	s := withBroker(t)
	s.ready("Exchange/later", "delayed: true, maxLength: 1")
	app, message := s.admin("/"), amqp.Publishing{Headers: amqp.Table{"x-delay": 3_600_000}}
	app.publishMessage("later", "", message)
	taken, err := app.send("later", "", message)
	s.Must(err)
	s.Must(differ("taken past the limit", taken, false))
	s.awaitStatus("Exchange/later", "{.status.delayed} "+settings, "1 max-delayed-messages=1 Manifest ;")
}

func TestDueMessagesThatWaitShowInTheStatus(t *testing.T) {
	s := withBroker(t)
	s.ready("Exchange/later", "delayed: true, type: fanout")
	s.ready("Queue/orders", "maxLength: 1")
	app := s.admin("/")
	for _, body := range []string{"1", "2"} {
		app.publishMessage("later", "", amqp.Publishing{Headers: amqp.Table{"x-delay": 1}, Body: []byte(body)})
	}
	const waiting = `{.status.dueMessagesWaiting} {.status.conditions[?(@.type=="DueMessagesWaiting")].message}`
	const text = "%d Messages that are due wait in this exchange, because %s. They go on by themselves once that is mended."
	s.awaitStatus("Exchange/later", waiting, fmt.Sprintf(text, 2, "exchange 'later' routes them to no queue"))
	s.AwaitWarning("Exchange/later", v1alpha1.ConditionDueMessagesWaiting)

	s.ready("Binding/orders", "source: later, destination: orders")
	s.awaitStatus("Exchange/later", waiting, fmt.Sprintf(text, 1, "queue 'orders' is full"))
	deliveries := app.consume("orders", true)
	app.next(deliveries)
	app.next(deliveries)
	s.awaitStatus("Exchange/later", "{.status.dueMessagesWaiting}{.status.conditions[*].type}", "Ready")
}
