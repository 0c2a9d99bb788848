//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/url"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// identified gives numbered messages the ids by which a repeat is recognised.
func identified(prefix string) func(int) amqp.Publishing {
	return func(i int) amqp.Publishing {
		return amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: prefix + strconv.Itoa(i), Body: []byte(strconv.Itoa(i))}
	}
}

// Warren stands in for RabbitMQ as the source, which test/migrate has for real.
func TestMovingIntoThreeMembersByThePluginAndThenByAShovel(t *testing.T) {
	if !local {
		t.Skip("the plugin reaches the source by its cluster IP")
	}
	t.Parallel()
	const queues, each = 20, 200
	old, ns := newNamespace(t), newNamespace(t)
	old.applyBroker("replicas: 1")
	ns.applyBroker("replicas: 3")
	old.awaitReady("broker/main")
	source := old.channel("main")
	for i := range queues {
		_, err := source.QueueDeclare(fmt.Sprint("q", i), true, false, false, false, nil)
		must(t, err)
		publishEach(t, source, "", fmt.Sprint("q", i), each, identified("first"))
	}
	uri := old.secret("main-default-user", "uri")
	from, err := url.Parse(uri)
	must(t, err)
	from.Host = net.JoinHostPort(old.get("service/main", "{.spec.clusterIP}"), from.Port())
	ns.awaitReady("broker/main")

	ns.warren("migrate --yes --from "+from.String(), 0, fmt.Sprintf("Moved %d messages, and none is left", queues*each))
	destination := ns.channel("main")
	for i := range queues {
		consume(t, destination, fmt.Sprint("q", i), each)
	}

	t.Log("a Shovel takes what comes later, and its pod is replaced on the way")
	ns.kubectl("create", "secret", "generic", "old", "--from-literal=uri="+uri)
	ns.apply(`{apiVersion: messaging.warren.dev/v1alpha1, kind: Shovel, metadata: {name: rest}, spec: {brokerRef: {name: main}, from: {uriSecretRef: {name: old}, queues: [q0]}}}`)
	ns.awaitReady("shovel/rest")
	ns.warren("graph", 0, "q0 at old (on another broker)", "shovel rest (Running) ─▶ q0")
	ns.kubectl("delete", "pods", "--selector=messaging.warren.dev/shovel=rest", "--wait=false")
	publishEach(t, source, "", "q0", 1000, identified("later"))
	consume(t, destination, "q0", 1000)
}
