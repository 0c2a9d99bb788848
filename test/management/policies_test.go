package management

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
)

func TestAQueueShowsItsSettingsAndTheirSources(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do(`PUT queues/%2F/q {"arguments": {"x-message-ttl": 600000, "x-max-length": 50}}`,
		`PUT policies/%2F/p {"pattern": "^q", "definition": {"max-length": 9, "overflow": "reject-publish", "message-ttl": 900000}}`,
		`PUT operator-policies/%2F/cap {"pattern": "", "apply-to": "queues", "definition": {"max-length": 5}}`)
	b.expect("GET queues/%2F/q?columns=effective_settings.key,effective_settings.value,effective_settings.source,effective_settings.policy", 200,
		`{"key":"message-ttl","source":"argument","value":600000}`,
		`{"key":"max-length","policy":"cap","source":"operator-policy","value":5}`,
		`{"key":"overflow","policy":"p","source":"policy","value":"reject-publish"}`)
	b.expect("GET queues", 200, `"policy":"p","operator_policy":"cap"`, `"policy_arguments":{"x-max-length":5,"x-overflow":"reject-publish"}`,
		`"effective_policy_definition":{"max-length":5,"message-ttl":900000,"overflow":"reject-publish"}`)
	b.expect("GET policies/%2F/p", 200, `"governs":{"queues":1,"exchanges":0}`)

	// A bad one is refused by name, and leaves the last in force.
	b.expect(`PUT policies/%2F/p {"pattern": "^q", "definition": {"max-lenght": 1}}`, 400, "max-lenght")
	b.expect("GET policies/%2F/p", 200, `"max-length":9`)
}

func TestAPolicyActsOnABacklogUnlessAskedToKeepIt(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/q")
	b.put("q", "1", "2", "3")
	const policy = ` {"pattern": "", "definition": {"max-length": 1}}`
	b.expect("PUT policies/%2F/p?keep-messages=true"+policy, 400, "discard 2 messages from queue 'q'")
	b.expect("GET queues/%2F/q", 200, `"messages":3`)
	b.do("PUT policies/%2F/p" + policy)
	poll.Until(t, "the limit applies", func() bool { return strings.Contains(b.do("GET queues/%2F/q"), `"messages":1,`) })
}

func TestWhoMayMakePoliciesAndSetLimits(t *testing.T) {
	t.Parallel()
	b := start(t)
	const policy = `"pattern": "", "definition": {"max-length": 1}}`
	b.do("PUT vhosts/private", "PUT policies/private/secret {"+policy, `PUT vhost-limits/private/max-queues {"value": 1}`, `PUT user-limits/guest/max-channels {"value": 99}`)
	for _, tag := range []string{"management", "policymaker"} {
		b.do(`PUT users/`+tag+` {"password": "p", "tags": "`+tag+`"}`, "PUT permissions/%2F/"+tag+" "+everything)
	}
	for request, forPolicymaker := range map[string]int{
		"PUT policies/%2F/p {" + policy:                                                 201,
		`POST calls/policy.put {"vhost": "/", "name": "other", ` + policy:               200,
		"PUT policies/private/p {" + policy:                                             401,
		"DELETE policies/private/secret":                                                401,
		`POST calls/policy.delete {"vhost": "private", "name": "secret"}`:               403,
		"PUT operator-policies/%2F/p {" + policy:                                        401,
		`PUT parameters/operator_policy/%2F/p {"value": {` + policy + "}":               401,
		`POST calls/policy.put {"vhost": "/", "name": "p", "operator": true, ` + policy: 403,
		`POST calls/policy.put {"name": "everywhere", ` + policy:                        403,
		`POST calls/policy.put {"vhost": "/", "name": "m", "managedBy": "x", ` + policy: 403,
		`PUT vhost-limits/%2F/max-queues {"value": 1}`:                                  401,
		`PUT parameters/vhost-limits/%2F/limits {"value": {}}`:                          401,
		"DELETE user-limits/policymaker/max-channels":                                   401,
		`POST calls/tenant.put {"name": "t"}`:                                           403,
		"DELETE topic-permissions/%2F/policymaker":                                      401,
		"GET global-parameters":                                                         401,
		`POST definitions-preview {"queues": []}`:                                       401,
	} {
		refusal := 401
		if strings.Contains(request, " calls/") {
			refusal = 403
		}
		b.as("management", "p").expect(request, refusal)
		b.as("policymaker", "p").expect(request, forPolicymaker)
	}
	for _, list := range []string{"policies", "parameters", "vhost-limits", "user-limits"} {
		shown := b.as("policymaker", "p").do("GET " + list)
		equal(t, strings.Contains(shown, "private") || strings.Contains(shown, "guest"), false)
	}
}

