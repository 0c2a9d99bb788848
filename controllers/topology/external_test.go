//go:build rabbitmq

package topology_test

import (
	"errors"
	"net/url"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/controllers/topology"
	"github.com/warren-mq/warren/test/rabbitmq"
)

func TestExternal(t *testing.T) {
	mq := rabbitmq.StartForTest(t, rabbitmq.Options{})
	s := newSpace(t)
	app := s.login(mq.URL(), "/")
	app.declareQueue("legacy", amqp.Table{"x-queue-type": "quorum"})
	app.declareQueue("classic", nil)
	app.publish("", "legacy", "a")

	s.apply("Broker/main", "external: {secretName: rabbit}")
	s.apply("Binding/orders", "source: orders, destination: orders, routingKey: new")
	s.apply("Exchange/orders", "")
	s.apply("Queue/orders", "maxLength: 100, messageTTL: 7d, deletionPolicy: Delete")
	wrong := url.URL{Scheme: "amqp", User: url.UserPassword("guest", "wrong"), Host: mq.AMQP}
	s.putSecret("rabbit", "uri", wrong.String())
	s.awaitWaiting("Queue/orders", topology.ReasonBrokerNotReady)
	s.putSecret("rabbit", "uri", mq.URL()+"\r\n")
	s.awaitReady("Broker/main", "Binding/orders", "Exchange/orders", "Queue/orders")

	t.Log("counts, with no unacked, which plain AMQP does not tell")
	app.publish("orders", "new", "a", "b")
	s.awaitCounts("Queue/orders", "2 - 0")

	t.Log("a Binding is edited, and a Queue cannot be")
	s.ready("Binding/orders", "source: orders, destination: orders, routingKey: paid, arguments: {n: 1}")
	app.publish("orders", "new", "old route")
	app.publish("orders", "paid", "c")
	s.apply("Queue/orders", "maxLength: 5, messageTTL: 7d, deletionPolicy: Delete")
	s.contains(s.awaitStalled("Queue/orders", topology.ReasonRefused), "x-max-length")
	app.expect("orders", "a", "b", "c")
	s.ready("Queue/orders", "maxLength: 100, messageTTL: 7d, deletionPolicy: Delete")

	t.Log("RabbitMQ's default delivery limit is lifted")
	app.publish("", "orders", "poison")
	worker := app.another()
	deliveries := worker.consume("orders", false)
	for range 25 {
		s.Must(worker.next(deliveries).Reject(true))
	}
	s.Must(errors.Join(worker.next(deliveries).Ack(false), worker.Close()))

	t.Log("what cannot be done is said")
	for name, fields := range map[string]string{"User/u": "", "VirtualHost/v": "", "Queue/retry": "retry: {minDelay: 1s}"} {
		s.apply(name, fields)
		s.awaitStalled(name, topology.ReasonUnsupported)
		s.delete(name)
	}
	s.apply("Exchange/plugin", "delayed: true")
	s.contains(s.awaitStalled("Exchange/plugin", topology.ReasonRefused), "x-delayed-message")
	s.apply("Queue/elsewhere", "vhost: missing")
	s.awaitWaiting("Queue/elsewhere", topology.ReasonVirtualHostNotFound)

	t.Log("no default deletes data, and a resource that was refused deletes nothing")
	s.ready("Queue/legacy", "")
	s.contains(s.await("Queue/legacy", "Ready", ""), "20 deliveries")
	s.delete("Queue/legacy")
	s.AwaitWarning("Queue/legacy", topology.ReasonReleased)
	app.expect("legacy", "a")
	s.apply("Queue/classic", "deletionPolicy: Delete")
	s.awaitStalled("Queue/classic", topology.ReasonRefused)
	s.delete("Queue/classic")
	s.Must(differ("the classic queue exists", app.hasQueue("classic"), true))

	t.Log("conflict and handover")
	s.apply("Queue/again", "name: orders, maxLength: 100, messageTTL: 7d, deletionPolicy: Delete")
	s.awaitStalled("Queue/again", topology.ReasonConflict)
	app.publish("", "orders", "d")
	s.delete("Queue/orders")
	s.awaitReady("Queue/again")
	app.expect("orders", "d")

	t.Log("drift is repaired")
	routed := func() error {
		probe := app.another()
		if _, err := probe.send("orders", "paid", amqp.Publishing{}); err != nil {
			return err
		}
		_, ok, err := probe.Get("orders", true)
		return errors.Join(err, differ("routed", ok, true))
	}
	_, err := app.QueueDelete("orders", false, false, false)
	s.Must(err)
	s.Eventually(routed)
	s.Must(app.ExchangeDelete("orders", false, false))
	s.Eventually(routed)

	t.Log("deletion")
	s.delete("Binding/orders")
	app.drain("orders")
	app.publish("orders", "paid", "unbound")
	app.expect("orders")
	s.delete("Exchange/orders")
	s.delete("Queue/again")
	s.Must(differ("the queue exists", app.hasQueue("orders"), false))
	s.refused(app.another().ExchangeDeclarePassive("orders", "direct", false, false, false, false, nil), amqp.NotFound)
}
