package protocol

import (
	"bytes"
	"slices"
	"testing"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/rawclient"
)

// Each test here is a row of docs/compatibility.md.

func TestWarrenNamesItself(t *testing.T) {
	properties := start(t).connect().Greet().ServerProperties
	product, _ := properties.Get("product")
	equal(t, "product", product.String(), "Warren")
	_, ok := properties.Get("warren_version")
	equal(t, "it gives its own version", ok, true)
}

func TestWarrenKeepsToTheSmallestFrames(t *testing.T) {
	b := start(t)
	options := rawclient.Guest(b.vhost)
	options.Tune.FrameMax = 4096
	c, body := rawclient.Dial(t, b.address, options), bytes.Repeat([]byte("0123456789"), 30000)
	c.Call(1, &wire.QueueDeclare{Queue: "q"}, &wire.QueueDeclareOk{})
	c.Publish(1, to("q"), wire.NoProperties, body)
	c.Call(1, &wire.BasicConsume{Queue: "q"}, &wire.BasicConsumeOk{})
	equal(t, "body", c.ExpectID(wire.IDBasicDeliver).Body, body)
	equal(t, "the largest frame", c.LargestFrame, 4096)
}

func TestWarrenTakesZeroInTuneAsItsOwnLimit(t *testing.T) {
	b := start(t)
	rawclient.Dial(t, b.address, rawclient.Options{Login: rawclient.Guest("").Login, VHost: b.vhost})
}

func TestWarrenSaysWhatWasWrongWithTune(t *testing.T) {
	b := start(t)
	for text, tune := range map[string]wire.ConnectionTuneOk{
		"negotiated frame_max = 512 is lower than the minimum allowed value (4096)":       {FrameMax: 512},
		"negotiated frame_max = 131073 is higher than the maximum allowed value (131072)": {FrameMax: 131073},
		"negotiated channel_max = 2048 is higher than the maximum allowed value (2047)":   {ChannelMax: 2048},
	} {
		c, options := b.connect(), rawclient.Guest(b.vhost)
		options.Tune = tune
		c.Handshake(options)
		b.hungUpWith(c, 530, text)
	}
}

func TestWarrenRefusesBadContentAtOnce(t *testing.T) {
	b := start(t)
	publish := rawclient.PublishFrame(1, to("q"))
	withHeader := func(v wire.Value) []byte {
		return wire.AppendContentHeader(nil, 1, 0, wire.NoProperties.With(wire.Headers, wire.Table{}.With("h", v).Raw()))
	}
	deep := wire.Void
	for range wire.MaxTableDepth {
		deep = wire.Array(deep)
	}
	overlong := slices.Concat(wire.AppendContentHeader(nil, 1, 2, wire.NoProperties), wire.AppendFrame(nil, wire.FrameBody, 1, []byte("abc")))
	for _, c := range []struct {
		frames []byte
		code   int
		text   string
	}{
		{overlong, 501, "content body frame exceeds remaining content size"},
		{withHeader(deep), 502, "field table is nested more than 64 deep"},
		{withHeader(wire.Value{Kind: '?'}), 502, "field table has a value of unknown type '?'"},
		{withHeader(wire.Value{Kind: wire.KindFloat32, Data: []byte{0x7f, 0xc0, 0, 0}}), 502, "field table has a number that is not finite"},
	} {
		offender := b.raw()
		offender.SendBytes(publish, c.frames)
		b.hungUpWith(offender, c.code, c.text)
	}
	c := b.raw()
	c.SendBytes(publish, wire.AppendContentHeader(nil, 1, 1<<40, wire.NoProperties))
	var closing wire.ChannelClose
	c.Expect(&closing)
	b.isRefusal(int(closing.Code), closing.Text, 406, "message size 1099511627776 is larger than configured max size 16777216")
}

func TestWarrenDropsAClientThatNeverFinishesTheHandshake(t *testing.T) {
	c := start(t).connect()
	c.Greet()
	equal(t, "the rest", string(c.AwaitHangup()), "")
}

func TestWarrenHasNoDeliveryLimitUnlessAsked(t *testing.T) {
	ch := start(t).channel()
	ch.queue("q", table{"x-queue-type": "quorum"})
	ch.send("q", "m")
	for range 30 {
		check(t, ch.get("q").Reject(true))
	}
	equal(t, "count", ch.get("q").Headers["x-delivery-count"], any(int64(30)))
}

func TestWarrenTakesEveryArgumentOnEitherType(t *testing.T) {
	ch := start(t).channel()
	ch.queue("quorum", table{"x-queue-type": "quorum", "x-max-priority": 9, "x-queue-mode": "lazy"})
	for _, priority := range []uint8{1, 3, 2} {
		m := text(string('0' + priority))
		m.Priority = priority
		ch.publish("", "quorum", m)
	}
	ch.holds("quorum", "3", "2", "1")
	check(t, deleteQueue("quorum", true, true)(ch))

	ch.withGrave(table{"x-delivery-limit": 0})
	ch.send("q", "m")
	check(t, ch.get("q").Reject(true))
	ch.holds("dead", "m")
}

func TestWarrenCommitsAllOrNothing(t *testing.T) {
	b := start(t)
	ch, tx := b.channel(), b.transaction()
	ch.queue("in", nil)
	ch.queue("out", nil)
	ch.queue("small", table{"x-max-length": 1, "x-overflow": "reject-publish"})
	ch.send("in", "job")
	check(t, tx.get("in").Ack(false))
	tx.send("out", "result")
	tx.send("small", "fits", "does not")
	_ = tx.TxCommit()
	tx.closedWith(406, "…")
	ch.holds("in", "job")
	ch.holds("out")
	ch.holds("small")
}

func TestWarrenTimesAConsumerOutWhenItsTimeIsUp(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.queue("q", table{"x-consumer-timeout": 100})
	ch.send("q", "m")
	for _, take := range []action{get("q"), consume("q", "", false, false)} {
		slow := b.channel()
		check(t, take(slow))
		slow.closedWith(406, "delivery acknowledgement on channel 1 timed out. Timeout value used: 100 ms.…")
	}
	ch.holds("q", "m")
}

func TestWarrenAppliesChangedRightsToOpenConnections(t *testing.T) {
	b := start(t)
	admin := b.channel()
	admin.queue("q", nil)
	conn := b.grant("app", "", ".*", ".*")(b)
	publisher, consumer := conn.channel(), conn.channel()
	cancelled := consumer.NotifyCancel(make(chan string, 1))
	deliveries := consumer.consume("q", "c", nil)
	publisher.send("q", "allowed")
	held := delivered(t, deliveries, "allowed")

	b.grant("app", "", "", "")
	equal(t, "cancelled", receive(t, cancelled), "c")
	check(t, held.Ack(false))
	_ = publish("", text("refused"))(publisher)
	publisher.closedWith(403, "write access to exchange 'amq.default' in vhost '/' refused for user 'app'")
	admin.send("q", "unseen")
	admin.holds("q", "unseen")
}
