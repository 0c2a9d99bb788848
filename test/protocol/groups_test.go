package protocol

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func byCustomer(more table) table {
	args := table{"x-group-by": "header:customer"}
	maps.Copy(args, more)
	return args
}

// keyed is a persistent message whose key is the first letter of its body. A dash is none.
func keyed(body string) amqp.Publishing {
	m := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}
	if body[0] != '-' {
		m.Headers = table{"customer": body[:1]}
	}
	return m
}

func (ch *channel) sendKeyed(queue string, bodies ...string) {
	ch.t.Helper()
	for _, body := range bodies {
		ch.publish("", queue, keyed(body))
	}
}

// offers gets all that a queue will hand out now, expects those bodies, and settles none.
func (ch *channel) offers(queue string, bodies ...string) map[string]amqp.Delivery {
	ch.t.Helper()
	var got []string
	held := map[string]amqp.Delivery{}
	for {
		d, found, err := ch.Get(queue, false)
		check(ch.t, err)
		if !found {
			if *handovers { // Whose turn it is among the groups starts afresh with each leader.
				got, bodies = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(bodies))
			}
			equal(ch.t, "what "+queue+" offers", got, bodies)
			return held
		}
		got, held[string(d.Body)] = append(got, string(d.Body)), d
	}
}

func TestWarrenHandsOutOneMessageOfAKeyAtATime(t *testing.T) {
	ch := startWarren(t).channel()
	ch.queue("q", byCustomer(nil))
	ch.sendKeyed("q", "a1", "a2", "a3", "b1", "-1", "-2", "b2")
	held := ch.offers("q", "a1", "b1", "-1", "-2")
	equal(t, "the ready messages", ch.inspect("q").Messages, 3)
	check(t, held["a1"].Nack(false, true))
	again := ch.offers("q", "a1")["a1"]
	equal(t, "redelivered", again.Redelivered, true)
	check(t, held["b1"].Reject(false))
	ch.offers("q", "b2")
	check(t, again.Ack(false))
	ch.offers("q", "a2")

	other := ch.conn.channel()
	check(t, ch.Close())
	other.offers("q", "-1", "b2", "a2", "-2")
}

func TestWarrenGroupsByRoutingKeyAndByAnyKindOfHeader(t *testing.T) {
	ch := startWarren(t).channel()
	ch.queue("routed", table{"x-group-by": "routingKey"})
	ch.bind("routed", "amq.topic", "#")
	ch.route("amq.topic", "a", "a", "b", "", "")
	ch.offers("routed", "a", "b", "", "")

	ch.queue("q", byCustomer(nil))
	long := strings.Repeat("x", 1000)
	for i, key := range []any{int32(7), int64(7), "7", []byte("7"), long + "1", long + "2", long + "1", true, true, nil, nil, "", ""} {
		ch.publish("", "q", withHeaders(strconv.Itoa(i), table{"customer": key}))
	}
	ch.offers("q", "0", "4", "5", "7", "9", "10", "11", "12")
}

func TestWarrenRefusesABadGroupKey(t *testing.T) {
	b := startWarren(t)
	b.channel().queue("grouped", byCustomer(nil))
	for _, bad := range []string{"", "customer", "header:", "header: customer", "routingkey"} {
		ch := b.channel()
		_ = ch.declare("q", table{"x-group-by": bad})
		ch.closedWith(406, fmt.Sprintf("invalid arg 'x-group-by' for queue 'q' in vhost '%s': must be routingKey or header:NAME, not %q", b.vhost, bad))
	}
	ch := b.channel()
	_ = ch.declare("grouped", table{"x-group-by": "routingKey"})
	ch.closedWith(406, "inequivalent arg 'x-group-by'…")
	ch = b.channel()
	_ = ch.declare("stream", byCustomer(table{"x-queue-type": "stream"}))
	ch.closedWith(406, "invalid arg 'x-group-by'…")
}

