package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/rawclient"
	"github.com/warren-mq/warren/test/testcluster"
)

// These are survivals of sessions that use the broker's other features.

// retriesSurvive holds a message on its second delivery, of the three that a policy allows.
func retriesSurvive(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	c := connect()
	c.Node.Request(t, "PUT", "/api/policies/%2F/retry",
		`{"pattern": "^retried$", "definition": {"delivery-limit": 2, "dead-letter-exchange": "", "dead-letter-routing-key": "given-up"}}`)
	c.Declare(t, "retried", amqp.Table{"x-queue-type": "quorum", "x-delayed-retry-type": "all", "x-delayed-retry-min": 10})
	c.Declare(t, "given-up", nil)
	deliveries, dead := consume(t, c, "retried", false), consume(t, c, "given-up", true)
	must(t, c.Confirmed("retried", persistent("job")))
	must(t, next(t, deliveries).Reject(true))
	second := next(t, deliveries)
	return func(t *testing.T) {
		must(t, second.Reject(true))
		third := next(t, deliveries)
		if count := fmt.Sprint(third.Headers["x-delivery-count"]); count != "2" {
			t.Errorf("its third delivery counts %s returns", count)
		}
		must(t, third.Reject(true))
		expectBody(t, dead, "job")
	}
}

// keepInFlight publishes a numbered message for each that comes back, so that some are always on their way. Each must come once.
func keepInFlight(t *testing.T, count int64, deliveries <-chan amqp.Delivery, publish func(n int64) error, check func(n int64, d *amqp.Delivery) error) func(*testing.T) {
	var received atomic.Int64
	var stop atomic.Bool
	outcome := make(chan error, 1)
	go func() {
		var err error
		seen := map[int64]bool{}
		for sent := int64(0); err == nil && (received.Load() < sent || !stop.Load()); {
			if sent-received.Load() < count && !stop.Load() {
				err = publish(sent)
				sent++
				continue
			}
			d, open := <-deliveries
			n, _ := strconv.ParseInt(d.MessageId, 10, 64)
			if !open || seen[n] {
				err = fmt.Errorf("message %q came again, or the consumer has ended", d.MessageId)
				break
			}
			seen[n], err = true, errors.Join(check(n, &d), d.Ack(false))
			received.Add(1)
		}
		outcome <- err
	}()
	awaitMore := func(t *testing.T) {
		goal := received.Load() + 2*count
		poll.Until(t, "messages flow", func() bool { return received.Load() > goal || len(outcome) > 0 })
	}
	awaitMore(t)
	return func(t *testing.T) {
		awaitMore(t)
		stop.Store(true)
		must(t, next(t, outcome))
	}
}

// delaysSurvive sends each message twice, through a delay, to a queue with priorities that drops the copy.
func delaysSurvive(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	c := connect()
	must(t, c.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	must(t, c.ExchangeDeclare("unique", "x-message-deduplication", true, false, false, false, amqp.Table{"x-cache-size": 1 << 20}))
	c.Declare(t, "due", amqp.Table{"x-max-priority": 3})
	must(t, errors.Join(c.ExchangeBind("later", "", "unique", false, nil), c.QueueBind("due", "", "later", false, nil)))
	return keepInFlight(t, 20, consume(t, c, "due", false), func(n int64) error {
		m := amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: fmt.Sprint(n), Priority: uint8(n % 4), Headers: amqp.Table{"x-delay": n % 50, "x-deduplication-header": n}}
		return errors.Join(c.Publish("unique", "", false, false, m), c.Publish("unique", "", false, false, m))
	}, func(int64, *amqp.Delivery) error { return nil })
}

func largeMessagesSurvive(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	publisher, consumer := connect(), connect()
	consumer.Declare(t, "large", nil)
	body := func(n int64) []byte { return bytes.Repeat([]byte{byte(n), byte(n >> 8), 7}, 20_000<<(n%4)) }
	// The pace keeps a long fault from filling the disk.
	pace := time.NewTicker(20 * time.Millisecond)
	t.Cleanup(pace.Stop)
	return keepInFlight(t, 4, consume(t, consumer, "large", false), func(n int64) error {
		<-pace.C
		return publisher.Publish("", "large", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: fmt.Sprint(n), Body: body(n)})
	}, func(n int64, d *amqp.Delivery) error {
		if !bytes.Equal(d.Body, body(n)) {
			return fmt.Errorf("message %d has changed", n)
		}
		return nil
	})
}

