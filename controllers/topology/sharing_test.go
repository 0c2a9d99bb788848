package topology_test

import (
	"errors"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/topology"
)

const (
	toBilling    = "sharedWith: [{namespaceSelector: {matchLabels: {team: billing}}, "
	subscription = "vhost: shop, maxBytes: 1Ki, overflow: drop-head, "
)

// sharing is a Broker's namespace, the owner of the virtual host shop with an application, and a namespace of the team billing.
func sharing(t *testing.T, broker, share string) (home, shop, billing *space, owner app) {
	home = withBroker(t)
	home.ready("Broker/main", "allowedNamespaces: {}, "+broker)
	shop, billing = home.tenant(), home.tenant()
	billing.label("team=billing")
	shop.apply("VirtualHost/shop", toBilling+share+"}]")
	shop.apply("Exchange/orders", "vhost: shop, type: fanout")
	shop.apply("Exchange/secrets", "vhost: shop, type: fanout")
	shop.apply("User/shop", "permissions: [{vhost: shop, "+everything+"}]")
	shop.awaitReady("Exchange/orders", "Exchange/secrets", "User/shop")
	return home, shop, billing, shop.login(shop.uri("shop-user"), "")
}

// subscribe binds the Queue invoices to orders, and returns an application of the namespace.
func (s *space) subscribe() app {
	s.Helper()
	s.apply("Binding/invoices", "vhost: shop, source: orders, destination: invoices")
	s.apply("User/billing", "permissions: [{vhost: shop, "+everything+"}]")
	s.apply("Queue/invoices", subscription)
	s.awaitReady("Binding/invoices", "User/billing", "Queue/invoices")
	return s.login(s.uri("billing-user"), "")
}

// awaitShutOut waits until the login in a Secret cannot enter its virtual host.
func (s *space) awaitShutOut(secret string) {
	s.Helper()
	s.Eventually(func() error {
		_, err := s.connect(s.uri(secret), "")
		refusal, _ := errors.AsType[*amqp.Error](err)
		return differ(secret+" is refused", refusal != nil && refusal.Code == amqp.NotAllowed, true)
	})
}

