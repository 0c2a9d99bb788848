package management

import (
	"regexp"
	"strconv"
	"testing"
	"time"
)

var cpuSeconds = regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)`)

// BenchmarkWith10000Queues times what a page of the console, or Prometheus, asks
// for each time. It also reports the share of one core that the broker gives to
// that, at the rate that they ask.
func BenchmarkWith10000Queues(b *testing.B) {
	broker := start(b)
	broker.addQueues(10_000)
	cpu := func() float64 { return must(strconv.ParseFloat(cpuSeconds.FindStringSubmatch(broker.scrape())[1], 64)) }
	const console, retrace, prometheus = 2 * time.Second, 10 * time.Second, 15 * time.Second
	for _, c := range []struct {
		name     string
		every    time.Duration
		requests []string
	}{
		{"first-page", console, []string{"GET queues?page=1&page_size=50&sort=name"}},
		{"last-page", console, []string{"GET queues?page=200&page_size=50&sort=name"}},
		{"search", console, []string{"GET queues?page=1&page_size=50&name=777"}},
		{"overview", console, []string{"POST calls/overview", "POST calls/history", "GET queues?page=1&page_size=6&sort=messages&sort_reverse=true"}},
		{"topology", console, []string{`POST calls/topology {"vhost": "/", "limit": 120}`}},
		{"route", retrace, []string{`POST calls/route {"vhost": "/", "exchange": "amq.topic", "routingKey": "a.7"}`}},
		{"scrape", prometheus, []string{"GET /metrics"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			before := cpu()
			for b.Loop() {
				broker.do(c.requests...)
			}
			b.ReportMetric(100*(cpu()-before)/float64(b.N)/c.every.Seconds(), "%core")
		})
	}
}
