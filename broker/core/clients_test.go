package core_test

import (
	"strconv"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/testbroker"
)

func declareWith(t *testing.T, ch *amqp091.Channel, name string, arguments amqp091.Table, messages int) {
	t.Helper()
	_, err := ch.QueueDeclare(name, true, false, false, false, arguments)
	check(t, err)
	check(t, ch.Confirm(false))
	for id := range messages {
		confirm, err := ch.PublishWithDeferredConfirm("", name, false, false, amqp091.Publishing{MessageId: strconv.Itoa(id), DeliveryMode: amqp091.Persistent})
		if check(t, err); !confirm.Wait() {
			t.Fatal("a message was refused")
		}
	}
}

func consume(t *testing.T, ch *amqp091.Channel, name string, prefetch int) <-chan amqp091.Delivery {
	t.Helper()
	check(t, ch.Qos(prefetch, 0, false))
	deliveries, err := ch.Consume(name, "", false, false, false, false, nil)
	check(t, err)
	return deliveries
}

func expectInOrder(t *testing.T, deliveries <-chan amqp091.Delivery, messages int) {
	t.Helper()
	for id := range messages {
		if d := <-deliveries; d.MessageId != strconv.Itoa(id) {
			t.Fatalf("got message %q in place of %d", d.MessageId, id)
		}
	}
}

func TestTheNextSingleActiveConsumerStartsWhereTheLastLeftOff(t *testing.T) {
	b := testbroker.Start(t)
	for _, closing := range []string{"channel", "connection"} {
		conn := b.Dial(t)
		first, err := conn.Channel()
		check(t, err)
		declareWith(t, first, closing, amqp091.Table{"x-single-active-consumer": true}, 6)
		expectInOrder(t, consume(t, first, closing, 3), 3)
		successor := consume(t, b.Channel(t), closing, 0)
		if closing == "channel" {
			check(t, first.Close())
		} else {
			check(t, conn.Close())
		}
		expectInOrder(t, successor, 6)
	}
}

func TestWaitingDeadLettersOutlastARestart(t *testing.T) {
	b := testbroker.Start(t)
	declareWith(t, b.Channel(t), "q", amqp091.Table{
		"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "target", "x-dead-letter-strategy": "at-least-once",
	}, 5)
	b.Restart(t)
	ch := b.Channel(t)
	declareWith(t, ch, "target", nil, 0)
	expectInOrder(t, consume(t, ch, "target", 0), 5)

	b.Restart(t)
	ch = b.Channel(t)
	for name, want := range map[string]int{"q": 0, "target": 5} {
		if held, err := ch.QueueDelete(name, false, want == 0, false); err != nil || held != want {
			t.Errorf("%s held %d, want %d: %v", name, held, want, err)
		}
	}
}
