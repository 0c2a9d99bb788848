//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/warren-mq/warren/plugin/remote"
)

// warren runs the plugin through kubectl, and checks its exit status and what it prints.
func (ns *namespace) warren(command string, status int, texts ...string) {
	ns.t.Helper()
	out, err := ns.try("", append([]string{"warren"}, strings.Fields(command)...)...)
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, out = exit.ExitCode(), err.Error()
	} else {
		must(ns.t, err)
	}
	if got != status {
		ns.t.Fatalf("kubectl warren %s exits with %d, want %d:\n%s", command, got, status, out)
	}
	for _, text := range texts {
		if !strings.Contains(out, text) {
			ns.t.Errorf("kubectl warren %s does not say %q:\n%s", command, text, out)
		}
	}
}

func TestThePluginWorksThroughItsOwnPortForward(t *testing.T) {
	t.Parallel()
	ns := openShop(t)
	ns.warren("publish shop order.created 订单", 0, "Published")
	ns.warren("peek orders", 0, "| 订单")
	ns.warren("status", 0, "main-0", "Leader", "1 ready")
	ns.warren("graph", 0, "order.# ─▶ orders (quorum queue, 1 ready")
	ns.warren("route shop refund", 1, "reaches no queue")
	ns.warren("lint", 0, "No problems")
	if out := mustRun(t, "kubectl-warren", "__complete", "--namespace", ns.name, "peek", "or"); !strings.HasPrefix(out, "orders\n") {
		t.Errorf("a queue's name completes to %q", out)
	}

	ns.apply(`
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: archive}
spec: {brokerRef: {name: main}, source: shop, destination: archive}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: User
metadata: {name: reader}
spec: {brokerRef: {name: main}, tags: [management], permissions: [{read: ^archive$}]}`)
	ns.warren("lint", 1, `Binding/archive: spec.destination: there is no queue "archive"`)
	ns.warren("status main", 1, "NOT READY", "Binding/archive")
	_, err := ns.channel("main").QueueDeclare("archive", true, false, false, false, nil)
	must(t, err)
	ns.warren("lint", 0)
	ns.warren("move orders --to archive", 0, "Moved 1 message")

	ns.awaitReady("users.messaging.warren.dev/reader")
	ns.warren("peek archive --login-secret reader-user", 0, "| 订单")
	ns.warren("peek orders --login-secret reader-user", 2, "403")
	ns.warren("purge archive --yes", 0, "Deleted 1 message")
	ns.warren("status absent", 2, "not found")
	checkConsole(t, ns)
}

func checkConsole(t *testing.T, ns *namespace) {
	cmd := exec.CommandContext(t.Context(), "kubectl", "warren", "console", "--browser=false", "--show-password", "--output=json", "--namespace", ns.name)
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	var console remote.Console
	must(t, json.NewDecoder(out).Decode(&console))

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, console.URL+"api/queues", nil)
	must(t, err)
	request.SetBasicAuth(console.Username, console.Password)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), `"orders"`) {
		t.Errorf("the console's API answers %s: %s", response.Status, body)
	}
	must(t, cmd.Process.Signal(os.Interrupt))
	must(t, cmd.Wait())
}

func TestThePluginFindsATenantsBrokerAndVirtualHost(t *testing.T) {
	t.Parallel()
	host, tenant := newNamespace(t), newNamespace(t)
	tenant.warren("status", 2, "there is no Broker", "--broker NAMESPACE/NAME")
	host.apply(`{apiVersion: messaging.warren.dev/v1alpha1, kind: Broker, metadata: {name: main}, spec: {allowedNamespaces: {}}}`)
	for kind, spec := range map[string]string{
		"VirtualHost": "name: shop", "Queue": "vhost: shop", "User": "tags: [management], permissions: [{vhost: shop, read: .*}]",
	} {
		tenant.apply(fmt.Sprintf(`{apiVersion: messaging.warren.dev/v1alpha1, kind: %s, metadata: {name: orders}, spec: {brokerRef: {name: main, namespace: %s}, %s}}`,
			kind, host.name, spec))
	}
	tenant.awaitReady("queue/orders", "wuser/orders")
	tenant.warren("peek orders --login-secret orders-user", 0, "0 ready messages")
}