func TestUseIsShownAgainstEachLimit(t *testing.T) {
	t.Parallel()
	b := start(t, "--private-metrics")
	b.do(`POST calls/vhost.put {"name": "shop", "settings": {"tenant": "team", "limits": {"queues": 1, "storage": 100000}}}`,
		`POST calls/tenant.put {"name": "team", "limits": {"virtualHosts": 3}}`, `PUT user-limits/guest/max-connections {"value": 7}`, "PUT queues/shop/q")
	b.expect("PUT queues/shop/more", 400, "queue limit")
	channel := b.channel("shop")
	check(channel.Publish("", "q", false, false, amqp.Publishing{Body: make([]byte, 200_000), DeliveryMode: amqp.Persistent}))
	poll.Until(t, "the virtual host is held back", func() bool { return strings.Contains(b.do("GET /metrics"), `warren_vhost_blocked{vhost="shop"} 1`) })

	contains(t, b.do("GET /metrics"), `warren_vhost_blocked{vhost="/"} 0`, `warren_vhost_disk_bytes{vhost="shop"} 200`, `warren_vhost_memory_bytes{vhost="shop"}`,
		`warren_limit{kind="vhost",name="shop",resource="storage_bytes"} 100000`, `warren_limit_used{kind="vhost",name="shop",resource="storage_bytes"} 200`,
		`warren_limit_used{kind="vhost",name="shop",resource="queues"} 1`, `warren_limit_used{kind="user",name="guest",resource="connections"} 1`,
		`warren_limit{kind="tenant",name="team",resource="vhosts"} 3`)
	for _, name := range []string{"shop", "team", "guest"} {
		equal(t, strings.Contains(b.scrape(), `"`+name+`"`), false)
	}
	b.expect("GET vhosts/shop", 200, `"disk":200`, `"storage":200`, `"blocked":[`)
	b.expect("GET vhost-limits/shop", 200, `"value":{"max-queues":1,"max-storage-bytes":100000}`, `"used":{"max-connections":1,"max-queues":1,"max-storage-bytes":200`)
	b.expect("GET tenant-limits", 200, `"tenant":"team"`, `"max-vhosts":1`)
	b.expect("POST calls/overview", 200, `"blocked":[{"vhost":"shop"`)
	b.expect(`POST exchanges/shop/amq.topic/publish {"payload": ""}`, 503, "blocked", `"outcome":"unchanged"`)
	b.do(`POST exchanges/%2F/amq.topic/publish {"payload": ""}`)
}

func TestWhatWaitsForTheFeatureLevelIsRefusedWithThatReason(t *testing.T) {
	t.Parallel()
	b := start(t, "--max-feature-level", "1")
	b.expect("GET overview", 200, `"feature_level":1`)
	for _, request := range []string{
		`PUT policies/%2F/p {"pattern": "", "definition": {"max-length": 1}}`, `PUT vhosts/v {"description": "d"}`, `PUT cluster-name {"name": "n"}`,
		`PUT user-limits/guest/max-channels {"value": 1}`, `PUT topic-permissions/%2F/guest {"exchange": "x", "write": "", "read": ""}`,
		`PUT queues/%2F/grouped {"durable": true, "arguments": {"x-group-by": "routingKey"}}`,
		`PUT queues/%2F/stream {"durable": true, "arguments": {"x-queue-type": "stream"}}`,
	} {
		b.expect(request, 400, "needs feature level 2")
	}
	// What the first release took goes on working.
	b.do(`PUT vhosts/v {"description": "", "tags": "", "tracing": false, "default_queue_type": "classic"}`, "PUT queues/v/q", "POST definitions "+b.do("GET definitions"))
}

func TestWaitingDeadLettersAreShownAndCanBeMoved(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/spare", `PUT queues/%2F/q {"type": "quorum", "arguments":
		{"x-dead-letter-exchange": "nowhere", "x-dead-letter-strategy": "at-least-once"}}`)
	b.put("q", "one", "two")
	b.get("q", "reject_requeue_false", 2)
	poll.Until(t, "the dead letters wait", func() bool { return strings.Contains(b.do("GET queues/%2F/q"), `"messages_dlx":2`) })
	b.expect("GET queues/%2F/q?columns=messages_dlx_reason", 200, "nowhere")
	contains(t, b.scrape(), "warren_messages_waiting 2\n", `warren_queue_messages_waiting{queue="q",vhost="/"} 2`)
	b.expect(`POST calls/peek {"vhost": "/", "queue": "q", "count": 1, "waiting": true}`, 200, `"body":"b25l"`, `"waiting":2`)
	b.expect(`POST calls/move {"vhost": "/", "queue": "q", "to": "spare", "count": 1, "waiting": true}`, 200, `{"moved":1,"remaining":1}`)
	equal(t, b.get("spare", "ack_requeue_true", 2)[0].Payload, "one")
}

func TestDeliveriesAreCountedByTheWayThatTheyWent(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/q")
	b.put("q", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10")
	channel := b.channel("/")
	for _, noAck := range []bool{true, false, false} {
		_, _, err := channel.Get("q", noAck)
		check(err)
	}
	check(channel.Qos(3, 0, false))
	must(channel.Consume("q", "", false, false, false, false, nil))
	poll.Until(t, "the first consumer is full", func() bool { return strings.Contains(b.do("GET queues/%2F/q"), `"messages_ready":4`) })
	must(channel.Consume("q", "", true, false, false, false, nil))
	for _, path := range []string{"queues/%2F/q", "vhosts/%2F", "overview"} {
		poll.Until(t, path+" has the counts", func() bool {
			return strings.Contains(b.do("GET "+path+"?columns=message_stats.deliver,message_stats.deliver_no_ack,message_stats.get,message_stats.get_no_ack"),
				`{"deliver":3,"deliver_no_ack":4,"get":2,"get_no_ack":1}`)
		})
	}
}
