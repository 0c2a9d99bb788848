package protocol

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const sixtyDays = int64(60 * 24 * time.Hour / time.Millisecond)

func (ch *channel) delayedExchange() {
	ch.t.Helper()
	ch.exchange("later", "x-delayed-message", table{"x-delayed-type": "topic"})
}

func (ch *channel) publishLater(body string, delay any) {
	ch.t.Helper()
	ch.publish("later", "k", withHeaders(body, table{"x-delay": delay}))
}

// notBefore fails if less than that has passed. A slow machine can only make it pass.
func notBefore(t *testing.T, since time.Time, least time.Duration) {
	t.Helper()
	if passed := time.Since(since); passed < least-time.Millisecond {
		t.Errorf("it came after %v, want at least %v", passed, least)
	}
}

func identified(body, id string) amqp.Publishing {
	m := text(body)
	m.MessageId = id
	return m
}

func TestWarrenDelaysByEveryFormOfTheHeader(t *testing.T) {
	ch := start(t).channel()
	ch.delayedExchange()
	ch.bound("q", "later", "#")
	deliveries := ch.consumeAutoAck("q")
	ch.publishLater("never in this test", sixtyDays)
	for _, delay := range []any{int8(50), uint16(50), int64(50), "50", 50.9} {
		sent := time.Now()
		ch.publishLater("m", delay)
		d := delivered(t, deliveries, "m")
		notBefore(t, sent, 50*time.Millisecond)
		equal(t, "delivery", []any{d.Exchange, d.RoutingKey, d.Headers["x-delay"]}, []any{"later", "k", int64(-50)})
	}
	for _, delay := range []any{0, -5, "soon", nil} {
		ch.publishLater("at once", delay)
		equal(t, "header", delivered(t, deliveries, "at once").Headers["x-delay"] == nil, delay == nil)
	}
}

func TestWarrenRoutesADelayedMessageWhenItIsDueAndDoesNotReturnIt(t *testing.T) {
	ch := start(t).channel()
	returns := ch.NotifyReturn(make(chan amqp.Return, 1))
	ch.delayedExchange()
	ch.queue("q", nil)
	check(t, ch.Publish("later", "k", true, false, withHeaders("m", table{"x-delay": 2000})))
	ch.bind("q", "later", "k")
	ch.holds("q", "m")
	equal(t, "returns", len(returns), 0)
}

func TestWarrenKeepsADelayedMessageWhileItsQueueIsFull(t *testing.T) {
	ch := start(t).channel()
	ch.delayedExchange()
	ch.queue("q", table{"x-max-length": 1, "x-overflow": "reject-publish"})
	ch.bind("q", "later", "#")
	ch.send("q", "in the way")
	ch.publishLater("m", 1)
	ch.outwait("50")
	equal(t, "first", string(ch.get("q").Body), "in the way")
	ch.holds("q", "m")
}

func TestWarrenBacksOffRetries(t *testing.T) {
	ch := start(t).channel()
	ch.withGrave(table{"x-delayed-retry-type": "all", "x-delayed-retry-min": 60, "x-delayed-retry-max": 150, "x-delivery-limit": 3})
	deliveries := ch.consume("q", "", nil)
	ch.send("q", "m")
	d := delivered(t, deliveries, "m")
	for i, delay := range []int{60, 120, 150} {
		failed := time.Now()
		check(t, d.Nack(false, true))
		d = delivered(t, deliveries, "m")
		notBefore(t, failed, time.Duration(delay)*time.Millisecond)
		equal(t, "count and flag", []any{d.Headers["x-delivery-count"], d.Redelivered}, []any{int64(i + 1), true})
	}
	check(t, d.Reject(true))
	equal(t, "deaths", deaths(t, ch.get("dead")), []death{{"q", "delivery_limit", 1}})
}

func TestWarrenRetryTypesChooseWhatWaits(t *testing.T) {
	ch := start(t).channel()
	for kind, ready := range map[string][]string{"disabled": {"rejected", "nacked"}, "failed": {"nacked"}, "returned": {"rejected"}, "all": nil} {
		ch.queue(kind, table{"x-delayed-retry-type": kind, "x-delayed-retry-min": sixtyDays})
		ch.send(kind, "rejected", "nacked", "not held up")
		rejected, nacked := ch.get(kind), ch.get(kind)
		check(t, rejected.Reject(true))
		check(t, nacked.Nack(false, true))
		ch.holds(kind, append(ready, "not held up")...)
	}
}

func TestWarrenDeduplicatesWithinTheWindow(t *testing.T) {
	ch := start(t).channel()
	ch.queue("long", table{"x-deduplication-window": sixtyDays})
	ch.bind("long", "amq.fanout", "")
	ch.bound("plain", "amq.fanout", "")
	for _, m := range []amqp.Publishing{identified("a", "1"), identified("b", "2"), identified("repeat", "1"), text("no id"), text("no id")} {
		ch.publish("amq.fanout", "", m)
	}
	ch.holds("long", "a", "b", "no id", "no id")
	ch.holds("plain", "a", "b", "repeat", "no id", "no id")
	ch.publish("", "long", identified("after it was consumed", "1"))
	ch.publish("", "long", withHeaders("by header", table{"x-deduplication-header": "2"}))
	ch.holds("long")

	ch.queue("short", table{"x-deduplication-window": 20})
	ch.publish("", "short", identified("a", "1"))
	ch.outwait("30")
	ch.publish("", "short", identified("b", "1"))
	ch.holds("short", "a", "b")
}

