package testcluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
)

const (
	fanout = "everyone"
	// Backlog is consumed only at the end, so that each of its messages must outlast every later fault.
	Backlog = "backlog"
	window  = 64
)

// fanoutPublishers send to every queue that is bound to the fanout exchange.
var fanoutPublishers = []uint32{0, 1, 2}

// Load describes a Workload.
type Load struct {
	// Interval is the time between the messages of each publisher.
	Interval time.Duration
	// Pinned gives each of three publishers a node of its own. Otherwise clients connect to any.
	Pinned bool
	// Features adds transactions, dead letters, delays, retries, priorities and deduplication.
	Features bool
	// Stream adds a stream with two consumers. It needs feature level 2.
	Stream bool
	// Groups adds a queue with message groups, which needs feature level 2.
	Groups bool
}

// Workload is publishers, consumers and a client that changes the topology, all reconnecting as they must.
type Workload struct {
	Cluster *Cluster
	// Publishers stop before the other clients, so that those can empty the queues in flowing.
	publishers, others clientGroup
	flowing            []string

	mu sync.Mutex
	history
	stream       streamReading
	consumers    int
	confirms     int
	lastConfirm  time.Time
	longestPause time.Duration
}

type clientGroup struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (g *clientGroup) stop() {
	g.cancel()
	g.running.Wait()
}

// StartWorkload returns once messages are being confirmed.
func StartWorkload(c *Cluster, load Load) *Workload {
	w := &Workload{Cluster: c, lastConfirm: time.Now(), history: history{
		sent: make([][]sent, len(fanoutPublishers)), queues: map[string]promises{}, delivered: map[string][]delivery{},
		promised: map[string]bool{}, found: map[string]bool{},
	}}
	for _, group := range []*clientGroup{&w.publishers, &w.others} {
		group.ctx, group.cancel = context.WithCancel(context.Background())
		c.TB.Cleanup(group.stop)
	}
	AcrossLeaders(c.TB, c.Members, func(setup *Client) error {
		return errors.Join(
			setup.ExchangeDeclare(fanout, amqp.ExchangeFanout, true, false, false, false, nil),
			setup.declareBound(fanout, Backlog, nil),
			setup.declareBound(fanout, "classic", nil),
			setup.declareBound(fanout, "quorum", amqp.Table{"x-queue-type": "quorum"}),
		)
	})
	for _, queue := range []string{Backlog, "classic", "quorum"} {
		w.queues[queue] = promises{publishers: fanoutPublishers}
	}
	if load.Features {
		w.startFeatures(load.Interval)
	}
	if load.Groups {
		w.startGroups()
	}
	if load.Stream {
		w.startStream()
	}
	for _, publisher := range fanoutPublishers {
		nodes := c.Nodes
		if load.Pinned {
			nodes = nodes[publisher : publisher+1]
		}
		w.run(&w.publishers, nodes, func(c *Client, connection int) { w.publish(c, publisher, connection, load.Interval) })
	}
	w.keepConsuming("classic")
	w.keepConsuming("quorum")
	w.run(&w.publishers, c.Nodes, w.changeTopology)
	w.AwaitProgress()
	return w
}

// KeepRunning adds a client, which connects again whenever its session returns.
func (w *Workload) KeepRunning(session func(c *Client, connection int)) {
	w.run(&w.others, w.Cluster.Nodes, session)
}

// Go runs a function that the workload waits for when it stops.
func (w *Workload) Go(run func()) { w.others.running.Go(run) }

func (w *Workload) run(group *clientGroup, nodes []*Node, session func(c *Client, connection int)) {
	group.running.Go(func() {
		for connection := 0; w.Pause(10*time.Millisecond) && group.ctx.Err() == nil; connection++ {
			c, err := Dial(nodes)
			if err != nil {
				continue // The node is down, or has no leader.
			}
			forget := context.AfterFunc(group.ctx, c.Drop)
			session(c, connection)
			forget()
			c.Drop()
			if err := c.unexpectedError(); err != nil {
				w.Record(func() { w.failures = append(w.failures, fmt.Sprint("unexpected error: ", err)) })
			}
		}
	})
}

