package topology_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
)

func (s *space) expectRefusal(name, fields, field string) {
	s.Helper()
	if err := s.tryApply(name, fields, client.DryRunAll); err == nil || !strings.Contains(err.Error(), field) || strings.Contains(err.Error(), "^") {
		s.Errorf("%s {%.60s}: got %v, want a refusal that names %s and quotes no regular expression", name, fields, err, field)
	}
}

func TestInvalidManifestsAreRefusedByField(t *testing.T) {
	t.Parallel()
	s := newSpace(t)
	long := strings.Repeat("订", 86)
	for _, c := range [][3]string{
		{"Queue/q", "brokerRef: {}", "spec.brokerRef.name"},
		{"Queue/q", "brokerRef: {name: a/b}", "spec.brokerRef.name"},
		{"Queue/q", "brokerRef: {name: a, namespace: a.b}", "spec.brokerRef.namespace"},
		{"Queue/q", "vhost: ''", "spec.vhost"},
		{"Queue/q", "name: " + long, "spec.name"},
		{"Queue/q", "name: amq.mine", "spec.name"},
		{"Queue/amq.mine", "", "spec.name"},
		{"Queue/q", "autoDelete: true", "spec.autoDelete"},
		{"Queue/q", "type: stack", "spec.type"},
		{"Queue/q", "type: stream, durable: false", "spec.durable"},
		{"Queue/q", "type: stream, maxBytes: 1Gi", "spec.maxBytes"},
		{"Queue/q", "type: stream, overflow: drop-head", "spec.overflow"},
		{"Queue/q", "type: stream, retention: {maxAge: 500ms}", "spec.retention.maxAge"},
		{"Queue/q", "retention: {maxAge: 7d}", "spec.retention"},
		{"Policy/p", "retention: {maxAge: 7d}", "spec.retention"},
		{"Queue/q", "type: quorum, durable: false", "spec.durable"},
		{"Queue/q", "messageTTL: 5000", "spec.messageTTL"},
		{"Queue/q", "messageTTL: ''", "spec.messageTTL"},
		{"Queue/q", "messageTTL: 1 week", "spec.messageTTL"},
		{"Queue/q", "messageTTL: 1.5h", "must be a duration such as 7d"},
		{"Queue/q", "retry: {minDelay: 5sec}", "must be a duration such as 7d"},
		{"Queue/q", "messageTTL: -1s", "spec.messageTTL"},
		{"Queue/q", "messageTTL: 99999999999999999999h", "spec.messageTTL"},
		{"Queue/q", "messageTTL: 3650d1s", "at most 3650d"},
		{"Queue/q", "retry: {minDelay: 87601h}", "spec.retry.minDelay"},
		{"Queue/q", "maxLength: -1", "spec.maxLength"},
		{"Queue/q", "maxLength: 1e30", "spec.maxLength"},
		{"Queue/q", "maxBytes: -1", "spec.maxBytes"},
		{"Queue/q", "maxBytes: 100m", "spec.maxBytes"},
		{"Queue/q", "maxBytes: '1e999999999'", "spec.maxBytes"},
		{"Queue/q", "maxBytes: 1.5", "spec.maxBytes"},
		{"Queue/q", "overflow: reject-publish-dlx", "spec.overflow"},
		{"Queue/q", "deadLetter: {routingKey: a}", "spec.deadLetter.exchange"},
		{"Queue/q", "deliveryLimit: 3000000000", "spec.deliveryLimit"},
		{"Queue/q", "retry: {minDelay: 0s}", "spec.retry.minDelay"},
		{"Queue/q", "retry: {minDelay: 1d, maxDelay: 23h59m59s999ms}", "spec.retry.maxDelay"},
		{"Queue/q", "retry: {minDelay: 1s, maxDelay: soon}", "must be a duration such as 7d"},
		{"Queue/q", "deduplicationWindow: 0ms", "spec.deduplicationWindow"},
		{"Queue/q", "maxPriority: 256", "spec.maxPriority"},
		{"Queue/q", "arguments: [a]", "spec.arguments"},
		{"Queue/q", "deletionPolicy: Never", "spec.deletionPolicy"},
		{"Queue/q", "retry: {minDelay: 1s, multiplier: 2}", "spec.retry.maxDelay"},
		{"Queue/q", "retry: {minDelay: 1s, maxDelay: 1m, multiplier: 0.5}", "spec.retry.multiplier"},
		{"Queue/q", "retry: {minDelay: 1s, jitter: 101%}", "spec.retry.jitter"},
		{"Queue/q", "groupBy: customer", "must be routingKey or header:NAME"},
		{"Queue/q", `groupBy: "header: customer"`, "must be routingKey or header:NAME"},
		{"Queue/q", "consumerTimeout: 0s", "spec.consumerTimeout"},
		{"Policy/p", "pattern: a", "must set something"},
		{"Policy/p", "maxLength: 1, vhost: a, allVirtualHosts: true", "spec.vhost"},
		{"Policy/p", "maxLength: 1, applyTo: bindings", "spec.applyTo"},
		{"Policy/p", "maxLength: 1, priority: 2147483648", "spec.priority"},
		{"Policy/p", "alternateExchange: x", "spec.alternateExchange"},
		{"Policy/p", "expires: 0s", "spec.expires"},
		{"VirtualHost/v", "limits: {queues: -1}", "spec.limits.queues"},
		{"VirtualHost/v", "limits: {storage: lots}", "spec.limits.storage"},
		{"VirtualHost/v", "sharedWith: [{namespaceSelector: {}}]", "spec.sharedWith[0].exchanges"},
		{"VirtualHost/v", "sharedWith: [{namespaceSelector: {}, access: Full, exchanges: [a]}]", "spec.sharedWith[0].exchanges"},
		{"VirtualHost/v", "sharedWith: [{exchanges: [a]}]", "spec.sharedWith[0].namespaceSelector"},
		{"User/u", "limits: {channels: 3000000000}", "spec.limits.channels"},
		{"User/u", "permissions: [{topics: [{exchange: a}, {exchange: a}]}]", ".topics: duplicate"},
		{"Exchange/x", "maxBytes: 1Gi", "spec.maxBytes"},
		{"Exchange/x", "type: topics", "spec.type"},
		{"Exchange/x", "name: amq.topic", "spec.name"},
		{"Exchange/x", "deletionPolicy: IfEmpty", "spec.deletionPolicy"},
		{"Binding/b", "destination: q", "spec.source"},
		{"Binding/b", "source: '', destination: q", "spec.source"},
		{"Binding/b", "source: x, destination: q, routingKey: " + long, "spec.routingKey"},
		{"Binding/b", "source: x, destination: q, destinationType: topic", "spec.destinationType"},
		{"Binding/b", "source: amq.default, destination: q", "spec.source"},
		{"Binding/b", "source: x, destination: amq.warren.control, destinationType: exchange", "spec.destination"},
		{"VirtualHost/v", "name: " + long, "spec.name"},
		{"User/warren-operator", "", "spec.name"},
		{"User/" + strings.Repeat("u", 249), "", "metadata.name"},
		{"User/u", "tags: [root]", "spec.tags"},
		{"User/u", "passwordSecretRef: {name: other/secret}", "spec.passwordSecretRef.name"},
		{"User/u", "passwordSecretRef: {name: a, key: 'a b'}", "spec.passwordSecretRef.key"},
		{"User/u", "passwordSecretRef: {name: u-user}", "spec.passwordSecretRef.name"},
		{"User/u", "permissions: [{vhost: a}, {vhost: a}]", "spec.permissions"},
	} {
		s.expectRefusal(c[0], c[1], c[2])
	}
	s.apply("Queue/q", "messageTTL: 3650d, deduplicationWindow: 87600h, retry: {minDelay: 1ms, maxDelay: 1d2h3m4s5ms}")
	s.apply("Queue/q", "retry: {minDelay: 1d, maxDelay: 24h, multiplier: 1.5, jitter: 20%}")
}

