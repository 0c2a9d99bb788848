package protocol

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestRepeatsAndAbsencesAreNotErrors(t *testing.T) {
	ch := start(t).channel()
	ch.bound("q", "amq.direct", "k", "k")
	for _, do := range []action{
		deleteQueue("missing", true, true), deleteExchange("missing", true), unbindQueue("q", "amq.direct", "other"),
		unbindQueue("missing", "amq.direct", "k"), unbindQueue("q", "missing", "k"), unbindQueue("q", "amq.direct", "k"), confirm,
	} {
		check(t, do(ch))
	}
	check(t, ch.Cancel("missing", false))
	check(t, ch.Ack(0, true))
	check(t, ch.Flow(true))
	ch.route("amq.direct", "k")
	ch.holds("q")
}

func TestEquivalenceComparesValuesOfKnownArguments(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", table{"x-max-length": int8(5), "x-mine": 1})
	for _, length := range []any{byte(5), int16(5), uint16(5), int32(5), uint32(5), int64(5)} {
		ch.queue("q", table{"x-max-length": length, "x-mine": "other", "x-queue-type": "classic"})
	}
	ch.exchange("x", "topic", table{"mine": 1})
	ch.exchange("x", "topic", nil)
	check(t, ch.ExchangeDeclarePassive("x", "nonsense", false, true, true, false, table{"alternate-exchange": 1}))
	check(t, drop(ch.QueueDeclarePassive("q", false, true, false, false, table{"x-max-length": "nonsense"})))
}

func TestArgumentsWithNoEffectAreAccepted(t *testing.T) {
	ch := start(t).channel()
	ch.queue("classic", table{"x-queue-mode": "lazy", "x-queue-version": 2, "x-queue-master-locator": "min-masters"})
	ch.queue("quorum", table{
		"x-queue-type": "quorum", "x-quorum-initial-group-size": 3, "x-max-in-memory-length": 0,
		"x-queue-leader-locator": "balanced", "x-dead-letter-strategy": "at-most-once",
	})
}

func TestTheEmptyNameIsTheLastQueueDeclared(t *testing.T) {
	ch := start(t).channel()
	ch.queue("a", nil)
	ch.queue("b", nil)
	ch.inspect("a")
	ch.bind("", "amq.direct", "")
	ch.route("amq.direct", "a", "a", "b", "")
	equal(t, "body", string(ch.get("").Body), "a")
	purged, err := ch.QueuePurge("", false)
	check(t, err)
	equal(t, "purged", purged, 1)
	check(t, deleteQueue("", false, false)(ch))
	equal(t, "a exists", ch.conn.hasQueue("a"), false)
}

func TestLineBreaksAreRemovedFromDeclaredNames(t *testing.T) {
	ch := start(t).channel()
	ch.exchange("x\n", "fanout", nil)
	ch.bound("q\r\n", "\rx", "")
	ch.route("x", "m")
	ch.send("q\r\n", "unroutable")
	ch.holds("q", "m")
}

func TestPurgeAndDeleteCountOnlyReadyMessages(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", nil)
	ch.send("q", "held", "b", "c")
	held := ch.get("q")
	equal(t, "remaining", held.MessageCount, 2)
	purged, err := ch.QueuePurge("q", false)
	check(t, err)
	equal(t, "purged", purged, 2)
	check(t, held.Reject(true))
	held = ch.get("q")
	check(t, deleteQueue("q", false, true)(ch))

	// A tag outlives its queue, and must not touch a new one of the same name.
	ch.queue("q", nil)
	ch.send("q", "new")
	check(t, held.Reject(true))
	deleted, err := ch.QueueDelete("q", false, false, false)
	check(t, err)
	equal(t, "deleted", deleted, 1)
}

func TestAutoDeletionCascades(t *testing.T) {
	ch := start(t).channel()
	for _, name := range []string{"outer", "inner", "never bound"} {
		check(t, ch.ExchangeDeclare(name, "fanout", false, true, false, false, nil))
	}
	check(t, declareFlags("q", false, true, false, nil)(ch))
	check(t, bindExchange("inner", "outer")(ch))
	ch.bind("q", "inner", "")
	check(t, get("q")(ch))
	ch.consume("q", "a", nil)
	ch.consume("q", "b", nil)
	check(t, ch.Cancel("a", false))
	equal(t, "consumers", ch.inspect("q").Consumers, 1)
	check(t, ch.Cancel("b", false))
	awaitGone(t, "q", ch.conn.hasQueue)
	awaitGone(t, "inner", ch.conn.hasExchange)
	awaitGone(t, "outer", ch.conn.hasExchange)
	equal(t, "an exchange that was never bound exists", ch.conn.hasExchange("never bound"), true)
}

