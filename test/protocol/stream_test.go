package protocol

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/topology"
)

func streamArgs(more table) table {
	args := table{"x-queue-type": "stream"}
	maps.Copy(args, more)
	return args
}

func (ch *channel) stream(name string, more table) {
	ch.t.Helper()
	ch.queue(name, streamArgs(more))
}

// read consumes a stream on a new channel of the same connection.
func (ch *channel) read(stream string, prefetch int, args table) (*channel, <-chan amqp.Delivery) {
	ch.t.Helper()
	reader := ch.conn.channel()
	reader.prefetch(prefetch)
	return reader, reader.consume(stream, "", args)
}

func (ch *channel) readFrom(stream string, offset any) <-chan amqp.Delivery {
	ch.t.Helper()
	_, deliveries := ch.read(stream, 1000, table{"x-stream-offset": offset})
	return deliveries
}

func offsetOf(d amqp.Delivery) int64 {
	offset, _ := d.Headers["x-stream-offset"].(int64)
	return offset
}

// deliveredAt checks that these bodies come next, and the offset of the last.
func deliveredAt(t *testing.T, from <-chan amqp.Delivery, offset int64, bodies ...string) amqp.Delivery {
	t.Helper()
	last := delivered(t, from, bodies...)
	equal(t, "the offset and the redelivered flag", []any{last.Headers["x-stream-offset"], last.Redelivered}, []any{offset, false})
	return last
}

func TestEveryConsumerOfAStreamGetsAllFromItsOffset(t *testing.T) {
	ch := start(t).channel()
	ch.stream("log", nil)
	ch.send("log", "0", "1", "2", "3")
	first, two, last := ch.readFrom("log", "first"), ch.readFrom("log", 2), ch.readFrom("log", "last")
	hourAgo, longAgo := ch.readFrom("log", "1h"), ch.readFrom("log", time.Unix(1, 0))
	atTheEnd := []<-chan amqp.Delivery{ch.readFrom("log", "next"), ch.readFrom("log", 4), ch.readFrom("log", time.Now().Add(time.Hour))}
	_, unset := ch.read("log", 10, nil)
	ch.publish("", "log", amqp.Publishing{Body: []byte("4")})
	for _, all := range []<-chan amqp.Delivery{first, hourAgo, longAgo} {
		deliveredAt(t, all, 4, "0", "1", "2", "3", "4")
	}
	deliveredAt(t, two, 4, "2", "3", "4")
	deliveredAt(t, last, 4, "3", "4")
	for _, deliveries := range append(atTheEnd, unset) {
		deliveredAt(t, deliveries, 4, "4")
	}
	ch.awaitReady("log", 5)
	equal(t, "the consumers in declare-ok", ch.inspect("log").Consumers, 0)
}

func TestEverySettlementOfAStreamOnlyReturnsCredit(t *testing.T) {
	ch := start(t).channel()
	ch.stream("log", nil)
	ch.send("log", numbers(5)...)
	reader, deliveries := ch.read("log", 1, table{"x-stream-offset": "first"})
	check(t, deliveredAt(t, deliveries, 0, "0").Nack(false, true))
	check(t, deliveredAt(t, deliveries, 1, "1").Reject(true))
	check(t, deliveredAt(t, deliveries, 2, "2").Reject(false))
	held := deliveredAt(t, deliveries, 3, "3")
	reader.inspect("log")
	equal(t, "deliveries past the prefetch", len(deliveries), 0)
	check(t, held.Ack(false))
	deliveredAt(t, deliveries, 4, "4")
	check(t, reader.Close())
	deliveredAt(t, ch.readFrom("log", "first"), 4, numbers(5)...)
}

func TestAStreamKeepsAMessagesAddressAndHeaders(t *testing.T) {
	ch := start(t).channel()
	ch.stream("log", nil)
	ch.bind("log", "amq.topic", "#")
	live := ch.readFrom("log", "next")
	ch.publish("amq.topic", "a.b", withHeaders("m", table{"colour": "red", "x-stream-offset": int64(99)}))
	for _, deliveries := range []<-chan amqp.Delivery{live, ch.readFrom("log", "first")} {
		d := deliveredAt(t, deliveries, 0, "m")
		equal(t, "the message", []any{d.Exchange, d.RoutingKey, d.Headers["colour"]}, []any{"amq.topic", "a.b", "red"})
	}
}