func TestASubscriberReachesNothingElse(t *testing.T) {
	home, shop, billing, owner := sharing(t, "", "exchanges: [orders]")
	owner.declareQueue("private", nil)
	owner.publish("", "private", "mine")
	subscriber := billing.subscribe()
	owner.publish("orders", "", "a")
	subscriber.expect("invoices", "a")
	billing.awaitStatus("Queue/invoices", "{.status.sharedBy}", shop.Namespace)

	for _, c := range []struct{ name, fields, reason string }{
		{"Queue/private", subscription, topology.ReasonConflict},
		{"Queue/unbounded", "vhost: shop, overflow: drop-head", topology.ReasonForbidden},
		{"Queue/refusing", "vhost: shop, maxBytes: 1Ki", topology.ReasonForbidden},
		{"Queue/unique", subscription + "arguments: {x-message-deduplication: true}", topology.ReasonForbidden},
		{"Queue/to-exchange", subscription + "deadLetter: {exchange: orders}", topology.ReasonForbidden},
		{"Queue/to-queue", subscription + "deadLetter: {exchange: '', routingKey: private}", topology.ReasonForbidden},
		{"Queue/raw", subscription + "arguments: {x-dead-letter-exchange: ''}", topology.ReasonForbidden},
		{"Binding/secrets", "vhost: shop, source: secrets, destination: invoices", topology.ReasonForbidden},
		{"Binding/flood", "vhost: shop, source: orders, destination: private", topology.ReasonForbidden},
		{"Binding/onward", "vhost: shop, source: orders, destination: secrets, destinationType: exchange", topology.ReasonForbidden},
		{"Exchange/own", "vhost: shop", topology.ReasonForbidden},
		{"Policy/all", "vhost: shop, messageTTL: 0s", topology.ReasonForbidden},
		{"User/console", "tags: [management], permissions: [{vhost: shop, read: '.*'}]", topology.ReasonForbidden},
	} {
		billing.apply(c.name, c.fields)
		billing.awaitStalled(c.name, c.reason)
	}
	_, err := billing.connect(billing.uri("console-user"), "")
	billing.refused(err, amqp.NotAllowed)
	stranger := home.tenant()
	stranger.apply("Queue/stranger", subscription)
	stranger.awaitStalled("Queue/stranger", topology.ReasonForbidden)

	// Its User says .* three times.
	_, _, err = subscriber.another().Get("private", true)
	billing.refused(err, amqp.AccessRefused)
	_, err = subscriber.another().QueueDeclare("another", true, false, false, false, nil)
	billing.refused(err, amqp.AccessRefused)
	billing.refused(subscriber.another().QueueBind("invoices", "", "secrets", false, nil), amqp.AccessRefused)
	for _, exchange := range []string{"", "orders"} {
		if taken, _ := subscriber.another().send(exchange, "private", amqp.Publishing{}); taken {
			t.Errorf("the subscriber published to %q", exchange)
		}
	}

	// Taking a name that the owner uses later gains it nothing.
	shop.apply("Binding/audit", "vhost: shop, source: secrets, destination: audit")
	billing.ready("Queue/audit", subscription)
	shop.awaitStalled("Binding/audit", topology.ReasonConflict)
	owner.publish("secrets", "", "secret")
	owner.publish("", "audit", "secret")
	subscriber.expect("audit")

	// Its dead letters reach its own queue, and never one that the owner makes later.
	billing.ready("Queue/invoices", subscription+"deadLetter: {exchange: '', routingKey: audit}")
	billing.ready("Queue/audit", subscription+"deadLetter: {exchange: '', routingKey: later}")
	owner.declareQueue("later", nil)
	owner.publish("orders", "", "b")
	for _, queue := range []string{"invoices", "audit"} {
		billing.Must(subscriber.next(subscriber.consume(queue, false)).Reject(false))
	}
	_, err = subscriber.QueueDeclarePassive("audit", false, false, false, false, nil)
	billing.Must(err)
	owner.expect("later")
	owner.expect("private", "mine")

	billing.awaitStalled("Queue/audit", topology.ReasonForbidden)
	_, err = owner.QueueDelete("later", false, false, false)
	billing.Must(err)
	billing.awaitReady("Queue/audit")
}

func TestASubscriberNeverHoldsTheOwnerBack(t *testing.T) {
	home, shop, billing, owner := sharing(t, "tenantLimits: [{namespaceSelector: {matchLabels: {team: billing}}, storage: 1Mi}]", "exchanges: [orders]")
	shop.ready("VirtualHost/shop", "limits: {queues: 0}, "+toBilling+"exchanges: [orders]}]")
	home.ready("Policy/refuse", "allVirtualHosts: true, enforce: true, maxLength: 100")
	billing.subscribe()
	for range 5 {
		owner.publish("orders", "", strings.Repeat("x", 512))
	}
	billing.awaitStatus("Queue/invoices", "{.status.messages} {.status.dropped}", "2 3")

	// The room that it asks for is its own to pay.
	billing.apply("Queue/greedy", "vhost: shop, overflow: drop-head, maxBytes: 1Mi")
	billing.awaitStalled("Queue/greedy", topology.ReasonLimitReached)
	billing.ready("Queue/greedy", "vhost: shop, overflow: drop-head, maxBytes: 512Ki")
	billing.awaitStatus("Queue/invoices", tenantUsed, "storage 525312/1048576;")
	shop.awaitStatus("VirtualHost/shop", used, "queues 0/0;")
}