// quotaSurvives floods a virtual host until it is blocked. It must then have little more than its limit, before the change and after.
func quotaSurvives(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	const limit, slack, count = 1 << 10, 2 << 10, 10 << 10 // messages of 1 KiB
	home := connect().Node
	home.Request(t, "PUT", "/api/vhosts/small", "{}")
	home.Request(t, "PUT", "/api/vhost-limits/small/max-storage-bytes", fmt.Sprintf(`{"value": %d}`, limit<<10))
	dial := func() *testcluster.Client {
		c, err := home.DialToBeBlocked("small")
		must(t, err)
		t.Cleanup(c.Drop)
		return c
	}
	publisher, consumer := dial(), dial()
	consumer.Declare(t, "q", nil)
	blocked := publisher.Conn.NotifyBlocked(make(chan amqp.Blocking, 1<<10))
	go func() {
		for n := range count {
			if publisher.Publish("", "q", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: fmt.Sprint(n), Body: make([]byte, 1<<10)}) != nil {
				consumer.Drop() // Otherwise it would wait for messages that cannot come.
			}
		}
	}()
	next(t, blocked)
	return func(t *testing.T) {
		if stored := consumer.Declare(t, "q", nil).Messages; stored > limit+slack {
			t.Errorf("%d KiB are stored, with a limit of %d", stored, limit)
		}
		deliveries := consume(t, consumer, "q", true)
		for n := range count {
			if id := next(t, deliveries).MessageId; id != fmt.Sprint(n) {
				t.Fatalf("message %s came in place of %d", id, n)
			}
		}
	}
}

// waitingMessagesSurvive leaves messages in queues that are not durable, which only a planned change keeps.
func waitingMessagesSurvive(t *testing.T, connect func() *testcluster.Client, planned bool) func(*testing.T) {
	const count = 500
	c := connect()
	queues := map[string]bool{"not-durable": false, "own": true}
	for name, exclusive := range queues {
		_, err := c.QueueDeclare(name, false, false, exclusive, false, nil)
		must(t, err)
		publishNumbered(t, c, name, 0, count, func(n int, m *amqp.Publishing) { m.DeliveryMode = uint8(1 + n%2) })
	}
	return func(t *testing.T) {
		for name := range queues {
			publishNumbered(t, c, name, count, count+1, nil)
			deliveries, want := consume(t, c, name, true), numbers(count, count+1, "")
			if planned {
				want = numbers(0, count+1, "")
			}
			for _, id := range want {
				if d := next(t, deliveries); d.MessageId != id || d.Redelivered {
					t.Fatalf("%s has message %s, redelivered: %t; want %s", name, d.MessageId, d.Redelivered, id)
				}
			}
		}
	}
}

func TestAFollowersConsumersThatStopReadingLargeMessagesHoldUpNoOther(t *testing.T) {
	t.Parallel()
	// Together they are three times the leader's room for such messages, and each is more than a socket takes.
	const stalled, size = 10, 8 << 20
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true, Flags: []string{"--memory-limit", "128MiB"}})
	follower, other := c.Follower(), testcluster.Connect(t, c.Leader())
	other.Declare(t, "large", nil)
	var deaf []*rawclient.Conn
	for range stalled {
		conn := dialRaw(t, follower)
		conn.Call(1, &wire.BasicQos{PrefetchCount: 1}, &wire.BasicQosOk{})
		conn.Call(1, &wire.BasicConsume{Queue: "large"}, &wire.BasicConsumeOk{})
		deaf = append(deaf, conn)
	}
	publishNumbered(t, other, "large", 0, stalled+1, func(_ int, m *amqp.Publishing) { m.Body = make([]byte, size) })
	poll.Until(t, "each has been sent one", func() bool { return other.Declare(t, "large", nil).Messages == 1 })
	next(t, consume(t, other, "large", false))
	c.HandOver()
	for _, conn := range deaf {
		if got := len(conn.ExpectID(wire.IDBasicDeliver).Body); got != size {
			t.Errorf("a message has %d bytes", got)
		}
	}
}