func TestAStreamIsDeletedEvenIfUsedAndFull(t *testing.T) {
	ch := start(t).channel()
	ch.stream("log", nil)
	ch.send("log", "old")
	reader, _ := ch.read("log", 1, nil)
	cancelled := reader.NotifyCancel(make(chan string, 1))
	check(t, deleteQueue("log", true, true)(ch))
	receive(t, cancelled)
	ch.stream("log", nil)
	ch.send("log", "new")
	deliveredAt(t, ch.readFrom("log", "first"), 0, "new")
}

func TestASuperStreamIsTopology(t *testing.T) {
	ch := start(t).channel()
	ch.exchange("orders", "direct", table{"x-super-stream": true})
	for i, key := range []string{"eu", "us"} {
		ch.stream("orders-"+key, table{"x-queue-leader-locator": "balanced", "x-initial-cluster-size": 1, "x-stream-max-segment-size-bytes": 1 << 20})
		check(t, ch.QueueBind("orders-"+key, key, "orders", false, table{"x-stream-partition-order": i}))
	}
	ch.route("orders", "us", "eu", "us")
	deliveredAt(t, ch.readFrom("orders-us", "first"), 1, "us", "us")
	deliveredAt(t, ch.readFrom("orders-eu", "first"), 0, "eu")
}

func TestDeadLettersReachAStreamAndQueuePoliciesPassItBy(t *testing.T) {
	b := start(t)
	ch := b.channel()
	b.putPolicy(b.policy("short", `{"pattern": "grave", "definition": {"max-length": 1, "max-length-bytes": 1}}`))
	ch.stream("grave", nil)
	ch.queue("q", table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "grave"})
	ch.send("q", "a", "b")
	ch.reject("q")
	ch.reject("q")
	ch.awaitReady("grave", 2)
	deliveredAt(t, ch.readFrom("grave", "first"), 1, "a", "b")
}

func consumeWith(name string, prefetch int, autoAck bool, args table) action {
	return func(ch *channel) error {
		ch.prefetch(prefetch)
		return drop(ch.Consume(name, "", autoAck, false, false, false, args))
	}
}

func TestStreamRefusals(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.stream("s", table{"x-max-age": "7D"})
	ch.queue("q", nil)
	const s, made = "queue 's' in vhost '/'", "queue 'new' in vhost '/'"
	refusals := []refusal{
		{consumeWith("s", 0, true, nil), 406, "consumer prefetch count is not set for stream " + s},
		{consumeWith("s", 1, true, nil), 540, "automatic acknowledgement not supported by stream " + s},
		{consumeWith("s", 1, false, table{"x-stream-offset": "10x"}), 406, "invalid arg 'x-stream-offset' for " + s + "…"},
		{consumeWith("s", 1, false, table{"x-stream-offset": "10"}), 406, "invalid arg 'x-stream-offset' for " + s + "…"},
		{consumeWith("s", 1, false, table{"x-priority": 1}), 406, "invalid arg 'x-priority' for " + s + " of queue type rabbit_stream_queue"},
		{consumeWith("q", 1, false, table{"x-stream-offset": "first"}), 406, "invalid arg 'x-stream-offset' for queue 'q' in vhost '/' of queue type rabbit_classic_queue"},
		{get("s"), 540, "basic.get not supported by stream queues…"},
		{purge("s"), 540, "queue.purge not supported by stream queues " + s},
		{declareFlags("new", true, true, false, streamArgs(nil)), 406, "invalid property 'auto-delete' for " + made},
		{declareFlags("new", true, false, true, streamArgs(nil)), 406, "invalid property 'exclusive-owner' for " + made},
		{declareFlags("new", false, false, false, streamArgs(nil)), 406, "invalid property 'non-durable' for " + made},
		{declareQueue("new", streamArgs(table{"x-max-age": "7d"})), 406, "invalid arg 'x-max-age' for " + made + ": invalid_max_age"},
		{declareQueue("new", streamArgs(table{"x-stream-max-segment-size-bytes": int64(3_000_000_001)})), 406, "Exceeded max value for x-stream-max-segment-size-bytes"},
		{declareQueue("new", streamArgs(table{"x-stream-filter-size-bytes": 256})), 406, "Invalid value for  x-stream-filter-size-bytes"},
		{declareQueue("s", streamArgs(table{"x-max-age": "1D"})), 406, "inequivalent arg 'x-max-age' for " + s + ": received '1D' but current is '7D'"},
		{declareQueue("q", streamArgs(nil)), 406, "inequivalent arg 'x-queue-type' for queue 'q'…"},
	}
	for name, value := range (table{
		"x-message-ttl": 1, "x-expires": 1, "x-max-length": 1, "x-overflow": "drop-head", "x-dead-letter-exchange": "x", "x-single-active-consumer": true,
	}) {
		refusals = append(refusals, refusal{
			declareQueue("new", streamArgs(table{name: value})), 406, "invalid arg '" + name + "' for " + made + " of queue type rabbit_stream_queue",
		})
	}
	checkRefusals(b, (*broker).dial, refusals)
}

