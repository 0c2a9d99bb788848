//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/poll"
)

// shopTopology lists each object ahead of what it needs.
const shopTopology = `
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: orders}
spec: {brokerRef: {name: main}, source: shop, destination: orders, routingKey: "order.#"}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: orders}
spec: {brokerRef: {name: main}}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata: {name: shop}
spec: {brokerRef: {name: main}, type: topic}
`

const defaultBroker = `
apiVersion: messaging.warren.dev/v1alpha1
kind: Broker
metadata: {name: main}
spec: {}
`

// openShop applies the topology, and only when that is waiting, its Broker.
func openShop(t *testing.T) *namespace {
	t.Helper()
	ns := newNamespace(t)
	ns.apply(shopTopology)
	ns.await("queue/orders", `{.status.conditions[?(@.type=="Ready")].reason}`, "BrokerNotFound")
	ns.apply(defaultBroker)
	ns.awaitReady("broker/main", "exchange/shop", "queue/orders", "bindings.messaging.warren.dev/orders")
	return ns
}

// awaitQueueRow waits until `kubectl get queues` shows these counts for orders.
func (ns *namespace) awaitQueueRow(messages, unacked, consumers int) {
	ns.t.Helper()
	oldest := strings.Repeat(`\w+ +`, min(messages, 1))
	row := regexp.MustCompile(fmt.Sprintf(`(?m)^orders +main +True +Applied +%d +%d +%d +%s\w+$`, messages, unacked, consumers, oldest))
	poll.Within(ns.t, patience, func() error {
		if table := ns.kubectl("get", "queues"); !row.MatchString(table) {
			return fmt.Errorf("no row matches %s:\n%s", row, table)
		}
		return nil
	})
}

func TestAppliedTopologyCarriesMessagesAndOutlivesItsPod(t *testing.T) {
	t.Parallel()
	ns := openShop(t)
	publish(t, ns.channel("main"), "shop", "order.created", 1000)
	ns.awaitQueueRow(1000, 0, 0)

	ns.replacePod("main-0")
	ns.replacePod("main-0", "--grace-period=0", "--force")

	channel := ns.channel("main")
	consume(t, channel, "orders", 1000)
	ns.awaitQueueRow(0, 0, 0)

	t.Log("the binding outlived the pod too")
	publish(t, channel, "shop", "order.paid", 3)
	_, err := channel.Consume("orders", "", false, false, false, false, nil)
	must(t, err)
	ns.await("queue/orders", "{.status.unacked} {.status.consumers}", "3 1")
}

func TestAnInvalidManifestIsRefusedNamingTheField(t *testing.T) {
	t.Parallel()
	_, err := newNamespace(t).try(strings.Replace(defaultBroker, "{}", "{replicas: 2}", 1), "apply", "--filename=-")
	if err == nil || !strings.Contains(err.Error(), "spec.replicas") {
		t.Errorf("applying two replicas: %v", err)
	}
}

func TestDeletingANamespaceFinishes(t *testing.T) {
	t.Parallel()
	ns := openShop(t)
	ns.apply(`
apiVersion: messaging.warren.dev/v1alpha1
kind: VirtualHost
metadata: {name: billing}
spec: {brokerRef: {name: main}}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: User
metadata: {name: billing}
spec: {brokerRef: {name: main}}
`)
	ns.awaitReady("virtualhost/billing", "users.messaging.warren.dev/billing")
	publish(t, ns.channel("main"), "shop", "order.created", 10)
	mustRun(t, "kubectl", "delete", "namespace", ns.name, "--wait")
}
