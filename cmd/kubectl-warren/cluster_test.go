package main

import (
	"path/filepath"
	"testing"

	"github.com/warren-mq/warren/hack/localkube"
)

// An external Broker needs no pods, so an API server is enough.
func TestLintReadsWhomABrokerAdmitsFromTheCluster(t *testing.T) {
	cluster, err := localkube.Start(localkube.Options{APIOnly: true})
	check(t, err)
	t.Cleanup(func() { check(t, cluster.Stop()) })
	file := filepath.Join(t.TempDir(), "tenant.yaml")
	write(t, file, `---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Broker
metadata: {name: main, namespace: default}
spec: {external: {secretName: rabbit}, allowedNamespaces: {matchLabels: {messaging: shared}}}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: VirtualHost
metadata: {name: shop, namespace: shop}
spec: {brokerRef: {name: main, namespace: default}}
`)
	kubectl := func(args ...string) {
		t.Helper()
		if output, err := cluster.Kubectl(t.Context(), args...).CombinedOutput(); err != nil {
			t.Fatalf("kubectl %q: %v\n%s", args, err, output)
		}
	}
	lint := func(args ...string) result {
		return plugin(t, "", append([]string{"lint", "--kubeconfig", cluster.Kubeconfig}, args...)...)
	}
	kubectl("apply", "-f", file)
	lint("-n", "default").want(0)
	lint("-n", "default", "-A").want(1, "VirtualHost/shop", "does not select the namespace shop")
	lint("-n", "shop").want(1, "does not select the namespace shop")
	kubectl("label", "namespace", "shop", "messaging=shared")
	lint("-n", "shop").want(1, "is external")
}