func (w *Workload) keepConsuming(queue string) {
	w.flowing = append(w.flowing, queue)
	w.KeepRunning(func(c *Client, _ int) { w.Consume(c, queue, nil) })
}

// Pause paces a client, and reports whether it should go on.
func (w *Workload) Pause(d time.Duration) bool {
	time.Sleep(d)
	return w.others.ctx.Err() == nil
}

// Record runs a function under the lock of the workload's history.
func (w *Workload) Record(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// next records that a publisher is about to send a new message.
func (w *Workload) next(publisher uint32, connection int) messageID {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent[publisher] = append(w.sent[publisher], sent{connection: connection, at: time.Now()})
	return messageID{publisher, uint32(len(w.sent[publisher]) - 1)}
}

func (w *Workload) confirm(id messageID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent[id.publisher][id.seq].confirmed = true
	if slices.Contains(fanoutPublishers, id.publisher) {
		w.confirms++
		w.longestPause, w.lastConfirm = max(w.longestPause, time.Since(w.lastConfirm)), time.Now()
	}
}

func (id messageID) publishing() amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Priority: id.priority(), Headers: amqp.Table{groupHeader: int64(id.group())}, Body: id.body()}
}

func (w *Workload) publish(c *Client, publisher uint32, connection int, interval time.Duration) {
	if c.Confirm(false) != nil {
		return
	}
	confirms := c.NotifyPublish(make(chan amqp.Confirmation, window))
	var unconfirmed []messageID
	for tick := time.Tick(interval); ; {
		due := tick
		if len(unconfirmed) == window {
			due = nil
		}
		select {
		case confirm, open := <-confirms:
			if !open {
				return
			}
			if confirm.Ack {
				w.confirm(unconfirmed[0])
			}
			unconfirmed = unconfirmed[1:]
		case <-due:
			id := w.next(publisher, connection)
			if c.Publish(fanout, "", false, false, id.publishing()) != nil {
				return
			}
			unconfirmed = append(unconfirmed, id)
		}
	}
}

// subscribe returns no deliveries if it fails. The consumer is exclusive, so that it never overtakes its former self.
func subscribe(c *Client, queue string) <-chan amqp.Delivery {
	if c.Qos(4*window, 0, false) == nil {
		if deliveries, err := c.Consume(queue, "", false, true, false, false, nil); err == nil {
			return deliveries
		}
	}
	none := make(chan amqp.Delivery)
	close(none)
	return none
}

// Consume reads until the connection ends or the given last body arrives, and reports which.
func (w *Workload) Consume(c *Client, queue string, last []byte) (finished bool) {
	var consumer int
	w.Record(func() {
		w.consumers++
		consumer = w.consumers
	})
	for d := range subscribe(c, queue) {
		if last != nil && string(d.Body) == string(last) {
			return true
		}
		w.Record(func() { w.delivered[queue] = append(w.delivered[queue], received(d.Body, d.Redelivered, consumer)) })
		_ = d.Ack(false) // If the connection has ended, so do the deliveries.
	}
	return false
}

// changeTopology declares queues, and deletes every other one again.
func (w *Workload) changeTopology(c *Client, connection int) {
	for i := 0; w.Pause(100 * time.Millisecond); i++ {
		name := fmt.Sprintf("declared-%d-%d", connection, i)
		_, err := c.QueueDeclare(name, true, false, false, false, nil)
		if err == nil && i%2 == 1 {
			_, err = c.QueueDelete(name, false, false, false)
		}
		if err != nil {
			return
		}
		w.Record(func() { w.promised[name] = i%2 == 0 })
	}
}