func TestDeletionTakesBindingsAlong(t *testing.T) {
	ch := start(t).channel()
	ch.exchange("x", "fanout", nil)
	ch.bound("q", "x", "")
	check(t, bindExchange("x", "amq.fanout")(ch))
	check(t, deleteExchange("x", false)(ch))
	ch.exchange("x", "fanout", nil)
	ch.route("x", "through the old binding from x")
	ch.bind("q", "x", "")
	ch.route("amq.fanout", "through the old binding to x")
	ch.holds("q")
	check(t, deleteQueue("q", false, false)(ch))
	ch.queue("q", nil)
	ch.route("x", "through the old queue's binding")
	ch.holds("q")
}

func TestBindingsDifferByTheirArguments(t *testing.T) {
	ch := start(t).channel()
	ch.bound("q", "amq.direct", "k")
	check(t, bindQueue("q", "amq.direct", "k", table{"a": 1, "b": 2})(ch))
	check(t, unbindQueue("q", "amq.direct", "k")(ch))
	ch.route("amq.direct", "k")
	ch.holds("q", "k")
	check(t, ch.QueueUnbind("q", "k", "amq.direct", table{"b": 2, "a": 1}))
	ch.route("amq.direct", "k")
	ch.holds("q")
}

func TestCyclesOfExchangesGiveOneCopy(t *testing.T) {
	ch := start(t).channel()
	ch.exchange("a", "fanout", nil)
	check(t, ch.ExchangeDeclare("b", "fanout", true, false, true, false, nil))
	for _, do := range []action{bindExchange("b", "a"), bindExchange("a", "b"), bindExchange("a", "a")} {
		check(t, do(ch))
	}
	ch.bound("twice", "a", "1", "2")
	ch.bind("twice", "b", "")
	ch.bound("behind", "b", "")
	ch.route("a", "k")
	ch.holds("twice", "k")
	d := ch.get("behind")
	equal(t, "address", d.Exchange+" "+d.RoutingKey, "a k")
	check(t, ch.ExchangeUnbind("b", "", "a", false, nil))
	ch.route("a", "k")
	ch.holds("behind")
}

func TestAlternateExchanges(t *testing.T) {
	ch := start(t).channel()
	returns := ch.NotifyReturn(make(chan amqp.Return, 8))
	ch.exchange("first", "direct", table{"alternate-exchange": "second"})
	ch.exchange("second", "direct", table{"alternate-exchange": "third"})
	ch.exchange("third", "direct", table{"alternate-exchange": "missing"})
	ch.exchange("dead end", "fanout", nil)
	check(t, ch.ExchangeBind("dead end", "lost", "first", false, nil))
	ch.bound("main", "first", "a")
	ch.bound("spare", "third", "a", "b", "lost")
	for _, key := range []string{"a", "b", "lost", "c"} {
		check(t, ch.Publish("first", key, true, false, text(key)))
	}
	for _, key := range []string{"lost", "c"} {
		equal(t, "returned", receive(t, returns).RoutingKey, key)
	}
	ch.holds("main", "a")
	ch.holds("spare", "b")
}

func TestCCAndBCC(t *testing.T) {
	ch := start(t).channel()
	queues := []string{"to", "cc", "bcc"}
	for _, name := range queues {
		ch.bound(name, "amq.topic", name)
	}
	for _, exchange := range []string{"", "amq.topic"} {
		ch.publish(exchange, "to", withHeaders("m", table{"CC": []any{"cc", 7, "to"}, "BCC": []any{"bcc"}}))
		for _, name := range queues {
			d := ch.get(name)
			equal(t, "key", d.RoutingKey, "to")
			equal(t, "headers", d.Headers, table{"CC": []any{"cc", int32(7), "to"}})
			ch.holds(name)
		}
	}
}

func TestConsistentHashKeepsEachKeyOnOneQueue(t *testing.T) {
	ch := start(t).channel()
	ch.exchange("hash", "x-consistent-hash", table{"hash-header": "customer"})
	ch.bound("light", "hash", "1")
	ch.bound("heavy", "hash", "4")
	for _, customer := range append(numbers(100), numbers(100)...) {
		ch.publish("hash", "", amqp.Publishing{Headers: table{"customer": customer}, Body: []byte(customer)})
	}
	light, heavy := ch.inspect("light").Messages, ch.inspect("heavy").Messages
	if light+heavy != 200 || light == 0 || heavy < 2*light {
		t.Fatalf("weights 1 and 4 got %d and %d of 200", light, heavy)
	}
	var customers []string
	for range light / 2 {
		customers = append(customers, string(ch.get("light").Body))
	}
	ch.holds("light", customers...)
}
