//go:build rabbitmq

package topology_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/url"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/controllers/topology"
	"github.com/warren-mq/warren/test/rabbitmq"
)

// refuseTransientQueues is the default from RabbitMQ 4.3 on.
const refuseTransientQueues = "deprecated_features.permit.transient_nonexcl_queues = false"

func TestExternal(t *testing.T) {
	mq := rabbitmq.StartForTest(t, rabbitmq.Options{Config: refuseTransientQueues})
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

	editedBindingKeepsItsOldRoute(s, app)

	t.Log("dead letters are sent at least once")
	s.ready("Queue/dying", "messageTTL: 0s, deadLetter: {exchange: '', routingKey: full}")
	s.Must(app.holdsWith("dying", amqp.Table{
		"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "full",
		"x-delivery-limit": -1, "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish",
	}))
	app.declareQueue("earlier", amqp.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "x", "x-delivery-limit": -1})
	s.apply("Queue/earlier", "deadLetter: {exchange: x}")
	s.contains(s.await("Queue/earlier", "Ready", ""), "drops this queue's dead letters")

	t.Log("RabbitMQ's default delivery limit is lifted")
	app.publish("", "orders", "poison")
	worker := app.another()
	deliveries := worker.consume("orders", false)
	for range 25 {
		s.Must(worker.next(deliveries).Reject(true))
	}
	s.Must(errors.Join(worker.next(deliveries).Ack(false), worker.Close()))

	t.Log("what cannot be done is said")
	for name, fields := range map[string]string{
		"User/u": "", "VirtualHost/v": "", "Queue/retry": "retry: {minDelay: 1s}",
		"Policy/p": "maxLength: 1", "Exchange/bounded": "delayed: true, maxLength: 1",
		"Queue/dlx": "maxLength: 1, overflow: reject-publish-dlx, deadLetter: {exchange: x}",
	} {
		s.apply(name, fields)
		s.awaitStalled(name, topology.ReasonUnsupported)
		s.delete(name)
	}
	s.apply("Exchange/plugin", "delayed: true")
	s.contains(s.awaitStalled("Exchange/plugin", topology.ReasonRefused), "x-delayed-message")
	s.apply("Queue/fleeting", "type: classic, durable: false")
	s.contains(s.awaitStalled("Queue/fleeting", topology.ReasonRefused), "transient_nonexcl_queues")
	s.ready("Exchange/beside", "")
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

	t.Run("3.x", func(t *testing.T) { olderRabbitMQ(s.within(t), app, mq.AMQP) })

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

// holdsWith says whether RabbitMQ has a quorum queue with exactly these arguments, which its declare compares.
func (a app) holdsWith(queue string, arguments amqp.Table) error {
	arguments["x-queue-type"] = "quorum"
	_, err := a.another().QueueDeclare(queue, true, false, false, false, arguments)
	return err
}

// olderRabbitMQ checks what the operator sends to a broker that says it is 3.9.
func olderRabbitMQ(s *space, app app, address string) {
	const old = "brokerRef: {name: old}, "
	app.declareQueue("harmed", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": -1})
	s.putSecret("old", "uri", "amqp://guest:guest@"+announcing(s, address, "3.9.9"))
	s.apply("Broker/old", "external: {secretName: old}")
	s.ready("Queue/plain", old)
	s.Must(app.holdsWith("plain", amqp.Table{}))
	s.apply("Queue/harmed", old)
	s.contains(s.awaitStalled("Queue/harmed", topology.ReasonRefused), "first requeue")
	for name, fields := range map[string]string{"Queue/negative": "arguments: {x-delivery-limit: -1}", "Queue/timeout": "consumerTimeout: 2h"} {
		s.apply(name, old+fields)
		s.awaitStalled(name, topology.ReasonUnsupported)
	}
}

// announcing returns the address of a proxy that puts another version, of the same length, into connection.start.
func announcing(s *space, address, version string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.Must(err)
	s.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, client)
		}()
		start := make([]byte, 4096)
		n, _ := server.Read(start)
		const field = "\x07versionS\x00\x00\x00\x05"
		if at := bytes.Index(start[:n], []byte(field)); at >= 0 {
			copy(start[at+len(field):], version)
		}
		_, _ = io.Copy(client, io.MultiReader(bytes.NewReader(start[:n]), server))
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client)
		}
	}()
	return listener.Addr().String()
}
