package topology_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

func TestAStreamShowsItsLagAndOutlivesItsResource(t *testing.T) {
	s := withBroker(t)
	s.ready("Queue/log", "type: stream, retention: {maxAge: 7d}")
	s.ready("Queue/empty", "type: stream")
	// It bounds queues, so it must not trim a stream.
	s.ready("Policy/small", "definition: {max-length-bytes: 1}")
	app := s.admin("/")
	app.publish("", "log", "0", "1", "2")
	s.Must(app.Qos(1, 0, false))
	deliveries, err := app.Consume("log", "", false, false, false, false, amqp.Table{"x-stream-consumer-name": "billing", "x-stream-offset": "first"})
	s.Must(err)
	s.Must(app.next(deliveries).Ack(false))
	s.awaitStatus("Queue/log", "{.status.messages} {.status.stream.lag} {.status.stream.positions[0].name} {.status.settings[*].value}", "3 2 billing stream 7D")

	s.ready("Queue/log", "type: stream, retention: {maxBytes: 1}")
	s.awaitStatus("Queue/log", "{.status.stream.firstOffset} {.status.stream.lag}", "2 1")
	s.contains(s.tryApply("Queue/log", "type: classic").Error(), "spec.type")

	s.delete("Queue/log")
	s.delete("Queue/empty")
	app.awaitOwner(control.KindQueue, "empty", absent)
	s.awaitGone("Queue/log")
	if !app.hasQueue("log") {
		t.Error("the stream went with its message")
	}
}
