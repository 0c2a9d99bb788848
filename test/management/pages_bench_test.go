package management

import (
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// BenchmarkConsolePages makes the requests of each of the console's pages, with 100,000 queues and 10,000 connections.
// cpu-ms/op is the broker's CPU time for one page, less what it uses anyway. Unlike ns/op, it holds on a busy machine.
func BenchmarkConsolePages(b *testing.B) {
	const queues, connections = 100_000, 10_000
	broker := start(b, "--memory-limit", "4GiB")
	broker.addQueues(queues)
	for i := range connections {
		connection := must(amqp.DialConfig("amqp://guest:guest@"+broker.amqp, amqp.Config{
			Heartbeat: time.Hour, Properties: amqp.Table{"connection_name": fmt.Sprint("worker-", i), "product": "benchmark"},
		}))
		// Half of them share one queue.
		must(must(connection.Channel()).Consume(fmt.Sprintf("q%05d", i%2*i), "", false, false, false, false, nil))
	}
	const page, card = "page=1&page_size=50&", "page=1&page_size=10&"
	const byUnacked = "sort=messages_unacknowledged&sort_reverse=true"
	connection := "GET connections/" + url.PathEscape(decode[struct{ Items []struct{ Name string } }](broker.do("GET connections?" + page)).Items[0].Name)
	const names, picture = "GET vhosts?columns=name", `POST calls/topology {"vhost": "/", "limit": 120`

	cpu := func() float64 {
		// A scrape of so many queues would cost more than the pages. Linux counts in hundredths of a second.
		fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", broker.process.PID())))))
		return float64(must(strconv.Atoi(fields[13]))+must(strconv.Atoi(fields[14]))) / 100
	}
	for _, p := range []struct {
		name     string
		requests []string
	}{
		{"overview", []string{"POST calls/overview", "POST calls/history", `POST calls/diagnose {"limit": 6}`}},
		{"queues", []string{names, "GET queues?" + page + "sort=name"}},
		{"queues-last-page", []string{names, "GET queues?page=2000&page_size=50&sort=name"}},
		{"queues-by-state", []string{names, "GET queues?" + page + "sort=diagnosis.severity&sort_reverse=true"}},
		{"queues-by-vhost", []string{names, "GET queues?" + page + "sort=vhost"}},
		{"queues-search", []string{names, "GET queues?" + page + "sort=name&search=777"}},
		{"queue", []string{
			"GET queues/%2F/q00000?without-consumers=true", `POST calls/history {"vhost": "/", "queue": "q00000"}`, `POST calls/find {"vhost": "/", "queue": "q00000", "count": 10}`,
			"GET queues/%2F/q00000/consumers?" + card + byUnacked, "GET queues/%2F/q00000/bindings?" + card,
		}},
		{"exchange", []string{"GET exchanges/%2F/amq.topic", "GET exchanges/%2F/amq.topic/bindings/source?" + card}},
		{"topology", []string{names, picture + "}"}},
		{"topology-focus", []string{names, picture + `, "search": "777"}`}},
		{"topology-trace", []string{names, `POST calls/route {"vhost": "/", "exchange": "amq.topic", "routingKey": "a.7", "limit": 1000}`, picture + "}"}},
		{"connections", []string{names, "GET connections?" + page + "sort=name"}},
		{"connection", []string{connection, connection + "/channels?" + card, connection + "/consumers?" + card}},
		{"channels", []string{names, "GET channels?" + page + byUnacked}},
		{"vhosts", []string{"GET vhosts?" + page + "sort=name"}},
	} {
		b.Run(p.name, func(b *testing.B) {
			before := cpu()
			for b.Loop() {
				broker.do(p.requests...)
			}
			busy := cpu()
			time.Sleep(b.Elapsed())
			b.ReportMetric(1000*((busy-before)-(cpu()-busy))/float64(b.N), "cpu-ms/op")
		})
	}
}
