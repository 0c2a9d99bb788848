package topology_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/topology"
)

func TestAnyOrderConverges(t *testing.T) {
	t.Parallel()
	s := newSpace(t)
	s.apply("Binding/orders", "vhost: shop, source: 订单, destination: orders, routingKey: new")
	s.contains(s.awaitWaiting("Binding/orders", topology.ReasonBrokerNotFound), "/main")
	s.apply("Broker/main", "")
	s.contains(s.awaitWaiting("Binding/orders", topology.ReasonVirtualHostNotFound), `"shop"`)
	s.apply("VirtualHost/shop", "")
	s.contains(s.awaitWaiting("Binding/orders", topology.ReasonSourceNotFound), "订单")
	s.apply("Exchange/orders", "vhost: shop, name: 订单")
	s.awaitWaiting("Binding/orders", topology.ReasonDestinationNotFound)
	s.apply("Queue/orders", "vhost: shop")
	s.awaitReady("Binding/orders", "Queue/orders", "Exchange/orders", "VirtualHost/shop")
	s.awaitCounts("Queue/orders", "0 0 0")

	app := s.admin("shop")
	app.publish("订单", "new", "a", "b", "c")
	s.Must(app.Qos(1, 0, false))
	app.next(app.consume("orders", false))
	s.awaitCounts("Queue/orders", "2 1 1")
	table := s.Kubectl("", "get", "wq")
	s.contains(strings.Join(strings.Fields(table), " "), "NAME BROKER READY STATUS MESSAGES UNACKED CONSUMERS OLDEST AGE orders main True Applied 2 1 1")
	table = s.Kubectl("", "get", "warren", "--output=name")
	s.Must(differ("resources in the category", strings.Count(table, "\n"), 5))

	s.deleteBroker()
	s.awaitCounts("Queue/orders", "- - -")
	for _, name := range []string{"VirtualHost/shop", "Queue/orders", "Binding/orders", "Exchange/orders"} {
		s.delete(name)
	}

	// The volume stayed, and what the resources left on it is released and can be adopted.
	s.ready("Broker/main", "")
	app = s.admin("shop")
	app.awaitOwner(control.KindQueue, "orders", released)
	app.awaitOwner(control.KindVirtualHost, "shop", released)
	s.ready("Queue/orders", "vhost: shop")
	app.expect("orders", "a", "b", "c")
}

func TestEditsApplyInPlace(t *testing.T) {
	s := withBroker(t)
	app := s.admin("/")
	app.declareQueue("orders", nil)
	app.publish("", "orders", "a")
	s.ready("Queue/orders", "maxLength: 2")
	app.publish("", "orders", "b")
	full := func() {
		t.Helper()
		taken, err := app.send("", "orders", amqp.Publishing{})
		s.Must(errors.Join(err, differ("a full queue took a message", taken, false)))
	}
	full()

	// The manifest decides, whatever clients do.
	app.declareQueue("orders", amqp.Table{"x-max-length": 99})
	_, err := app.another().QueueDelete("orders", false, false, false)
	s.refused(err, amqp.AccessRefused)

	s.ready("Queue/orders", "maxLength: 3, messageTTL: 7d, maxBytes: 5Gi")
	app.publish("", "orders", "c")
	for fields, reason := range map[string]string{
		"arguments: {x-message-ttl: soon}":               topology.ReasonRefused,
		"arguments: {x-expires: 5}":                      topology.ReasonInvalidArguments,
		"maxLength: 9, arguments: {x-max-length: 8}":     topology.ReasonInvalidArguments,
		"arguments: {x-managed-by: Queue/other/another}": topology.ReasonInvalidArguments,
	} {
		s.apply("Queue/orders", fields)
		s.contains(s.awaitStalled("Queue/orders", reason), "x-")
		full()
	}
	s.AwaitWarning("Queue/orders", topology.ReasonRefused)
	s.awaitCounts("Queue/orders", "3 0 0")

	s.ready("Queue/dead", "")
	s.ready("Queue/orders", "maxLength: 3, overflow: drop-head, deadLetter: {exchange: '', routingKey: dead}")
	app.publish("", "orders", "d")
	s.awaitCounts("Queue/dead", "1 0 0")
	app.expect("orders", "b", "c", "d")
	app.expect("dead", "a")

	s.ready("Exchange/front", "")
	s.ready("Binding/stray", "source: amq.fanout, destination: dead")
	s.ready("Exchange/front", "alternateExchange: amq.fanout")
	app.publish("front", "unbound", "stray")
	app.expect("dead", "stray")
}

