package status

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/warren-mq/warren/api/v1alpha1"
)

const (
	// reasonPending stands for a generation that no reconcile has reported on.
	reasonPending = "Pending"
	// scrapeTimeout bounds the wait for a cache that is still filling.
	scrapeTimeout = 5 * time.Second
)

// Prometheus gives the label namespace to the operator's pod, hence the longer name.
var resourceReady = prometheus.NewDesc("warren_resource_ready",
	"1 if the resource is Ready for its latest generation. The reason is that condition's.",
	[]string{"kind", "resource_namespace", "name", "reason"}, nil)

// Readiness exports the Ready condition of every resource. It reads the cache at each scrape, so no series outlives its resource.
type Readiness struct {
	cache  client.Reader
	scheme *runtime.Scheme
}

// NewReadiness covers every kind of Warren's that the scheme knows.
func NewReadiness(cache client.Reader, scheme *runtime.Scheme) *Readiness {
	return &Readiness{cache, scheme}
}

// Start exports the series for as long as this operator leads, so that a standby does not repeat them.
func (r *Readiness) Start(ctx context.Context) error {
	if err := metrics.Registry.Register(r); err != nil {
		return err
	}
	defer metrics.Registry.Unregister(r)
	<-ctx.Done()
	return nil
}

// Describe implements prometheus.Collector.
func (r *Readiness) Describe(out chan<- *prometheus.Desc) { out <- resourceReady }

// Collect implements prometheus.Collector.
func (r *Readiness) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	for name := range r.scheme.KnownTypes(v1alpha1.GroupVersion) {
		if kind, isList := strings.CutSuffix(name, "List"); isList {
			if err := r.collectKind(ctx, kind, out); err != nil {
				log.FromContext(ctx).Error(err, "listing resources for their metrics failed", "kind", kind)
			}
		}
	}
}

func (r *Readiness) collectKind(ctx context.Context, kind string, out chan<- prometheus.Metric) error {
	list, err := r.scheme.New(v1alpha1.GroupVersion.WithKind(kind + "List"))
	if err != nil {
		return err
	}
	if err := r.cache.List(ctx, list.(client.ObjectList), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		resource := item.(Object)
		value, reason := readinessOf(resource)
		out <- prometheus.MustNewConstMetric(resourceReady, prometheus.GaugeValue, value, kind, resource.GetNamespace(), resource.GetName(), reason)
		return nil
	})
}

func readinessOf(resource Object) (value float64, reason string) {
	status := resource.CommonStatus()
	switch ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); {
	case ready == nil || status.ObservedGeneration != resource.GetGeneration():
		return 0, reasonPending
	case ready.Status == metav1.ConditionTrue:
		return 1, ready.Reason
	default:
		return 0, ready.Reason
	}
}
