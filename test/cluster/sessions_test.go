package cluster

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testcluster"
)

// leaderChange is a way to replace the leader, and the member whose clients are to live through it.
type leaderChange struct {
	home    func(*testcluster.Cluster) *testcluster.Node
	replace func(*testcluster.Cluster)
	planned bool
	// leeway is short only where the members must notice a silence, since a stall of the machine is one too.
	leeway time.Duration
}

var leaderChanges = map[string]leaderChange{
	"killed":                            {home: (*testcluster.Cluster).Follower, replace: func(c *testcluster.Cluster) { lose(c, (*testcluster.Node).Kill) }},
	"frozen":                            {home: (*testcluster.Cluster).Follower, replace: func(c *testcluster.Cluster) { lose(c, (*testcluster.Node).Freeze) }, leeway: testcluster.ShortLeeway},
	"cut off":                           {home: (*testcluster.Cluster).Follower, replace: func(c *testcluster.Cluster) { lose(c, c.Isolate) }, leeway: testcluster.ShortLeeway},
	"handed over, seen from the leader": {home: (*testcluster.Cluster).Leader, replace: handOverTwice, planned: true},
	"handed over, seen from a follower": {home: (*testcluster.Cluster).Follower, replace: handOverTwice, planned: true},
}

func lose(c *testcluster.Cluster, fault func(*testcluster.Node)) {
	leader := c.Leader()
	fault(leader)
	c.Members = testcluster.Except(c.Members, leader)
	c.Leader()
}

func handOverTwice(c *testcluster.Cluster) {
	c.HandOver()
	c.HandOver()
}

// survival is a promise about a client that has no recovery. It sets itself up, and returns what must hold after the change.
type survival func(t *testing.T, connect func() *testcluster.Client, planned bool) (check func(t *testing.T))

var survivals = map[string]survival{
	"a stream of messages":       streamSurvives,
	"consumers of a stream":      streamConsumersSurvive,
	"held deliveries":            deliveriesSurvive,
	"temporary topology":         temporaryTopologySurvives,
	"single active consumer":     activeConsumerSurvives,
	"an open transaction":        transactionSurvives,
	"the id of a held message":   heldIDSurvives,
	"returns and nacks":          refusalsSurvive,
	"control calls and lists":    managementSurvives,
	"retries under a policy":     retriesSurvive,
	"delays and deduplication":   delaysSurvive,
	"large messages":             largeMessagesSurvive,
	"a storage limit":            quotaSurvives,
	"waiting transient messages": waitingMessagesSurvive,
}

func TestClientsDoNotNoticeThatTheLeaderIs(t *testing.T) {
	for name, change := range leaderChanges {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Options{Size: 3, Leeway: change.leeway})
			home, checks := change.home(c), map[string]func(*testing.T){}
			for promise, setUp := range survivals {
				checks[promise] = setUp(t, func() *testcluster.Client { return testcluster.Connect(t, home) }, change.planned)
			}
			change.replace(c)
			for promise, check := range checks {
				t.Run(promise, check)
			}
		})
	}
}

func next[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case item, open := <-from:
		if !open {
			t.Fatal("the channel or the consumer has been closed")
		}
		return item
	case <-time.After(poll.Patience):
		t.Fatal("nothing has come")
		panic("unreachable")
	}
}

func expectBody(t *testing.T, from <-chan amqp.Delivery, body string) amqp.Delivery {
	t.Helper()
	delivery := next(t, from)
	if string(delivery.Body) != body {
		t.Fatalf("got %q, want %q", delivery.Body, body)
	}
	return delivery
}

func consume(t *testing.T, c *testcluster.Client, queue string, noAck bool) <-chan amqp.Delivery {
	t.Helper()
	deliveries, err := c.Consume(queue, "", noAck, false, false, false, nil)
	must(t, err)
	return deliveries
}

func expectReady(t *testing.T, c *testcluster.Client, queue string, want int) {
	t.Helper()
	state, err := c.QueueDeclarePassive(queue, true, false, false, false, nil)
	must(t, err)
	if state.Messages != want {
		t.Fatalf("%s has %d messages ready, want %d", queue, state.Messages, want)
	}
}

