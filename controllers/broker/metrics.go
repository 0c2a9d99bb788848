package broker

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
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

var (
	backupSuccess = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "warren_backup_last_success_timestamp_seconds", Help: "When the Broker's last scheduled backup finished.",
	}, []string{"broker_namespace", "broker"})
	backupDue = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "warren_backup_due_timestamp_seconds", Help: "The schedule's first time after the last success. A suspended Broker has no series.",
	}, []string{"broker_namespace", "broker"})
)

func recordBackups(b *v1alpha1.Broker) {
	record := b.Status.Backup
	if record == nil || record.Due == nil || b.Spec.Suspended || b.DeletionTimestamp != nil {
		forgetBackups(client.ObjectKeyFromObject(b))
		return
	}
	backupDue.WithLabelValues(b.Namespace, b.Name).Set(float64(record.Due.Unix()))
	if record.LastSuccess != nil {
		backupSuccess.WithLabelValues(b.Namespace, b.Name).Set(float64(record.LastSuccess.Time.Unix()))
	}
}

func forgetBackups(broker types.NamespacedName) {
	backupDue.DeleteLabelValues(broker.Namespace, broker.Name)
	backupSuccess.DeleteLabelValues(broker.Namespace, broker.Name)
}