func TestWarrenKeepsKeysInOrderAmongCompetingConsumers(t *testing.T) {
	const keys, each, consumers = 20, 50, 5
	b := startWarren(t)
	publisher := b.dial().plainChannel()
	publisher.queue("q", table{"x-group-by": "header:customer", "x-queue-type": "quorum"})
	var (
		mu       sync.Mutex
		next     = map[string]int{}
		out      = map[string]bool{}
		finished = make(chan string, keys)
	)
	// A consumer gives every seventh delivery back.
	work := func(deliveries <-chan amqp.Delivery) {
		for d := range deliveries {
			key, requeue := d.Headers["customer"].(string), d.DeliveryTag%7 == 0
			mu.Lock()
			if out[key] || string(d.Body) != strconv.Itoa(next[key]) {
				t.Errorf("got %s of %s, want %d and no other out", d.Body, key, next[key])
			}
			out[key] = true
			mu.Unlock()
			runtime.Gosched()
			mu.Lock()
			out[key] = false
			if !requeue {
				next[key]++
			}
			done := next[key] == each
			mu.Unlock()
			if requeue {
				_ = d.Nack(false, true) // If that fails, the key never finishes.
			} else if d.Ack(false) == nil && done {
				finished <- key
			}
		}
	}
	for range consumers {
		ch := b.channel()
		ch.prefetch(3)
		go work(ch.consume("q", "", nil))
	}
	for i := range keys * each {
		check(t, publisher.Publish("", "q", false, false, withHeaders(strconv.Itoa(i%each), table{"customer": strconv.Itoa(i / each)})))
	}
	for range keys {
		receive(t, finished)
	}
}