func TestClosingTheDoorKeepsTheMessages(t *testing.T) {
	home, shop, billing, owner := sharing(t, "", "exchanges: [orders, secrets]")
	billing.subscribe()
	admin := home.admin("shop")
	awaitRoutes := func(want string) {
		t.Helper()
		billing.Eventually(func() error { return differ("routes", strings.Join(admin.routes(), ","), want) })
	}
	owner.publish("orders", "", "a")

	// A Binding whose finalizer is taken off leaves no route that could never be revoked.
	billing.ready("Binding/secrets", "vhost: shop, source: secrets, destination: invoices")
	billing.vanishUnderOperator("Binding/secrets", "bindings")
	awaitRoutes("orders invoices ")
	owner.publish("secrets", "", "secret")

	// Specs that cannot be applied do not keep the door open.
	billing.apply("Binding/invoices", "vhost: shop, source: orders, destination: missing")
	billing.awaitWaiting("Binding/invoices", topology.ReasonDestinationNotFound)
	billing.apply("User/billing", "tags: [administrator]")
	billing.awaitStalled("User/billing", topology.ReasonForbidden)
	shop.ready("VirtualHost/shop", "")
	awaitRoutes("")
	billing.awaitStalled("Queue/invoices", topology.ReasonForbidden)
	billing.awaitShutOut("billing-user")
	owner.publish("orders", "", "unseen")

	shop.ready("VirtualHost/shop", toBilling+"exchanges: [orders]}]")
	billing.subscribe().expect("invoices", "a")
	billing.label("team-")
	awaitRoutes("")

	// The name is the owner's again, if it wants it.
	shop.ready("Queue/invoices", "vhost: shop")
	owner.publish("", "invoices", "b")
	owner.expect("invoices", "b")
}

func TestFullAccessAndTheDefaultVirtualHost(t *testing.T) {
	home, shop, billing, owner := sharing(t, "", "access: Full")
	billing.apply("Queue/invoices", "vhost: shop")
	billing.apply("Exchange/paid", "vhost: shop")
	billing.apply("Policy/short", "vhost: shop, maxLength: 5")
	billing.apply("Binding/invoices", "vhost: shop, source: secrets, destination: invoices")
	billing.apply("User/billing", "tags: [management], permissions: [{vhost: shop, "+everything+"}]")
	billing.awaitReady("Exchange/paid", "Policy/short", "Binding/invoices", "User/billing")
	billing.login(billing.uri("billing-user"), "").publish("secrets", "", "a")
	billing.apply("VirtualHost/shop", "")
	billing.awaitStalled("VirtualHost/shop", topology.ReasonConflict)

	shop.ready("VirtualHost/shop", toBilling+"exchanges: [orders]}]")
	for _, name := range []string{"Queue/invoices", "Policy/short", "Binding/invoices", "User/billing"} {
		billing.awaitStalled(name, topology.ReasonForbidden)
	}
	home.admin("/").awaitOwner(control.KindPolicy, "short", absent)
	owner.publish("secrets", "", "b")
	owner.expect("invoices", "a")

	billing.apply("Queue/events", "maxBytes: 1Ki, overflow: drop-head")
	billing.apply("Binding/events", "source: amq.fanout, destination: events")
	billing.apply("User/events", "permissions: [{read: '.*'}]")
	billing.awaitStalled("Queue/events", topology.ReasonForbidden)
	home.ready("VirtualHost/root", "name: /, "+toBilling+"exchanges: [amq.fanout]}]")
	billing.awaitReady("Binding/events", "User/events")
	home.admin("/").publish("amq.fanout", "", "c")
	billing.login(billing.uri("events-user"), "").expect("events", "c")

	// Deleting the VirtualHost closes the door too, even on a User whose spec has stopped naming it.
	billing.apply("User/events", "tags: [administrator]")
	billing.awaitStalled("User/events", topology.ReasonForbidden)
	home.delete("VirtualHost/root")
	billing.awaitShutOut("events-user")
}

func TestAPrefixKeepsTheOwnersNamesFromSubscribers(t *testing.T) {
	_, shop, billing, owner := sharing(t, "", "exchanges: [orders], queuePrefix: billing-")
	billing.apply("Queue/celery", subscription)
	billing.awaitStalled("Queue/celery", topology.ReasonForbidden)
	billing.ready("Queue/billing-invoices", subscription)
	owner.declareQueue("celery", nil)
	shop.ready("Queue/celery", "vhost: shop")
}
