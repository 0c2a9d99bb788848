package management

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
)

// sendTo publishes to an exchange of the default virtual host, and reports whether a queue took the message.
func (c client) sendTo(exchange, key, body string) bool {
	return ask(c, control.Publish, control.Publication{VHost: "/", Exchange: exchange, RoutingKey: key, Body: []byte(body)}).Routed
}

// addReader adds a user who may read amq.topic by the keys that start with "open.", and the queues whose names start so.
func (b *broker) addReader() client {
	b.do(`PUT users/reader {"password": "p", "tags": "management"}`,
		`PUT permissions/%2F/reader {"configure": "^$", "write": "^$", "read": "^(amq\\.topic|amq\\.default|open\\..*)$"}`,
		`PUT topic-permissions/%2F/reader {"exchange": "amq.topic", "write": "^$", "read": "^open\\."}`)
	return b.as("reader", "p")
}

func TestAnExchangeRemembersWhatItCouldNotRoute(t *testing.T) {
	t.Parallel()
	b := start(t)
	reader := b.addReader()
	b.do(`PUT exchanges/%2F/caught {"type": "direct", "arguments": {"alternate-exchange": "amq.fanout"}}`,
		`PUT queues/%2F/dying {"durable": true, "arguments": {"x-message-ttl": 0, "x-dead-letter-exchange": "amq.direct"}}`,
		`PUT queues/%2F/rest {"durable": true}`, "POST bindings/%2F/e/amq.fanout/q/rest {}")
	b.sendTo("caught", "k", "")
	b.expect("GET exchanges/%2F/caught", 200, `"unroutable":0`)

	b.sendTo("amq.topic", "secret.typo", "")
	ch := b.channel("/")
	for range 100 {
		check(ch.Publish("amq.topic", "open.flood", false, false, amqp.Publishing{}))
	}
	check(ch.Close())
	topic := control.ExchangeRequest{VHost: "/", Exchange: "amq.topic"}
	seen := ask(b.client, control.GetUnroutable, topic)
	equal(t, []int64{seen.Count, int64(len(seen.Recent))}, []int64{101, 2})
	equal(t, []string{seen.Recent[0].RoutingKey, seen.Recent[1].RoutingKey, seen.Recent[0].User}, []string{"open.flood", "secret.typo", "guest"})
	contains(t, seen.Recent[0].Connection, "127.0.0.1:")
	equal(t, ask(reader, control.GetUnroutable, topic).Recent, []control.Miss{{Time: seen.LastAt, RoutingKey: "open.flood", Sender: control.Sender{User: "guest"}}})

	b.put("dying", "lost")
	direct := control.ExchangeRequest{VHost: "/", Exchange: "amq.direct"}
	poll.Until(t, "the dead letter is missed", func() bool { return len(ask(b.client, control.GetUnroutable, direct).Recent) == 1 })
	equal(t, ask(b.client, control.GetUnroutable, direct).Recent[0].FromQueue, "dying")
	reader.expect(callLine(control.GetUnroutable, direct), 403)
	contains(t, b.scrape(), "warren_messages_unroutable_total 102\n")

	for i := range 15 {
		b.sendTo("amq.topic", strconv.Itoa(i), "")
	}
	recent := ask(b.client, control.GetUnroutable, topic).Recent
	equal(t, []string{recent[0].RoutingKey, recent[len(recent)-1].RoutingKey}, []string{"14", "5"})
}