func TestWarrenLetsAGroupGoOnAfterADeath(t *testing.T) {
	ch := startWarren(t).channel()
	ch.queue("dead", nil)
	ch.queue("q", byCustomer(table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead", "x-delivery-limit": 0, "x-max-length": 4}))
	ch.sendKeyed("q", "a1")
	first := ch.get("q")
	expiring := keyed("a2")
	expiring.Expiration = "1"
	ch.publish("", "q", expiring)
	equal(t, "what expired behind a held message", string(ch.get("dead").Body), "a2")
	ch.sendKeyed("q", "a3", "b1", "a4", "a5", "a6")
	equal(t, "what the limit pushed out", string(ch.get("dead").Body), "a3")
	check(t, first.Reject(true))
	equal(t, "what passed its delivery limit", string(ch.get("dead").Body), "a1")
	ch.offers("q", "b1", "a4")
}

func TestWarrenOrdersGroupsByPriorityAndKeepsEachInOrder(t *testing.T) {
	ch := startWarren(t).channel()
	ch.queue("q", byCustomer(table{"x-max-priority": 9}))
	for _, body := range []string{"a1", "a9", "b5", "c2"} {
		m := keyed(body)
		m.Priority = body[1] - '0'
		ch.publish("", "q", m)
	}
	held := ch.offers("q", "b5", "c2", "a1")
	ch.sendKeyed("q", "d0")
	check(t, held["a1"].Ack(false))
	ch.offers("q", "a9", "d0")
}

func TestWarrenHoldsAGroupUntilItsAcknowledgementIsCommitted(t *testing.T) {
	b := startWarren(t)
	ch, tx := b.channel(), b.dial().plainChannel()
	ch.queue("q", byCustomer(nil))
	check(t, tx.Tx())
	check(t, tx.Publish("", "q", false, false, keyed("a2")))
	ch.sendKeyed("q", "a1")
	check(t, tx.TxCommit())
	first := tx.offers("q", "a1")["a1"]
	check(t, first.Ack(false))
	tx.offers("q")
	check(t, tx.TxRollback())
	ch.offers("q")
	check(t, first.Ack(false))
	check(t, tx.TxCommit())
	ch.offers("q", "a2")
}

func TestWarrenGroupsForASingleActiveConsumer(t *testing.T) {
	b := startWarren(t)
	active, spare := b.channel(), b.channel()
	active.queue("q", byCustomer(table{"x-single-active-consumer": true}))
	first, second := active.consume("q", "first", nil), spare.consume("q", "second", nil)
	active.sendKeyed("q", "a1", "a2", "b1")
	held := delivered(t, first, "a1")
	delivered(t, first, "b1")
	check(t, active.Cancel("first", false))
	active.sendKeyed("q", "c1")
	delivered(t, second, "c1")
	check(t, held.Ack(false))
	delivered(t, second, "a2")
}

func TestWarrenGroupsDelayedMessagesInTheOrderThatTheyAreDue(t *testing.T) {
	ch := startWarren(t).channel()
	ch.delayedExchange()
	ch.queue("q", byCustomer(nil))
	ch.bind("q", "later", "#")
	for body, delay := range map[string]int64{"a-never": sixtyDays, "a-soon": 1} {
		m := keyed(body)
		m.Headers["x-delay"] = delay
		ch.publish("later", "", m)
	}
	ch.awaitReady("q", 1)
	ch.sendKeyed("q", "a-now")
	check(t, ch.offers("q", "a-soon")["a-soon"].Ack(false))
	ch.offers("q", "a-now")
}

func TestWarrenTurnsGroupsOnAndOffOverMessagesThatAreOut(t *testing.T) {
	b := startWarren(t)
	ch := b.channel()
	ch.queue("q", nil)
	transient := keyed("b1")
	transient.DeliveryMode = amqp.Transient
	ch.sendKeyed("q", "a1")
	ch.publish("", "q", transient)
	ch.sendKeyed("q", "a2", "b2", "c1", "c2", "a3")
	first, second := ch.get("q"), ch.get("q")

	policy := b.policy("groups", `{"pattern": "^q$", "definition": {"group-by": "header:customer"}}`)
	b.putPolicy(policy)
	ch.offers("q", "c1")
	check(t, first.Ack(false))
	check(t, second.Nack(false, true))
	ch.offers("q", "a2", "b1")

	b.putPolicy(b.policy("groups", `{"pattern": "^q$", "definition": {"group-by": "routingKey"}}`))
	ch.sendKeyed("q", "d1")
	ch.offers("q")
	b.deletePolicy(policy)
	ch.offers("q", "b2", "c2", "a3", "d1")
}

func TestWarrenKeepsGroupsThroughAKill(t *testing.T) {
	w := startProcess(t)
	ch := w.channel()
	ch.queue("q", byCustomer(table{"x-delayed-retry-type": "failed", "x-delayed-retry-min": sixtyDays}))
	ch.sendKeyed("q", "a1", "a2", "b1", "b2", "c1", "c2")
	held := ch.offers("q", "a1", "b1", "c1")
	check(t, held["a1"].Reject(true))
	// No confirm follows this acknowledgement. That c2 has been seen must be enough to keep it.
	check(t, held["c1"].Ack(false))
	ch.offers("q", "c2")

	w.killAndRestart()
	ch = w.channel()
	ch.sendKeyed("q", "a3", "d1")
	var got []string
	for range 3 {
		got = append(got, string(ch.get("q").Body))
	}
	equal(t, "what is first in each group", got, []string{"b1", "c2", "d1"})
	ch.offers("q")
}

func TestWarrenKeepsGroupsOfTransientMessagesThroughACleanStop(t *testing.T) {
	w := startProcess(t)
	ch := w.channel()
	ch.queue("q", byCustomer(nil))
	for _, body := range []string{"a1", "a2", "b1", "a3"} {
		m := keyed(body)
		m.DeliveryMode = amqp.Transient
		ch.publish("", "q", m)
	}
	ch.offers("q", "a1", "b1")

	w.server.Terminate(t)
	w.server.Restart(t)
	ch = w.channel()
	check(t, ch.offers("q", "a1", "b1")["a1"].Ack(false))
	ch.offers("q", "a2")
}
