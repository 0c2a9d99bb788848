package protocol

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
)

func to(queue string) wire.Publish { return wire.Publish{Address: wire.NewAddress("", queue)} }

func everyProperty() amqp.Publishing {
	return amqp.Publishing{
		Headers: table{
			"t": true, "b": int8(-1), "B": byte(255), "s": int16(-2), "u": uint16(65535), "I": int32(-3), "i": uint32(1 << 31),
			"l": int64(-4), "f": float32(1.5), "d": 2.5, "D": amqp.Decimal{Scale: 2, Value: 314}, "T": time.Unix(1e9, 0),
			"S": "订单", "x": []byte{0, 255}, "V": nil, "A": []any{"a", table{"deep": []any{int8(1)}}}, "F": table{"k": "v"},
		},
		ContentType: "text/plain", ContentEncoding: "utf-8", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "c", ReplyTo: "r",
		Expiration: "600000", MessageId: "m", Timestamp: time.Unix(1e9, 0), Type: "t", UserId: "guest", AppId: "a", Body: []byte("body"),
	}
}

func asPublished(d amqp.Delivery) amqp.Publishing {
	return amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
		Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId,
		Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}
}

func TestEveryPropertyAndFieldTypeArrivesUnchanged(t *testing.T) {
	ch := start(t).channel()
	for _, kind := range []string{"classic", "quorum"} {
		ch.queue(kind, table{"x-queue-type": kind})
		ch.publish("", kind, everyProperty())
		equal(t, kind, asPublished(ch.get(kind)), everyProperty())
	}
}

func TestAHeaderTypedLIsDeliveredAsEveryClientCanReadIt(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.queue("q", nil)
	headers := wire.Table{}.With("n", wire.Value{Kind: 'L', Data: wire.Int(-5).Data})
	b.raw().Publish(1, to("q"), wire.NoProperties.With(wire.Headers, headers.Raw()), nil)
	equal(t, "headers", ch.get("q").Headers, table{"n": int64(-5)})
}

func TestBodiesOfEverySize(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", nil)
	deliveries := ch.consumeAutoAck("q")
	const frame = 131072 - wire.FrameOverhead
	for _, size := range []int{0, 1, frame - 1, frame, frame + 1, 3 * frame, 16 << 20} {
		body := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(body)
		ch.publish("", "q", amqp.Publishing{Body: body, DeliveryMode: amqp.Persistent})
		if !bytes.Equal(receive(t, deliveries).Body, body) {
			t.Errorf("a body of %d bytes changed", size)
		}
	}
}

func TestAReturnComesBeforeItsConfirm(t *testing.T) {
	c := start(t).raw()
	c.Call(1, &wire.ConfirmSelect{}, &wire.ConfirmSelectOk{})
	c.Publish(1, wire.Publish{Address: wire.NewAddress("amq.direct", "k"), Mandatory: true}, wire.NoProperties, []byte("m"))
	var returned wire.BasicReturn
	equal(t, "body", string(c.Expect(&returned).Body), "m")
	equal(t, "return", returned, wire.BasicReturn{Code: 312, Text: "NO_ROUTE", Exchange: "amq.direct", RoutingKey: "k"})
	ack, err := wire.ParseSettlement(wire.IDBasicAck, c.ExpectID(wire.IDBasicAck).Arguments)
	check(t, err)
	equal(t, "tag", ack.Tag, 1)
}

