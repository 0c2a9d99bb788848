package management

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
)

const shop = `{
"vhosts": [{"name": "shop"}],
"users": [{"name": "ann", "password": "secret", "tags": "management"}, {"name": "guest", "tags": "administrator,extra"}],
"permissions": [{"user": "ann", "vhost": "shop", "configure": "^(?!amq\\.).*", "write": ".*", "read": ".*"}],
"policies": [
  {"vhost": "/", "name": "short", "pattern": "^(?!amq\\.).*", "apply-to": "queues", "definition": {"max-length": 2}},
  {"vhost": "shop", "name": "spare", "pattern": "events", "apply-to": "exchanges", "definition": {"alternate-exchange": "amq.fanout"}}],
"exchanges": [{"vhost": "shop", "name": "events", "type": "topic"}],
"queues": [{"vhost": "shop", "name": "orders", "arguments": {"x-queue-type": "quorum"}}, {"vhost": "/", "name": "present"}],
"bindings": [{"vhost": "shop", "source": "amq.fanout", "destination": "orders", "destination_type": "queue"}]}`

func TestImportIsAllOrNothing(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/present")
	b.put("present", "1", "2", "3")
	before := b.do("GET definitions")
	for _, c := range []struct{ good, bad, reason string }{
		{`"destination": "orders"`, `"destination": "missing"`, "no queue 'missing'"},
		{`"max-length": 2`, `"max-length": "2"`, "is not a valid maximum length"},
		{`"name": "present"`, `"name": "present", "durable": false`, "inequivalent arg 'durable'"},
		{`"user": "ann"`, `"user": "bob"`, "user 'bob' does not exist"},
		{`[{"name": "shop"}]`, `[]`, "permission of user 'ann': vhost shop not found"},
		{`"administrator,extra"`, `"extra"`, "administrator"},
		{"", "", "would discard 1 messages from queue 'present'"},
	} {
		b.expect("POST definitions "+strings.Replace(shop, c.good, c.bad, 1), 400, c.reason)
		equal(t, b.do("GET definitions"), before)
	}
	equal(t, len(b.get("present", "ack_requeue_true", 9)), 3)
	b.restart()
	equal(t, b.do("GET definitions"), before)
}

func TestImportedPoliciesLastAndStayOutOfDeclares(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/present", `PUT cluster-name {"name": "shop"}`, "POST definitions \ufeff"+strings.ReplaceAll(shop, "\n", "\r\n"))
	b.restart()

	// The copy gets everything through an export.
	duplicate := start(t)
	exported := b.do("GET definitions")
	duplicate.expect("POST definitions "+exported, 200, `"omitted":[]`)
	equal(t, duplicate.do("POST definitions "+exported, "GET definitions"), exported)

	for _, b := range []*broker{b, duplicate} {
		b.put("present", "1", "2", "3")
		equal(t, must(b.channel("/").QueueDeclare("present", true, false, false, false, nil)).Messages, 2)
		channel := b.as("ann", "secret").channel("shop")
		check(channel.ExchangeDeclare("events", "topic", true, false, false, false, nil))
		check(channel.Publish("events", "unbound", false, false, amqp.Publishing{}))
		poll.Until(t, "the alternate exchange routes", func() bool {
			return must(channel.QueueDeclarePassive("orders", true, false, false, false, nil)).Messages == 1
		})
	}
}
