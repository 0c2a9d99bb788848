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
	"github.com/warren-mq/warren/test/testcluster"
)

// startChurn adds clients that come and go, and takes away whatever else the workload would pile up.
func startChurn(w *testcluster.Workload) {
	nodes := w.Cluster.Nodes
	w.KeepRunning(func(c *testcluster.Client, _ int) {
		w.Pause(20 * time.Second)
		defer time.AfterFunc(5*time.Second, c.Drop).Stop()
		w.Consume(c, testcluster.Backlog, nil)
	})
	w.KeepRunning(w.DeleteDeclared)
	w.KeepRunning(func(c *testcluster.Client, connection int) {
		if visit(c, connection) == nil && connection%2 == 0 {
			_ = c.Conn.Close() // The others leave without the handshake.
		}
		w.Pause(500 * time.Millisecond)
	})
	w.Go(func() {
		paths := []string{"/api/overview", "/api/queues", "/api/connections", "/api/channels", "/api/bindings", "/metrics", "/"}
		for w.Pause(time.Second) {
			_, _ = fetch("http://" + nodes[rand.IntN(len(nodes))].HTTP + paths[rand.IntN(len(paths))]) // the node may be down
		}
	})
}

// visit makes objects that go by themselves, and leaves a message unacknowledged in them.
func visit(c *testcluster.Client, number int) error {
	name, exclusive := fmt.Sprint("visit-", number), number%3 == 0
	_, err := c.QueueDeclare(name, !exclusive, false, exclusive, false, amqp.Table{"x-expires": 5000})
	err = errors.Join(err,
		c.ExchangeDeclare(name, amqp.ExchangeTopic, false, true, false, false, nil),
		c.QueueBind(name, name+".#", name, false, nil),
		c.Confirmed(name, amqp.Publishing{Body: make([]byte, 4<<10)}))
	if err == nil {
		_, err = c.Consume(name, "", false, false, false, false, nil)
	}
	return err
}

// postponed is traffic that waits: for its time to live or in a delayed exchange, and then for a retry.
type postponed struct {
	*testcluster.Workload
	sent, confirms int
	quiet          bool
	// owed holds the messages that were confirmed and have not yet arrived.
	owed, arrived map[string]bool
}

func startPostponed(w *testcluster.Workload) *postponed {
	p, tb := &postponed{Workload: w, owed: map[string]bool{}, arrived: map[string]bool{}}, w.Cluster.TB
	setup := testcluster.Connect(tb, w.Cluster.Members...)
	defer setup.Drop()
	setup.Declare(tb, "retried", amqp.Table{"x-delayed-retry-type": "all", "x-delayed-retry-min": 500, "x-delayed-retry-max": 1000})
	setup.Declare(tb, "expiring", amqp.Table{"x-message-ttl": 2000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "retried"})
	must(tb, setup.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	must(tb, setup.QueueBind("retried", "", "later", false, nil))
	w.KeepRunning(p.send)
	w.KeepRunning(p.receive)
	return p
}

func (p *postponed) send(c *testcluster.Client, _ int) {
	if c.Confirm(false) != nil {
		return
	}
	body := make([]byte, 64<<10) // large, so that the log turns over many times
	for p.Pause(200 * time.Millisecond) {
		p.sent++
		id := strconv.Itoa(p.sent)
		confirm, err := c.PublishWithDeferredConfirm([]string{"", "later"}[p.sent%2], "expiring", false, false,
			amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: id, Headers: amqp.Table{"x-delay": 2000}, Body: body})
		if err != nil || !confirm.Wait() {
			return
		}
		p.Record(func() {
			p.confirms++
			if !p.arrived[id] && !p.quiet {
				p.owed[id] = true
			}
		})
	}
}

func (p *postponed) receive(c *testcluster.Client, _ int) {
	deliveries, err := c.Consume("retried", "", false, false, false, false, nil)
	if err != nil {
		return
	}
	for d := range deliveries {
		if d.Redelivered {
			p.Record(func() { p.arrived[d.MessageId] = true; delete(p.owed, d.MessageId) })
			_ = d.Ack(false) // if the connection has ended, so do the deliveries
		} else {
			_ = d.Reject(true)
		}
	}
}

func (p *postponed) verify(tb testing.TB) {
	poll.UntilOK(tb, "the postponed messages arrive", func() (err error) {
		p.Record(func() {
			p.quiet = true
			if len(p.owed) > 0 || p.confirms == 0 {
				err = fmt.Errorf("of %d, these have not: %v", p.confirms, p.owed)
			}
		})
		return err
	})
}
