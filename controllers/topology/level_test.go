package topology_test

import (
	"strings"
	"testing"

	"github.com/warren-mq/warren/controllers/topology"
)

func TestABrokerOfTheFirstReleaseIsServedUntilItsLevelRises(t *testing.T) {
	t.Parallel()
	s := newSpace(t)
	const settings = "allowedNamespaces: {}, tenantLimits: [{namespaceSelector: {}, virtualHosts: 1}], "
	s.apply("Broker/main", settings+"image: 'warren:first-release'")
	tenant := s.tenant()
	tenant.apply("VirtualHost/shop", "")
	tenant.apply("VirtualHost/second", "")
	tenant.apply("User/shop", "permissions: [{vhost: shop, "+everything+"}]")
	tenant.apply("Queue/orders", "vhost: shop, maxLength: 5, consumerTimeout: 2h")
	tenant.ready("Binding/orders", "vhost: shop, source: amq.topic, destination: orders, routingKey: '#'")
	tenant.awaitReady("User/shop")
	tenant.contains(tenant.await("VirtualHost/shop", "Ready", ""), "tenantLimits are not in force")
	tenant.login(tenant.uri("shop-user"), "").publish("amq.topic", "eu", "a")
	tenant.awaitCounts("Queue/orders", "1 0 0")

	newer := [][3]string{
		{"Queue/retried", "retry: {minDelay: 1s, maxDelay: 1m, multiplier: 2, jitter: 20%}", "spec.retry.jitter, spec.retry.multiplier"},
		{"Exchange/bounded", "delayed: true, maxBytes: 1Mi", "spec.maxBytes"},
		{"Policy/capped", "maxLength: 10", "Policy"},
		{"VirtualHost/limited", "description: Small, limits: {queues: 1}", "spec.description, spec.limits"},
		{"User/narrow", "permissions: [{write: '.*', topics: [{exchange: amq.topic, write: ^a$}]}]", "spec.permissions[0].topics"},
	}
	// The suffix makes new resources, so that their status is this broker's answer.
	waitAndSendNothing := func(suffix string) {
		t.Helper()
		for _, c := range newer {
			s.apply(c[0]+suffix, c[1])
			s.contains(s.awaitWaiting(c[0]+suffix, topology.ReasonFeatureLevel), c[2])
		}
		for _, object := range s.admin("/").report() {
			if strings.Contains(object.ManagedBy, s.Namespace) {
				t.Fatalf("the broker has %v", object.ObjectID)
			}
		}
	}
	waitAndSendNothing("")

	s.apply("Broker/main", settings+"featureLevel: Hold")
	s.awaitWaiting("Broker/main", "WaitingForFeatureLevel")
	waitAndSendNothing("-held")

	s.ready("Broker/main", settings+"featureLevel: Raise")
	for _, c := range newer {
		s.awaitReady(c[0])
	}
	// What the tenant already had stays, and counts.
	tenant.awaitStatus("VirtualHost/shop", tenantUsed, "virtualHosts 2/1;")
	tenant.awaitReady("VirtualHost/shop", "VirtualHost/second")
	tenant.login(tenant.uri("shop-user"), "").expect("orders", "a")
}
