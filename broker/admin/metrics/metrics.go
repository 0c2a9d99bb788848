// Package metrics serves a node's figures to Prometheus. They are read at each
// scrape from counters that exist anyway, so they cost a message nothing.
package metrics

import (
	"cmp"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/warren-mq/warren/broker/admin/manage"
)

// Path is where metrics are served.
const Path = "/metrics"

// Node is what one node knows at the moment of a scrape.
type Node struct {
	Version            string
	Term, Commit       uint64
	FeatureLevel       uint32
	HasLeader          bool
	DiskFree, DiskSize int64
	// StoreBytes is the log's size on disk, of which LiveBytes are still needed.
	StoreBytes, LiveBytes int64
	DamagedSegments       int
	// MaxQueues is how many queues have series of their own. Zero picks the default.
	MaxQueues int
	// Manager is nil unless the node leads.
	Manager *manage.Manager
}

// Handler serves what observe returns. It takes no memory until the first scrape.
func Handler(observe func() Node) http.Handler { return serve(collector{observe, true}) }

// PublicHandler is Handler without the series that name a virtual host, queue or user.
func PublicHandler(observe func() Node) http.Handler { return serve(collector{observe, false}) }

func serve(c collector) http.Handler {
	handler := sync.OnceValue(func() http.Handler {
		registry := prometheus.NewRegistry()
		registry.MustRegister(c, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) })
}

type collector struct {
	observe func() Node
	// names allows the series that name what belongs to a tenant.
	names bool
}

// Describe promises nothing, since the series depend on who leads.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s, node := scrape(out), c.observe()
	s.gauge("build_info", "The version of the broker, as a label.", "version")(1, node.Version)
	s.gauge("raft_leader", "1 if this node leads.")(oneIf(node.Manager != nil))
	s.gauge("raft_has_leader", "1 if this node knows of a leader.")(oneIf(node.HasLeader))
	s.gauge("raft_term", "The Raft term, which rises with each election.")(int64(node.Term))
	s.gauge("raft_commit_index", "The last committed log entry.")(int64(node.Commit))
	s.gauge("feature_level", "The feature level that the log has reached.")(int64(node.FeatureLevel))
	s.gauge("disk_free_bytes", "Free space on the data volume.")(node.DiskFree)
	s.gauge("disk_size_bytes", "The size of the data volume.")(node.DiskSize)
	s.gauge("store_bytes", "The size of the log on disk.")(node.StoreBytes)
	s.gauge("store_live_bytes", "The part of the log that is still needed.")(node.LiveBytes)
	s.gauge("store_damaged_segments", "Data files in which damage has been found.")(int64(node.DamagedSegments))
	if node.Manager != nil {
		figures := node.Manager.Figures()
		s.broker(figures)
		queues := s.objects(figures, cmp.Or(node.MaxQueues, MaxQueues))
		if c.names {
			s.queues(queues)
			s.streams(queues)
			s.outlooks(queues)
			s.unroutable(figures)
			s.vhosts(figures.VHosts)
			s.limits(figures)
		}
	}
}

type scrape chan<- prometheus.Metric

// family adds one series of a metric.
type family func(value int64, labelValues ...string)

func (s scrape) gauge(name, help string, labels ...string) family {
	return s.family(prometheus.GaugeValue, name, help, labels)
}

func (s scrape) counter(name, help string, labels ...string) family {
	return s.family(prometheus.CounterValue, name+"_total", help, labels)
}

func (s scrape) family(kind prometheus.ValueType, name, help string, labels []string) family {
	description := prometheus.NewDesc("warren_"+name, help, labels, nil)
	return func(value int64, labelValues ...string) {
		metric, err := prometheus.NewConstMetric(description, kind, float64(value), labelValues...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(description, err)
		}
		s <- metric
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
