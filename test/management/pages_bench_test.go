package management

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/testcluster"
)

// BenchmarkConsolePages makes the requests of each of the console's pages, with 100,000 queues and
// 10,000 connections. Every queue holds a message, so none can be passed over. In a group, the pages are asked of a follower.
// cpu-ms/op is the members' CPU time for one page, less what they use anyway. Unlike ns/op, it holds on a busy machine.
func BenchmarkConsolePages(b *testing.B) {
	for _, size := range []int{1, 3} {
		b.Run(fmt.Sprint("members=", size), func(b *testing.B) {
			group := testcluster.Start(b, testcluster.Options{Size: size, Direct: true, Flags: []string{"--memory-limit", "4GiB"}})
			asked := group.Leader()
			if size > 1 {
				asked = group.Follower()
			}
			broker := guest(b, asked.Endpoints).as(testcluster.Username, testcluster.Password)
			crowd(broker, group.Members)
			loadPages(b, broker, group.Members)
		})
	}
}

func crowd(broker client, members []*testcluster.Node) {
	const queues, connections = 100_000, 10_000
	broker.addQueues(queues)
	publisher := broker.channel("/")
	check(publisher.Confirm(false))
	var last *amqp.DeferredConfirmation
	// Messages do not come in the order that queues were made, so they lie all over the memory.
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(queues) {
		last = must(publisher.PublishWithDeferredConfirm("", fmt.Sprintf("q%05d", i), false, false, amqp.Publishing{Body: []byte("waiting")}))
	}
	last.Wait()
	for i := range connections {
		connection := must(amqp.DialConfig("amqp://"+members[i%len(members)].AMQP, amqp.Config{
			SASL:      []amqp.Authentication{&amqp.PlainAuth{Username: broker.user, Password: broker.password}},
			Heartbeat: time.Hour, Properties: amqp.Table{"connection_name": fmt.Sprint("worker-", i), "product": "benchmark"},
		}))
		// Half of them share one queue.
		must(must(connection.Channel()).Consume(fmt.Sprintf("q%05d", i%2*i), "", false, false, false, false, nil))
	}
}

// loadPage makes a page's requests at the same time, as the console does. Only the topology needs one answer before it asks for the next.
func loadPage(broker client, page string, requests []string) {
	if strings.HasPrefix(page, "topology") {
		broker.do(requests...)
		return
	}
	var all sync.WaitGroup
	for _, request := range requests {
		all.Go(func() { broker.expect(request, http.StatusOK) })
	}
	all.Wait()
}

func cpuSecondsOf(members []*testcluster.Node) (seconds float64) {
	for _, member := range members {
		// A scrape of so many queues would cost more than the pages. Linux counts in hundredths of a second.
		fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", member.PID())))))
		seconds += float64(must(strconv.Atoi(fields[13]))+must(strconv.Atoi(fields[14]))) / 100
	}
	return seconds
}

func loadPages(b *testing.B, broker client, members []*testcluster.Node) {
	const page, card = "page=1&page_size=50&", "page=1&page_size=10&"
	const byUnacked = "sort=messages_unacknowledged&sort_reverse=true"
	connection := "GET connections/" + url.PathEscape(decode[struct{ Items []struct{ Name string } }](broker.do("GET connections?" + page)).Items[0].Name)
	const names, picture = "GET vhosts?columns=name", `POST calls/topology {"vhost": "/", "limit": 120`

	for _, p := range []struct {
		name     string
		requests []string
	}{
		{"overview", []string{"POST calls/overview", "POST calls/history", `POST calls/diagnose {"limit": 6}`}},
		{"queues", []string{names, "GET queues?" + page + "sort=name"}},
		{"queues-last-page", []string{names, "GET queues?page=2000&page_size=50&sort=name"}},
		{"queues-by-state", []string{names, "GET queues?" + page + "sort=diagnosis.severity&sort_reverse=true"}},
		{"queues-by-vhost", []string{names, "GET queues?" + page + "sort=vhost"}},
		{"queues-by-age", []string{names, "GET queues?" + page + "sort=oldest_message_age&sort_reverse=true"}},
		{"queues-reversed", []string{names, "GET queues?" + page + "sort=name&sort_reverse=true"}},
		{"queues-search", []string{names, "GET queues?" + page + "sort=name&search=777"}},
		{"queue", []string{
			"GET queues/%2F/q00000?without-consumers=true", `POST calls/history {"vhost": "/", "queue": "q00000"}`, `POST calls/find {"vhost": "/", "queue": "q00000", "count": 10}`,
			"GET queues/%2F/q00000/consumers?" + card + byUnacked, "GET queues/%2F/q00000/bindings?" + card,
		}},
		{"exchange", []string{"GET exchanges/%2F/amq.topic", `POST calls/unroutable {"vhost": "/", "exchange": "amq.topic"}`, "GET exchanges/%2F/amq.topic/bindings/source?" + card}},
		{"exchanges", []string{names, "GET exchanges?" + page + "sort=name"}},
		{"topology", []string{names, picture + "}"}},
		{"topology-focus", []string{names, picture + `, "search": "777"}`}},
		{"topology-focus-on-all", []string{names, picture + `, "search": "q"}`}},
		{"topology-trace", []string{names, `POST calls/route {"vhost": "/", "exchange": "amq.topic", "routingKey": "a.7", "limit": 1000}`, picture + "}"}},
		{"connections", []string{names, "GET connections?" + page + "sort=name"}},
		{"connection", []string{connection, connection + "/channels?" + card, connection + "/consumers?" + card}},
		{"channels", []string{names, "GET channels?" + page + byUnacked}},
		{"limits", []string{"GET vhost-limits", "GET user-limits", "GET tenant-limits"}},
		{"policies", []string{names, "GET policies", "GET operator-policies", "GET all-vhost-policies"}},
		{"vhosts", []string{"GET vhosts?" + page + "sort=name"}},
	} {
		b.Run(p.name, func(b *testing.B) {
			var slowest time.Duration
			before := cpuSecondsOf(members)
			for b.Loop() {
				began := time.Now()
				loadPage(broker, p.name, p.requests)
				slowest = max(slowest, time.Since(began))
			}
			busy := cpuSecondsOf(members)
			time.Sleep(b.Elapsed())
			b.ReportMetric(1000*((busy-before)-(cpuSecondsOf(members)-busy))/float64(b.N), "cpu-ms/op")
			b.ReportMetric(float64(slowest.Milliseconds()), "slowest-ms")
		})
	}
}