func TestBindingEditedUnderLoadLeavesNoGap(t *testing.T) {
	s := withBroker(t)
	s.apply("Queue/orders", "")
	s.ready("Binding/orders", "source: amq.topic, destination: orders, routingKey: '#'")

	var stop atomic.Bool
	var sent []string
	publisher, done := s.admin("/"), make(chan error)
	go func() {
		var err error
		for !stop.Load() && err == nil && len(sent) < 50_000 {
			sent = append(sent, strconv.Itoa(len(sent)))
			_, err = publisher.send("amq.topic", "eu.order", amqp.Publishing{Body: []byte(sent[len(sent)-1])})
		}
		done <- err
	}()
	for i := range 12 {
		// Every route matches, and some differ from the last in their arguments alone.
		key := []string{"eu.*", "*.order", "eu.order"}[i/2%3]
		s.ready("Binding/orders", fmt.Sprintf("source: amq.topic, destination: orders, routingKey: '%s', arguments: {edit: %d}", key, i))
	}
	s.apply("Binding/orders", "source: amq.topic, destination: missing")
	s.awaitWaiting("Binding/orders", topology.ReasonDestinationNotFound)
	stop.Store(true)
	s.Must(<-done)

	app := s.admin("/")
	if got := app.drain("orders"); !slices.Equal(got, sent) {
		t.Fatalf("%d messages arrived of %d", len(got), len(sent))
	}
	s.ready("Binding/orders", "source: amq.topic, destination: orders, routingKey: us.order")
	app.publish("amq.topic", "eu.order", "old route")
	app.publish("amq.topic", "us.order", "new route")
	app.expect("orders", "new route")
}

func TestWhatTheBrokerLosesIsDeclaredAgain(t *testing.T) {
	s := withBroker(t)
	app := s.admin("/")
	app.declareQueue("mine", nil)
	s.apply("Exchange/events", "type: fanout")
	s.ready("Binding/mine", "source: events, destination: mine")

	_, err := app.QueueDelete("mine", false, false, false)
	s.Must(err)
	s.awaitWaiting("Binding/mine", topology.ReasonDestinationNotFound)
	app.declareQueue("mine", nil)
	s.awaitReady("Binding/mine")

	s.delete("Exchange/events")
	s.awaitWaiting("Binding/mine", topology.ReasonSourceNotFound)
	s.apply("Exchange/events", "type: fanout")
	s.awaitReady("Binding/mine")
	app.publish("events", "", "a")
	app.expect("mine", "a")

	// An empty Broker of the same name.
	s.ready("Queue/mine", "")
	s.ready("User/shop", "permissions: [{read: '.*'}]")
	app.publish("events", "", "lost with the volume")
	s.ready("Broker/main", "storage: {deletionPolicy: Delete}")
	s.deleteBroker()
	all := []string{"Exchange/events", "Queue/mine", "Binding/mine", "User/shop"}
	for _, name := range all {
		s.awaitWaiting(name, topology.ReasonBrokerNotFound)
	}
	s.Eventually(func() error { return differ("volumes", s.Kubectl("", "get", "pvc", "--output=name"), "") })
	s.apply("Broker/main", "")
	s.awaitReady(all...)
	s.admin("/").publish("events", "", "b")
	s.login(s.uri("shop-user"), "").expect("mine", "b")
}

func TestUnreachableBrokerDelaysNoOther(t *testing.T) {
	s := withBroker(t)
	s.ready("Broker/frozen", "")
	s.ready("Queue/first", "brokerRef: {name: frozen}")
	s.Must(cluster.Signal(s.Namespace, "frozen-0", syscall.SIGSTOP))
	thaw := func() error { return cluster.Signal(s.Namespace, "frozen-0", syscall.SIGCONT) }
	t.Cleanup(func() { _ = thaw() })

	// More than there are workers, each of which would wait for the silent broker.
	const stuck = 80
	for i := range stuck {
		s.apply(fmt.Sprint("Queue/stuck-", i), "brokerRef: {name: frozen}")
	}
	s.ready("Queue/healthy", "")

	s.awaitWaiting("Queue/first", topology.ReasonBrokerNotReady)
	s.awaitCounts("Queue/first", "- - -")
	s.Must(thaw())
	for i := range stuck {
		s.awaitReady(fmt.Sprint("Queue/stuck-", i))
	}
}

