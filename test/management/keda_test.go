package management

import (
	"net/url"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
)

// kedaQueue is what KEDA's scaler reads.
type kedaQueue struct {
	Name     string
	Messages int
	Ready    int `json:"messages_ready"`
	Unacked  int `json:"messages_unacknowledged"`
	Stats    struct {
		Publish struct{ Rate float64 } `json:"publish_details"`
		Deliver struct{ Rate float64 } `json:"deliver_get_details"`
	} `json:"message_stats"`
}

func TestKEDA(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/hello%20world", "PUT queues/%2F/a+b", "PUT queues/%2F/a%20b", "PUT queues/%2F/busy")
	b.put("hello world", "1", "2", "3")
	channel := b.channel("/")
	_, _, err := channel.Get("hello world", false)
	check(err)

	ask := func(name string) kedaQueue { return decode[kedaQueue](b.do("GET queues/%2F/" + url.QueryEscape(name))) }
	q := ask("hello world")
	equal(t, []int{q.Messages, q.Ready, q.Unacked}, []int{3, 2, 1})
	equal(t, ask("a+b").Name, "a+b")
	b.expect("GET queues/%2F/missing", 404)

	page := decode[struct {
		Items []kedaQueue
		Pages int `json:"page_count"`
	}](b.do("GET queues/%2F?page=1&use_regex=true&pagination=false&name=" + url.QueryEscape("^(hello .*|busy)$") + "&page_size=100"))
	equal(t, []int{page.Pages, len(page.Items), page.Items[1].Messages}, []int{1, 2, 3})

	must(channel.Consume("busy", "", true, false, false, false, nil))
	poll.Until(t, "rates rise", func() bool {
		check(channel.Publish("", "busy", false, false, amqp.Publishing{}))
		q := ask("busy")
		// The loop publishes at most 50 a second.
		return q.Stats.Publish.Rate > 0 && q.Stats.Publish.Rate < 60 && q.Stats.Deliver.Rate > 0
	})
	contains(t, b.do(`POST calls/history {"vhost": "/", "queue": "busy"}`), `"consumers":1`)
	poll.Until(t, "rates fall", func() bool { return ask("busy").Stats.Publish.Rate == 0 })
}
