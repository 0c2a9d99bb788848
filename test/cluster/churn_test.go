package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
)

// startChurn adds clients that come and go, and takes away whatever else the workload would pile up.
func startChurn(w *workload) {
	nodes := w.cluster.nodes
	w.keepRunning(nodes, func(c *client, _ int) {
		w.pause(20 * time.Second)
		defer time.AfterFunc(5*time.Second, c.drop).Stop()
		w.consume(c, backlog, nil)
	})
	w.keepRunning(nodes, w.deleteDeclared)
	w.keepRunning(nodes, func(c *client, connection int) {
		if visit(c, connection) == nil && connection%2 == 0 {
			_ = c.conn.Close() // the others leave with no farewell
		}
		w.pause(500 * time.Millisecond)
	})
	w.clients.Go(func() {
		paths := []string{"/api/overview", "/api/queues", "/api/connections", "/api/channels", "/api/bindings", "/metrics", "/"}
		for w.pause(time.Second) {
			_, _ = fetch("http://" + nodes[rand.IntN(len(nodes))].HTTP + paths[rand.IntN(len(paths))]) // the node may be down
		}
	})
}

// visit makes objects that go by themselves, and leaves a message unacknowledged in them.
func visit(c *client, number int) error {
	name, exclusive := fmt.Sprint("visit-", number), number%3 == 0
	_, err := c.QueueDeclare(name, !exclusive, false, exclusive, false, amqp.Table{"x-expires": 5000})
	err = errors.Join(err,
		c.ExchangeDeclare(name, amqp.ExchangeTopic, false, true, false, false, nil),
		c.QueueBind(name, name+".#", name, false, nil),
		c.confirmed(name, amqp.Publishing{Body: make([]byte, 4<<10)}))
	if err == nil {
		_, err = c.Consume(name, "", false, false, false, false, nil)
	}
	return err
}

// deleteDeclared removes the queues that changeTopology leaves, once it has seen that they are there.
func (w *workload) deleteDeclared(c *client, _ int) {
	for w.pause(time.Second) {
		var names []string
		w.record(func() {
			for name, exists := range w.promised {
				if exists {
					names = append(names, name)
				}
			}
		})
		for _, name := range names {
			if _, err := c.QueueDeclarePassive(name, true, false, false, false, nil); err != nil {
				return // if it is missing, the promise stands and is found broken
			}
			w.record(func() { delete(w.promised, name) })
			if _, err := c.QueueDelete(name, false, false, false); err != nil {
				return
			}
			w.record(func() { w.promised[name] = false })
		}
	}
}

// postponed is traffic that waits: for its time to live or in a delayed exchange, and then for a retry.
type postponed struct {
	*workload
	sent, confirms int
	quiet          bool
	// owed holds the messages that were confirmed and have not yet arrived.
	owed, arrived map[string]bool
}

func startPostponed(w *workload) *postponed {
	p, tb := &postponed{workload: w, owed: map[string]bool{}, arrived: map[string]bool{}}, w.cluster.tb
	setup := connect(tb, w.cluster.members...)
	defer setup.drop()
	setup.declare(tb, "retried", amqp.Table{"x-delayed-retry-type": "all", "x-delayed-retry-min": 500, "x-delayed-retry-max": 1000})
	setup.declare(tb, "expiring", amqp.Table{"x-message-ttl": 2000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "retried"})
	must(tb, setup.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	must(tb, setup.QueueBind("retried", "", "later", false, nil))
	w.keepRunning(w.cluster.nodes, p.send)
	w.keepRunning(w.cluster.nodes, p.receive)
	return p
}

func (p *postponed) send(c *client, _ int) {
	if c.Confirm(false) != nil {
		return
	}
	body := make([]byte, 64<<10) // large, so that the log turns over many times
	for p.pause(200 * time.Millisecond) {
		p.sent++
		id := strconv.Itoa(p.sent)
		confirm, err := c.PublishWithDeferredConfirm([]string{"", "later"}[p.sent%2], "expiring", false, false,
			amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: id, Headers: amqp.Table{"x-delay": 2000}, Body: body})
		if err != nil || !confirm.Wait() {
			return
		}
		p.record(func() {
			if p.confirms++; !p.arrived[id] && !p.quiet {
				p.owed[id] = true
			}
		})
	}
}

func (p *postponed) receive(c *client, _ int) {
	deliveries, err := c.Consume("retried", "", false, false, false, false, nil)
	if err != nil {
		return
	}
	for d := range deliveries {
		if d.Redelivered {
			p.record(func() { p.arrived[d.MessageId] = true; delete(p.owed, d.MessageId) })
			_ = d.Ack(false) // if the connection has ended, so do the deliveries
		} else {
			_ = d.Reject(true)
		}
	}
}

func (p *postponed) verify(tb testing.TB) {
	poll.UntilOK(tb, "the postponed messages arrive", func() (err error) {
		p.record(func() {
			if p.quiet = true; len(p.owed) > 0 || p.confirms == 0 {
				err = fmt.Errorf("of %d, these have not: %v", p.confirms, p.owed)
			}
		})
		return err
	})
}
