package protocol

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestWarrenKeepsWhatIsDurableThroughAKill(t *testing.T) {
	w := startProcess(t)
	ch := w.channel()
	ch.exchange("x", "topic", table{"alternate-exchange": "amq.fanout"})
	check(t, ch.ExchangeDeclare("fleeting", "fanout", false, false, false, false, nil))
	check(t, declareFlags("fleeting", false, false, false, nil)(ch))
	check(t, declareFlags("exclusive", true, false, true, nil)(ch))
	ch.bound("classic", "x", "a.*")
	ch.bound("spare", "amq.fanout", "")
	ch.queue("quorum", table{"x-queue-type": "quorum"})
	for _, name := range []string{"classic", "quorum"} {
		ch.send(name, "acknowledged", "held")
		check(t, ch.get(name).Ack(false))
		ch.get(name)
		ch.publish("", name, everyProperty())
		ch.publish("", name, amqp.Publishing{Body: []byte("transient")})
	}
	ch.send("spare", "confirmed after the acknowledgements")
	dial := w.grant("app", "", "", "^classic$")

	w.killAndRestart()
	ch = w.channel()
	equal(t, "what should be gone", []bool{ch.conn.hasExchange("fleeting"), ch.conn.hasQueue("fleeting"), ch.conn.hasQueue("exclusive")}, make([]bool, 3))
	for _, name := range []string{"classic", "quorum"} {
		d := ch.get(name)
		equal(t, "the held message", []any{string(d.Body), d.Redelivered}, []any{"held", true})
		d = ch.get(name)
		delete(d.Headers, "x-delivery-count")
		equal(t, "the next", asPublished(d), everyProperty())
	}
	ch.route("x", "a.b", "other")
	ch.holds("classic", "a.b")
	ch.holds("quorum", "transient")
	ch.holds("spare", "confirmed after the acknowledgements", "other")
	check(t, get("classic")(dial(w.broker).channel()))
	checkRefusals(w.broker, dial, []refusal{{get("quorum"), 403, "read access…"}})
}

func TestWarrenKeepsDelaysRetriesAndSeenIDsThroughKills(t *testing.T) {
	w := startProcess(t)
	ch := w.channel()
	ch.delayedExchange()
	ch.bound("due", "later", "#")
	ch.publishLater("in sixty days", sixtyDays)
	ch.queue("retrying", table{"x-delayed-retry-type": "all", "x-delayed-retry-min": sixtyDays})
	ch.send("retrying", "waiting")
	check(t, ch.get("retrying").Reject(true))
	ch.queue("counting", table{"x-queue-type": "quorum"})
	ch.send("counting", "m")
	check(t, ch.get("counting").Reject(true))
	ch.queue("once", table{"x-deduplication-window": sixtyDays})
	ch.publish("", "once", identified("first", "1"))
	ch.holds("once", "first")

	for _, body := range []string{"soon", "soon again"} {
		ch.publishLater(body, 300)
		w.killAndRestart()
		ch = w.channel()
		ch.holds("due", body)
		ch.holds("retrying")
		ch.publish("", "once", identified("repeat", "1"))
		ch.holds("once")
	}
	equal(t, "count", ch.get("counting").Headers["x-delivery-count"], any(int64(1)))
	// What waits is still there: neither can be deleted as empty.
	checkRefusals(w.broker, asOperator, []refusal{
		{deleteExchange("later", false), 406, "exchange 'later' in vhost '/' not empty…"},
		{deleteQueue("retrying", false, true), 406, "queue 'retrying' in vhost '/' not empty"},
	})
}

func TestWarrenKeepsIDsForAsLongAsTheirMessagesThroughAKill(t *testing.T) {
	w := startProcess(t)
	ch := w.channel()
	ch.queue("q", table{"x-message-deduplication": true})
	transient := unique("transient")
	transient.DeliveryMode = amqp.Transient
	for _, m := range []amqp.Publishing{unique("acknowledged"), unique("out"), transient} {
		ch.publish("", "q", m)
	}
	check(t, ch.get("q").Ack(false))
	for _, id := range numbers(200) { // more than a first read brings in
		ch.publish("", "q", unique(id))
	}
	expect := func(free map[string]bool) {
		t.Helper()
		for id, want := range free {
			equal(t, id+" is free", ch.offer("", "q", unique(id)), want)
		}
	}
	w.killAndRestart()
	ch = w.channel()
	expect(map[string]bool{"acknowledged": true, "transient": true, "out": false, "199": false})
	ch.get("q")
	check(t, drop(ch.QueuePurge("q", false)))
	w.killAndRestart()
	ch = w.channel()
	expect(map[string]bool{"acknowledged": true, "out": false, "199": true})
}

func TestWarrenKeepsDeadlinesDeathsAndPrioritiesThroughAKill(t *testing.T) {
	w := startProcess(t)
	ch := w.channel()
	ch.withGrave(table{"x-max-priority": 9})
	ch.queue("loop", dyingInto("loop", nil))
	ch.send("loop", "m")
	died := ch.get("loop")
	check(t, died.Reject(false))
	ch.awaitReady("loop", 1)
	for _, priority := range []uint8{1, 3, 2} {
		m := text(string('0' + priority))
		m.Priority = priority
		ch.publish("", "q", m)
	}
	ch.publish("", "q", expiring("expires", "200"))

	w.killAndRestart()
	ch = w.channel()
	ch.outwait("200")
	for _, body := range []string{"3", "2", "1"} {
		equal(t, "the next", string(ch.get("q").Body), body)
	}
	ch.holds("dead", "expires")
	check(t, ch.get("loop").Reject(false))
	equal(t, "deaths", deaths(t, ch.get("loop")), []death{{"loop", "rejected", 2}})
}

func TestWarrenHashesKeysToTheSameQueuesAfterAKill(t *testing.T) {
	w := startProcess(t)
	ch := w.channel()
	ch.exchange("hash", "x-consistent-hash", nil)
	queues := numbers(5)
	for _, name := range queues {
		ch.bound(name, "hash", "1")
	}
	ch.route("hash", numbers(50)...)
	w.killAndRestart()
	ch = w.channel()
	ch.route("hash", numbers(50)...)
	for _, name := range queues {
		var before []string
		for range ch.inspect(name).Messages / 2 {
			before = append(before, string(ch.get(name).Body))
		}
		ch.holds(name, before...)
	}
}
