package management

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
)

func callLine[Request, Response any](call control.Call[Request, Response], request Request) string {
	return "POST calls/" + call.Name + " " + string(must(json.Marshal(request)))
}

// ask makes a control call that must succeed.
func ask[Request, Response any](c client, call control.Call[Request, Response], request Request) Response {
	c.tb.Helper()
	return decode[Response](c.do(callLine(call, request)))
}

// search runs a search to its end, and adds up its steps.
func (c client) search(queue string, filter control.Filter) (all control.Found) {
	c.tb.Helper()
	for request := (control.FindRequest{VHost: "/", Queue: queue, Filter: filter, Count: 1000}); ; {
		step := ask(c, control.Find, request)
		all.Messages, all.Deaths, all.Scanned = append(all.Messages, step.Messages...), append(all.Deaths, step.Deaths...), all.Scanned+step.Scanned
		request.Cursor = step.Cursor
		if step.Cursor == "" {
			return all
		}
	}
}

func bodiesOf(messages []control.Message) (bodies []string) {
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

// publishConfirmed sends n messages to a queue, and returns when they are safe.
func (c client) publishConfirmed(queue string, n int, message func(i int) amqp.Publishing) {
	ch := c.channel("/")
	check(ch.Confirm(false))
	var confirms []*amqp.DeferredConfirmation
	for i := range n {
		confirms = append(confirms, must(ch.PublishWithDeferredConfirm("", queue, false, false, message(i))))
	}
	for _, confirm := range confirms {
		equal(c.tb, confirm.Wait(), true)
	}
}

func TestFindingMovingAndDeletingSingleMessages(t *testing.T) {
	t.Parallel()
	const count = 5000 // Most of them are then only on disk.
	b := start(t)
	b.do(`PUT queues/%2F/orders {"durable": true}`, `PUT queues/%2F/aside {"durable": true, "arguments": {"x-max-length": 2}}`)
	b.publishConfirmed("orders", count, func(i int) amqp.Publishing {
		return amqp.Publishing{
			MessageId: "id" + strconv.Itoa(i), Headers: amqp.Table{"customer": int64(i % 2000)}, DeliveryMode: amqp.Persistent,
			Body: fmt.Appendf(nil, "order %d.%s", i, strings.Repeat(" ", 300)),
		}
	})
	one := func(filter control.Filter) control.Message {
		t.Helper()
		found := b.search("orders", filter).Messages
		if len(found) != 1 {
			t.Fatalf("%+v found %d messages", filter, len(found))
		}
		return found[0]
	}
	first, middle, last := one(control.Filter{ID: "id0"}), one(control.Filter{Text: "order 3210."}), one(control.Filter{ID: "id4999"})
	equal(t, middle.Properties.MessageID, "id3210")
	byHeader := b.search("orders", control.Filter{Headers: map[string]string{"customer": "7"}})
	equal(t, []int64{int64(len(byHeader.Messages)), byHeader.Scanned}, []int64{3, count})
	jump := ask(b.client, control.Find, control.FindRequest{VHost: "/", Queue: "orders", Skip: 20, Count: 1, MaxBodyBytes: 9})
	equal(t, bodiesOf(jump.Messages), []string{"order 20."})

	// A ref outlasts the process.
	b.restart()
	equal(t, ask(b.client, control.Read, control.ReadRequest{VHost: "/", Queue: "orders", Ref: last.Ref}).Body, last.Body)
	move := func(messages ...control.Message) string {
		request := control.MoveRequest{VHost: "/", Queue: "orders", To: "aside"}
		for _, m := range messages {
			request.Refs = append(request.Refs, m.Ref)
		}
		return callLine(control.Move, request)
	}
	remove := func(refs ...string) string {
		return callLine(control.Remove, control.RemoveRequest{VHost: "/", Queue: "orders", Refs: refs})
	}
	b.expect(move(first, middle, last), 400, "is full")
	b.expect(remove(middle.Ref, middle.Ref), 400, "named twice")
	b.expect(remove("nonsense"), 400, "is not the ref")
	b.expect(callLine(control.Remove, control.RemoveRequest{VHost: "/", Queue: "aside", Refs: []string{first.Ref}}), 404)
	b.expect(move(last, middle), 200, `"moved":2`)
	b.expect(remove(first.Ref, middle.Ref), 404, "no longer ready")

	// A consumer takes the head while it is shown. The next must not go in its place.
	ch := b.channel("/")
	taken, _, err := ch.Get("orders", false)
	check(err)
	b.expect(remove(first.Ref), 404, "no longer ready")
	check(taken.Nack(false, true))
	must(ch.QueueDeclarePassive("orders", true, false, false, false, nil))
	b.expect(remove(first.Ref, byHeader.Messages[1].Ref), 200, `"removed":2`)

	b.restart()
	equal(t, bodiesOf(b.search("aside", control.Filter{}).Messages), bodiesOf([]control.Message{last, middle}))
	deliveries := must(b.channel("/").Consume("orders", "", true, false, false, false, nil))
	for i := range count {
		if i == 0 || i == 2007 || i == 3210 || i == 4999 {
			continue
		}
		if got := (<-deliveries).MessageId; got != "id"+strconv.Itoa(i) {
			t.Fatalf("got %s in place of message %d", got, i)
		}
	}
	b.expect("GET queues/%2F/orders", 200, `"messages":0,`, `"message_bytes":0,`)

	b.do(`PUT users/writer {"password": "p", "tags": "management"}`, `PUT permissions/%2F/writer {"configure": ".*", "write": ".*", "read": "^$"}`)
	for _, line := range []string{
		callLine(control.Find, control.FindRequest{VHost: "/", Queue: "orders"}), remove(first.Ref), move(first),
		callLine(control.Read, control.ReadRequest{VHost: "/", Queue: "orders", Ref: first.Ref}),
	} {
		b.as("writer", "p").expect(line, 403, "read access to queue 'orders'")
	}
}

func TestDeadLettersAreCountedByOriginAndReason(t *testing.T) {
	t.Parallel()
	b := start(t)
	const toDead = `"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"`
	b.do(`PUT queues/%2F/dead {"durable": true}`,
		`PUT queues/%2F/short {"durable": true, "arguments": {"x-max-length": 1, `+toDead+`}}`,
		`PUT queues/%2F/gone {"durable": true, "arguments": {"x-message-ttl": 0, `+toDead+`}}`)
	b.put("gone", "g")
	b.put("short", "s1", "s2", "s3")
	b.do(`POST queues/%2F/short/get {"count": 1, "ackmode": "reject_requeue_false"}`)
	poll.Until(t, "the dead letters have moved", func() bool { return strings.Contains(b.do("GET queues/%2F/dead"), `"messages":4,`) })
	b.expect("GET queues/%2F/short", 200, `"dead_lettered":{"rejected":1,"expired":0,"maxlen":2,"delivery_limit":0}`)
	equal(t, b.search("dead", control.Filter{}).Deaths, []control.Deaths{
		{Queue: "gone", Reason: "expired", Count: 1}, {Queue: "short", Reason: "maxlen", Count: 2}, {Queue: "short", Reason: "rejected", Count: 1},
	})

	// One whose origin is gone holds up no other.
	b.do("DELETE queues/%2F/gone")
	rejected := b.search("dead", control.Filter{DiedIn: "short", Reason: "rejected"}).Messages[0]
	equal(t, rejected.Death.RoutingKeys, []string{"short"})
	ask(b.client, control.Move, control.MoveRequest{VHost: "/", Queue: "dead", Refs: []string{rejected.Ref}})
	equal(t, bodiesOf(b.search("short", control.Filter{}).Messages), []string{"s3"})
}

func TestTheOldestMessageKeepsItsAgeThroughARestart(t *testing.T) {
	t.Parallel()
	type shownQueue struct {
		OldestAt  int64   `json:"oldest_message_at"`
		Timestamp *uint64 `json:"head_message_timestamp"`
	}
	b := start(t)
	b.do(`PUT queues/%2F/q {"durable": true, "arguments": {"x-max-priority": 5}}`)
	equal(t, decode[shownQueue](b.do("GET queues/%2F/q")), shownQueue{})
	before := time.Now().UnixMilli()
	b.publishConfirmed("q", 1, func(int) amqp.Publishing { return amqp.Publishing{DeliveryMode: amqp.Persistent} })
	want := decode[shownQueue](b.do("GET queues/%2F/q"))
	equal(t, before <= want.OldestAt && want.OldestAt <= time.Now().UnixMilli() && want.Timestamp == nil, true)
	poll.Until(t, "the clock moves", func() bool { return time.Now().UnixMilli() > want.OldestAt })
	b.publishConfirmed("q", 1, func(int) amqp.Publishing {
		return amqp.Publishing{DeliveryMode: amqp.Persistent, Priority: 5, Timestamp: time.Unix(1234, 0)}
	})

	b.restart()
	// A list reads no message, so this shows that the broker finds out unasked.
	poll.Until(t, "the list has the age", func() bool { return decode[[]shownQueue](b.do("GET queues"))[0] == want })
	oldest := b.search("q", control.Filter{}).Messages[1]
	ask(b.client, control.Remove, control.RemoveRequest{VHost: "/", Queue: "q", Refs: []string{oldest.Ref}})
	b.expect("GET queues/%2F/q", 200, `"head_message_timestamp":1234`)
}