func openChannel(t *testing.T, c *testcluster.Client) *amqp.Channel {
	t.Helper()
	channel, err := c.Conn.Channel()
	must(t, err)
	return channel
}

func persistent(body string) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}
}

// streamSurvives keeps publishes and acks in flight throughout, with no confirms to help.
func streamSurvives(t *testing.T, connect func() *testcluster.Client, planned bool) func(*testing.T) {
	const inFlight = 300
	publisher, consumer := connect(), connect()
	consumer.Declare(t, "stream", nil)
	must(t, consumer.Qos(100, 0, false))
	deliveries, unconfirmed := consume(t, consumer, "stream", false), openChannel(t, publisher)
	var received, last atomic.Int64
	outcome := make(chan error, 1)
	go func() {
		var err error
		for n := int64(0); n < inFlight && err == nil; n++ {
			err = unconfirmed.Publish("", "stream", false, false, persistent(fmt.Sprint(n)))
		}
		for n := int64(0); err == nil && (last.Load() == 0 || n < last.Load()); n = received.Add(1) {
			delivery, open := <-deliveries
			switch {
			case !open:
				err = errors.New("the consumer has ended")
			case string(delivery.Body) != strconv.FormatInt(n, 10):
				err = fmt.Errorf("message %s came in place of %d", delivery.Body, n)
			case planned && delivery.Redelivered:
				err = fmt.Errorf("message %d is marked as redelivered", n)
			default:
				err = errors.Join(delivery.Ack(false), unconfirmed.Publish("", "stream", false, false, persistent(fmt.Sprint(n+inFlight))))
			}
		}
		outcome <- err
	}()
	poll.Until(t, "messages flow", func() bool { return received.Load() > inFlight || len(outcome) > 0 })
	return func(t *testing.T) {
		last.Store(received.Load() + 4*inFlight)
		must(t, next(t, outcome))
		must(t, errors.Join(unconfirmed.Close(), consumer.Conn.Close()))
		expectReady(t, publisher, "stream", inFlight)
	}
}

func deliveriesSurvive(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	holder, rival := connect(), connect()
	holder.Declare(t, "held", amqp.Table{"x-max-priority": 1})
	must(t, holder.Qos(3, 0, false))
	deliveries := consume(t, holder, "held", false)
	must(t, errors.Join(holder.Confirmed("held", amqp.Publishing{Body: []byte("kept"), Priority: 1}), holder.Confirmed("held", persistent("returned"))))
	must(t, holder.Publish("", "held", false, false, amqp.Publishing{Body: []byte("transient")}))
	kept, returned, transient := expectBody(t, deliveries, "kept"), expectBody(t, deliveries, "returned"), expectBody(t, deliveries, "transient")
	must(t, errors.Join(holder.Confirmed("held", persistent("got")), holder.Confirmed("held", persistent("waiting"))))
	got, err := rival.TakeMessage(t, "held")
	must(t, err)
	return func(t *testing.T) {
		expectReady(t, rival, "held", 1) // The prefetch is still full.
		must(t, transient.Ack(false))
		waiting := expectBody(t, deliveries, "waiting")
		must(t, returned.Nack(false, true))
		again := expectBody(t, deliveries, "returned")
		if !again.Redelivered {
			t.Error("a message came again with no flag")
		}
		must(t, errors.Join(kept.Ack(false), waiting.Ack(false), again.Ack(false), got.Ack(false), holder.Conn.Close(), rival.Close()))
		expectReady(t, connect(), "held", 0)
	}
}

func heldIDSurvives(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	c := connect()
	c.Declare(t, "unique", amqp.Table{"x-message-deduplication": true})
	offer := func(id string) error {
		return c.Confirmed("unique", amqp.Publishing{Headers: amqp.Table{"x-deduplication-header": id}})
	}
	must(t, errors.Join(offer("held"), offer("waiting")))
	held, err := c.TakeMessage(t, "unique")
	must(t, err)
	return func(t *testing.T) {
		if offer("held") == nil {
			t.Error("the id of a message that is out was free")
		}
		must(t, errors.Join(held.Ack(false), offer("held")))
	}
}

