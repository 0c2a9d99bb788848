package management

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

func TestTheBrokerShowsTheDeepestAndTheStuckGroups(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do(`PUT queues/%2F/plain {"durable": true}`, `PUT queues/%2F/rescued {"durable": true}`,
		`PUT queues/%2F/q {"durable": true, "arguments": {"x-group-by": "header:k", "x-delayed-retry-type": "all", "x-delayed-retry-min": 86400000}}`)
	conn := must(amqp.Dial("amqp://" + b.amqp))
	defer conn.Close()
	ch := must(conn.Channel())
	for _, key := range []string{"failing", "deep", "deep", "", "failing", "deep"} {
		check(ch.Publish("", "q", false, false, amqp.Publishing{Headers: amqp.Table{"k": key}}))
	}
	d, _, err := ch.Get("q", false)
	check(err)
	check(d.Reject(true))
	must(ch.QueueDeclarePassive("q", true, false, false, false, nil))

	b.expect("GET queues/%2F/q/groups?limit=1", 200, `"group_by":"header:k","groups":2,"held":1,"stuck_groups":1,"ungrouped":1,"unsorted":0,"paused":false`,
		`"deepest":[{"key":"deep","messages":3,"state":"ready","attempts":0,"held_ms":0}]`, `"stuck":[{"key":"failing","messages":2,"state":"retrying","attempts":1,`)
	b.expect("GET queues/%2F/plain/groups", 200, `"group_by":""`, `"deepest":[]`)
	b.expect("GET queues/%2F/missing/groups", 404)
	b.expect("GET queues/%2F/q/groups?limit=1001", 400, "limit")
	b.expect(`PUT policies/%2F/bad {"pattern": "", "definition": {"group-by": "k"}}`, 400, "routingKey or header:NAME")

	b.do(`PUT users/other {"password": "p", "tags": "management"}`, `PUT permissions/%2F/other {"configure": ".*", "write": ".*", "read": "^plain$"}`)
	b.as("other", "p").expect("GET queues/%2F/q/groups", 401)

	// What is held back can be looked at, and moved away.
	equal(t, len(ask(b.client, control.Peek, control.PeekRequest{VHost: "/", Queue: "q", Count: 10}).Messages), 5)
	equal(t, ask(b.client, control.Move, control.MoveRequest{VHost: "/", Queue: "q", To: "rescued", Count: 10}).Moved, 5)
	equal(t, ask(b.client, control.GetGroups, control.GroupsRequest{VHost: "/", Queue: "q"}).Groups, 1)
}