func TestWarrenDoesNotRememberARefusedID(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", table{"x-deduplication-window": sixtyDays, "x-max-length": 1, "x-overflow": "reject-publish"})
	ch.send("q", "in the way")
	equal(t, "confirmed", ch.offer("", "q", identified("m", "1")), false)
	ch.holds("q", "in the way")
	ch.publish("", "q", identified("m", "1"))
	ch.holds("q", "m")
}

func TestWarrenLetsADeadLetterBackPastDeduplication(t *testing.T) {
	ch := start(t).channel()
	ch.queue("work", dyingInto("wait", table{"x-deduplication-window": sixtyDays}))
	ch.queue("wait", dyingInto("work", table{"x-message-ttl": 1}))
	ch.publish("", "work", identified("m", "1"))
	check(t, ch.get("work").Reject(false))
	equal(t, "deaths", len(deaths(t, ch.get("work"))), 2)
}

func unique(id string) amqp.Publishing { return withHeaders(id, table{"x-deduplication-header": id}) }

func TestWarrenRefusesAnIDThatIsStillInTheQueue(t *testing.T) {
	ch := start(t).channel()
	ch.queue("dead", nil)
	ch.queue("q", dyingInto("dead", table{"x-message-deduplication": true}))
	ch.publish("", "q", unique("a"))
	equal(t, "confirmed while waiting", ch.offer("", "q", unique("a")), false)
	equal(t, "reason", ch.get("dead").Headers["x-first-death-reason"], any("maxlen"))
	first := ch.get("q")
	equal(t, "confirmed while unacknowledged", ch.offer("", "q", unique("a")), false)
	check(t, first.Reject(true))
	equal(t, "confirmed after a requeue", ch.offer("", "q", unique("a")), false)
	check(t, ch.get("q").Ack(false))
	ch.publish("", "q", unique("a"))
	ch.publish("", "q", identified("no header", "1"))
	ch.publish("", "q", identified("no header", "1"))
	ch.holds("q", "a", "no header", "no header")
}

func TestWarrenLetsATransactionReplaceAMessageWithItsOwnID(t *testing.T) {
	b := start(t)
	ch, tx := b.channel(), b.dial().plainChannel()
	ch.queue("q", table{"x-message-deduplication": true})
	ch.publish("", "q", unique("a"))
	check(t, tx.Tx())
	old := tx.get("q")
	check(t, tx.Publish("", "q", false, false, unique("a")))
	check(t, old.Ack(false))
	check(t, tx.TxCommit())
	ch.holds("q", "a")
}

func TestWarrenFreesAnIDHoweverItsMessageLeaves(t *testing.T) {
	for name, leave := range map[string]func(ch *channel){
		"auto-ack": func(ch *channel) { delivered(ch.t, ch.consumeAutoAck("q"), "a") },
		"reject":   func(ch *channel) { check(ch.t, ch.get("q").Reject(false)) },
		"overflow": func(ch *channel) { ch.send("q", "pushes it out") },
		"purge":    func(ch *channel) { check(ch.t, drop(ch.QueuePurge("q", false))) },
	} {
		t.Run(name, func(t *testing.T) {
			ch := start(t).channel()
			ch.queue("q", table{"x-message-deduplication": true, "x-max-length": 1})
			ch.publish("", "q", unique("out"))
			ch.get("q")
			ch.publish("", "q", unique("a"))
			leave(ch)
			equal(t, "the id that left is free", ch.offer("", "q", unique("a")), true)
			equal(t, "the unacknowledged id is free", ch.offer("", "q", unique("out")), false)
		})
	}
}

func TestWarrenHasTheDeduplicatingExchange(t *testing.T) {
	ch := start(t).channel()
	ch.exchange("once", "x-message-deduplication", table{"x-cache-size": 100})
	ch.bound("a", "once", "ignored")
	ch.bound("b", "once", "")
	for _, id := range []string{"1", "2", "1"} {
		ch.publish("once", "", unique(id))
	}
	ch.awaitReady("a", 2)
	ch.route("once", "no id", "no id")
	ch.holds("a", "1", "2", "no id", "no id")
	ch.holds("b", "1", "2", "no id", "no id")
}

func TestWarrenRefusesWhatItCannotDo(t *testing.T) {
	checkRefusals(start(t), (*broker).dial, []refusal{
		invalidArgument("x-message-deduplication", "yes", "{unacceptable_type,longstr}"),
		invalidArgument("x-deduplication-window", 0, "{value_zero,0}"),
		invalidArgument("x-delayed-retry-type", "sometimes", "…"),
		{declareExchange("x", "x-delayed-message", nil), 406, "Invalid argument, 'x-delayed-type' must be…"},
		{declareExchange("x", "x-delayed-message", table{"x-delayed-type": "foo"}), 406, "…"},
	})
}
