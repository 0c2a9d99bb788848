package management

import (
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

// These cover what the console asks of the API beyond RabbitMQ's.

func TestAUserIsChangedOnlyAsItWasSeen(t *testing.T) {
	t.Parallel()
	b, _ := startOperated(t)
	put := func(header, value, tags string) int {
		status, _ := b.send(`PUT users/ann {"tags": "`+tags+`"}`, func(r *http.Request) { r.Header.Set(header, value) })
		return status
	}
	revision := func() string { return decode[struct{ Revision string }](b.do("GET users/ann")).Revision }

	equal(t, put("If-None-Match", "*", "administrator"), http.StatusCreated)
	equal(t, put("If-None-Match", "*", ""), http.StatusPreconditionFailed)
	seen := revision()
	equal(t, put("If-Match", seen, "management"), http.StatusNoContent)
	equal(t, put("If-Match", seen, "administrator"), http.StatusPreconditionFailed)
	seen = revision()
	b.do("DELETE users/ann")
	equal(t, put("If-Match", seen, "management"), http.StatusPreconditionFailed)

	equal(t, b.do("GET users"), "[]")
	b.expect("GET users?with-default=true", http.StatusOK, `"name":"admin"`, `"default":true`)
}

func TestNoMoreIsDeletedThanWasAgreed(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/q {}")
	b.put("q", "1", "2")
	b.expect(`POST calls/purge {"vhost": "/", "queue": "q", "atMost": 1}`, http.StatusBadRequest, "now has 2 messages")
	b.expect("DELETE queues/%2F/q?at-most=1", http.StatusBadRequest, "now has 2 messages")
	b.expect(`POST calls/purge {"vhost": "/", "queue": "q", "atMost": 2}`, http.StatusOK, `"purged":2`)
	b.do("DELETE queues/%2F/q?at-most=0")
}

func TestAPurgeTakesNoMessageThatArrivesWhileItIsChecked(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/q {}")
	channel := b.channel("/")
	for range 200 {
		for range 20 {
			check(channel.Publish("", "q", false, false, amqp.Publishing{}))
		}
		// The publishes race with the purge, which may take none of them.
		if status, body := b.send(`POST calls/purge {"vhost": "/", "queue": "q", "atMost": 0}`); status == http.StatusOK {
			contains(t, body, `"purged":0`)
		}
		equal(t, must(channel.QueuePurge("q", false)), 20)
	}
}

func TestQueuesAreSortedWithTiesInOrderOfName(t *testing.T) {
	t.Parallel()
	b := start(t)
	for _, name := range []string{"d", "b", "e", "a", "c"} {
		b.do("PUT queues/%2F/" + name + " {}")
	}
	b.put("e", "1")
	b.put("c", "1")
	for query, want := range map[string]string{
		"sort=name": "abcde", "sort=name&sort_reverse=true": "edcba", "sort=vhost": "abcde", "sort=messages": "abdce",
		"sort=messages&sort_reverse=true": "ceabd", "sort=messages_ready&page_size=2&page=2": "dc", "sort=durable": "abcde",
	} {
		var got string
		for _, q := range decode[struct{ Items []map[string]any }](b.do("GET queues?" + query + "&page=1")).Items {
			got += q["name"].(string)
			_, hasAge := q["oldest_message_at"]
			equal(t, hasAge, q["messages"] == 1.0)
		}
		equal(t, query+" "+got, query+" "+want)
	}
}

func TestTypedHeadersKeepTheirTypes(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/q {}", `POST bindings/%2F/e/amq.headers/q/q {"arguments": "v=2.0, raw=0xff"}`)
	b.expect("GET queues/%2F/q/bindings?search=RAW+headers", http.StatusOK, `"arguments_literal":"raw=0xff, v=2.0"`)
	publish := func(headers string) string {
		return `POST calls/publish {"vhost": "/", "exchange": "amq.headers", "properties": {"priority": 3, "headers": "` + headers + `"}}`
	}
	b.expect(publish("v=2, raw=0xff"), http.StatusOK, `"routed":false`)
	b.expect(publish("v=[2"), http.StatusBadRequest, `"reason":"a closing ] is missing"`)
	b.expect(publish("v=2.0, raw=0xff"), http.StatusOK, `"routed":true`)
	equal(t, decode[control.Peeked](b.do(`POST calls/peek {"vhost": "/", "queue": "q", "count": 1}`)).Messages[0].Fields, control.MessageFields{
		Properties: []control.Field{{Name: "priority", Type: "unsignedbyte", Literal: "3"}},
		Headers:    []control.Field{{Name: "v", Type: "double", Literal: "2.0"}, {Name: "raw", Type: "binary", Literal: "0xff"}},
	})
}

func TestAFocusKeepsWhatFeedsAnObjectAndWhatItFeeds(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT exchanges/%2F/in {}", "PUT exchanges/%2F/middle {}", "PUT exchanges/%2F/dlx {}", "PUT queues/%2F/sibling {}", "PUT queues/%2F/dead {}",
		`PUT queues/%2F/jobs {"arguments": {"x-dead-letter-exchange": "dlx"}}`, "POST bindings/%2F/e/in/e/middle {}",
		"POST bindings/%2F/e/middle/q/jobs {}", "POST bindings/%2F/e/middle/q/sibling {}", "POST bindings/%2F/e/dlx/q/dead {}")
	for _, search := range []string{"JOBS", "dead"} {
		topology := decode[control.Topology](b.do(`POST calls/topology {"vhost": "/", "search": "` + search + `"}`))
		var names []string
		for _, x := range topology.Exchanges {
			names = append(names, x.Name)
		}
		for _, q := range topology.Queues {
			names = append(names, q.Name)
		}
		equal(t, names, []string{"dlx", "in", "middle", "dead", "jobs"})
	}
}