func TestATapSeesMessagesPassAndChangesNothing(t *testing.T) {
	t.Parallel()
	b := start(t)
	reader := b.addReader()
	b.do(`PUT queues/%2F/open.q {"durable": true}`, `POST bindings/%2F/e/amq.topic/q/open.q {"routing_key": "*.kept"}`,
		`POST bindings/%2F/e/amq.fanout/e/amq.topic {}`,
		`PUT queues/%2F/dying {"durable": true, "arguments": {"x-max-length": 0, "x-dead-letter-exchange": "amq.topic", "x-dead-letter-routing-key": "dead.kept"}}`)
	before := b.do("GET definitions")
	watch := func(c client, request control.TapRequest, send func()) (tap control.Tap, tapped control.Tapped) {
		t.Helper()
		request.VHost = "/"
		tap = ask(c, control.OpenTap, request)
		send()
		return tap, ask(c, control.ReadTap, tap)
	}
	seen := func(c client, request control.TapRequest, send func()) (lines []string) {
		t.Helper()
		tap, tapped := watch(c, request, send)
		ask(c, control.CloseTap, tap)
		c.expect(callLine(control.ReadTap, tap), 404, "the tap has ended")
		for _, m := range tapped.Messages {
			lines = append(lines, fmt.Sprintf("%s %s/%d %s%s %v", m.RoutingKey, m.Body, m.Size, m.User, m.FromQueue, m.Queues))
		}
		return lines
	}
	traffic := func() {
		equal(t, b.sendTo("amq.topic", "open.lost", "first"), false)
		b.sendTo("amq.fanout", "secret.kept", "second")
		b.sendTo("", "dying", "third")
		b.sendTo("", "open.q", "fourth")
	}
	equal(t, seen(b.client, control.TapRequest{Exchange: "amq.topic"}, traffic),
		[]string{"open.lost first/5 guest []", "secret.kept second/6 guest [open.q]", "dead.kept third/5 dying [open.q]"})
	equal(t, seen(b.client, control.TapRequest{Exchange: "amq.topic", RoutingKey: "secret.#", MaxBodyBytes: 3}, traffic), []string{"secret.kept sec/6 guest [open.q]"})
	equal(t, seen(reader, control.TapRequest{Exchange: "amq.topic"}, traffic), []string{"open.lost first/5 guest []"})
	equal(t, seen(reader, control.TapRequest{Exchange: "amq.default"}, traffic), []string{"open.q fourth/6 guest [open.q]"})
	reader.expect(callLine(control.OpenTap, control.TapRequest{VHost: "/", Exchange: "amq.fanout"}), 403)
	equal(t, b.do("GET definitions"), before)

	// A tap that is not read fills up, and costs the queue nothing.
	const flood = 60
	tap, tapped := watch(b.client, control.TapRequest{Exchange: "amq.default"}, func() {
		b.publishConfirmed("open.q", flood, func(int) amqp.Publishing { return amqp.Publishing{Body: make([]byte, 32<<10)} })
	})
	equal(t, tapped.Dropped > 0 && int64(len(tapped.Messages))+tapped.Dropped == flood, true)
	b.expect("GET queues/%2F/open.q", 200, fmt.Sprintf(`"messages":%d,`, flood+4*3))
	reader.expect(callLine(control.ReadTap, tap), 404)

	open := callLine(control.OpenTap, control.TapRequest{VHost: "/", Exchange: "amq.topic"})
	own := decode[control.Tap](reader.do(open, open, open, open))
	reader.expect(open, 503, "already has 4 taps")
	b.do(`PUT permissions/%2F/reader {"configure": "^$", "write": "^$", "read": "^$"}`)
	reader.expect(callLine(control.ReadTap, own), 403)
}

func TestTheFirehoseDescribesPublishesAndDeliveries(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do(`PUT queues/%2F/q {"durable": true}`, `POST bindings/%2F/e/amq.direct/q/q {"routing_key": "k"}`,
		`PUT queues/%2F/traces {"durable": true}`, `POST bindings/%2F/e/amq.rabbitmq.trace/q/traces {"routing_key": "#"}`)
	b.sendTo("amq.direct", "nowhere", "before tracing")
	b.do(`PUT vhosts/%2F {"tracing": true}`)
	b.restart()

	ch := b.channel("/")
	traces := must(ch.Consume("traces", "", true, false, false, false, nil))
	check(ch.Publish("amq.direct", "k", false, false, amqp.Publishing{MessageId: "m", Priority: 3, Headers: amqp.Table{"h": "v"}, Body: []byte("body")}))
	got, _, err := ch.Get("q", false)
	check(err)
	check(got.Nack(false, true))
	<-must(ch.Consume("q", "", true, false, false, false, nil))

	for _, want := range []string{"publish.amq.direct [q] <nil>", "deliver.q <nil> 0", "deliver.q <nil> 1"} {
		trace := <-traces
		h := trace.Headers
		equal(t, fmt.Sprint(trace.RoutingKey, " ", h["routed_queues"], " ", h["redelivered"]), want)
		equal(t, fmt.Sprintln(string(trace.Body), h["exchange_name"], h["routing_keys"], h["vhost"], h["user"]), "body amq.direct [k] / guest\n")
		equal(t, h["properties"].(amqp.Table), amqp.Table{"message_id": "m", "priority": int32(3), "headers": amqp.Table{"h": "v"}})
		equal(t, strings.HasPrefix(h["connection"].(string), "127.0.0.1:"), true)
	}

	// Nothing is traced while tracing is off, and the deliveries of traces never are.
	b.do(`PUT vhosts/%2F {"tracing": false}`)
	b.sendTo("amq.direct", "nowhere", "unseen")
	b.do(`PUT vhosts/%2F {"tracing": true}`)
	b.sendTo("amq.direct", "nowhere", "last")
	equal(t, string((<-traces).Body), "last")
}
