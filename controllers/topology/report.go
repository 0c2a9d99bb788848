package topology

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/topology"
)

// This file words the parts of a broker's report that several kinds show in their status.

func effectiveSettings(effective *control.Effective) (settings []v1alpha1.EffectiveSetting) {
	if effective == nil {
		return nil
	}
	for _, reported := range effective.Settings {
		setting := v1alpha1.EffectiveSetting{Name: reported.Key, Value: reported.Value}
		switch reported.Source {
		case topology.FromManifest, topology.FromArgument:
			setting.Source = v1alpha1.SourceManifest
		case topology.FromPolicy:
			setting.Source, setting.Policy = v1alpha1.SourcePolicy, effective.Policy
		case topology.FromOperatorPolicy:
			setting.Source, setting.Policy = v1alpha1.SourceEnforcedPolicy, effective.OperatorPolicy
		default:
			setting.Source = v1alpha1.SourceDefault
		}
		settings = append(settings, setting)
	}
	return settings
}

// statusTime gives Unix milliseconds as the API server keeps them, in whole seconds, so that they compare equal when read back.
func statusTime(unixMilli int64) *metav1.Time {
	if unixMilli == 0 {
		return nil
	}
	return new(metav1.Unix(unixMilli/1000, 0))
}

// usage leaves out what has no limit, so that it costs no writes.
func usage(quota *control.Quota) (usage []v1alpha1.Usage) {
	for _, limit := range quota.InForce() {
		usage = append(usage, v1alpha1.Usage{Name: limit.Name, Used: limit.Used, Limit: limit.Limit})
	}
	return usage
}

// tenantUsage is that of the tenant of a virtual host or of a subscriber's queue.
func tenantUsage(at site, object links.Object) []v1alpha1.Usage {
	if object.Tenant() == "" {
		return nil
	}
	tenant, _ := at.Lookup(tenantID(object.Tenant()))
	return usage(tenant.Quota)
}

// warnWhile gives a resource a condition for as long as something is wrong. Each new
// message is a Warning event, so the message must hold no count.
func warnWhile(wrong bool, resource resource, kind, message string) {
	conditions := &resource.CommonStatus().Conditions
	if wrong {
		meta.SetStatusCondition(conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind, Message: message})
	} else {
		meta.RemoveStatusCondition(conditions, kind)
	}
}

func warnOfDamage(resource resource, counts *control.Counts) {
	warnWhile(counts != nil && counts.Damaged > 0, resource, v1alpha1.ConditionDamaged,
		"Messages cannot be read from the broker's disk, and were set aside. The others are delivered as usual. The broker's log names the file.")
}
