//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/traffic"
)

const readyReason = `{.status.conditions[?(@.type=="Ready")].reason}`

// applyBroker asks for little CPU, so that the pods of several tests fit one small node.
func (ns *namespace) applyBroker(fields string) {
	ns.t.Helper()
	ns.apply(strings.Replace(defaultBroker, "{}", "{resources: {requests: {cpu: 10m, memory: 64Mi}}, "+fields+"}", 1))
}

// startGroup returns when the Broker is Ready and carries traffic.
func startGroup(t *testing.T, fields string) (*namespace, *traffic.Traffic) {
	t.Helper()
	ns := newNamespace(t)
	ns.applyBroker(fields)
	ns.awaitReady("broker/main")
	return ns, traffic.Start(t, ns.connector("main"))
}

func (ns *namespace) podUID(pod string) string {
	ns.t.Helper()
	return ns.get("pod/"+pod, "{.metadata.uid}")
}

// awaitReplaced waits until the pod of that name is another, and ready.
func (ns *namespace) awaitReplaced(pod, oldUID string) {
	ns.t.Helper()
	eventually(ns.t, func() error {
		state, err := ns.try("", "get", "pod/"+pod, `--output=jsonpath={.metadata.uid} {.status.conditions[?(@.type=="Ready")].status}`)
		if err == nil && (strings.HasPrefix(state, oldUID) || !strings.HasSuffix(state, " True")) {
			err = fmt.Errorf("no new pod %s is ready: %s", pod, state)
		}
		return err
	})
}

func TestScalingUpAndDownUnderLoad(t *testing.T) {
	t.Parallel()
	ns, load := startGroup(t, "replicas: 1")
	first := ns.podUID("main-0")
	for _, replicas := range []string{"3", "5", "3", "1"} {
		ns.kubectl("scale", "broker/main", "--replicas="+replicas)
		ns.awaitReady("broker/main")
		if got := ns.get("broker/main", "{.status.replicas} {.status.readyReplicas}"); got != replicas+" "+replicas {
			t.Fatalf("at %s replicas, the pods and members in sync are %s", replicas, got)
		}
		load.AwaitConfirms()
	}
	load.Verify()
	if ns.podUID("main-0") != first {
		t.Error("scaling restarted pod 0")
	}
}

func TestABadImageARollbackAndARollingUpgradeUnderLoad(t *testing.T) {
	t.Parallel()
	ns, load := startGroup(t, "replicas: 3")
	leader := ns.get("broker/main", "{.status.leader}")
	leaderUID := ns.podUID(leader)

	// The kubelet refuses this name without asking a registry.
	ns.applyBroker("replicas: 3, image: 'warren:no/such:tag'")
	ns.await("broker/main", readyReason+" {.status.rollout.updated} {.status.readyReplicas}", "RolloutStalled 1 2")
	load.AwaitConfirms()
	ns.applyBroker("replicas: 3")
	ns.awaitReady("broker/main")
	if ns.podUID(leader) != leaderUID {
		t.Error("the bad image reached the leader")
	}

	ns.applyBroker("replicas: 3, pod: {labels: {release: next}}")
	ns.awaitReady("broker/main")
	load.Verify()
	order := strings.Fields(ns.kubectl("get", "pods", "--selector=release=next", "--sort-by=.metadata.creationTimestamp", "--output=jsonpath={.items[*].metadata.name}"))
	if len(order) != 3 || order[2] != leader {
		t.Errorf("the pods were replaced in the order %v, and %s was leading", order, leader)
	}
}

func TestVolumesAreLostGrownAndKeptUnderLoad(t *testing.T) {
	t.Parallel()
	ns, load := startGroup(t, "replicas: 3")
	group := ns.get("broker/main", "{.status.group}")

	t.Log("pod 0 loses its volume")
	old := ns.podUID("main-0")
	ns.kubectl("delete", "pvc/warren-data-main-0", "pod/main-0", "--wait=false")
	ns.awaitReplaced("main-0", old)
	ns.awaitReady("broker/main")
	load.AwaitConfirms()

	t.Log("the volumes grow")
	old = ns.podUID("main-0")
	ns.applyBroker("replicas: 3, storage: {size: 11Gi}")
	ns.await("statefulset/main", "{.spec.volumeClaimTemplates[0].spec.resources.requests.storage} {.status.readyReplicas}", "11Gi 3")
	ns.awaitReady("broker/main")
	if ns.podUID("main-0") != old {
		t.Error("growing the volumes restarted pod 0")
	}
	load.Verify()

	t.Log("the Broker is deleted with pod 0's volume, and applied again")
	channel := ns.channel("main")
	_, err := channel.QueueDeclare("kept", true, false, false, false, nil)
	must(t, err)
	publish(t, channel, "", "kept", 500)
	ns.kubectl("delete", "broker/main", "pvc/warren-data-main-0")
	ns.applyBroker("replicas: 3")
	ns.awaitReady("broker/main")
	consume(t, ns.channel("main"), "kept", 500)
	if now := ns.get("broker/main", "{.status.group}"); now != group {
		t.Errorf("group %s was replaced by %s", group, now)
	}
}

// This test stops the operator, so it runs alone.
func TestFailoverNeedsNoOperator(t *testing.T) {
	ns, load := startGroup(t, "replicas: 3")
	leader := ns.get("broker/main", "{.status.leader}")
	scaleOperator := func(replicas int) {
		mustRun(t, "kubectl", "scale", "deployment/warren-operator", "--namespace=warren-system", "--replicas="+strconv.Itoa(replicas))
	}
	t.Cleanup(func() { scaleOperator(1) })
	scaleOperator(0)
	mustRun(t, "kubectl", "wait", "pods", "--namespace=warren-system", "--selector=app.kubernetes.io/name=warren-operator", "--for=delete", "--timeout=2m")

	old := ns.podUID(leader)
	ns.kubectl("delete", "pod", leader)
	load.AwaitConfirms()
	ns.awaitReplaced(leader, old)
	load.Verify()
}

func TestAGroupIsRecoveredFromItsLastPodsVolume(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.applyBroker("replicas: 3")
	ns.awaitReady("broker/main")
	channel := ns.channel("main")
	_, err := channel.QueueDeclare("kept", true, false, false, false, nil)
	must(t, err)
	publish(t, channel, "", "kept", 500)

	// By the time the pods have stopped, pod 2 has long had every message.
	ns.kubectl("delete", "broker/main", "pvc/warren-data-main-0", "pvc/warren-data-main-1")
	ns.applyBroker("replicas: 1")
	ns.await("broker/main", "{.status.members[*].problem}", "pod main-0 knows no leader pod main-1 knows no leader pod main-2 knows no leader")
	mustRun(t, "kubectl", "exec", "--namespace", ns.name, "main-2", "--", "warren", "recover", "--data-dir", "/var/lib/warren/data", "--others-are-lost")
	ns.awaitReady("broker/main")
	ns.await("broker/main", "{.status.leader} {.status.replicas}", "main-0 1")
	consume(t, ns.channel("main"), "kept", 500)
}