func TestWarrenRefusesAStreamToAChannelWithASharedPrefetch(t *testing.T) {
	ch := startWarren(t).channel()
	ch.stream("s", nil)
	ch.prefetch(1)
	check(t, ch.Qos(5, 0, true))
	_ = consume("s", "", false, false)(ch)
	ch.closedWith(540, "queue 's' in vhost '/' does not support global qos")
}

func TestWarrenStartsAtTheEndOfAStreamForAnOffsetPastIt(t *testing.T) {
	ch := startWarren(t).channel()
	ch.stream("log", nil)
	deliveries := ch.readFrom("log", int64(1<<40))
	ch.send("log", "0")
	deliveredAt(t, deliveries, 0, "0")
}

func TestWarrenFiltersAStreamExactly(t *testing.T) {
	ch := startWarren(t).channel()
	ch.stream("log", nil)
	readers := func() (all []<-chan amqp.Delivery) {
		for _, args := range []table{
			{"x-stream-filter": "eu"}, {"x-stream-filter": []any{"eu", "us"}}, {"x-stream-filter": "eu", "x-stream-match-unfiltered": true},
		} {
			args["x-stream-offset"] = "first"
			_, deliveries := ch.read("log", 10, args)
			all = append(all, deliveries)
		}
		return all
	}
	live := readers()
	ch.send("log", "none")
	for _, value := range []string{"us", "europe", "eu"} {
		ch.publish("", "log", withHeaders(value, table{"x-stream-filter-value": value}))
	}
	for _, three := range [][]<-chan amqp.Delivery{live, readers()} {
		deliveredAt(t, three[0], 3, "eu")
		deliveredAt(t, three[1], 3, "us", "eu")
		deliveredAt(t, three[2], 3, "none", "eu")
	}
}

func TestWarrenStartsAStreamExactlyAtATime(t *testing.T) {
	ch := startWarren(t).channel()
	ch.stream("log", nil)
	ch.send("log", numbers(20)...)
	second := time.Now().Truncate(time.Second).Add(time.Second)
	poll.Within(t, patience, func() error {
		if time.Now().Before(second) {
			return fmt.Errorf("it is not yet %v", second)
		}
		return nil
	})
	ch.send("log", "since", "later")
	deliveredAt(t, ch.readFrom("log", second), 21, "since", "later")
}

func TestWarrenRetainsTheLatestOfAStreamBySizeAndAPolicyWins(t *testing.T) {
	b := startWarren(t)
	ch := b.channel()
	ch.stream("log", table{"x-max-length-bytes": 35_000})
	large := strings.Repeat("x", 10_000)
	ch.send("log", large, large, large, large, large)
	ch.awaitReady("log", 3)
	deliveredAt(t, ch.readFrom("log", 0), 2, large)

	b.putPolicy(b.policy("more", `{"pattern": "", "apply-to": "streams", "definition": {"max-length-bytes": 45000}}`))
	ch.send("log", large, large)
	ch.awaitReady("log", 4)
	b.putPolicy(b.policy("more", `{"pattern": "", "definition": {"max-length-bytes": 1}}`))
	ch.awaitReady("log", 1)
	deliveredAt(t, ch.readFrom("log", "first"), 6, large)
}

