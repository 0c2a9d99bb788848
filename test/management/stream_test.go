package management

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
)

const putStream = `PUT queues/%2F/log {"durable": true, "arguments": {"x-queue-type": "stream"}}`

// awaitText waits for the answer to a request to have some text.
func (c client) awaitText(line, part string) {
	c.tb.Helper()
	poll.UntilOK(c.tb, line, func() error {
		if body := c.do(line); !strings.Contains(body, part) {
			return fmt.Errorf("%s is not in %s", part, body)
		}
		return nil
	})
}

func TestAStreamsPositionsAreShownAndSet(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.expect("GET feature-flags", 200, `"name":"stream_queue"`)
	b.do(putStream)
	b.put("log", "0", "1", "2")
	b.expect("GET queues/%2F/log", 200, `"type":"stream"`, `"messages":3`, "It retains 3 messages")
	read := func() (*amqp.Channel, amqp.Delivery) {
		ch := b.channel("/")
		check(ch.Qos(1, 0, false))
		return ch, <-must(ch.Consume("log", "", false, false, false, false, amqp.Table{"x-stream-consumer-name": "a/b", "x-stream-offset": 1}))
	}
	ch, first := read()
	check(first.Ack(false))
	b.awaitText("GET queues/%2F/log", `"stream":{"first_offset":0,"next_offset":3,"positions":[{"name":"a/b","offset":2,"lag":1,"consumers":1}]}`)
	contains(t, b.scrape(), `warren_stream_consumer_lag{consumer="a/b",queue="log",vhost="/"} 1`+"\n", `warren_stream_next_offset{queue="log",vhost="/"} 3`+"\n")

	const position = "queues/%2F/log/positions/a%2Fb"
	b.expect("PUT "+position+` {"offset": 0}`, 400, "is running")
	check(ch.Close())
	b.expect("GET queues/%2F/log", 200, `is not running, and has 1 message to read`)
	b.do(`PUT users/other {"password": "p", "tags": "management"}`, `PUT permissions/%2F/other {"configure": ".*", "write": ".*", "read": ""}`)
	b.as("other", "p").expect("PUT "+position+` {"offset": 0}`, 401)
	b.expect("PUT "+position+` {"offset": -1}`, 400, "no place in a stream")
	b.expect("PUT "+position+` {"offset": 0}`, 200, `"lag":3`)
	b.restart()
	ch, first = read()
	equal(t, string(first.Body), "0")
	check(ch.Close())
	b.do("DELETE " + position)
	b.expect("DELETE "+position, 404)
}

func TestAStreamIsSearchedAndNotEdited(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do(putStream)
	b.publishConfirmed("log", 2000, func(i int) amqp.Publishing { return amqp.Publishing{Body: fmt.Appendf(nil, "<%d>%1000s", i, "")} })
	found := b.search("log", control.Filter{Text: "<1999>"})
	equal(t, []int64{found.Scanned, int64(len(found.Messages))}, []int64{2000, 1})
	ref := found.Messages[0].Ref
	contains(t, string(ask(b.client, control.Read, control.ReadRequest{VHost: "/", Queue: "log", Ref: ref}).Body), "<1999>")
	b.expect(callLine(control.Remove, control.RemoveRequest{VHost: "/", Queue: "log", Refs: []string{ref}}), 400, "only its retention")
}

func TestAStreamCountsTowardsTheStorageLimit(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do(putStream)
	b.publishConfirmed("log", 200, func(int) amqp.Publishing { return amqp.Publishing{Body: make([]byte, 10_000)} })
	b.do(`PUT vhost-limits/%2F/max-storage-bytes {"value": 1000000}`)
	blocked := func(want string) {
		poll.Until(t, "the alarm is "+want, func() bool { return strings.Contains(b.scrape(), `warren_vhost_blocked{vhost="/"} `+want) })
	}
	blocked("1")
	b.do(`PUT policies/%2F/trim {"pattern": "", "apply-to": "streams", "definition": {"max-length-bytes": 100000}}`)
	blocked("0")
}
