package topology_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-mq/warren/controllers/topology"
)

func TestNoWritesAtRestOrAfterARestart(t *testing.T) {
	s := newSpace(t)
	s.ready("Broker/main", "")
	s.ready("VirtualHost/shop", "")
	s.ready("Exchange/orders", "vhost: shop")
	s.ready("Queue/orders", "vhost: shop")
	s.ready("Binding/orders", "vhost: shop, source: orders, destination: orders, arguments: {b: 1, a: [x]}")
	s.ready("Policy/later", "vhost: shop, pattern: ^later, maxLength: 5")
	s.putSecret("shop", "password", "123")
	s.ready("User/shop", "passwordSecretRef: {name: shop}, permissions: [{vhost: shop}]")
	s.ready("User/generated", "")
	s.apply("Queue/rival", "vhost: shop, name: orders")
	s.apply("Queue/lost", "brokerRef: {name: mian}")
	s.apply("Binding/early", "source: amq.topic, destination: later")
	s.AwaitWarning("Queue/rival", topology.ReasonConflict)
	s.awaitWaiting("Queue/lost", topology.ReasonBrokerNotFound)
	s.awaitWaiting("Binding/early", topology.ReasonDestinationNotFound)

	// The clock is a queue whose counts change: each tick takes a round of polling and counting.
	s.ready("Queue/clock", "")
	app, ticks := s.admin("/"), 0
	tick := func() {
		ticks++
		app.publish("", "clock", "tick")
		s.awaitCounts("Queue/clock", fmt.Sprint(ticks, " 0 0"))
	}
	writes := func() []string {
		return slices.DeleteFunc(operator.writes("/"+s.Namespace+"/"), func(write string) bool { return strings.Contains(write, "/queues/clock/status") })
	}
	tick()
	for _, path := range []string{"virtualhosts/shop", "exchanges/orders", "queues/orders", "bindings/orders", "policies/later", "users/shop"} {
		s.Must(differ("writes to "+path, len(operator.writes(s.Namespace+"/"+path)), 2))
	}

	before := len(writes())
	tick()
	s.restartOperator(func() {})
	tick()
	tick()
	if extra := writes()[before:]; len(extra) > 0 {
		t.Fatalf("writes at rest: %v", extra)
	}
}

func TestBusyQueuesShareAWriteBudget(t *testing.T) {
	s := withBroker(t)
	const queues, perRound, round = 90, 40, 2 * time.Second
	app := s.admin("/")
	for i := range queues {
		s.apply(fmt.Sprint("Queue/q", i), "")
	}
	for i := range queues {
		s.awaitReady(fmt.Sprint("Queue/q", i))
		s.Must(app.QueueBind(fmt.Sprint("q", i), "", "amq.fanout", false, nil))
	}

	// All change at once, and all are written in the end. A slow machine only makes that take longer.
	start := time.Now()
	app.publish("amq.fanout", "", "a")
	for i := range queues {
		s.awaitCounts(fmt.Sprint("Queue/q", i), "1 0 0")
	}
	if took, least := time.Since(start), queues/perRound*round; took < least {
		t.Fatalf("%d counts were written in %v, and the budget allows that in %v", queues, took, least)
	}
	s.Must(differ("writes", len(operator.writes(s.Namespace+"/queues/")), 3*queues))
}
