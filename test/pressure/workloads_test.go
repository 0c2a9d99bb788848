//go:build pressure

package pressure

import (
	"crypto/rand"
	random "math/rand/v2"
	"net/http"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/core"
)

// A workload sets up its topology through c, and starts clients that go on until the round ends.
type workload func(t *tenant, c *client, r *random.Rand) error

var workloads = map[string]workload{
	"backlog": backlog, "dead letters": deadLetters, "ids": ids, "delays": delays, "no prefetch": noPrefetch,
	"requeues": requeues, "deaf consumers": deafConsumers, "half-sent messages": halfSent, "large gets": largeGets,
	"open transactions": openTransactions, "topology": muchTopology, "connections": manyConnections, "exports": exports,
}

func oneOf[T any](r *random.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

var zeros = make([]byte, 16<<20)

func messageOf(r *random.Rand, sizes ...int) amqp.Publishing {
	m := amqp.Publishing{Body: zeros[:min(oneOf(r, sizes...), core.MaxMessageSizeFor(int64(*memoryMiB)<<20))], DeliveryMode: oneOf(r, amqp.Transient, amqp.Persistent)}
	if r.IntN(6) == 0 {
		m.Headers = amqp.Table{"padding": strings.Repeat("h", 100<<10)}
	}
	return m
}

func backlog(t *tenant, c *client, r *random.Rand) error {
	exchange, _, err := t.fanOut(c, oneOf(r, 1, 100, 1000), amqp.Table{"x-max-priority": oneOf(r, 1, 255)})
	t.flood(oneOf(r, 1, 20, 300), exchange, messageOf(r, 0, 1<<10, 100<<10, 16<<20), func(n int, m *amqp.Publishing) { m.Priority = uint8(n) })
	return err
}

func deadLetters(t *tenant, c *client, r *random.Rand) error {
	target, _, err := t.fanOut(c, oneOf(r, 0, 1, 50), oneOf(r, nil, amqp.Table{"x-max-length": 10, "x-overflow": "reject-publish"}))
	if err != nil {
		return err
	}
	arguments := amqp.Table{"x-dead-letter-exchange": target, "x-dead-letter-strategy": "at-least-once"}
	arguments[oneOf(r, "x-message-ttl", "x-max-length")] = oneOf(r, 0, 2000)
	exchange, _, err := t.fanOut(c, oneOf(r, 1, 20), arguments)
	t.flood(oneOf(r, 1, 20), exchange, messageOf(r, 64, 4<<10, 4<<20), nil)
	return err
}

func ids(t *tenant, c *client, r *random.Rand) error {
	arguments := oneOf(r, amqp.Table{"x-deduplication-window": 3_600_000, "x-max-length": 1}, amqp.Table{"x-message-deduplication": true})
	exchange, _, err := t.fanOut(c, oneOf(r, 1, 20), arguments)
	t.flood(2, exchange, messageOf(r, 0), func(_ int, m *amqp.Publishing) { m.Headers = amqp.Table{"x-deduplication-header": rand.Text()} })
	return err
}

func delays(t *tenant, c *client, r *random.Rand) error {
	exchange, longest := t.name(), oneOf(r, 2000, 3_600_000)
	if err := c.ExchangeDeclare(exchange, "x-delayed-message", r.IntN(2) == 0, false, false, false, amqp.Table{"x-delayed-type": "fanout"}); err != nil {
		return err
	}
	_, err := t.declare(c, exchange, oneOf(r, nil, amqp.Table{"x-max-length": 10, "x-overflow": "reject-publish"}))
	t.flood(2, exchange, messageOf(r, 16, 16<<10), func(n int, m *amqp.Publishing) { m.Headers = amqp.Table{"x-delay": 1 + n*7919%longest} })
	return err
}

// consume has each delivery answered until the round ends.
func consume(queue string, answer func(amqp.Delivery) error) func(*client) error {
	return func(c *client) error {
		deliveries, err := c.Consume(queue, "", false, false, false, false, nil)
		if err != nil {
			return err
		}
		for d := range deliveries {
			if err := answer(d); err != nil {
				return err
			}
		}
		return nil
	}
}

func noPrefetch(t *tenant, c *client, r *random.Rand) error {
	exchange, queue, err := t.fanOut(c, 1, amqp.Table{"x-queue-type": oneOf(r, "classic", "quorum")})
	t.flood(2, exchange, messageOf(r, 0, 4<<10), nil)
	t.spawn(oneOf(r, 1, 20), consume(queue, func(amqp.Delivery) error { return nil }))
	return err
}

func requeues(t *tenant, c *client, r *random.Rand) error {
	arguments := oneOf(r, nil, amqp.Table{"x-delayed-retry-type": "all", "x-delayed-retry-min": oneOf(r, 1, 3_600_000)})
	exchange, queue, err := t.fanOut(c, 1, arguments)
	t.flood(1, exchange, messageOf(r, 0, 4<<10), nil)
	every := oneOf[uint64](r, 1, 100_000)
	t.spawn(2, consume(queue, func(d amqp.Delivery) error {
		if d.DeliveryTag%every != 0 {
			return nil
		}
		return d.Nack(true, true)
	}))
	return err
}

func deafConsumers(t *tenant, c *client, r *random.Rand) error {
	exchange, queue, err := t.fanOut(c, 1, nil)
	t.flood(2, exchange, messageOf(r, 100<<10, 1<<20, 16<<20), nil)
	t.spawn(oneOf(r, 50, 500), func(c *client) error {
		_, err := c.Consume(queue, "", false, false, false, false, nil)
		c.socket.deaf.Store(true)
		return err
	})
	return err
}

func largeGets(t *tenant, c *client, r *random.Rand) error {
	exchange, queue, err := t.fanOut(c, 1, nil)
	t.flood(2, exchange, messageOf(r, 4<<20, 16<<20), nil)
	t.spawn(50, func(c *client) (err error) {
		for err == nil {
			_, _, err = c.Get(queue, false)
		}
		return err
	})
	return err
}

func halfSent(t *tenant, _ *client, r *random.Rand) error {
	m := messageOf(r, 100<<10, 16<<20)
	t.spawn(oneOf(r, 50, 1000), func(c *client) error {
		c.socket.left.Store(int64(len(m.Body)) * 3 / 4)
		return c.Publish("", "", false, false, m)
	})
	return nil
}

func openTransactions(t *tenant, c *client, r *random.Rand) error {
	exchange, _, err := t.fanOut(c, oneOf(r, 1, 100), nil)
	m := messageOf(r, 0, 100<<10, 4<<20)
	t.spawn(30, func(c *client) error {
		err := c.Tx()
		for size := 0; size < 12<<20 && err == nil; size += len(m.Body) + 1<<10 {
			err = c.Publish(exchange, "", false, false, m)
		}
		return err
	})
	return err
}

func muchTopology(t *tenant, _ *client, r *random.Rand) error {
	arguments := amqp.Table{"note": strings.Repeat("a", oneOf(r, 0, 50<<10))}
	durable, m := r.IntN(2) == 0, messageOf(r, 4<<10)
	t.spawn(2, func(c *client) (err error) {
		for err == nil {
			name := t.name()
			_, err = c.QueueDeclare(name, durable, false, false, true, arguments)
			if err == nil {
				err = c.QueueBind(name, strings.Repeat(name+".", 20), "amq.topic", true, nil)
			}
			if err == nil {
				err = c.Publish("", name, false, false, m)
			}
		}
		return err
	})
	return nil
}

func manyConnections(t *tenant, c *client, r *random.Rand) error {
	queue, err := t.declare(c, "", nil)
	consumers := oneOf(r, 0, 1000)
	t.spawn(oneOf(r, 20, 3000), func(c *client) error {
		for range 100 {
			ch, err := c.conn.Channel()
			for i := 0; i < consumers && err == nil; i++ {
				_, err = ch.Consume(queue, "", false, false, false, false, nil)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func exports(t *tenant, _ *client, _ *random.Rand) error {
	for _, path := range []string{"definitions", "definitions", "queues", "bindings", "channels", "consumers"} {
		t.busy.Go(func() {
			for t.ctx.Err() == nil {
				if err := t.call(http.MethodGet, path, ""); err != nil {
					t.t.Error(err)
					return
				}
			}
		})
	}
	return nil
}