func TestOnlyIdentityIsImmutable(t *testing.T) {
	t.Parallel()
	s := newSpace(t)
	const route = "source: x, destination: q, "
	for name, fields := range map[string]string{"Queue/a": "", "Exchange/a": "", "Binding/a": route, "VirtualHost/a": "", "User/a": ""} {
		s.apply(name, fields)
		s.expectRefusal(name, fields+"brokerRef: {name: other}", "spec.brokerRef")
		s.expectRefusal(name, fields+"brokerRef: {name: main, namespace: other}", "cannot be changed")
		if fields == "" {
			s.expectRefusal(name, "name: b", "spec.name")
			s.apply(name, "name: a")
		}
	}
	s.apply("Policy/a", "maxLength: 1")
	for _, c := range [][3]string{
		{"Queue/a", "vhost: b", "spec.vhost"},
		{"Queue/a", "durable: false", "spec.durable"},
		{"Queue/a", "type: classic", "spec.type"},
		{"Exchange/a", "type: topic", "spec.type"},
		{"Exchange/a", "delayed: true", "spec.delayed"},
		{"Exchange/a", "durable: false", "spec.durable"},
		{"Binding/a", route + "vhost: b", "spec.vhost"},
		{"Policy/a", "maxLength: 1, vhost: b", "spec.vhost"},
		{"Policy/a", "maxLength: 1, name: b", "spec.name"},
		{"Policy/a", "maxLength: 1, allVirtualHosts: true", "spec.allVirtualHosts"},
	} {
		s.expectRefusal(c[0], c[1], c[2])
	}
	s.apply("Queue/a", "type: quorum, maxPriority: 9, singleActiveConsumer: true")
	s.apply("Exchange/a", "internal: true")
	s.apply("Policy/a", "vhost: /, pattern: a, applyTo: all, priority: 1, enforce: true, expires: 1h")
}

