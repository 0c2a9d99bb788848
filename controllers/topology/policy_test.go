package topology_test

import (
	"errors"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/topology"
)

const (
	governed = "{.status.queues} {.status.exchanges}"
	settings = `{range .status.settings[*]}{.name}={.value} {.source} {.policy};{end}`
)

// expectFull publishes to a queue that must refuse.
func (a app) expectFull(queue string) {
	a.s.Helper()
	taken, err := a.send("", queue, amqp.Publishing{})
	a.s.Must(errors.Join(err, differ("the full queue "+queue+" took a message", taken, false)))
}

func TestAPolicyGovernsWhatApplicationsDeclare(t *testing.T) {
	s := withBroker(t)
	app := s.admin("/")
	app.declareQueue("celery", nil)
	app.declareQueue("other", nil)
	app.publish("", "celery", "a", "b", "c")

	// A limit under the backlog refuses new messages, and drops none.
	s.ready("Policy/celery", "pattern: ^celery, maxLength: 2")
	s.awaitStatus("Policy/celery", governed, "1 0")
	app.expectFull("celery")
	app.publish("", "other", "a", "b", "c")
	app.declareQueue("celery.later", nil)
	app.publish("", "celery.later", "a", "b")
	app.expectFull("celery.later")
	s.awaitStatus("Policy/celery", governed, "2 0")

	for fields, field := range map[string]string{
		"pattern: '(', maxLength: 9":                    "spec.pattern",
		"pattern: ^celery, definition: {max-lenght: 9}": "max-lenght",
	} {
		s.apply("Policy/celery", fields)
		s.contains(s.awaitStalled("Policy/celery", topology.ReasonInvalidPolicy), field)
		app.expectFull("celery.later")
		s.awaitStatus("Policy/celery", governed, "2 0")
	}
	app.expect("celery", "a", "b", "c")

	s.ready("Policy/celery", "pattern: ^celery, maxLength: 2, overflow: drop-head, definition: {queue-mode: lazy}")
	s.contains(s.await("Policy/celery", "Ready", ""), "queue-mode changes nothing")
	app.publish("", "celery.later", "c")
	app.expect("celery.later", "b", "c")

	// A queue that drops by its own argument would lose a backlog that this Policy does not ask to lose.
	app.declareQueue("ring", amqp.Table{"x-overflow": "drop-head"})
	app.publish("", "ring", "a", "b", "c")
	s.apply("Policy/ring", "pattern: ^ring$, maxLength: 1")
	s.contains(s.awaitStalled("Policy/ring", topology.ReasonRefused), "ring")
	app.expect("ring", "a", "b", "c")

	s.apply("Policy/twin", "name: celery, pattern: ^celery, maxLength: 1")
	s.awaitStalled("Policy/twin", topology.ReasonConflict)
	s.delete("Policy/celery")
	s.awaitReady("Policy/twin")
	app.publish("", "celery", "a")
	app.expectFull("celery")
	s.delete("Policy/twin")
	app.publish("", "celery", "b", "c")

	s.Must(app.QueueBind("celery.later", "", "amq.fanout", false, nil))
	s.Must(app.ExchangeDeclare("front", "direct", true, false, false, false, nil))
	s.ready("Policy/stray", "applyTo: exchanges, pattern: ^front$, alternateExchange: amq.fanout")
	s.awaitStatus("Policy/stray", governed, "0 1")
	app.publish("front", "unbound", "stray")
	app.expect("celery.later", "stray")
	s.vanishUnderOperator("Policy/stray", "policies")
	app.awaitOwner(control.KindPolicy, "stray", released)
}

func TestAQueueShowsWhereItsSettingsCameFrom(t *testing.T) {
	home := withBroker(t)
	home.ready("Broker/main", "allowedNamespaces: {}")
	s := home.tenant()
	s.apply("VirtualHost/shop", "")
	s.ready("Queue/orders", "vhost: shop, maxLength: 100, messageTTL: 1h")
	const fromManifest = "queue-type=quorum Manifest ;message-ttl=3600000 Manifest ;"
	s.awaitStatus("Queue/orders", settings, fromManifest+"max-length=100 Manifest ;overflow=reject-publish Manifest ;")

	// The manifest decides what it sets, an ordinary policy fills in the rest, and an enforced one caps both.
	s.ready("Policy/team", "vhost: shop, messageTTL: 1m, maxLength: 5, deliveryLimit: 9, expires: 1ms")
	const capped = "maxLength: 10, deliveryLimit: 3, allVirtualHosts: true, "
	home.ready("Policy/cap", capped+"enforce: true")
	s.awaitStatus("Queue/orders", settings, fromManifest+"max-length=10 EnforcedPolicy cap;overflow=reject-publish Manifest ;delivery-limit=3 EnforcedPolicy cap;")

	// Without enforce it is another object on the broker, which loses to the virtual host's own.
	home.ready("Policy/cap", capped+"enforce: false")
	admin := home.admin("/")
	admin.awaitOwner(control.KindOperatorPolicy, "cap", absent)
	s.awaitStatus("Queue/orders", settings, fromManifest+"max-length=100 Manifest ;overflow=reject-publish Manifest ;delivery-limit=9 Policy team;")
	s.awaitStatus("Policy/team", governed, "1 0")
	home.awaitStatus("Policy/cap", governed, "0 0")

	for name, fields := range map[string]string{"Policy/root": "", "Policy/all": "allVirtualHosts: true", "Policy/cap": "vhost: shop, enforce: true"} {
		s.apply(name, "maxLength: 1, "+fields)
		s.awaitStalled(name, topology.ReasonForbidden)
	}
}

func TestApplyingAQueueDiscardsNothingUnasked(t *testing.T) {
	s := withBroker(t)
	app := s.admin("/")
	app.declareQueue("adopted", amqp.Table{"x-max-length": 10})
	app.publish("", "adopted", "a", "b", "c")
	s.ready("Queue/adopted", "maxLength: 1, messageTTL: 7d")
	app.expectFull("adopted")

	// Without its own limit, the queue would fall to a policy that drops.
	s.ready("Policy/ring", "maxLength: 1, overflow: drop-head")
	s.apply("Queue/adopted", "messageTTL: 7d")
	s.contains(s.awaitStalled("Queue/adopted", topology.ReasonRefused), "adopted")
	app.expect("adopted", "a", "b", "c")
}
