package children

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// A broker stops at a flag that it does not know, and what an image knows shows only once it runs.
// So a setting is a flag only if the first release had it. Later ones go in the environment.

const environmentPrefix = "WARREN_"

// settingFlags are the settings that every release knows.
// The schema admits only sizes and durations that parse, so parsing fails only for one that is unset.
func settingFlags(settings v1alpha1.BrokerSettings) (flags []string) {
	if bytes, err := settings.MaxMessageSize.Bytes(); err == nil {
		flags = append(flags, fmt.Sprintf("--max-message-size=%d", bytes))
	}
	if settings.LogLevel != "" {
		flags = append(flags, "--log-level="+settings.LogLevel)
	}
	return flags
}

// Environment holds the settings that the first release ignores.
func Environment(b *v1alpha1.Broker) (environment []corev1.EnvVar) {
	set := func(name string, value any) {
		environment = append(environment, corev1.EnvVar{Name: environmentPrefix + name, Value: fmt.Sprint(value)})
	}
	if b.Spec.AllowedNamespaces != nil {
		set("PRIVATE_METRICS", true)
	}
	if networks := b.Spec.Service.ProxyProtocolFrom; len(networks) > 0 {
		set("PROXY_PROTOCOL_FROM", strings.Join(networks, ","))
	}
	settings := b.Spec.Settings
	if milliseconds, err := settings.ConsumerTimeout.Milliseconds(); err == nil {
		set("CONSUMER_TIMEOUT", time.Duration(milliseconds)*time.Millisecond)
	}
	if settings.DefaultQueueType != "" {
		set("DEFAULT_QUEUE_TYPE", settings.DefaultQueueType)
	}
	if settings.QueueMetrics != 0 {
		set("QUEUE_METRICS", settings.QueueMetrics)
	}
	return environment
}

// EnvironmentOf returns the Environment that a template was built with.
func EnvironmentOf(template *corev1.PodTemplateSpec) []corev1.EnvVar {
	return slices.DeleteFunc(slices.Clone(brokerContainer(template).Env), func(variable corev1.EnvVar) bool {
		return !strings.HasPrefix(variable.Name, environmentPrefix)
	})
}

// ImageOf returns the broker's image in a template.
func ImageOf(template *corev1.PodTemplateSpec) string { return brokerContainer(template).Image }

func brokerContainer(template *corev1.PodTemplateSpec) corev1.Container {
	for _, container := range template.Spec.Containers {
		if container.Name == Container {
			return container
		}
	}
	return corev1.Container{}
}
