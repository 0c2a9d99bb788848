//go:build e2e

package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestABrokerLimitedTo128MiBHolds2GiB(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t, anyIDs)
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
	if ids := ns.get("pod/main-0", "{.spec.securityContext.runAsUser}:{.spec.securityContext.fsGroup}"); local && ids != "65532:65532" {
		t.Errorf("where the cluster assigns no ids, the pod's are %s", ids)
	}
	channel := ns.channel("main")
	queues := map[string]uint8{"transient": amqp.Transient, "persistent": amqp.Persistent}
	for queue, mode := range queues {
		publishEach(t, channel, "", queue, count, func(i int) amqp.Publishing {
			return amqp.Publishing{DeliveryMode: mode, Body: numbered(i)}
		})
	}
	ns.checkPageCacheCounts("main-0")
	for queue := range queues {
		consumeEach(t, channel, queue, count, func(i int, got []byte) bool { return bytes.Equal(got, numbered(i)) })
	}
	if after := ns.get("pod/main-0", identity); after != before {
		t.Errorf("the pod was %s and is %s", before, after)
	}
}

// checkPageCacheCounts makes sure that the limit is the real thing: the files that the broker reads and writes count
// towards it. Only the local cluster's cgroups can be read.
func (ns *namespace) checkPageCacheCounts(pod string) {
	ns.t.Helper()
	if !local {
		return
	}
	container := strings.TrimPrefix(ns.get("pod/"+pod, "{.status.containerStatuses[0].containerID}"), "containerd://")
	group := mustRun(ns.t, "sh", "-c", "find /sys/fs/cgroup/memory -name "+container+" 2>/dev/null; true")
	text, err := os.ReadFile(filepath.Join(group, "memory.stat"))
	must(ns.t, err)
	var cache, resident int64
	_, err = fmt.Sscanf(string(text), "cache %d\nrss %d", &cache, &resident)
	must(ns.t, err)
	ns.t.Logf("the pod holds %d MiB itself and %d MiB of page cache", resident>>20, cache>>20)
	if cache == 0 {
		ns.t.Error("no page cache is charged to the pod")
	}
}
