package protocol

import (
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/wire"
)

func TestPrefetchIsPerConsumerAndFixedWhenItStarts(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", nil)
	ch.send("q", numbers(10)...)
	ch.prefetch(2)
	first := delivered(t, ch.consume("q", "", nil), "0", "1")
	ch.prefetch(3)
	delivered(t, ch.consume("q", "", nil), "2", "3", "4")
	ch.awaitReady("q", 5)
	equal(t, "get is not limited", string(ch.get("q").Body), "5")
	check(t, first.Ack(true))
	ch.awaitReady("q", 2)
	delivered(t, ch.consumeAutoAck("q"), "8", "9")
}

func TestChannelWidePrefetchIsSharedAndChangesAtOnce(t *testing.T) {
	checkChannelWidePrefetch(start(t), "classic")
}

func TestWarrenChannelWidePrefetchWorksOnQuorumQueues(t *testing.T) {
	checkChannelWidePrefetch(start(t), "quorum")
}

func checkChannelWidePrefetch(b *broker, kind string) {
	ch := b.channel()
	for _, name := range []string{"a", "b"} {
		ch.queue(name, table{"x-queue-type": kind})
		ch.send(name, numbers(3)...)
	}
	check(b.t, ch.Qos(4, 0, true))
	last := delivered(b.t, ch.consume("a", "", nil), numbers(3)...)
	second := ch.consume("b", "", nil)
	delivered(b.t, second, "0")
	ch.awaitReady("b", 2)
	check(b.t, last.Ack(false))
	delivered(b.t, second, "1")
	ch.awaitReady("b", 1)
	check(b.t, ch.Qos(5, 0, true))
	delivered(b.t, second, "2")
}

func TestRequeuedMessagesReturnToTheirPlaces(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", nil)
	ch.send("q", numbers(5)...)
	zero, one, two, three := ch.get("q"), ch.get("q"), ch.get("q"), ch.get("q")
	equal(t, "tags", []uint64{zero.DeliveryTag, three.DeliveryTag}, []uint64{1, 4})
	check(t, three.Reject(true))
	check(t, one.Ack(false))
	check(t, two.Nack(true, true))
	ch.awaitReady("q", 4)
	for _, body := range []string{"0", "2", "3", "4"} {
		d := ch.get("q")
		equal(t, "body", string(d.Body), body)
		equal(t, "redelivered", d.Redelivered, body != "4")
	}
	check(t, ch.Recover(true)) //nolint:staticcheck // clients still send it
	ch.holds("q", "0", "2", "3", "4")
}

func TestATagCanBeSettledOnlyOnce(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", nil)
	ch.send("q", "a", "b")
	ch.get("q")
	second := ch.get("q")
	check(t, second.Ack(false))
	check(t, second.Ack(true))
	ch.closedWith(406, "unknown delivery tag 2")
	ch.conn.channel().holds("q", "a")
}

func TestATagIsReusedWithDeliveriesInFlight(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.queue("q", nil)
	const count = 500
	for _, body := range numbers(count) {
		check(t, ch.Publish("", "q", false, false, text(body)))
	}
	ch.awaitReady("q", count)
	c := b.raw()
	c.Call(1, &wire.BasicQos{PrefetchCount: 20}, &wire.BasicQosOk{})
	var got []string
	for len(got) < count {
		c.Call(1, &wire.BasicConsume{Queue: "q", ConsumerTag: "same"}, &wire.BasicConsumeOk{})
		got = append(got, string(c.ExpectID(wire.IDBasicDeliver).Body))
		c.Send(1, &wire.BasicCancel{ConsumerTag: "same"})
		for command := c.Next(); command.ID != wire.IDBasicCancelOk; command = c.Next() {
			got = append(got, string(command.Body))
		}
	}
	equal(t, "deliveries", got, numbers(count))
	for tag := range uint64(count) {
		c.Settle(1, wire.Settlement{Method: wire.IDBasicAck, Tag: tag + 1})
	}
	c.Call(1, &wire.ChannelClose{}, &wire.ChannelCloseOk{})
	ch.holds("q")
}

func TestDeletingAQueueCancelsItsConsumers(t *testing.T) {
	b := start(t)
	b.channel().queue("q", nil)
	c := b.raw()
	var started wire.BasicConsumeOk
	c.Call(1, &wire.BasicConsume{Queue: "q"}, &started)
	if !strings.HasPrefix(started.ConsumerTag, "amq.ctag-") {
		t.Errorf("the generated tag is %q", started.ConsumerTag)
	}
	check(t, deleteQueue("q", false, false)(b.channel()))
	var cancel wire.BasicCancel
	c.Expect(&cancel)
	equal(t, "notice", cancel, wire.BasicCancel{ConsumerTag: started.ConsumerTag, NoWait: true})
	c.Call(1, &wire.QueueDeclare{Queue: "q"}, &wire.QueueDeclareOk{})
	c.Call(1, &wire.BasicConsume{Queue: "q", ConsumerTag: started.ConsumerTag}, &started)
}

func TestLowerPriorityConsumersWaitUntilHigherOnesAreFull(t *testing.T) {
	b := start(t)
	low, high := b.channel(), b.channel()
	low.queue("q", nil)
	high.prefetch(2)
	spare, preferred := low.consume("q", "", table{"x-priority": -1}), high.consume("q", "", nil)
	low.send("q", numbers(4)...)
	delivered(t, preferred, "0", "1")
	delivered(t, spare, "2", "3")
}

func TestSingleActiveConsumerHandsOver(t *testing.T) {
	b := start(t)
	for _, kind := range []string{"classic", "quorum"} {
		first, second := b.channel(), b.channel()
		first.queue(kind, table{"x-queue-type": kind, "x-single-active-consumer": true})
		active, waiting := first.consume(kind, "", nil), second.consume(kind, "", nil)
		second.send(kind, numbers(3)...)
		check(t, delivered(t, active, "0").Ack(false))
		delivered(t, active, "1", "2")
		check(t, first.Close())
		delivered(t, waiting, "1", "2")
	}
}

func TestAnExclusiveConsumerFreesTheQueueWhenItLeaves(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.queue("q", nil)
	check(t, consume("q", "only", false, true)(ch))
	check(t, ch.Cancel("only", false))
	check(t, consume("q", "next", false, true)(b.channel()))
}

func TestAnyoneMayPublishToAnExclusiveQueue(t *testing.T) {
	b := start(t)
	owner := b.channel()
	name := owner.private()
	b.channel().send(name, "m")
	owner.conn.channel().holds(name, "m")
}

func TestPriorities(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", table{"x-max-priority": 5})
	for _, body := range []string{"0", "3", "5", "9", "1", "3 again"} {
		m := text(body)
		m.Priority = body[0] - '0'
		ch.publish("", "q", m)
	}
	order := []string{"5", "9", "3", "3 again", "1", "0"}
	check(t, delivered(t, ch.consume("q", "c", nil), order...).Reject(false))
	check(t, ch.Close())
	ch.conn.channel().holds("q", slices.Delete(order, 5, 6)...)
}

func TestAQuorumQueueServesTwoHighPrioritiesToOneNormal(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", table{"x-queue-type": "quorum"})
	for _, body := range []string{"9a", "5b", "9c", "4d", "0e", "9f", "9g", "9h", "9i", "9j"} {
		m := text(body)
		m.Priority = body[0] - '0'
		ch.publish("", "q", m)
	}
	delivered(t, ch.consume("q", "c", nil), "9a", "5b", "9c", "9f", "9g", "4d", "9h", "9i", "0e", "9j")
}
