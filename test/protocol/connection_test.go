package protocol

import (
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/rawclient"
)

func (b *broker) connect() *rawclient.Conn { return rawclient.Connect(b.t, b.address) }

// hungUpWith expects connection.close, answers it, and waits for the socket to close.
func (b *broker) hungUpWith(c *rawclient.Conn, code int, text string) wire.ConnectionClose {
	b.t.Helper()
	var closing wire.ConnectionClose
	c.Expect(&closing)
	b.isRefusal(int(closing.Code), closing.Text, code, text)
	_, _ = c.Write(wire.AppendMethod(nil, 0, &wire.ConnectionCloseOk{})) // it need not wait for this
	c.AwaitHangup()
	return closing
}

func TestTheGreeting(t *testing.T) {
	c := start(t).connect()
	greeting := c.Greet()
	capabilities, _ := greeting.ServerProperties.Get("capabilities")
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
		"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
	} {
		value, _ := capabilities.Table().Get(name)
		equal(t, name, value, wire.Bool(true))
	}
	for _, name := range []string{"product", "version", "cluster_name", "platform", "copyright", "information"} {
		value, _ := greeting.ServerProperties.Get(name)
		equal(t, "the type of "+name, value.Kind, wire.KindString)
	}
	version, _ := greeting.ServerProperties.Get("version")
	equal(t, "version", version.String()[:4], "4.2.")
	equal(t, "locales", greeting.Locales, "en_US")
	var tune wire.ConnectionTune
	c.Call(0, new(rawclient.Guest("/").Login), &tune)
	equal(t, "offer", tune, wire.ConnectionTune{ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60})
}

func TestProtocolHeaders(t *testing.T) {
	b := start(t)
	old := b.connect()
	old.SendBytes([]byte("AMQP\x01\x01\x00\x09"))
	old.Expect(&wire.ConnectionStart{})
	newer := b.connect()
	newer.SendBytes([]byte("AMQP\x00\x00\x0a\x00"))
	equal(t, "the answer to a newer version", string(newer.AwaitHangup()), wire.ProtocolHeader)
	garbage := b.connect()
	garbage.SendBytes([]byte("GET / HT"))
	if answer := string(garbage.AwaitHangup()); len(answer) != 8 || !strings.HasPrefix(answer, "AMQP") {
		t.Errorf("the answer to garbage is %q", answer)
	}
}

func TestAMQPLAINAndAnonymousLogins(t *testing.T) {
	b := start(t)
	options := rawclient.Guest(b.vhost)
	options.Login.Mechanism = "AMQPLAIN"
	options.Login.Response = string(wire.Table{}.With("LOGIN", wire.String("guest")).With("PASSWORD", wire.String("guest")).Raw())
	rawclient.Dial(t, b.address, options)
	options.Login.Mechanism, options.Login.Response = "ANONYMOUS", ""
	rawclient.Dial(t, b.address, options)
}

