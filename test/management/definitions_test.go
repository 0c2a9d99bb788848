package management

import (
	"strings"
	"testing"
	"time"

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

func TestAnImportNamesWhatItReplacesAndCanBePreviewed(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT vhosts/shop", `PUT users/ann {"password": "old", "tags": "monitoring"}`, "PUT permissions/shop/ann "+everything, "PUT permissions/%2F/ann "+everything)
	older := b.do("GET definitions")
	b.do(`PUT users/ann {"password": "rotated", "tags": "management"}`, "DELETE permissions/shop/ann",
		`PUT permissions/%2F/ann {"configure": "", "write": "", "read": "^a"}`)
	before := b.do("GET definitions")

	preview := b.do("POST definitions-preview " + older)
	contains(t, preview, `"dry_run":true`, "its password becomes", `[\"management\"] becomes [\"monitoring\"]`, "no access becomes", `read \"^a\" becomes`)
	equal(t, len(decode[struct{ Replaced []any }](preview).Replaced), 4)
	equal(t, b.do("GET definitions"), before)
	equal(t, b.do("POST definitions "+older), strings.Replace(preview, `"dry_run":true,`, "", 1))
	b.as("ann", "old").do("GET whoami")
	b.expect("POST definitions "+older, 200, `"replaced":[]`)

	// An entry with no tags strips none, and a pattern that cannot be carried over leaves the present one in force.
	b.expect(`POST definitions {"users": [{"name": "ann", "password": "old"}], "permissions": [{"user": "ann", "vhost": "/", "read": "a(?=b)"}]}`,
		200, `"replaced":[]`, `the user keeps configure \".*\"`)
	b.expect("GET users/ann", 200, `"tags":["monitoring"]`)

	// Nor does a user who was deleted come back unnamed.
	b.do("DELETE users/ann")
	b.expect("POST definitions-preview "+older, 200, `"new_users":["ann"]`)
}

func TestBindingsOnValuesThatJSONLacksSurviveAnExport(t *testing.T) {
	t.Parallel()
	b, duplicate := start(t), start(t)
	values := []any{time.Unix(7, 0), amqp.Decimal{Scale: 1, Value: 25}, []byte{0xff, 0}, "\xfe", 1.0}
	channel := b.channel("/")
	must(channel.QueueDeclare("q", true, false, false, false, nil))
	for _, value := range values {
		check(channel.QueueBind("q", "", "amq.headers", false, amqp.Table{"v": value}))
	}
	duplicate.expect("POST definitions "+b.do("GET definitions"), 200, `"omitted":[]`)
	channel = duplicate.channel("/")
	check(channel.Confirm(false))
	for _, value := range values {
		must(channel.PublishWithDeferredConfirm("amq.headers", "", false, false, amqp.Publishing{Headers: amqp.Table{"v": value}})).Wait()
	}
	equal(t, must(channel.QueueDeclarePassive("q", true, false, false, false, nil)).Messages, len(values))
}

func TestAnImportedFileWorksAsItDidOnRabbitMQ(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.expect(`POST definitions {"rabbit_version": "3.13.7",
		"vhosts": [{"name": "v", "metadata": {"default_queue_type": "quorum"}}],
		"users": [{"name": "meter", "password": "p", "tags": []}],
		"permissions": [{"user": "meter", "vhost": "v", "configure": ".*", "write": ".*", "read": ".*"}],
		"topic_permissions": [{"user": "meter", "vhost": "v", "exchange": "amq.topic", "write": "^site\\.", "read": ""}],
		"policies": [{"vhost": "v", "name": "dlx", "pattern": "^work", "definition": {"queue-version": 2, "dead-letter-exchange": "", "dead-letter-routing-key": "dead"}}],
		"queues": [{"vhost": "v", "name": "dead", "arguments": {"x-queue-type": "quorum"}}, {"vhost": "/", "name": "odd", "arguments": {"x-queue-type": "undefined"}}]}`,
		200, `"omitted":[]`)
	b.expect("GET queues/%2F/odd", 200, `"type":"classic"`)

	channel := b.as("meter", "p").channel("v")
	must(channel.QueueDeclare("dead", true, false, false, false, nil))
	must(channel.QueueDeclare("work.later", true, false, false, false, nil))
	b.expect("GET queues/v/work.later", 200, `"type":"quorum"`, `"policy":"dlx"`)
	deliveries := must(channel.Consume("work.later", "", false, false, false, false, nil))
	check(channel.Publish("amq.topic", "site.1", false, false, amqp.Publishing{}))
	check(channel.Publish("", "work.later", false, false, amqp.Publishing{}))
	check((<-deliveries).Reject(false))
	<-must(channel.Consume("dead", "", true, false, false, false, nil))

	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	check(channel.Publish("amq.topic", "foreign", false, false, amqp.Publishing{}))
	contains(t, (<-closed).Reason, "access to topic 'foreign'")
}

func TestEverySettingSurvivesAnExportAndARestart(t *testing.T) {
	t.Parallel()
	b, duplicate, part := start(t), start(t), start(t)
	b.do(`PUT vhosts/v {"description": "d", "tags": "a,b", "default_queue_type": "quorum", "tracing": true}`, "POST vhosts/v/deletion/protection",
		`PUT vhost-limits/v/max-queues {"value": 5}`, `PUT vhost-limits/v/max-storage-bytes {"value": 1000000}`, `PUT user-limits/guest/max-channels {"value": 9}`,
		`PUT topic-permissions/v/guest {"exchange": "amq.topic", "write": "a", "read": "b"}`, `PUT global-parameters/g {"value": {"a": [1]}}`, `PUT cluster-name {"name": "n"}`,
		`PUT policies/v/p {"pattern": "", "priority": 2, "definition": {"max-length": 9}}`, `PUT operator-policies/v/p {"pattern": "", "definition": {"expires": 900000}}`,
		`POST calls/policy.put {"name": "all", "pattern": "^x", "definition": {"delivery-limit": 3}, "any-queue-type": true}`,
		`PUT queues/v/classic {"arguments": {"x-queue-type": "classic"}}`, "PUT queues/v/quorum")
	exported := b.do("GET definitions")
	contains(t, exported, `"tracing":true`, `"protected_from_deletion":true`, `"max-storage-bytes":1000000`, `"max-channels":9`, `"any-queue-type":true`, `"name":"g"`)
	b.restart()
	equal(t, b.do("GET definitions"), exported)
	equal(t, duplicate.do("POST definitions "+exported, "GET definitions"), exported)

	// The export of one virtual host goes into the one that it names.
	one := b.do("GET definitions/v")
	equal(t, part.do("POST definitions "+one, "GET definitions/v"), one)
	part.expect("GET queues/%2F", 200, "[]")
}