func temporaryTopologySurvives(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	owner, other := connect(), connect()
	must(t, owner.ExchangeDeclare("events", "fanout", false, true, false, false, nil))
	exclusive, err := owner.QueueDeclare("", false, true, true, false, nil)
	must(t, err)
	_, err = owner.QueueDeclare("shared", false, true, false, false, nil)
	must(t, errors.Join(err, owner.QueueBind(exclusive.Name, "", "events", false, nil), owner.QueueBind("shared", "", "events", false, nil)))
	own, shared, replies := consume(t, owner, exclusive.Name, false), consume(t, owner, "shared", true), consume(t, owner, control.ReplyQueue, true)
	must(t, owner.ConfirmedTo("events", "", amqp.Publishing{ReplyTo: control.ReplyQueue}))
	request, _ := next(t, own), next(t, shared)
	return func(t *testing.T) {
		must(t, errors.Join(request.Ack(false), other.ConfirmedTo("events", "", persistent("after")), other.Confirmed(request.ReplyTo, persistent("reply"))))
		expectBody(t, own, "after")
		expectBody(t, shared, "after")
		expectBody(t, replies, "reply")
		expectCode := func(queue string, code int) {
			t.Helper()
			_, err := openChannel(t, other).QueueDeclarePassive(queue, false, true, true, false, nil)
			if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Code != code {
				t.Fatalf("a look at %s gives %v, want code %d", queue, err, code)
			}
		}
		expectCode(exclusive.Name, amqp.ResourceLocked)
		must(t, owner.Conn.Close())
		expectCode(exclusive.Name, amqp.NotFound)
		expectCode("shared", amqp.NotFound)
	}
}

func activeConsumerSurvives(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	var clients []*testcluster.Client
	var deliveries []<-chan amqp.Delivery
	for range 4 {
		c := connect()
		c.Declare(t, "single", amqp.Table{"x-single-active-consumer": true})
		clients, deliveries = append(clients, c), append(deliveries, consume(t, c, "single", true))
	}
	return func(t *testing.T) {
		for i, c := range clients {
			must(t, c.Confirmed("single", persistent(fmt.Sprint(i))))
			expectBody(t, deliveries[i], fmt.Sprint(i))
			must(t, c.Conn.Close())
		}
	}
}

func transactionSurvives(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	c := connect()
	c.Declare(t, "source", nil)
	c.Declare(t, "target", nil)
	must(t, c.Confirmed("source", persistent("in")))
	tx := openChannel(t, c)
	returns := tx.NotifyReturn(make(chan amqp.Return, 1))
	must(t, errors.Join(tx.Tx(), tx.Publish("", "target", false, false, persistent("undone")), tx.TxRollback()))
	taken, _, err := tx.Get("source", false)
	must(t, errors.Join(err, taken.Ack(false), tx.Publish("", "target", false, false, persistent("before")), tx.Publish("", "nowhere", true, false, persistent("back"))))
	expectReady(t, c, "target", 0)
	return func(t *testing.T) {
		expectReady(t, c, "target", 0)
		must(t, errors.Join(tx.Publish("", "target", false, false, persistent("after")), tx.TxCommit()))
		if back := next(t, returns); string(back.Body) != "back" {
			t.Errorf("%q was returned", back.Body)
		}
		must(t, tx.Close())
		expectReady(t, c, "source", 0)
		expectReady(t, c, "target", 2)
		deliveries := consume(t, c, "target", true)
		expectBody(t, deliveries, "before")
		expectBody(t, deliveries, "after")
	}
}

