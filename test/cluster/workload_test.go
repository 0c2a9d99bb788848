package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
)

const (
	exchange = "everyone"
	// backlog is consumed only at the end, so that each of its messages must outlast every later fault.
	backlog = "backlog"
	window  = 64
)

// liveQueues are consumed throughout.
var liveQueues = map[string]amqp.Table{"classic": nil, "quorum": {"x-queue-type": "quorum"}}

// workload is publishers, consumers and a client that changes the topology, all reconnecting as they must.
type workload struct {
	cluster *cluster
	ctx     context.Context
	cancel  context.CancelFunc
	clients sync.WaitGroup

	mu sync.Mutex
	history
	confirms     int
	lastConfirm  time.Time
	longestPause time.Duration
}

// startWorkload has each publisher send a message at every interval, through any node or, if pinned, through one each.
func startWorkload(c *cluster, interval time.Duration, pinned bool) *workload {
	w := &workload{cluster: c, lastConfirm: time.Now(), history: history{
		sent: make([][]sent, 3), delivered: map[string][]delivery{backlog: nil}, promised: map[string]bool{}, found: map[string]bool{},
	}}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	c.tb.Cleanup(w.stop)
	for queue := range liveQueues {
		w.delivered[queue] = nil
	}
	session(c.tb, c.members, func(setup *client) error {
		err := setup.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, false, false, false, nil)
		for queue := range w.delivered {
			err = errors.Join(err, setup.declareEmpty(queue, liveQueues[queue]), setup.QueueBind(queue, "", exchange, false, nil))
		}
		return err
	}).drop()
	for publisher := range len(w.sent) {
		nodes := c.nodes
		if pinned {
			nodes = nodes[publisher : publisher+1]
		}
		w.keepRunning(nodes, func(c *client, connection int) { w.publish(c, publisher, connection, interval) })
	}
	for queue := range liveQueues {
		w.keepRunning(c.nodes, func(c *client, _ int) { w.consume(c, queue, nil) })
	}
	w.keepRunning(c.nodes, w.changeTopology)
	w.awaitProgress()
	return w
}

func (w *workload) keepRunning(nodes []*node, session func(c *client, connection int)) {
	w.clients.Go(func() {
		for connection := 0; w.pause(10 * time.Millisecond); connection++ {
			if c, err := dial(nodes); err == nil {
				forget := context.AfterFunc(w.ctx, c.drop)
				session(c, connection)
				forget()
				c.drop()
			}
		}
	})
}

// pause paces a client, and reports whether it should go on.
func (w *workload) pause(d time.Duration) bool {
	time.Sleep(d)
	return w.ctx.Err() == nil
}

func (w *workload) record(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *workload) publish(c *client, publisher, connection int, interval time.Duration) {
	if c.Confirm(false) != nil {
		return
	}
	first := len(w.sent[publisher]) // only this publisher adds to it
	confirms, unconfirmed := c.NotifyPublish(make(chan amqp.Confirmation, window)), 0
	for tick := time.Tick(interval); ; {
		due := tick
		if unconfirmed == window {
			due = nil
		}
		select {
		case confirm, open := <-confirms:
			if !open {
				return
			}
			unconfirmed--
			if confirm.Ack {
				w.record(func() {
					w.sent[publisher][first+int(confirm.DeliveryTag)-1].confirmed = true
					w.confirms, w.longestPause, w.lastConfirm = w.confirms+1, max(w.longestPause, time.Since(w.lastConfirm)), time.Now()
				})
			}
		case <-due:
			id := messageID{uint32(publisher), uint32(len(w.sent[publisher]))}
			w.record(func() { w.sent[publisher] = append(w.sent[publisher], sent{connection: connection}) })
			if c.Publish(exchange, "", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: id.body()}) != nil {
				return
			}
			unconfirmed++
		}
	}
}

// consume reads until the connection ends or the given last body arrives, and
// reports which. It is exclusive, so that it never overtakes its former self.
func (w *workload) consume(c *client, queue string, last []byte) (finished bool) {
	if c.Qos(4*window, 0, false) != nil {
		return false
	}
	deliveries, err := c.Consume(queue, "", false, true, false, false, nil)
	if err != nil {
		return false
	}
	for d := range deliveries {
		if last != nil && string(d.Body) == string(last) {
			return true
		}
		w.record(func() { w.delivered[queue] = append(w.delivered[queue], received(d.Body, d.Redelivered)) })
		_ = d.Ack(false) // if the connection has ended, so do the deliveries
	}
	return false
}

// changeTopology declares queues, and deletes every other one again.
func (w *workload) changeTopology(c *client, connection int) {
	for i := 0; w.pause(100 * time.Millisecond); i++ {
		name := fmt.Sprintf("declared-%d-%d", connection, i)
		_, err := c.QueueDeclare(name, true, false, false, false, nil)
		if err == nil && i%2 == 1 {
			_, err = c.QueueDelete(name, false, false, false)
		}
		if err != nil {
			return
		}
		w.record(func() { w.promised[name] = i%2 == 0 })
	}
}

// awaitProgress waits for more confirms than can have been on their way.
func (w *workload) awaitProgress() {
	w.cluster.tb.Helper()
	count := func() (confirms int) {
		w.record(func() { confirms = w.confirms })
		return confirms
	}
	wanted := count() + len(w.sent)*window + 1
	poll.UntilOK(w.cluster.tb, "messages are confirmed", func() error {
		if count() < wanted {
			return errors.New("too few were")
		}
		return nil
	})
}

func (w *workload) stop() {
	w.cancel()
	w.clients.Wait()
}

// finish stops the clients, drains the queues and returns the violations.
func (w *workload) finish() []string {
	c := w.cluster
	c.revive()
	c.awaitHealthy()
	w.stop()
	last := []byte("last")
	for queue := range w.delivered {
		poll.UntilOK(c.tb, queue+" is drained", func() error {
			client := connect(c.tb, c.members...)
			defer client.drop()
			if err := client.confirmed(queue, amqp.Publishing{Body: last}); err != nil || w.consume(client, queue, last) {
				return err
			}
			return errors.New("the consumer was refused or cut off")
		})
	}
	poll.UntilOK(c.tb, "the topology is listed", func() error {
		report, err := call(c.members, control.GetReport, control.ReportRequest{})
		for _, object := range report.Objects {
			w.found[object.Name] = true
		}
		return err
	})
	return w.violations()
}

func (w *workload) verify(tb testing.TB) {
	tb.Helper()
	if violations := w.finish(); len(violations) > 0 {
		tb.Errorf("%d violations, among them: %q", len(violations), violations[:min(len(violations), 20)])
	}
}
