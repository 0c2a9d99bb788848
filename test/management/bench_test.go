package management

import (
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/warren-mq/warren/hack/bench/light"
	"github.com/warren-mq/warren/hack/bench/load"
)

// watchers are what the console's pages and Prometheus ask for, and how often.
var watchers = []struct {
	name     string
	every    time.Duration
	requests []string
}{
	{"first-page", 2 * time.Second, []string{"GET queues?page=1&page_size=50&sort=name"}},
	{"last-page", 2 * time.Second, []string{"GET queues?page=200&page_size=50&sort=name"}},
	{"search", 2 * time.Second, []string{"GET queues?page=1&page_size=50&name=777"}},
	{"overview", 2 * time.Second, []string{"POST calls/overview", "POST calls/history", "GET queues?page=1&page_size=6&sort=messages&sort_reverse=true"}},
	{"topology", 2 * time.Second, []string{`POST calls/topology {"vhost": "/", "limit": 120}`}},
	{"focus", 6 * time.Second, []string{`POST calls/topology {"vhost": "/", "limit": 120, "search": "777"}`}},
	{"route", 10 * time.Second, []string{`POST calls/route {"vhost": "/", "exchange": "amq.topic", "routingKey": "a.7"}`}},
	{"scrape", 15 * time.Second, []string{"GET /metrics"}},
}

var cpuSeconds = regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)`)

// BenchmarkWith10000Queues times each watcher's requests. It also reports the
// share of one core that the broker gives to them, at the pace that they come.
func BenchmarkWith10000Queues(b *testing.B) {
	broker := start(b)
	broker.addQueues(10_000)
	cpu := func() float64 { return must(strconv.ParseFloat(cpuSeconds.FindStringSubmatch(broker.scrape())[1], 64)) }
	for _, w := range watchers {
		b.Run(w.name, func(b *testing.B) {
			before := cpu()
			for b.Loop() {
				broker.do(w.requests...)
			}
			b.ReportMetric(100*(cpu()-before)/float64(b.N)/w.every.Seconds(), "%core")
		})
	}
}

// BenchmarkCostToPublishers reports the share of a flat-out flow that each
// watcher costs, with 10,000 queues. At the real pace that is below the noise,
// so it asks without a pause, in alternate slices of time, and scales the loss down.
func BenchmarkCostToPublishers(b *testing.B) {
	broker := start(b)
	broker.addQueues(10_000)
	endpoint := light.Endpoint{URL: "amqp://guest:guest@" + broker.amqp}
	flow := load.NewSession(b.Context(), must(load.Declare(b.Context(), endpoint, load.Shape{})))
	defer flow.Close()
	check(flow.Consume(endpoint))
	check(flow.Publish(endpoint))

	type tally struct{ messages, seconds, rounds float64 }
	slice := func(sum *tally, round func()) {
		began, before := time.Now(), flow.Delivered()
		for ; time.Since(began) < 100*time.Millisecond; sum.rounds++ {
			round()
		}
		sum.messages, sum.seconds = sum.messages+float64(flow.Delivered()-before), sum.seconds+time.Since(began).Seconds()
	}
	for _, w := range watchers {
		b.Run(w.name, func(b *testing.B) {
			var alone, watched tally
			for b.Loop() {
				slice(&alone, func() { time.Sleep(100 * time.Millisecond) })
				slice(&watched, func() { broker.do(w.requests...) })
			}
			secondsLost := watched.seconds - watched.messages/(alone.messages/alone.seconds)
			b.ReportMetric(100*secondsLost/watched.rounds/w.every.Seconds(), "%lost")
			b.ReportMetric(0, "ns/op")
		})
	}
	check(flow.Finish())
}
