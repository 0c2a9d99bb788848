//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/poll"
)

// asTeam makes a command that of someone who has only the role edit, in the tenant's namespace.
const asTeam = " --as=team"

// applyOn applies a resource that belongs to the Broker main of another namespace.
func (ns *namespace) applyOn(host *namespace, kind, name, spec string) {
	ns.t.Helper()
	ns.apply(fmt.Sprintf(`{apiVersion: messaging.warren.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {brokerRef: {name: main, namespace: %s}, %s}}`,
		kind, name, host.name, spec))
}

// awaitTunnels waits until the namespace has that many tunnel Jobs, and as many pods of theirs.
func (ns *namespace) awaitTunnels(count int) {
	ns.t.Helper()
	poll.Within(ns.t, patience, func() error {
		if found := strings.Fields(ns.kubectl("get", "jobs,pods", "--selector=app.kubernetes.io/name=warren-tunnel", "--output=name")); len(found) != 2*count {
			return fmt.Errorf("want %d tunnels, and there are %v", count, found)
		}
		return nil
	})
}

func TestATeamServesItselfFromItsOwnNamespace(t *testing.T) {
	t.Parallel()
	host, team := newNamespace(t), newNamespace(t)
	team.kubectl("create", "rolebinding", "team", "--clusterrole=edit", "--user=team")
	team.warren("status", 2, "there is no Broker", "--broker NAMESPACE/NAME")
	host.issueCertificate()
	host.applyBroker("allowedNamespaces: {}, tls: {secretName: tls, defaultTransport: Plain}")
	host.applyOn(host, "Queue", "private", "")
	const rights = `permissions: [{vhost: shop, read: .*, write: .*}, {vhost: archive, read: .*}]`
	team.applyOn(host, "VirtualHost", "shop", "")
	team.applyOn(host, "Queue", "orders", "vhost: shop")
	team.awaitReady("queue/orders")

	t.Log("an administrator gets the tenant's only virtual host, and needs no pod")
	team.warren("peek orders", 0, "0 ready messages")
	team.applyOn(host, "VirtualHost", "archive", "")
	team.applyOn(host, "Queue", "old", "vhost: archive")
	team.applyOn(host, "User", "shop", rights)
	team.awaitReady("wuser/shop", "queue/old")
	team.warren("peek orders"+asTeam, 2, "tags: [management]", "shop")
	if out := mustRun(t, "kubectl-warren", "__complete", "--as=team", "--namespace", team.name, "peek", "or"); !strings.HasPrefix(out, "orders\n") {
		t.Errorf("a queue's name completes to %q", out)
	}
	team.awaitTunnels(0)

	team.applyOn(host, "User", "shop", "tags: [management], "+rights)
	team.applyOn(host, "User", "scaler", "tags: [management], permissions: [{vhost: shop}]")
	team.awaitReady("wuser/shop", "wuser/scaler")
	lasting, killed := team.openConsole("--as=team"), team.openConsole("--as=team")
	team.awaitTunnels(2)
	must(t, killed.cmd.Process.Kill())
	_ = killed.cmd.Wait() // It was killed.

	team.warren("publish amq.default orders 订单"+asTeam, 0, "Published")
	team.warren("status"+asTeam, 0, "orders", "old")
	team.warren("lint"+asTeam, 0, "No problems")
	team.warren("peek private --vhost=/ --login-secret=shop-user"+asTeam, 2, "403")
	team.warren("peek orders --tunnel-image=warren:no/such:tag"+asTeam, 2, "InvalidImageName")

	t.Log("a Shovel's pod runs there too, and the plugin follows its User to TLS")
	team.applyOn(host, "Queue", "shipped", "vhost: shop")
	team.applyOn(host, "Shovel", "ship", "vhost: shop, from: {queues: [orders]}, to: {queue: shipped}")
	team.applyOn(host, "User", "shop", "transport: TLS, tags: [management], "+rights)
	team.awaitReady("wuser/shop")
	team.await("queue/shipped", "{.status.messages}", "1")
	team.warren("peek shipped"+asTeam, 0, "| 订单")

	t.Log("the pod of a plugin that was killed goes by itself, and that of an older one which still runs stays")
	team.awaitTunnels(1)
	if queues := lasting.queues(); lasting.Username != "shop" || !strings.Contains(queues, `"orders"`) || strings.Contains(queues, `"private"`) {
		t.Errorf("as %s, the console's API answers %s", lasting.Username, queues)
	}
	lasting.interrupt()
	if jobs := team.kubectl("get", "jobs", "--output=name"); jobs != "" {
		t.Errorf("the plugin left %s", jobs)
	}

	host.kubectl("patch", "broker/main", "--type=merge", `--patch={"spec": {"suspended": true}}`)
	host.await("broker/main", readyReason, "Suspended")
	team.warren("peek orders"+asTeam, 2, "cannot reach the Broker")
	team.awaitTunnels(0)
	if rights, _ := host.try("", "auth", "can-i", "list", "pods", "--as=team"); rights != "no" {
		t.Errorf("may the team list the Broker's pods? %s", rights)
	}
}