// refusalsSurvive keeps rounds of a stored, a refused and an unroutable message in flight.
func refusalsSurvive(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	c := connect()
	c.Declare(t, "roomy", nil)
	c.Declare(t, "full", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	must(t, c.Confirm(false))
	returns := c.NotifyReturn(make(chan amqp.Return, 8))
	round := func() error {
		var confirms []*amqp.DeferredConfirmation
		for _, queue := range []string{"full", "nowhere", "roomy"} {
			confirm, err := c.PublishWithDeferredConfirm("", queue, true, false, persistent(queue))
			if err != nil {
				return err
			}
			confirms = append(confirms, confirm)
		}
		if got := fmt.Sprint(confirms[0].Wait(), confirms[1].Wait(), confirms[2].Wait(), len(returns)); got != "false true true 1" {
			return fmt.Errorf("the confirms and the number of returns are %s", got)
		}
		<-returns
		return nil
	}
	var stop atomic.Bool
	rounds, outcome := 0, make(chan error, 1)
	go func() {
		var err error
		for ; err == nil && !stop.Load(); rounds++ {
			err = round()
		}
		outcome <- err
	}()
	return func(t *testing.T) {
		stop.Store(true)
		must(t, errors.Join(next(t, outcome), round()))
		expectReady(t, c, "roomy", rounds+1)
	}
}

func managementSurvives(t *testing.T, connect func() *testcluster.Client, _ bool) func(*testing.T) {
	c := connect()
	c.Declare(t, "watched", nil)
	_, err := c.Consume("watched", "the-watcher", false, false, false, false, nil)
	must(t, err)
	return func(t *testing.T) {
		_, err := testcluster.Ask(c, control.GetGroup, control.None{})
		must(t, err)
		address := c.Conn.LocalAddr().String()
		for path, want := range map[string]string{"/api/connections": address, "/api/channels": address, "/api/consumers": "the-watcher"} {
			list := string(c.Node.Request(t, "GET", path, ""))
			for _, want := range []string{want, `"node":"` + c.Node.Address} {
				if !strings.Contains(list, want) {
					t.Errorf("%s lacks %s: %s", path, want, list)
				}
			}
		}
		c.Node.Request(t, "DELETE", "/api/connections/"+address+"%20-%3E%20"+c.Node.AMQP, "")
		must(t, c.ExpectForcedClose())
	}
}

func TestWhatWasTheLostLeadersOwnClientsGoes(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	lost, survivor := testcluster.Connect(t, c.Leader()), testcluster.Connect(t, c.Follower())
	must(t, lost.StoreOnly("orders", []byte("held")))
	_, err := lost.TakeMessage(t, "orders")
	must(t, err)
	for name, exclusive := range map[string]bool{"exclusive": true, "auto-delete": false} {
		_, err := lost.QueueDeclare(name, false, !exclusive, exclusive, false, nil)
		must(t, err)
		consume(t, lost, name, true)
	}
	_, err = lost.QueueDeclare("plain", false, false, false, false, nil)
	must(t, err)
	deliveries := consume(t, survivor, "orders", false)
	lost.Node.Kill()
	if !expectBody(t, deliveries, "held").Redelivered {
		t.Error("the message came again with no flag")
	}
	exists := func(client *testcluster.Client, queue string) bool {
		_, err := openChannel(t, client).QueueDeclarePassive(queue, false, false, false, false, nil)
		refusal, refused := errors.AsType[*amqp.Error](err)
		return !refused || refusal.Code != amqp.NotFound
	}
	if got := fmt.Sprint(exists(survivor, "exclusive"), exists(survivor, "auto-delete"), exists(survivor, "plain")); got != "false false true" {
		t.Errorf("whether the exclusive, the auto-delete and the plain queue exist: %s", got)
	}

	for _, n := range c.Members {
		n.Kill()
	}
	c.Revive()
	c.AwaitHealthy()
	if exists(testcluster.Connect(t, c.Members...), "plain") {
		t.Error("a queue that is not durable has outlived a restart of the whole group")
	}
}

func TestAMemberThatComesBackTooLateClosesItsClients(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true, Leeway: testcluster.ShortLeeway})
	late, other := testcluster.Connect(t, c.Follower()), testcluster.Connect(t, c.Leader())
	must(t, late.StoreOnly("orders", []byte("held")))
	_, err := late.TakeMessage(t, "orders")
	must(t, err)
	late.Node.Freeze()
	expectBody(t, consume(t, other, "orders", false), "held")
	late.Node.Thaw()
	must(t, late.ExpectForcedClose())
	must(t, testcluster.Connect(t, late.Node).Confirmed("orders", amqp.Publishing{}))
}
