package testcluster

import (
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// These publishers follow the fanoutPublishers.
const (
	transactionPublisher uint32 = iota + 3
	delayPublisher
	deduplicationPublisher
	deadLetterPublisher
)

// delay is long enough that some messages are waiting whenever a fault strikes.
const delay = 300 * time.Millisecond

// startFeatures adds a flow of messages for each feature that keeps state of its own.
func (w *Workload) startFeatures(interval time.Duration) {
	deadLetterTo := func(queue string) amqp.Table {
		return amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue, "x-dead-letter-strategy": "at-least-once"}
	}
	expiring, retried := deadLetterTo("expired"), deadLetterTo("exhausted")
	expiring["x-message-ttl"] = delay.Milliseconds()
	retried["x-delivery-limit"], retried["x-delayed-retry-type"], retried["x-delayed-retry-min"] = 1, "all", delay.Milliseconds()
	AcrossLeaders(w.Cluster.TB, w.Cluster.Members, func(setup *Client) error {
		err := errors.Join(
			setup.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}),
			setup.ExchangeDeclare("doomed", amqp.ExchangeFanout, true, false, false, false, nil),
			setup.declareBound("later", "due", nil),
			setup.declareBound("doomed", "expiring", expiring),
			setup.declareBound("doomed", "retried", retried),
			setup.declareBound("doomed", "refused", deadLetterTo("rejected")),
			setup.declareBound(fanout, "prioritized", amqp.Table{"x-max-priority": 3}),
			setup.DeclareEmpty("deduplicated", amqp.Table{"x-deduplication-window": (24 * time.Hour).Milliseconds()}),
		)
		for _, queue := range []string{"debits", "pending-credits", "credits", "expired", "exhausted", "rejected"} {
			err = errors.Join(err, setup.DeclareEmpty(queue, nil))
		}
		return err
	})
	w.sent = make([][]sent, deadLetterPublisher+1)
	w.queues["prioritized"] = promises{publishers: fanoutPublishers, byPriority: true}
	w.queues["deduplicated"] = promises{publishers: []uint32{deduplicationPublisher}}
	w.queues["debits"] = promises{publishers: []uint32{transactionPublisher}, twin: "credits"}
	w.queues["credits"] = promises{publishers: []uint32{transactionPublisher}, twin: "debits"}
	// The broker keeps time in whole milliseconds.
	w.queues["due"] = promises{publishers: []uint32{delayPublisher}, unordered: true, delay: delay - time.Millisecond}
	for _, queue := range []string{"expired", "exhausted", "rejected"} {
		w.queues[queue] = promises{publishers: []uint32{deadLetterPublisher}, unordered: true}
	}

	interval *= 4
	for _, publish := range []func(*Client, int, time.Duration){w.publishInTransactions, w.publishDelayed, w.publishRepeatedly, w.publishDoomed} {
		w.run(&w.publishers, w.Cluster.Nodes, func(c *Client, connection int) { publish(c, connection, interval) })
	}
	w.flowing = append(w.flowing, "later", "expiring", "retried", "refused", "pending-credits")
	w.keepConsuming("due")
	w.KeepRunning(func(c *Client, _ int) { rejectAll(c, "retried", true) })
	w.KeepRunning(func(c *Client, _ int) { rejectAll(c, "refused", false) })
	w.KeepRunning(moveInTransactions)
}

// publishInTransactions sends each message to two queues, which must both get it or neither.
func (w *Workload) publishInTransactions(c *Client, connection int, interval time.Duration) {
	for err := c.Tx(); err == nil && w.Pause(interval); {
		id := w.next(transactionPublisher, connection)
		err = errors.Join(c.Publish("", "debits", false, false, id.publishing()), c.Publish("", "pending-credits", false, false, id.publishing()), c.TxCommit())
		if err == nil {
			w.confirm(id)
		}
	}
}

// moveInTransactions publishes and acknowledges together, so each message must arrive exactly once.
func moveInTransactions(c *Client, _ int) {
	if c.Tx() != nil {
		return
	}
	for d := range subscribe(c, "pending-credits") {
		if errors.Join(c.Publish("", "credits", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: d.Body}), d.Ack(false), c.TxCommit()) != nil {
			return
		}
	}
}

// send reports whether the message was confirmed.
func (w *Workload) send(c *Client, exchange, key string, id messageID, message amqp.Publishing) bool {
	if c.ConfirmedTo(exchange, key, message) != nil {
		return false
	}
	w.confirm(id)
	return true
}

func (w *Workload) publishDelayed(c *Client, connection int, interval time.Duration) {
	for w.Pause(interval) {
		id := w.next(delayPublisher, connection)
		message := id.publishing()
		message.Headers = amqp.Table{"x-delay": delay.Milliseconds()}
		if !w.send(c, "later", "", id, message) {
			return
		}
	}
}

// publishDoomed sends messages that die in three ways, and must reach each dead-letter queue exactly once.
func (w *Workload) publishDoomed(c *Client, connection int, interval time.Duration) {
	for w.Pause(interval) {
		id := w.next(deadLetterPublisher, connection)
		if !w.send(c, "doomed", "", id, id.publishing()) {
			return
		}
	}
}

func rejectAll(c *Client, queue string, requeue bool) {
	for d := range subscribe(c, queue) {
		_ = d.Reject(requeue) // If the connection has ended, so do the deliveries.
	}
}

// publishRepeatedly begins each connection by sending its first and its latest messages again, confirmed or not.
func (w *Workload) publishRepeatedly(c *Client, connection int, interval time.Duration) {
	send := func(id messageID) bool {
		message := id.publishing()
		message.MessageId = fmt.Sprint(id.seq)
		return w.send(c, "", "deduplicated", id, message)
	}
	var count uint32
	w.Record(func() { count = uint32(len(w.sent[deduplicationPublisher])) })
	for seq := range count {
		if (seq < 3 || seq+3 >= count) && !send(messageID{deduplicationPublisher, seq}) {
			return
		}
	}
	for w.Pause(interval) {
		if !send(w.next(deduplicationPublisher, connection)) {
			return
		}
	}
}
