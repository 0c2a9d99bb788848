package protocol

import (
	"maps"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// dyingInto is the arguments of a queue whose dead letters go straight to another.
func dyingInto(queue string, more table) table {
	args := table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
	maps.Copy(args, more)
	return args
}

// withGrave declares "q" with these arguments, and "dead" for its dead letters.
func (ch *channel) withGrave(args table) {
	ch.t.Helper()
	ch.queue("dead", nil)
	ch.queue("q", dyingInto("dead", args))
}

type death struct {
	queue, reason string
	count         int64
}

func deaths(t *testing.T, d amqp.Delivery) (all []death) {
	t.Helper()
	entries, ok := d.Headers["x-death"].([]any)
	if !ok {
		t.Fatalf("no x-death in %v", d.Headers)
	}
	for _, entry := range entries {
		fields := entry.(table)
		all = append(all, death{fields["queue"].(string), fields["reason"].(string), fields["count"].(int64)})
	}
	return all
}

func expiring(body, milliseconds string) amqp.Publishing {
	m := text(body)
	m.Expiration = milliseconds
	return m
}

func TestADeadLettersHeadersAreExact(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", table{"x-dead-letter-exchange": "amq.topic"})
	ch.bind("q", "amq.direct", "k")
	for _, key := range []string{"k", "cc", "bcc"} {
		ch.bound(key, "amq.topic", key)
	}
	m := expiring("m", "600000")
	m.Headers = table{"mine": "kept", "CC": []any{"cc"}, "BCC": []any{"bcc"}}
	ch.publish("amq.direct", "k", m)
	check(t, ch.get("q").Reject(false))

	d := ch.get("k")
	equal(t, "deaths", deaths(t, d), []death{{"q", "rejected", 1}})
	died := d.Headers["x-death"].([]any)[0].(table)["time"].(time.Time)
	if time.Since(died).Abs() > 10*time.Minute {
		t.Errorf("it died at %v", died)
	}
	equal(t, "message", asPublished(d), withHeaders("m", table{
		"mine": "kept", "CC": []any{"cc"},
		"x-death": []any{table{
			"queue": "q", "reason": "rejected", "count": int64(1), "time": died,
			"exchange": "amq.direct", "routing-keys": []any{"k", "cc"}, "original-expiration": "600000",
		}},
		"x-first-death-queue": "q", "x-first-death-reason": "rejected", "x-first-death-exchange": "amq.direct",
		"x-last-death-queue": "q", "x-last-death-reason": "rejected", "x-last-death-exchange": "amq.direct",
	}))
	equal(t, "address", d.Exchange+" "+d.RoutingKey, "amq.topic k")
	equal(t, "redelivered", d.Redelivered, false)
	ch.holds("cc", "m")
	ch.holds("bcc", "m")
}

func TestARetryLoopCountsEveryRound(t *testing.T) {
	ch := start(t).channel()
	ch.queue("work", dyingInto("wait", nil))
	ch.queue("wait", dyingInto("work", table{"x-message-ttl": 1}))
	ch.send("work", "m")
	d := ch.get("work")
	for round := int64(1); round <= 5; round++ {
		check(t, d.Nack(false, false))
		d = ch.get("work")
		equal(t, "deaths", deaths(t, d), []death{{"wait", "expired", round}, {"work", "rejected", round}})
		equal(t, "first and last", []any{d.Headers["x-first-death-queue"], d.Headers["x-last-death-queue"]}, []any{"work", "wait"})
	}
}

func TestACycleWithNoRejectionEnds(t *testing.T) {
	ch := start(t).channel()
	ch.queue("loop", table{"x-dead-letter-exchange": "amq.fanout", "x-message-ttl": 1})
	ch.bind("loop", "amq.fanout", "")
	ch.bound("witness", "amq.fanout", "")
	for _, body := range numbers(3) {
		ch.send("loop", body)
		equal(t, "the next dead letter", string(ch.get("witness").Body), body)
	}
	ch.holds("loop")
	ch.holds("witness")
}

func TestAPublishedXDeathIsReplaced(t *testing.T) {
	ch := start(t).channel()
	ch.withGrave(nil)
	ch.publish("", "q", withHeaders("m", table{"x-death": []any{table{"queue": "q", "reason": "rejected", "count": int64(7)}}}))
	d := ch.get("q")
	equal(t, "as published", deaths(t, d), []death{{"q", "rejected", 7}})
	check(t, d.Reject(false))
	equal(t, "after dying", deaths(t, ch.get("dead")), []death{{"q", "rejected", 1}})
}

func TestTheSmallerTTLAppliesOnce(t *testing.T) {
	ch := start(t).channel()
	ch.withGrave(table{"x-message-ttl": 600000})
	ch.queue("short", dyingInto("dead", table{"x-message-ttl": 20}))
	ch.publish("", "q", expiring("by expiration", "20"))
	ch.awaitReady("dead", 1)
	// By the time that this one dies, a TTL that the first had kept would have passed again.
	ch.publish("", "short", expiring("by the queue", "600000"))
	ch.awaitReady("dead", 2)
	d := ch.get("dead")
	equal(t, "deaths", deaths(t, d), []death{{"q", "expired", 1}})
	equal(t, "expiration", d.Expiration, "")
	ch.holds("dead", "by the queue")
}

// outwait returns once the broker's clock has moved on by that many milliseconds.
func (ch *channel) outwait(milliseconds string) {
	ch.t.Helper()
	ch.queue("rung", nil)
	ch.queue("timer", dyingInto("rung", nil))
	ch.publish("", "timer", expiring("ring", milliseconds))
	ch.holds("rung", "ring")
}

func TestMessagesExpireOnlyAtTheHeadAndNeverWhileHeld(t *testing.T) {
	ch := start(t).channel()
	ch.withGrave(nil)
	ch.send("q", "live")
	ch.publish("", "q", expiring("behind", "1"))
	ch.outwait("30")
	equal(t, "ready", ch.inspect("q").Messages, 2)
	ch.holds("dead")
	check(t, ch.get("q").Ack(false))
	ch.holds("dead", "behind")

	deliveries := ch.consume("q", "c", nil)
	ch.publish("", "q", expiring("held", "0"))
	held := delivered(t, deliveries, "held")
	check(t, ch.Cancel("c", false))
	ch.outwait("30")
	ch.holds("dead")
	check(t, held.Reject(true))
	ch.publish("", "q", expiring("with nobody waiting", "0"))
	ch.holds("dead", "held", "with nobody waiting")
}

func TestAnUnusedQueueExpiresWithItsMessages(t *testing.T) {
	needsOneLeader(t)
	ch := start(t).channel()
	ch.queue("dead", nil)
	// Not waiting for the replies leaves no time for the queue to go before it has a consumer.
	check(t, drop(ch.QueueDeclare("q", true, false, false, true, dyingInto("dead", table{"x-expires": 1000}))))
	ch.consume("q", "c", nil)
	ch.outwait("1200")
	ch.send("q", "m")
	cancelled := ch.inspect("q")
	equal(t, "consumers", cancelled.Consumers, 1)
	check(t, ch.ExchangeDeclare("witness", "fanout", false, true, false, false, nil))
	ch.bind("q", "witness", "")
	check(t, ch.Close())
	// Asking for the queue would count as using it, so watch an exchange that goes with it.
	awaitGone(t, "witness", ch.conn.hasExchange)
	awaitGone(t, "q", ch.conn.hasQueue)
	ch.conn.channel().holds("dead")
}

func TestLengthLimits(t *testing.T) {
	for name, c := range map[string]struct {
		args       table
		confirmed  []bool
		kept, dead []string
	}{
		"drop-head":          {table{"x-max-length": 2}, []bool{true, true, true}, []string{"bb", "c"}, []string{"aaa"}},
		"zero":               {table{"x-max-length": 0}, []bool{true, true, true}, nil, []string{"aaa", "bb", "c"}},
		"bytes":              {table{"x-max-length-bytes": 4}, []bool{true, true, true}, []string{"bb", "c"}, []string{"aaa"}},
		"reject-publish":     {table{"x-max-length": 2, "x-overflow": "reject-publish"}, []bool{true, true, false}, []string{"aaa", "bb"}, nil},
		"reject bytes":       {table{"x-max-length-bytes": 4, "x-overflow": "reject-publish"}, []bool{true, false, true}, []string{"aaa", "c"}, nil},
		"reject-publish-dlx": {table{"x-max-length": 2, "x-overflow": "reject-publish-dlx"}, []bool{true, true, false}, []string{"aaa", "bb"}, []string{"c"}},
	} {
		t.Run(name, func(t *testing.T) {
			ch := start(t).channel()
			ch.withGrave(c.args)
			for i, body := range []string{"aaa", "bb", "c"} {
				equal(t, body+" is confirmed", ch.offer("", "q", text(body)), c.confirmed[i])
			}
			ch.holds("q", c.kept...)
			for _, body := range c.dead {
				d := ch.get("dead")
				equal(t, "dead letter", string(d.Body), body)
				equal(t, "deaths", deaths(t, d), []death{{"q", "maxlen", 1}})
			}
			ch.holds("dead")
		})
	}
}

func TestOnlyReadyMessagesCountTowardsTheLimit(t *testing.T) {
	ch := start(t).channel()
	ch.withGrave(table{"x-max-length": 1})
	ch.send("q", "old")
	held := ch.get("q")
	ch.send("q", "new")
	ch.holds("dead")
	check(t, held.Reject(true))
	ch.holds("dead", "old")
	ch.holds("q", "new")
}

func TestDeliveryLimit(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.withGrave(table{"x-queue-type": "quorum", "x-delivery-limit": 2})
	ch.send("q", "m")
	for i, count := range []any{nil, int64(1), int64(2)} {
		worker := b.channel()
		d := worker.get("q")
		equal(t, "x-delivery-count", d.Headers["x-delivery-count"], count)
		if i < 2 {
			check(t, d.Reject(true))
		}
		check(t, worker.Close())
	}
	equal(t, "deaths", deaths(t, ch.get("dead")), []death{{"q", "delivery_limit", 1}})
	ch.holds("q")
}

func TestWithNoDeadLetterTargetAClientsQueueDrops(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", table{"x-dead-letter-exchange": "missing"})
	ch.send("q", "m")
	check(t, ch.get("q").Reject(false))
	check(t, ch.Close())
	ch.conn.channel().holds("q")
}

func TestOneNackDeadLettersInOrder(t *testing.T) {
	ch := start(t).channel()
	ch.withGrave(nil)
	ch.send("q", numbers(4)...)
	first := ch.get("q")
	ch.get("q")
	check(t, first.Reject(true))
	ch.awaitReady("q", 3)
	ch.get("q")
	ch.get("q")
	check(t, ch.get("q").Nack(true, false))
	ch.holds("dead", "1", "0", "2", "3")
}
