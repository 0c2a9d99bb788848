package cluster

import (
	"errors"
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/testcluster"
)

// streamConsumersSurvive has consumers in each state: behind, filtering, not yet sent anything, named and in reserve.
func streamConsumersSurvive(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	c := connect()
	c.Declare(t, "log", amqp.Table{"x-queue-type": "stream"})
	publish := func(t *testing.T, from, to int) {
		for n := from; n < to; n++ {
			must(t, c.Confirmed("log", amqp.Publishing{Body: fmt.Append(nil, n), Headers: amqp.Table{"x-stream-filter-value": fmt.Sprint(n % 4)}}))
		}
	}
	read := func(prefetch int, arguments amqp.Table) (*amqp.Channel, <-chan amqp.Delivery) {
		channel := openChannel(t, c)
		must(t, channel.Qos(prefetch, 0, false))
		deliveries, err := channel.Consume("log", "", false, false, false, false, arguments)
		must(t, err)
		return channel, deliveries
	}
	publish(t, 0, 5)
	billing := amqp.Table{"x-stream-offset": "first", "x-stream-consumer-name": "billing"}
	_, behind := read(1, amqp.Table{"x-stream-offset": 1})
	_, filtered := read(10, amqp.Table{"x-stream-offset": "first", "x-stream-filter": "2"})
	_, waiting := read(10, nil)
	active, named := read(3, billing)
	_, reserve := read(10, billing)
	held := expectBody(t, behind, "1")
	expectBody(t, filtered, "2")
	zero, _, two := expectBody(t, named, "0"), expectBody(t, named, "1"), expectBody(t, named, "2")
	must(t, two.Ack(false))
	expectBody(t, named, "3")
	return func(t *testing.T) {
		publish(t, 5, 7)
		expectBody(t, waiting, "5")
		expectBody(t, filtered, "6")
		if len(behind)+len(named)+len(reserve) > 0 {
			t.Fatal("a consumer was sent more than its prefetch, or out of its turn")
		}
		must(t, errors.Join(held.Ack(false), zero.Ack(false)))
		expectBody(t, behind, "2")
		expectBody(t, named, "4")
		must(t, active.Close())
		expectBody(t, reserve, "1")
	}
}