// DeleteDeclared is a session that removes the queues that the workload declares, once it has seen that they are there.
func (w *Workload) DeleteDeclared(c *Client, _ int) {
	for w.Pause(time.Second) {
		var promised map[string]bool
		w.Record(func() { promised = maps.Clone(w.promised) })
		for name, exists := range promised {
			if !exists {
				continue
			}
			if _, err := c.QueueDeclarePassive(name, true, false, false, false, nil); err != nil {
				return // If it is missing, the promise stands and is found broken.
			}
			w.Record(func() { delete(w.promised, name) })
			if _, err := c.QueueDelete(name, false, false, false); err != nil {
				return
			}
			w.Record(func() { w.promised[name] = false })
		}
	}
}

// Confirms counts the confirmed messages of the publishers to the fanout exchange.
func (w *Workload) Confirms() (count int) {
	w.Record(func() { count = w.confirms })
	return count
}

// TakeLongestPause returns the longest time without a confirm since it was last called.
func (w *Workload) TakeLongestPause() (pause time.Duration) {
	w.Record(func() { pause, w.longestPause = w.longestPause, 0 })
	return pause
}

// AwaitProgress waits for more confirms than can have been on their way.
func (w *Workload) AwaitProgress() {
	w.Cluster.TB.Helper()
	wanted := w.Confirms() + len(fanoutPublishers)*window + 1
	poll.Until(w.Cluster.TB, "messages are confirmed", func() bool { return w.Confirms() >= wanted })
}

// Finish ends every fault, stops the clients, drains the queues and returns the violations.
func (w *Workload) Finish() []string {
	c := w.Cluster
	c.Revive()
	c.AwaitHealthy()
	w.publishers.stop()
	poll.UntilOK(c.TB, "the consumers have caught up", w.checkCaughtUp)
	w.others.stop()
	for queue := range w.queues {
		w.drain(queue)
	}
	AcrossLeaders(c.TB, c.Members, func(client *Client) error {
		report, err := Ask(client, control.GetReport, control.ReportRequest{})
		for _, object := range report.Objects {
			w.found[object.Name] = true
		}
		return err
	})
	for publisher, messages := range w.sent {
		if !slices.ContainsFunc(messages, func(s sent) bool { return s.confirmed }) {
			w.failures = append(w.failures, fmt.Sprintf("idle: publisher %d had nothing confirmed", publisher))
		}
	}
	return w.violations()
}

// checkCaughtUp looks at the queues in the order in which messages flow through them, so that none slips past.
func (w *Workload) checkCaughtUp() error {
	for _, name := range w.flowing {
		counts, err := Counts(w.Cluster.Members, name)
		if err != nil {
			return err
		}
		if counts.Ready+counts.Unacked+counts.Delayed > 0 {
			return fmt.Errorf("%s has %+v", name, counts)
		}
	}
	return nil
}

func (w *Workload) drain(queue string) {
	if queue == historyStream {
		w.drainStream()
		return
	}
	last := []byte("last")
	AcrossLeaders(w.Cluster.TB, w.Cluster.Members, func(client *Client) (err error) {
		poll.Until(w.Cluster.TB, queue+" has lost its consumer", func() bool {
			var state amqp.Queue
			state, err = client.QueueDeclarePassive(queue, true, false, false, false, nil)
			return err != nil || state.Consumers == 0
		})
		if err == nil {
			err = client.Confirmed(queue, amqp.Publishing{Body: last})
		}
		if err == nil && !w.Consume(client, queue, last) {
			return fmt.Errorf("the consumer of %s was cut off", queue)
		}
		return err
	})
}

// Verify finishes the workload, and fails the test if a promise was broken.
func (w *Workload) Verify() {
	w.Cluster.TB.Helper()
	if violations := w.Finish(); len(violations) > 0 {
		w.Cluster.TB.Errorf("%d violations, among them: %q", len(violations), violations[:min(len(violations), 20)])
	}
}
