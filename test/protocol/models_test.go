package protocol

import (
	"slices"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

func TestSimple(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.queue("hello world", nil)
	bodies := []string{"你好，世界", "第二条消息", "\x00\xff"}
	for _, body := range bodies {
		conn := b.dial()
		conn.channel().send("hello world", body)
		check(t, conn.Close())
	}
	delivered(t, ch.consumeAutoAck("hello world"), bodies...)
}

func TestWorkQueue(t *testing.T) {
	needsOneLeader(t)
	b := start(t)
	ch := b.channel()
	ch.queue("work", nil)
	first, second := b.channel().consumeAutoAck("work"), b.channel().consumeAutoAck("work")
	ch.send("work", numbers(20)...)
	for pair := range slices.Chunk(numbers(20), 2) {
		delivered(t, first, pair[0])
		delivered(t, second, pair[1])
	}

	var publishers sync.WaitGroup
	for range 4 {
		ch := b.channel()
		publishers.Go(func() {
			for _, body := range numbers(5) {
				if err := ch.Publish("", "work", false, false, text(body)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	publishers.Wait()
	for range 10 {
		receive(t, first)
		receive(t, second)
	}
}

func TestFairDispatch(t *testing.T) {
	b := start(t)
	slow, quick := b.channel(), b.channel()
	slow.queue("work", nil)
	slow.prefetch(1)
	quick.prefetch(1)
	held, worked := slow.consume("work", "", nil), quick.consume("work", "", nil)
	b.channel().send("work", numbers(100)...)
	delivered(t, held, "0")
	for _, body := range numbers(100)[1:] {
		d := delivered(t, worked, body)
		equal(t, "redelivered", d.Redelivered, false)
		check(t, d.Ack(false))
	}
	check(t, slow.conn.Close())
	equal(t, "redelivered", delivered(t, worked, "0").Redelivered, true)
}

func TestFanout(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.exchange("logs", "fanout", nil)
	subscribers := map[string]*channel{}
	for _, key := range []string{"", "a", "#"} {
		subscriber := b.channel()
		name := subscriber.private()
		if !strings.HasPrefix(name, "amq.gen-") || len(name) != len("amq.gen-")+22 {
			t.Errorf("the queue is named %q", name)
		}
		subscriber.bind(name, "logs", key)
		subscribers[name] = subscriber
	}
	ch.route("logs", "any")
	for name, subscriber := range subscribers {
		subscriber.holds(name, "any")
		check(t, subscriber.conn.Close())
		equal(t, "the queue outlives its connection", ch.conn.hasQueue(name), false)
	}
}

func TestDirect(t *testing.T) {
	ch := start(t).channel()
	ch.exchange("logs", "direct", nil)
	ch.bound("errors", "logs", "error")
	ch.bound("all", "logs", "info", "warning", "error")
	ch.route("logs", "debug", "info", "warning", "error")
	ch.holds("errors", "error")
	ch.holds("all", "info", "warning", "error")
}

func TestTopicCounts(t *testing.T) {
	ch := start(t).channel()
	counts := map[string]int{"#": 27, "cat.#": 9, "#.white.#": 9, "#.B": 9, "cat.*.A": 3, "cat.#.A": 3, "cat.white.C": 1}
	for pattern := range counts {
		ch.bound(pattern, "amq.topic", pattern)
	}
	for _, animal := range []string{"rabbit.", "cat.", "dog."} {
		for _, colour := range []string{"white.", "blue.", "grey."} {
			ch.route("amq.topic", animal+colour+"A", animal+colour+"B", animal+colour+"C")
		}
	}
	for pattern, count := range counts {
		ch.awaitReady(pattern, count)
	}
}

func TestTopicPatterns(t *testing.T) {
	ch := start(t).channel()
	keys := []string{"user", "user.save", "user.save.ok", "x.y.z", "", "a..b", "a."}
	matches := map[string][]string{
		"user.*": {"user.save"}, "user.#": keys[:3], "x.*.z.#": {"x.y.z"}, "x.*": nil,
		"#": keys, "": {""}, "*": {"user"}, "a.*.b": {"a..b"}, "a.*": {"a."}, "use*": nil, "#.#.z": {"x.y.z"},
	}
	for pattern := range matches {
		ch.bound("for "+pattern, "amq.topic", pattern)
	}
	ch.route("amq.topic", keys...)
	for pattern, want := range matches {
		ch.holds("for "+pattern, want...)
	}
}

func TestHeaders(t *testing.T) {
	ch := start(t).channel()
	cases := map[string]struct {
		args table
		want []string
	}{
		"all":            {table{"x-match": "all", "a": "1", "b": int8(2), "x-c": "no"}, []string{"both"}},
		"default":        {table{"a": "1", "b": int64(2)}, []string{"both"}},
		"any":            {table{"x-match": "any", "a": "1", "b": 2, "x-c": "yes"}, []string{"both", "a", "b"}},
		"all-with-x":     {table{"x-match": "all-with-x", "a": "1", "x-c": "yes"}, []string{"a"}},
		"any-with-x":     {table{"x-match": "any-with-x", "x-c": "yes"}, []string{"a", "x"}},
		"present":        {table{"b": nil}, []string{"both", "b", "float"}},
		"all of nothing": {table{"x-match": "all"}, []string{"both", "a", "b", "x", "float", "none"}},
		"any of nothing": {table{"x-match": "any"}, nil},
	}
	for name, c := range cases {
		ch.queue(name, nil)
		check(t, ch.QueueBind(name, "", "amq.headers", false, c.args))
	}
	for _, m := range []amqp.Publishing{
		withHeaders("both", table{"a": "1", "b": 2}),
		withHeaders("a", table{"a": []byte("1"), "x-c": "yes"}),
		withHeaders("b", table{"a": 1, "b": int16(2)}),
		withHeaders("x", table{"x-c": "yes"}),
		withHeaders("float", table{"b": 2.0}),
		text("none"),
	} {
		ch.publish("amq.headers", "", m)
	}
	for name, c := range cases {
		ch.holds(name, c.want...)
	}
}

func TestRPC(t *testing.T) {
	b := start(t)
	server := b.channel()
	server.queue("rpc", nil)
	requests := server.consumeAutoAck("rpc")
	private, direct, direct2 := b.channel(), b.channel(), b.channel()
	for caller, replyTo := range map[*channel]string{private: private.private(), direct: control.ReplyQueue, direct2: control.ReplyQueue} {
		replies := caller.consumeAutoAck(replyTo)
		caller.publish("", "rpc", amqp.Publishing{ReplyTo: replyTo, CorrelationId: "42", Body: []byte("ping")})
		request := delivered(t, requests, "ping")
		server.publish("", request.ReplyTo, amqp.Publishing{CorrelationId: request.CorrelationId, Body: []byte("pong")})
		equal(t, "correlation id", delivered(t, replies, "pong").CorrelationId, "42")
	}
}

func TestSpringStyleDeclaresOfBuiltInExchanges(t *testing.T) {
	ch := start(t).channel()
	for name, kind := range map[string]string{
		"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers",
	} {
		ch.exchange(name, kind, nil)
	}
	check(t, ch.ExchangeDeclare("amq.rabbitmq.trace", "topic", true, false, true, false, nil))
	ch.bound("q", "amq.topic", "com.#")
	ch.route("amq.topic", "com.a")
	ch.holds("q", "com.a")
}

func TestVirtualHostsAreSeparateSpaces(t *testing.T) {
	b := start(t)
	vhosts := []string{"/ems", "/order", "order"}
	user := control.User{Name: "ems", Password: new("123")}
	for _, vhost := range vhosts {
		b.putVHost(vhost)
		user.Permissions = append(user.Permissions, fullRights(vhost))
	}
	b.putUser(user)
	for _, vhost := range vhosts {
		ch := b.dialAs("ems", "123", vhost).channel()
		ch.queue("q", nil)
		ch.send("q", vhost)
	}
	for _, vhost := range vhosts {
		b.dialAs("ems", "123", vhost).channel().holds("q", vhost)
	}
}
