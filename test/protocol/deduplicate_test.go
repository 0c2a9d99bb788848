package protocol

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func (ch *channel) deduplicatingExchange(name string, size int) {
	ch.t.Helper()
	ch.exchange(name, "x-message-deduplication", table{"x-cache-size": size})
}

func TestWarrenKeepsOrderThroughADeduplicatingExchange(t *testing.T) {
	ch := start(t).channel()
	ch.deduplicatingExchange("once", 1000)
	ch.bound("q", "once", "")
	bodies := numbers(200)
	for i, body := range bodies {
		m := text(body)
		if i%2 == 0 {
			m = unique(body)
		}
		check(t, ch.Publish("once", "", false, false, m))
	}
	ch.publish("once", "", unique(bodies[0]))
	ch.holds("q", bodies...)
}

func TestWarrenNacksThroughADeduplicatingExchangeAndTakesTheIDLater(t *testing.T) {
	ch := start(t).channel()
	ch.deduplicatingExchange("once", 1000)
	ch.queue("q", table{"x-max-length": 1, "x-overflow": "reject-publish"})
	ch.bind("q", "once", "")
	ch.publish("once", "", unique("a"))
	equal(t, "confirmed by a full queue", ch.offer("once", "", unique("b")), false)
	equal(t, "a duplicate is confirmed", ch.offer("once", "", unique("a")), true)
	ch.holds("q", "a")
	ch.publish("once", "", unique("b"))
	ch.holds("q", "b")
}

func TestWarrenReturnsThroughADeduplicatingExchangeAndTakesTheIDLater(t *testing.T) {
	ch := start(t).channel()
	returns := ch.NotifyReturn(make(chan amqp.Return, 1))
	ch.deduplicatingExchange("once", 1000)
	check(t, ch.Publish("once", "", true, false, unique("a")))
	equal(t, "reply code", receive(t, returns).ReplyCode, 312)
	ch.bound("q", "once", "")
	ch.publish("once", "", unique("a"))
	ch.holds("q", "a")
}

func TestWarrenDeduplicatesOnlyWhatLiesBehindTheExchange(t *testing.T) {
	ch := start(t).channel()
	ch.deduplicatingExchange("once", 1000)
	check(t, ch.ExchangeBind("once", "", "amq.fanout", false, nil))
	ch.bound("behind", "once", "")
	ch.bound("beside", "amq.fanout", "")
	ch.bound("both", "once", "")
	ch.bind("both", "amq.fanout", "")
	ch.publish("amq.fanout", "", unique("a"))
	ch.publish("amq.fanout", "", unique("a"))
	ch.holds("behind", "a")
	ch.holds("beside", "a", "a")
	ch.holds("both", "a", "a")
}

func TestWarrenDeduplicatesADelayedMessageWhenItIsDue(t *testing.T) {
	ch := start(t).channel()
	ch.delayedExchange()
	ch.deduplicatingExchange("once", 1000)
	check(t, ch.ExchangeBind("once", "#", "later", false, nil))
	ch.bound("q", "once", "")
	deliveries := ch.consumeAutoAck("q")
	for _, id := range []string{"a", "a", "b"} {
		ch.publish("later", "k", withHeaders(id, table{"x-delay": 20, "x-deduplication-header": id}))
	}
	delivered(t, deliveries, "a", "b")
}

func TestWarrenForgetsTheOldestIDOfAFullCache(t *testing.T) {
	needsOneLeader(t)
	ch := start(t).channel()
	ch.deduplicatingExchange("once", 2)
	ch.bound("q", "once", "")
	for _, id := range []string{"a", "b", "a", "c", "b", "a", "c", "b"} {
		ch.publish("once", "", unique(id))
	}
	ch.holds("q", "a", "b", "c", "a", "b")
}