func TestABindingToAnExchangeSaysThatItLacksItsType(t *testing.T) {
	s := withBroker(t)
	s.apply("Binding/audit", "source: amq.topic, destination: audit")
	s.awaitWaiting("Binding/audit", topology.ReasonDestinationNotFound)
	s.apply("Exchange/audit", "")
	s.Eventually(func() error {
		message := s.awaitWaiting("Binding/audit", topology.ReasonDestinationNotFound)
		return differ(message, strings.Contains(message, "spec.destinationType"), true)
	})
}

func TestAnEditedBindingKeepsItsOldRouteFromOthers(t *testing.T) {
	s := withBroker(t)
	s.ready("Queue/orders", "")
	editedBindingKeepsItsOldRoute(s, s.admin("/"))
}

// editedBindingKeepsItsOldRoute needs an empty queue named orders.
func editedBindingKeepsItsOldRoute(s *space, app app) {
	route := func(key string) string { return "source: amq.direct, destination: orders, routingKey: " + key }
	s.ready("Binding/edited", route("old"))
	s.apply("Binding/edited", "source: amq.direct, destination: later")
	s.awaitWaiting("Binding/edited", topology.ReasonDestinationNotFound)
	s.apply("Binding/second", route("old"))
	s.awaitWaiting("Binding/second", topology.ReasonHandover)
	s.delete("Binding/second")
	app.publish("amq.direct", "old", "a")
	app.expect("orders", "a")

	// Once the new route is bound, the old one passes to the Binding that waits for it.
	s.apply("Binding/second", route("old"))
	s.awaitWaiting("Binding/second", topology.ReasonHandover)
	app.declareQueue("later", nil)
	s.awaitReady("Binding/edited", "Binding/second")
	app.publish("amq.direct", "old", "b")
	app.expect("orders", "b")

	// Two that swap their routes do not wait for each other.
	s.ready("Binding/edited", route("new"))
	s.apply("Binding/second", "source: amq.direct, destination: never")
	s.awaitWaiting("Binding/second", topology.ReasonDestinationNotFound)
	s.apply("Binding/edited", route("old"))
	s.awaitWaiting("Binding/edited", topology.ReasonHandover)
	s.apply("Binding/second", route("new"))
	s.awaitReady("Binding/edited", "Binding/second")
	app.publish("amq.direct", "old", "c")
	app.publish("amq.direct", "new", "d")
	app.expect("orders", "c", "d")
	s.delete("Binding/edited")
	s.delete("Binding/second")
	app.publish("amq.direct", "old", "e")
	app.publish("amq.direct", "new", "f")
	app.expect("orders")
}

func TestDeadLettersThatWaitShowInTheStatus(t *testing.T) {
	s := withBroker(t)
	s.ready("Queue/orders", "messageTTL: 0s, deadLetter: {exchange: failed}")
	app := s.admin("/")
	for _, count := range []string{"1", "2"} {
		app.publish("", "orders", count)
		s.awaitStatus("Queue/orders", "{.status.deadLettersWaiting}", count)
	}
	s.contains(s.await("Queue/orders", v1alpha1.ConditionDeadLettersWaiting, ""), "failed")
	s.awaitReady("Queue/orders")
	s.AwaitWarning("Queue/orders", v1alpha1.ConditionDeadLettersWaiting)

	app.declareQueue("parked", nil)
	s.ready("Binding/parked", "source: amq.fanout, destination: parked")
	s.Must(differ("events", s.Kubectl("", "get", "events", "--field-selector=involvedObject.kind=Queue", "--output=jsonpath={range .items[*]}{.reason}{.series.count};{end}"), "DeadLettersWaiting;"))
	s.ready("Exchange/failed", "alternateExchange: amq.fanout")
	s.awaitStatus("Queue/orders", "{.status.deadLettersWaiting}{.status.conditions[*].type}", "Ready")
	app.expect("parked", "1", "2")
}

func TestAQueueIsNoRivalOfItsDeadLetterQueue(t *testing.T) {
	s := withBroker(t)
	s.ready("Queue/a", `deadLetter: {exchange: "", routingKey: b}`)
	s.ready("Queue/b", "")
}
