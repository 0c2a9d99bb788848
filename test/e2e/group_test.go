//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/poll"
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
	poll.Within(ns.t, patience, func() error {
		state, err := ns.try("", "get", "pod/"+pod, `--output=jsonpath={.metadata.uid} {.status.conditions[?(@.type=="Ready")].status}`)
		if err == nil && (strings.HasPrefix(state, oldUID) || !strings.HasSuffix(state, " True")) {
			err = fmt.Errorf("no new pod %s is ready: %s", pod, state)
		}
		return err
	})
}

// replacePod deletes a pod, with those flags, and waits until the next of its name is ready.
func (ns *namespace) replacePod(pod string, flags ...string) {
	ns.t.Helper()
	old := ns.podUID(pod)
	ns.kubectl(append([]string{"delete", "pod/" + pod, "--wait=false"}, flags...)...)
	ns.awaitReplaced(pod, old)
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
	version := ns.get("broker/main", "{.status.version}")

	// The kubelet refuses this name without asking a registry.
	ns.applyBroker("replicas: 3, image: 'warren:no/such:tag'")
	ns.await("broker/main", readyReason+" {.status.rollout.updated} {.status.readyReplicas}", "RolloutStalled 1 2")
	load.AwaitConfirms()
	good := ns.podsRunning(image)
	if len(good) != 2 {
		t.Fatalf("the good image is on %v", good)
	}

	t.Log("a pod that is deleted meanwhile comes back with the good image")
	ns.replacePod(good[0])
	load.AwaitConfirms()
	spared := ns.podUID(good[0]) + ns.podUID(good[1])
	ns.applyBroker("replicas: 3")
	ns.awaitReady("broker/main")
	if ns.podUID(good[0])+ns.podUID(good[1]) != spared {
		t.Error("going back restarted a pod that was well")
	}

	ns.applyBroker("replicas: 3, image: '" + nextImage + "'")
	ns.awaitReady("broker/main")
	if pods := ns.podsRunning(nextImage); len(pods) != 3 {
		t.Fatalf("only %v run %s", pods, nextImage)
	}
	if now := ns.get("broker/main", "{.status.version}"); now == version {
		t.Errorf("the version is still %s", now)
	}
	ns.checkLeaderRolledLast(ns.get("broker/main", "{.status.revision}"))
	load.Verify()
}

// checkLeaderRolledLast judges each step by who led at that step, since a starved node may hold an election midway.
func (ns *namespace) checkLeaderRolledLast(revision string) {
	ns.t.Helper()
	replacing := regexp.MustCompile(`^Replacing pod (\S+) with revision ` + revision + `, while (.+) leads$`)
	poll.Within(ns.t, patience, func() error {
		notes := ns.kubectl("get", "events.events.k8s.io", "--sort-by=.eventTime", "--field-selector=regarding.kind=Broker",
			`--output=jsonpath={range .items[*]}{.note}{"\n"}{end}`)
		replaced := map[string]bool{}
		for note := range strings.SplitSeq(notes, "\n") {
			switch step := replacing.FindStringSubmatch(note); {
			case step != nil && step[1] == step[2]:
				ns.t.Fatalf("the leader was replaced:\n%s", notes)
			case step != nil:
				replaced[step[1]] = true
			case strings.HasPrefix(note, "Handing leadership") && len(replaced) < 2:
				return fmt.Errorf("the leader handed over before its followers were replaced:\n%s", notes)
			}
		}
		if len(replaced) != 3 {
			return fmt.Errorf("not every pod's replacement is recorded:\n%s", notes)
		}
		ns.t.Log(notes)
		return nil
	})
}

// podsRunning lists the pods that have an image.
func (ns *namespace) podsRunning(image string) []string {
	ns.t.Helper()
	return strings.Fields(ns.kubectl("get", "pods",
		fmt.Sprintf("--output=jsonpath={.items[?(@.spec.containers[0].image==%q)].metadata.name}", image)))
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

	ns.replacePod(leader)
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
