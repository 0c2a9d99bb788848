//go:build e2e

package e2e

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestABrokerLimitedTo128MiBHolds2GiB(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.apply(strings.Replace(defaultBroker, "{}", "{resources: {requests: {memory: 128Mi}, limits: {memory: 128Mi}}}", 1) + `
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: transient}
spec: {brokerRef: {name: main}, type: classic}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: persistent}
spec: {brokerRef: {name: main}}
`)
	ns.awaitReady("broker/main", "queue/transient", "queue/persistent")
	const identity = "{.metadata.uid} restarts={.status.containerStatuses[0].restartCount} limit={.spec.containers[0].resources.limits.memory}"
	before := ns.get("pod/main-0", identity)
	if !strings.HasSuffix(before, " restarts=0 limit=128Mi") {
		t.Fatalf("the pod is %s", before)
	}

	const size, count = 8 << 10, 1 << 17 // 1 GiB a queue
	body := bytes.Repeat([]byte("w"), size)
	numbered := func(i int) []byte {
		binary.BigEndian.PutUint64(body, uint64(i))
		return body
	}
	channel := ns.channel("main")
	queues := map[string]uint8{"transient": amqp.Transient, "persistent": amqp.Persistent}
	for queue, mode := range queues {
		publishEach(t, channel, "", queue, count, func(i int) amqp.Publishing {
			return amqp.Publishing{DeliveryMode: mode, Body: numbered(i)}
		})
	}
	for queue := range queues {
		consumeEach(t, channel, queue, count, func(i int, got []byte) bool { return bytes.Equal(got, numbered(i)) })
	}
	if after := ns.get("pod/main-0", identity); after != before {
		t.Errorf("the pod was %s and is %s", before, after)
	}
}