// Each value goes into each field. Whatever the schema lets through must decode,
// and must end as Ready or Stalled, not in retries that close the connection that all share.
func TestWhatTheSchemaAcceptsDecodes(t *testing.T) {
	s := withBroker(t)
	values := []string{
		"0", "2147483648", "1000000000000", "9223372036854775807", "1e3", "1e18", "1e19", "5.0", "null", "'0'", "0ms", "'999999999999999999'", "999999.999Ti",
		"9999d99999h9999999m999999999s999999999999ms", "3649d23h59m59s1000ms", `"a\0\n\u202e"`, strings.Repeat("订", 85),
		"{a: 1e300, b: 18446744073709551616, c: null, d: [[], {}], '': -0.0}", "{" + strings.Repeat("k", 256) + ": 1}",
		"{a: " + strings.Repeat("[", 50) + strings.Repeat("]", 50) + "}", "{a: " + strings.Repeat("v", 200_000) + "}", "{x-queue-type: {a: 1}}",
	}
	var accepted []string
	for kind, fields := range map[string][]string{
		"Queue":       {"name: @", "messageTTL: @", "maxLength: @", "maxBytes: @", "deliveryLimit: @", "maxPriority: @", "retry: {minDelay: @}", "retry: {minDelay: 1s, maxDelay: 1m, multiplier: @}", "arguments: @"},
		"Exchange":    {"name: @", "arguments: @"},
		"Policy":      {"name: @, pattern: ^$, maxLength: 1", "pattern: @, applyTo: streams, maxLength: 1", "pattern: ^$, definition: @"},
		"VirtualHost": {"description: @", "limits: {storage: @}"},
		"Binding":     {"source: amq.headers, destination: amq.fanout, destinationType: exchange, arguments: @"},
	} {
		for _, field := range fields {
			for _, value := range values {
				name := fmt.Sprint(kind, "/r", len(accepted))
				if s.tryApply(name, strings.Replace(field, "@", value, 1)) != nil {
					continue
				}
				accepted = append(accepted, name)
				object, err := s.get(name)
				s.Must(err)
				typed, err := api.Scheme().New(object.GroupVersionKind())
				s.Must(err)
				data, err := json.Marshal(object)
				if err = errors.Join(err, json.Unmarshal(data, typed)); err != nil {
					t.Errorf("%s with %.40s: %v", field, value, err)
				}
			}
		}
	}
	for _, name := range accepted {
		s.Eventually(func() error {
			status, _ := s.status(name)
			if !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) && !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled) {
				return errors.New(name + " is neither Ready nor Stalled")
			}
			return nil
		})
	}
}
