//go:build e2e

package e2e

import (
	"os"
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
	helm := toolbox.Path(t, "helm")
	mustRun(t, helm, "install", "warren", charts[0], "--namespace=warren-system", "--create-namespace", "--wait")
	t.Cleanup(func() { mustRun(t, helm, "uninstall", "warren", "--namespace=warren-system", "--wait") })

	ns.apply(shopTopology + "---" + defaultBroker)
	ns.awaitReady("broker/main", "queue/orders")
	consume(t, ns.channel("main"), "orders", 100)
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