func TestEachTagGetsOneOutcome(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.queue("open", nil)
	ch.queue("full", table{"x-max-length": 0, "x-overflow": "reject-publish"})
	c := b.raw()
	c.Call(1, &wire.ConfirmSelect{}, &wire.ConfirmSelectOk{})
	pending := map[uint64]wire.MethodID{}
	random := rand.New(rand.NewPCG(1, 2))
	for tag := uint64(1); tag <= 600; tag++ {
		queue, outcome := []string{"open", "nowhere"}[random.IntN(2)], wire.IDBasicAck
		if tag%2 == 0 && tag < 200 || random.IntN(10) == 0 {
			queue, outcome = "full", wire.IDBasicNack
		}
		c.Publish(1, to(queue), wire.NoProperties.With(wire.DeliveryMode, []byte{byte(1 + random.IntN(2))}), nil)
		pending[tag] = outcome
	}
	for len(pending) > 0 {
		command := c.Next()
		s, err := wire.ParseSettlement(command.ID, command.Arguments)
		if check(t, err); pending[s.Tag] == 0 {
			t.Fatalf("tag %d was settled twice", s.Tag)
		}
		for tag, want := range pending {
			if tag == s.Tag || s.Multiple && tag < s.Tag {
				equal(t, "outcome", s.Method, want)
				delete(pending, tag)
			}
		}
	}
}

func TestOneRefusalNacksAndTheOtherQueueKeepsItsCopy(t *testing.T) {
	ch := start(t).channel()
	ch.bound("open", "amq.fanout", "")
	ch.queue("full", table{"x-max-length": 0, "x-overflow": "reject-publish"})
	ch.bind("full", "amq.fanout", "")
	equal(t, "confirmed", ch.offer("amq.fanout", "", text("m")), false)
	ch.holds("open", "m")
}

func (b *broker) transaction() *channel {
	ch := b.dial().plainChannel()
	check(b.t, ch.Tx())
	return ch
}

func TestTransactionsHoldPublishesAndRouteThemAtOnce(t *testing.T) {
	needsOneLeader(t)
	b := start(t)
	ch, tx := b.channel(), b.transaction()
	returns := tx.NotifyReturn(make(chan amqp.Return, 1))
	ch.bound("early", "amq.direct", "k")
	tx.route("amq.direct", "k")
	check(t, tx.TxRollback())
	tx.route("amq.direct", "k")
	check(t, tx.Publish("", "nowhere", true, false, text("returned")))
	tx.holds("early")
	equal(t, "returns before the commit", len(returns), 0)
	ch.bound("late", "amq.direct", "k")
	check(t, tx.TxCommit())
	equal(t, "returns by the commit", len(returns), 1)
	ch.holds("early", "k")
	ch.holds("late")
}

func TestTransactionsHoldSettlements(t *testing.T) {
	b := start(t)
	ch, tx := b.channel(), b.transaction()
	ch.queue("q", nil)
	ch.send("q", "committed", "rolled back", "requeued", "uncommitted")
	committed, rolledBack, requeued, uncommitted := tx.get("q"), tx.get("q"), tx.get("q"), tx.get("q")
	check(t, rolledBack.Ack(true))
	check(t, tx.TxRollback())
	check(t, committed.Ack(false))
	check(t, requeued.Reject(true))
	tx.holds("q")
	check(t, tx.TxCommit())
	ch.holds("q", "requeued")
	check(t, uncommitted.Ack(false))
	check(t, tx.Close())
	ch.holds("q", "rolled back", "uncommitted")
}

func TestDirectReplyToNames(t *testing.T) {
	b := start(t)
	caller, server := b.channel(), b.channel()
	server.queue("rpc", nil)
	equal(t, "the bare name", server.inspect(control.ReplyQueue), amqp.Queue{Name: control.ReplyQueue, Consumers: 1})
	server.queue(control.ReplyQueue, nil)
	caller.consumeAutoAck(control.ReplyQueue)
	caller.publish("", "rpc", amqp.Publishing{ReplyTo: control.ReplyQueue})
	replyTo := server.get("rpc").ReplyTo
	if !strings.HasPrefix(replyTo, control.ReplyQueue+".") {
		t.Fatalf("reply-to is %q", replyTo)
	}
	equal(t, "consumers", server.inspect(replyTo).Consumers, 1)

	check(t, caller.Close())
	awaitGone(t, replyTo, server.conn.hasQueue)
	returns := server.NotifyReturn(make(chan amqp.Return, 1))
	check(t, server.Publish("", replyTo, true, false, text("too late")))
	server.send(replyTo, "confirmed all the same")
	equal(t, "returns", len(returns), 0)
}
