package broker

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// available covers a Broker whose pods do not run, and so have no series of their own.
// Prometheus gives the label namespace to the operator's pod, hence the longer name.
var available = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "warren_broker_available", Help: "1 if the Broker serves clients. A suspended one has no series.",
}, []string{"broker_namespace", "broker"})

func recordAvailability(b *v1alpha1.Broker) {
	switch {
	case b.Spec.Suspended || b.DeletionTimestamp != nil:
		available.DeleteLabelValues(b.Namespace, b.Name)
	case b.Available():
		available.WithLabelValues(b.Namespace, b.Name).Set(1)
	default:
		available.WithLabelValues(b.Namespace, b.Name).Set(0)
	}
}
