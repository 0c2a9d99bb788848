//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-mq/warren/hack/toolbox"
)

// This test replaces the operator, so it runs alone.
func TestTheChartInstallsAndAdoptsWhatUndeployLeft(t *testing.T) {
	ns := openShop(t)
	publish(t, ns.channel("main"), "shop", "order.created", 100)
	t.Cleanup(func() { mustRun(t, "make", "deploy") })
	mustRun(t, "make", "undeploy", "chart")

	charts, err := filepath.Glob(toolbox.Root("dist", "warren-*.tgz"))
	if len(charts) != 1 {
		t.Fatalf("charts in dist: %v (%v)", charts, err)
	}
	// As a user has it: the archive alone, in a folder of its own.
	chart := filepath.Join(t.TempDir(), "warren.tgz")
	mustRun(t, "cp", charts[0], chart)
	helm := func(args ...string) {
		t.Helper()
		cmd := exec.Command(toolbox.Path(t, "helm"), append(args, "--namespace=warren-system", "--wait")...)
		cmd.Dir = filepath.Dir(chart)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("helm %v: %v\n%s", args, err, out)
		}
	}
	helm("install", "warren", chart, "--create-namespace")
	t.Cleanup(func() { helm("uninstall", "warren") })

	ns.apply(shopTopology + "---" + defaultBroker)
	ns.awaitReady("broker/main", "exchange/shop", "queue/orders", "bindings.messaging.warren.dev/orders")
	channel := ns.channel("main")
	consume(t, channel, "orders", 100)
	publish(t, channel, "shop", "order.paid", 7)
	ns.awaitQueueRow(7, 0, 0)
	consume(t, channel, "orders", 7)
	ns.await("pod/main-0", "{.spec.containers[0].image}", image)
}

func TestTheImageKnowsItsVersion(t *testing.T) {
	t.Parallel()
	ns := openShop(t)
	for _, program := range []string{"warren", "warren-operator"} {
		out := mustRun(t, "kubectl", "exec", "--namespace", ns.name, "main-0", "--", program, "--version")
		if want := os.Getenv("VERSION"); !strings.Contains(out, want) {
			t.Errorf("%s --version says %q, want %s", program, out, want)
		}
	}
}