func TestBadLogins(t *testing.T) {
	for name, response := range map[string]string{"password": "\x00guest\x00wrong", "user": "\x00nobody\x00guest", "empty": "\x00guest\x00"} {
		t.Run(name, func(t *testing.T) {
			b := start(t)
			c, login := b.connect(), rawclient.Guest(b.vhost).Login
			login.Response = response
			c.Greet()
			c.Send(0, &login)
			closing := b.hungUpWith(c, 403, "Login was refused using authentication mechanism PLAIN. For details see the broker logfile.")
			equal(t, "cause", closing.Cause, 0)
		})
	}
	t.Run("a client that cannot be told", func(t *testing.T) {
		c := start(t).connect()
		c.Greet()
		c.Send(0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00wrong", Locale: "en_US"})
		equal(t, "the answer", string(c.AwaitHangup()), "")
	})
}

func TestAMissingVirtualHostIsNamed(t *testing.T) {
	b := start(t)
	c := b.connect()
	c.Handshake(rawclient.Guest("missing"))
	b.hungUpWith(c, 530, "vhost missing not found")
}

func TestChannelMaxBoundsTheCountAndNotTheNumbers(t *testing.T) {
	b := start(t)
	options := rawclient.Guest(b.vhost)
	options.Tune.ChannelMax = 2
	c := rawclient.Dial(t, b.address, options)
	c.Call(60000, &wire.ChannelOpen{}, &wire.ChannelOpenOk{})
	c.Send(2, &wire.ChannelOpen{})
	b.hungUpWith(c, 530, "number of channels opened (2) has reached the negotiated channel_max (2)")
}

func TestMalformedFramesEndOnlyTheirConnection(t *testing.T) {
	frame := func(kind wire.FrameType, channel uint16, payload string) []byte {
		return wire.AppendFrame(nil, kind, channel, []byte(payload))
	}
	publish, header := rawclient.PublishFrame(1, to("q")), wire.AppendContentHeader(nil, 1, 2, wire.NoProperties)
	qos := wire.AppendMethod(nil, 1, &wire.BasicQos{})
	for name, c := range map[string]struct {
		frames [][]byte
		code   int
		text   string
	}{
		"too large":            {[][]byte{frame(wire.FrameBody, 1, strings.Repeat("x", 131073))[:16]}, 501, "type 3, all octets = <<>>: {frame_too_large,131073,…"},
		"bad end":              {[][]byte{qos[:len(qos)-1], {0}}, 501, "…"},
		"unknown type":         {[][]byte{frame(9, 1, "")}, 501, "…"},
		"short method":         {[][]byte{rawclient.MethodFrame(1, wire.IDQueueDeclare, []byte{0})}, 501, "…"},
		"a server's method":    {[][]byte{wire.AppendMethod(nil, 1, &wire.QueueBindOk{})}, 503, "unimplemented method"},
		"prefetch size":        {[][]byte{wire.AppendMethod(nil, 1, &wire.BasicQos{PrefetchSize: 5})}, 540, "prefetch_size!=0 (5)"},
		"a name not in UTF-8":  {[][]byte{wire.AppendMethod(nil, 1, &wire.QueueDeclare{Queue: "\xff"})}, 501, "Malformed UTF-8 in shortstr"},
		"second open":          {[][]byte{wire.AppendMethod(nil, 1, &wire.ChannelOpen{})}, 504, "second 'channel.open' seen"},
		"unopened channel":     {[][]byte{wire.AppendMethod(nil, 2, &wire.BasicQos{})}, 504, "expected 'channel.open'"},
		"stray header":         {[][]byte{header}, 505, "expected method frame, got non method frame instead"},
		"no header":            {[][]byte{publish, qos}, 505, "expected content header for class 60, got non content header frame instead"},
		"no body":              {[][]byte{publish, header, qos}, 505, "expected content body, got non content body frame instead"},
		"heartbeat astray":     {[][]byte{frame(wire.FrameHeartbeat, 1, "")}, 505, "…"},
		"content on channel 0": {[][]byte{frame(wire.FrameBody, 0, "x")}, 505, "…"},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t)
			bystander, offender := b.channel(), b.raw()
			bystander.queue("q", nil)
			offender.SendBytes(c.frames...)
			b.hungUpWith(offender, c.code, c.text)
			bystander.send("q", "m")
			bystander.holds("q", "m")
		})
	}
}

func TestFramesMayComeByteByByteAndInterleaved(t *testing.T) {
	b := start(t)
	ch, c := b.channel(), b.raw()
	ch.queue("one", nil)
	ch.queue("two", nil)
	c.Call(2, &wire.ChannelOpen{}, &wire.ChannelOpenOk{})
	stream := slices.Concat(
		rawclient.PublishFrame(1, to("one")), rawclient.PublishFrame(2, to("two")),
		wire.AppendContentHeader(nil, 2, 2, wire.NoProperties), wire.AppendContentHeader(nil, 1, 2, wire.NoProperties),
		wire.AppendFrame(nil, wire.FrameBody, 1, []byte("a")), wire.AppendFrame(nil, wire.FrameHeartbeat, 0, nil),
		wire.AppendFrame(nil, wire.FrameBody, 2, []byte("cd")), wire.AppendFrame(nil, wire.FrameBody, 1, []byte("b")),
	)
	for part := range slices.Chunk(stream, 1) {
		c.SendBytes(part)
	}
	ch.holds("one", "ab")
	ch.holds("two", "cd")
}

