package management

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/test/poll"
)

type gotMessage struct {
	Payload     string
	Encoding    string `json:"payload_encoding"`
	Left        int    `json:"message_count"`
	Redelivered bool
}

func (c client) get(queue, mode string, count int) []gotMessage {
	return decode[[]gotMessage](c.do(fmt.Sprintf(`POST queues/%%2F/%s/get {"count": %d, "ackmode": %q, "encoding": "auto"}`, queue, count, mode)))
}

func TestGet(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/dead", `PUT queues/%2F/q {"type": "quorum", "arguments":
		{"x-delivery-limit": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}}`)
	b.put("q", "one", "two", "三")
	for range 3 {
		equal(t, b.get("q", "ack_requeue_true", 2), []gotMessage{{"one", "string", 2, false}, {"two", "string", 1, false}})
	}
	// However often a person puts a message back, that does not count towards its delivery limit.
	for i := range 3 {
		equal(t, b.get("q", "reject_requeue_true", 1), []gotMessage{{"one", "string", 2, i > 0}})
	}
	equal(t, b.get("q", "ack_requeue_false", 1), []gotMessage{{"one", "string", 2, true}})
	equal(t, b.get("q", "reject_requeue_false", 1), []gotMessage{{"two", "string", 1, false}})
	contains(t, b.do(`POST calls/move {"vhost": "/", "queue": "dead", "count": 5}`), `"moved":1`)

	const properties = `{"content_type":"a/b","headers":{"big":9007199254740993},"delivery_mode":2,"priority":1,"expiration":"600000","timestamp":7}`
	b.do(`POST exchanges/%2F/amq.default/publish {"routing_key": "q", "payload": "/wA=", "payload_encoding": "base64", "properties": ` + properties + `}`)
	b.restart()
	b.expect(`POST queues/%2F/q/get {"count": "9", "ackmode": "ack_requeue_true"}`, 200, properties)
	var payloads []string
	for _, m := range b.get("q", "ack_requeue_false", 9) {
		payloads = append(payloads, m.Encoding+" "+m.Payload)
	}
	equal(t, payloads, []string{"string 三", "string two", "base64 /wA="})
	equal(t, b.get("q", "ack_requeue_false", 1), []gotMessage{})
}

func TestLists(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.addQueues(1200)
	b.put("q00700", "a", "b")
	b.put("q00003", "a")
	for query, want := range map[string]string{
		"page=2&page_size=2":                                 `[{"name":"q00002"},{"name":"q00003"}],"page":2,"page_size":2,"page_count":600`,
		"page=600&page_size=2":                               `[{"name":"q01198"},{"name":"q01199"}]`,
		"page=1&page_size=3&sort=messages&sort_reverse=true": `[{"name":"q00700"},{"name":"q00003"},{"name":"q00000"}]`,
		"page=1&name=Q0119":                                  `"item_count":10,"filtered_count":10,"total_count":1200`,
		"page=1&name=nothing":                                `"items":[]`,
		"name=7$&use_regex=true&sort=name&sort_reverse=true": `[{"name":"q01197"},{"name":"q01187"}`,
	} {
		b.expect("GET queues?columns=name&"+query, 200, want)
	}
	b.expect("GET queues/%2F/q00700?columns=messages,message_stats.publish", 200, `{"message_stats":{"publish":2},"messages":2}`)
	b.expect("GET queues/%2F/q00700?columns=messages_details.samples.sample&lengths_age=60&lengths_incr=5", 200, `"samples":[{"sample":2}`)
	b.expect("GET queues?columns=name&sort=messages&sort_reverse=true", 200, `[{"name":"q00700"},{"name":"q00003"},{"name":"q00000"},`)
	equal(t, len(decode[[]kedaQueue](b.do("GET queues"))), 1200)
	b.expect(`POST calls/topology {"vhost": "/", "limit": 1}`, 200, `"queues":[{"name":"q00700"`)
	b.expect(`POST calls/topology {"vhost": "/", "search": "q00005"}`, 200, `"exchanges":[{"name":"amq.topic"`, `"routingKey":"*.5"}]`)
}

func TestMistakesNameTheirCause(t *testing.T) {
	t.Parallel()
	b := start(t, "--max-message-size", "1KiB")
	b.do(`PUT queues/%2F/q {"arguments": {"x-max-length": 1, "x-overflow": "reject-publish"}}`)
	b.put("q", "fills it")
	const publish = "POST exchanges/%2F/amq.default/publish "
	long := strings.Repeat("x", 2000)
	for _, c := range []struct {
		request string
		status  int
		reason  string
	}{
		{"GET nothing", 404, "no such path"},
		{"GET queues//q", 404, "no such path"},
		{"HEAD queues/%2F/new", 404, ""},
		{"POST queues", 405, "only GET"},
		{"GET queues/other", 404, "vhost other not found"},
		{"GET queues?page=0", 400, "page must be"},
		{"GET queues?page=2", 400, "page_out_of_range"},
		{"GET queues?page=1&page_size=501", 400, "1 to 500"},
		{"GET queues?use_regex=true&name=(", 400, "missing closing )"},
		{"PUT queues/%2F/new {", 400, "malformed"},
		{`PUT queues/%2F/new {"auto_delete": 1}`, 400, "auto_delete must be true or false"},
		{`PUT queues/%2F/new {"durable": "yes"}`, 400, "durable must be true or false"},
		{`PUT vhosts/new {"metadata": {"default_queue_type": "stack"}}`, 400, "must be classic, quorum or stream"},
		{`PUT queues/%2F/new {"type": "stack"}`, 400, "unsupported queue type"},
		{`PUT queues/%2F/q {"durable": false}`, 400, "inequivalent arg 'durable'"},
		{"PUT queues/%2F/" + long, 400, "255 bytes"},
		{"PUT queues/%2F/%FF", 400, "UTF-8"},
		{"PUT queues/%2F/new " + strings.Repeat(" ", 300_000), 413, "larger than"},
		{"DELETE queues/%2F/q?if-empty=true", 400, "not empty"},
		{"DELETE queues/%2F/new", 404, "no queue 'new'"},
		{`PUT exchanges/%2F/x {"type": "x-random"}`, 400, "x-random"},
		{"POST bindings/%2F/e/missing/q/q", 404, "no exchange 'missing'"},
		{"DELETE bindings/%2F/e/amq.topic/q/q/key", 404, "no such binding"},
		{publish + `{"routing_key": "q"}`, 400, "payload is required"},
		{publish + `{"routing_key": "q", "payload": ""}`, 400, "full"},
		{publish + `{"payload": "` + long + `"}`, 400, "larger than configured max size"},
		{publish + `{"payload": "", "routing_key": "` + long + `"}`, 400, "255 bytes"},
		{publish + `{"payload": "", "properties": {"app_id": "` + long + `"}}`, 400, "app_id"},
		{publish + `{"payload": "", "properties": {"user_id": "other"}}`, 400, "user_id"},
		{publish + `{"payload": "", "properties": {"priority": 256}}`, 400, "properties.priority must be a whole number from 0 to 255"},
		{publish + `{"payload": "", "properties": []}`, 400, "properties must be an object"},
		{publish + `{"payload": {"id": 7}}`, 400, "payload must be a string"},
		{`POST queues/%2F/q/get {"count": 1, "ackmode": "ack_requeue_false", "truncate": 1.5}`, 400, "truncate must be"},
		{`POST calls/peek {"vhost": "/", "queue": "q", "count": "1"}`, 400, "count must be a whole number"},
		{`POST queues/%2F/q/get {"count": 1}`, 400, "ackmode"},
		{`POST calls/peek {"vhost": "/", "queue": "q", "count": 1, "offset": -1}`, 400, "offset"},
		{`POST calls/move {"vhost": "/", "queue": "q", "count": 1}`, 400, "needs a destination"},
		{"POST calls/nothing", 404, "no control call"},
		{`PUT users/u {"password": "p"}`, 400, "tags is required"},
		{`PUT users/u {"password_hash": "!", "tags": ""}`, 400, "not base64"},
		{`PUT permissions/%2F/guest {"configure": "(", "write": "", "read": ""}`, 400, "missing closing )"},
		{"PUT policies/%2F/ha {}", 400, "the body lacks pattern, definition"},
	} {
		b.expect(c.request, c.status, c.reason)
	}
	equal(t, len(b.get("q", "ack_requeue_false", 5)), 1)
}

func TestTheCreatorOfTooManyVirtualHostsIsToldWhy(t *testing.T) {
	t.Parallel()
	b := start(t)
	var vhosts, permissions []string
	for i := range auth.MaxPermissions - 1 {
		vhosts = append(vhosts, fmt.Sprintf(`{"name": "v%d"}`, i))
		permissions = append(permissions, fmt.Sprintf(`{"user": "guest", "vhost": "v%d"}`, i))
	}
	b.do(fmt.Sprintf(`POST definitions {"vhosts": [%s], "permissions": [%s]}`, strings.Join(vhosts, ","), strings.Join(permissions, ",")))
	b.expect("PUT vhosts/more", 400, "user 'guest' would get access")
	b.expect("GET vhosts/more", 404)
}

func TestManyRequestsAtOnceTakeTurns(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/q")
	var requests sync.WaitGroup
	for range 40 {
		requests.Go(func() { b.put("q", strings.Repeat("x", 300_000)) })
	}
	requests.Wait()
	b.expect("GET queues/%2F/q", 200, `"messages":40`)
	contains(t, b.do(`POST calls/peek {"vhost": "/", "queue": "q", "count": 1, "maxBodyBytes": 3}`), `"body":"eHh4","size":300000`)
}

func TestAlarmBlocksPublishingAndFailsHealth(t *testing.T) {
	t.Parallel()
	b := start(t, "--disk-reserve", "1000000GiB")
	b.expect("GET health/checks/alarms", 503, `"resource":"disk"`)
	b.expect(`POST exchanges/%2F/amq.topic/publish {"payload": ""}`, 503, "low on disk")
}

func TestConsoleIsServedUnderAStrictPolicy(t *testing.T) {
	t.Parallel()
	b := start(t)
	for path, kind := range map[string]string{"/": "text/html", "/app.js": "text/javascript"} {
		response, err := http.Get("http://" + b.http + path)
		check(err)
		check(response.Body.Close())
		contains(t, response.Header.Get("Content-Type"), kind)
		contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	}
	b.expect("GET /lib", 404)
	b.expect("GET /console.go", 404)
}

func TestAQueueShowsWhatItsConsumersHoldAndCanTake(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/q")
	b.put("q", "abc", "de")
	channel := b.channel("/")
	check(channel.Qos(1, 0, false))
	deliveries := must(channel.Consume("q", "", false, false, false, false, nil))
	first := <-deliveries
	b.expect("GET queues/%2F/q", 200, `"message_bytes":5,`, `"message_bytes_ready":2,`, `"message_bytes_unacknowledged":3,`, `"consumer_capacity":0,`)
	check(first.Ack(false))
	check((<-deliveries).Ack(false))
	poll.Until(t, "the queue to be idle", func() bool { return strings.Contains(b.do("GET queues/%2F/q"), "idle_since") })
	b.expect("GET queues/%2F/q", 200, `"message_bytes":0,`, `"consumer_capacity":1,`)
}

func TestChannelsAndLoginsAreCounted(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/empty")
	channel := b.channel("/")
	check(channel.Confirm(false))
	publish := func() { must(channel.PublishWithDeferredConfirm("", "nowhere", true, false, amqp.Publishing{})).Wait() }
	publish()
	_, _, err := channel.Get("empty", true)
	check(err)
	b.expect("GET channels", 200, `"confirm":1,`, `"return_unroutable":1,`, `"get_empty":1,`)
	poll.Until(t, "the channel to have a rate", func() bool {
		publish()
		return !strings.Contains(b.do("GET channels"), `"confirm_details":{"rate":0}`)
	})

	_, _ = b.as("guest", "wrong").dial("/")
	attempts := "auth/attempts/" + decode[struct{ Node string }](b.do("GET overview")).Node
	b.expect("GET "+attempts, 200, `{"protocol":"amqp091","auth_attempts":2,"auth_attempts_failed":1,"auth_attempts_succeeded":1}`)
	b.do("DELETE " + attempts)
	b.expect("GET "+attempts, 200, `"amqp091","auth_attempts":0`, `"http","auth_attempts":1`)
}
