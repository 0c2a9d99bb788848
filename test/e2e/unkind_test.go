//go:build e2e

package e2e

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/traffic"
)

// needLocalCluster is for tests of what hack/cluster stages.
func needLocalCluster(t *testing.T) {
	t.Helper()
	if !local {
		t.Skip("only the local cluster can be made to behave like this")
	}
}

func TestEveryMemberMovesWhileDNSGivesTheOldAddresses(t *testing.T) {
	needLocalCluster(t)
	t.Parallel()
	ns := newNamespace(t)
	mustRun(t, "kubectl", "annotate", "namespace", ns.name, "test.warren.dev/stale-dns-seconds=3600")
	ns.applyBroker("replicas: 3")
	ns.awaitReady("broker/main")
	load := traffic.Start(t, ns.connector("main"))
	first := strings.Fields(ns.get("pods", "{.items[*].status.podIP}"))

	leader := ns.get("broker/main", "{.status.leader}")
	followers := slices.DeleteFunc([]string{"main-0", "main-1", "main-2"}, func(pod string) bool { return pod == leader })
	// A pod is ready only once it has a leader. The last has to remember where the other two went.
	for _, pod := range []string{followers[0], leader, followers[1]} {
		ns.replacePod(pod)
		load.AwaitConfirms()
	}
	load.Verify()

	clusterDNS := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(ns.get("pod/main-0", "{.status.hostIP}"), "53"))
	}}
	served, err := clusterDNS.LookupHost(t.Context(), "main-nodes."+ns.name+".svc.cluster.local.")
	must(t, err)
	now := strings.Fields(ns.get("pods", "{.items[*].status.podIP}"))
	if len(served) != 3 || slices.ContainsFunc(served, func(ip string) bool { return !slices.Contains(first, ip) || slices.Contains(now, ip) }) {
		t.Errorf("the pods went from %v to %v, and DNS was not out of date: it gives %v", first, now, served)
	}
}

func TestALoneBrokerTakesAssignedIDsAndRidesOutRefusals(t *testing.T) {
	needLocalCluster(t)
	t.Parallel()
	ns := openShop(t)
	if ids := ns.get("pod/main-0", "{.spec.securityContext.runAsUser}") + " " + ns.get("broker/main", "{.status.assignedIDs}"); ids != "1000680000 true" {
		t.Errorf("the pod's user and the Broker's status are %s", ids)
	}
	pod := ns.podUID("main-0")
	refused := func(spec, reason, cause string) {
		t.Helper()
		ns.apply(strings.Replace(defaultBroker, "{}", spec, 1))
		ns.await("broker/main", `{.status.observedGeneration} {.status.conditions[?(@.type=="Stalled")].reason}`, ns.get("broker/main", "{.metadata.generation}")+" "+reason)
		if message := ns.get("broker/main", `{.status.conditions[?(@.type=="Ready")].message}`); !strings.Contains(message, cause) {
			t.Errorf("%s does not say %q: %s", reason, cause, message)
		}
	}
	refused("{resources: {limits: {memory: 7Gi}}}", "PodRefused", "exceeded quota: team")
	refused("{storage: {size: 500Ti}}", "VolumeCannotGrow", "a volume must be under 1Ti")
	refused("{pod: {securityContext: {runAsUser: 1000}}}", "PodRefused", "must be in the range")
	ns.apply(strings.Replace(defaultBroker, "{}", "{storage: {size: 12Gi}}", 1))
	ns.awaitReady("broker/main")
	ns.await("pvc/warren-data-main-0", "{.status.capacity.storage}", "12Gi")
	if ns.podUID("main-0") != pod {
		t.Error("the pod was replaced")
	}
}