func TestAClosedChannelIgnoresAllButClose(t *testing.T) {
	c := start(t).raw()
	var closing wire.ChannelClose
	c.Call(1, &wire.QueueDeclare{Queue: "missing", Passive: true}, &closing)
	equal(t, "cause", closing.Cause, wire.IDQueueDeclare)
	c.Send(1, &wire.QueueDeclare{Queue: "ignored"})
	c.Publish(1, to("ignored"), wire.NoProperties, []byte("m"))
	c.Call(1, &wire.ChannelClose{}, &wire.ChannelCloseOk{})
	c.Send(1, &wire.ChannelCloseOk{})
	c.Call(1, &wire.ChannelOpen{}, &wire.ChannelOpenOk{})
	c.Call(1, &wire.QueueDeclare{Queue: "ignored", Passive: true}, &closing)
}

func TestNoWaitGetsNoReplyAndRareMethodsGetTheirs(t *testing.T) {
	c := start(t).raw()
	for _, m := range []wire.Method{
		&wire.ConfirmSelect{NoWait: true},
		&wire.ExchangeDeclare{Exchange: "x", Type: "direct", NoWait: true},
		&wire.QueueDeclare{Queue: "q", NoWait: true},
		&wire.QueueBind{Queue: "q", Exchange: "x", NoWait: true},
		&wire.ExchangeBind{Destination: "x", Source: "amq.direct", NoWait: true},
		&wire.ExchangeUnbind{Destination: "x", Source: "amq.direct", NoWait: true},
		&wire.BasicConsume{Queue: "q", ConsumerTag: "c", NoWait: true},
		&wire.BasicCancel{ConsumerTag: "c", NoWait: true},
		&wire.BasicRecoverAsync{Requeue: true},
		&wire.QueuePurge{Queue: "q", NoWait: true},
		&wire.QueueDelete{Queue: "q", NoWait: true},
		&wire.ExchangeDelete{Exchange: "x", NoWait: true},
	} {
		c.Send(1, m)
	}
	var access wire.AccessRequestOk
	c.Call(1, &wire.AccessRequest{Realm: "/data"}, &access)
	equal(t, "ticket", access.Ticket, 1)
	c.Call(0, &wire.ConnectionUpdateSecret{Secret: "guest", Reason: "refresh"}, &wire.ConnectionUpdateSecretOk{})
	c.Call(0, &wire.ConnectionClose{Code: 200}, &wire.ConnectionCloseOk{})
}

func TestHeartbeatsFindASilentClient(t *testing.T) {
	b := start(t)
	options := rawclient.Guest(b.vhost)
	options.Tune.Heartbeat = 2
	again := b.channel()
	silent := rawclient.Dial(t, b.address, options)
	silent.Call(1, &wire.QueueDeclare{Queue: "mine", Exclusive: true}, &wire.QueueDeclareOk{})
	equal(t, "the next frame", silent.NextFrame().Type, wire.FrameHeartbeat)
	silent.SendBytes(wire.AppendFrame(nil, wire.FrameHeartbeat, 0, nil))

	declare := declareFlags("mine", false, false, true, nil)
	_ = declare(again)
	again.closedWith(amqp.ResourceLocked, "cannot obtain exclusive access…")
	for frame := range slices.Chunk(silent.AwaitHangup(), wire.FrameOverhead) {
		equal(t, "a frame before the hangup", wire.FrameType(frame[0]), wire.FrameHeartbeat)
	}
	poll.Within(t, patience, func() error { return declare(again.conn.plainChannel()) })
}

func TestLargeHeadersReachASmallFrameConsumer(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.queue("q", nil)
	big := strings.Repeat("h", 20<<10)
	ch.publish("", "q", withHeaders(big, table{"big": big}))
	options := rawclient.Guest(b.vhost)
	options.Tune.FrameMax = 8192
	c := rawclient.Dial(t, b.address, options)
	c.Call(1, &wire.BasicConsume{Queue: "q"}, &wire.BasicConsumeOk{})
	d := c.ExpectID(wire.IDBasicDeliver)
	header, _ := d.Properties.Headers().Get("big")
	equal(t, "header and body", []string{header.String(), string(d.Body)}, []string{big, big})
}