func TestWarrenNeverRepeatsAnOffsetAndKeepsPositionsThroughAKill(t *testing.T) {
	w := startProcess(t)
	ch := w.channel()
	ch.stream("brief", nil)
	ch.send("brief", "0", "1", "2")
	brief := w.policy("brief", `{"pattern": "brief", "definition": {"max-age": "1s"}}`)
	w.putPolicy(brief)
	ch.awaitReady("brief", 0)
	w.deletePolicy(brief)
	ch.stream("log", nil)
	for _, body := range numbers(4) {
		ch.publish("", "log", amqp.Publishing{Body: []byte(body)})
	}
	billing := table{"x-stream-consumer-name": "billing", "x-stream-offset": "first"}
	reader, deliveries := ch.read("log", 10, billing)
	check(t, delivered(t, deliveries, "0", "1").Ack(true))
	check(t, delivered(t, deliveries, "2", "3").Ack(false))
	reader.send("log", "4") // confirmed after the acknowledgements

	w.killAndRestart()
	ch = w.channel()
	ch.send("brief", "3")
	deliveredAt(t, ch.readFrom("brief", "first"), 3, "3")
	deliveredAt(t, ch.readFrom("log", "first"), 4, numbers(5)...)
	_, deliveries = ch.read("log", 10, billing)
	deliveredAt(t, deliveries, 4, "2", "3", "4")
}

func TestWarrenHasConsumersOfOneNameTakeTurns(t *testing.T) {
	ch := startWarren(t).channel()
	ch.stream("log", nil)
	ch.send("log", "before")
	billing := table{"x-stream-consumer-name": "billing"}
	first, deliveries := ch.read("log", 10, billing)
	second, reserve := ch.read("log", 10, billing)
	ch.send("log", "1", "2", "3", "4")
	check(t, delivered(t, deliveries, "1").Ack(false))
	check(t, delivered(t, deliveries, "2").Reject(false))
	check(t, delivered(t, deliveries, "3").Nack(false, true))
	check(t, delivered(t, deliveries, "4").Ack(false))
	second.inspect("log")
	equal(t, "deliveries to the consumer in reserve", len(reserve), 0)
	check(t, first.Close())
	check(t, deliveredAt(t, reserve, 4, "3", "4").Ack(true))
	check(t, second.Close())
	ch.send("log", "while none ran")
	_, deliveries = ch.read("log", 10, billing)
	deliveredAt(t, deliveries, 5, "while none ran")
}

func TestWarrenDeduplicatesAStreamAndCommitsToItAtomically(t *testing.T) {
	b := startWarren(t)
	ch := b.channel()
	b.configureVHost(b.vhost, topology.VHostSettings{DefaultQueueType: topology.Stream})
	ch.queue("log", table{"x-deduplication-window": sixtyDays})
	ch.publish("", "log", identified("once", "1"))
	ch.publish("", "log", identified("twice", "1"))
	tx := ch.conn.plainChannel()
	check(t, tx.Tx())
	tx.send("log", "undone")
	check(t, tx.TxRollback())
	tx.send("log", "done")
	check(t, tx.TxCommit())
	deliveredAt(t, ch.readFrom("log", "first"), 1, "once", "done")
}

func TestWarrenReplaysALongStreamWhileItGrows(t *testing.T) {
	ch := startWarren(t).channel()
	ch.stream("log", nil)
	const count = 6000
	publisher, body := ch.conn.b.dial().plainChannel(), strings.Repeat("x", 1000)
	for range count / 2 {
		publisher.send("log", body)
	}
	_, deliveries := ch.read("log", 100, table{"x-stream-offset": "first"})
	for offset := range int64(count) {
		if offset < count/2 {
			publisher.send("log", body)
		}
		d := receive(t, deliveries)
		equal(t, "the offset", offsetOf(d), offset)
		check(t, d.Ack(false))
	}
}
