//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/firstrelease"
	"github.com/warren-mq/warren/test/traffic"
)

const shopAccounts = `
apiVersion: messaging.warren.dev/v1alpha1
kind: VirtualHost
metadata: {name: billing}
spec: {brokerRef: {name: main}}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: User
metadata: {name: billing}
spec: {brokerRef: {name: main}, permissions: [{vhost: billing, configure: ".*", write: ".*", read: ".*"}]}
`

const shopPolicy = `
apiVersion: messaging.warren.dev/v1alpha1
kind: Policy
metadata: {name: bounded}
spec: {brokerRef: {name: main}, pattern: ^orders$, maxLength: 1000}
`

var shopResources = []string{"exchange/shop", "queue/orders", "bindings.messaging.warren.dev/orders", "virtualhost/billing", "user/billing"}

// deployFirstRelease replaces the installed operator and CRDs with those of the first release.
func deployFirstRelease(t *testing.T) {
	t.Helper()
	source, err := firstrelease.Source()
	must(t, err)
	installer := mustRun(t, "kubectl", "kustomize", filepath.Join(source, "config", "default"))
	mustRun(t, "make", "undeploy")
	_, err = run(strings.Replace(installer, "image: warren\n", "image: "+firstImage+"\n", 1), "kubectl", "apply", "--server-side", "--filename=-")
	must(t, err)
	mustRun(t, "kubectl", "wait", "crd", "--all", "--for=condition=Established")
}

// This test replaces the operator, so it runs alone.
func TestUpgradeFromTheFirstRelease(t *testing.T) {
	t.Cleanup(func() {
		if t.Failed() {
			mustRun(t, "make", "deploy")
		}
	})
	deployFirstRelease(t)
	group, pinned := newNamespace(t, anyIDs), newNamespace(t, anyIDs)
	group.applyBroker("replicas: 3")
	pinned.applyBroker("allowedNamespaces: {}, image: '" + firstImage + "'")
	for _, ns := range []*namespace{group, pinned} {
		ns.apply(shopTopology + "---" + shopAccounts)
	}
	for _, ns := range []*namespace{group, pinned} {
		ns.awaitReady("broker/main")
		ns.awaitReady(shopResources...)
		ns.await("broker/main", "{.status.version}", firstrelease.Version)
		publish(t, ns.channel("main"), "shop", "order.created", 100)
	}
	load := traffic.Start(t, group.connector("main"))
	pinnedPod, password := pinned.podUID("main-0"), group.secret("billing-user", "password")

	mustRun(t, "make", "deploy")
	group.await("broker/main", readyReason+" {.status.featureLevel.current} {.status.featureLevel.images[*].level}", "Running 1 1 2")
	if pods := group.podsRunning(image); len(pods) != 3 {
		t.Fatalf("only %v run %s", pods, image)
	}
	load.AwaitConfirms()

	t.Log("a new kind waits for the level, and the pinned Broker is served as before")
	group.apply(shopPolicy)
	group.applyBroker("replicas: 3, featureLevel: Raise")
	group.await("broker/main", "{.status.featureLevel.current}", "2")
	group.await("policy/bounded", readyReason+" {.status.queues}", "Applied 1")
	pinned.applyBroker("allowedNamespaces: {}, tenantLimits: [{queues: 9}], image: '" + firstImage + "'")
	pinned.await("broker/main", readyReason+" {.status.featureLevel.needsNewerImage[*]}", "NeedsNewerImage spec.tenantLimits")
	pinned.kubectl("patch", "queue/orders", "--type=merge", `--patch={"spec": {"maxLength": 500}}`)

	t.Log("the first release cannot come back once the level has risen")
	spared := group.podUID("main-0") + group.podUID("main-1") + group.podUID("main-2")
	group.applyBroker("replicas: 3, image: '" + firstImage + "'")
	group.await("broker/main", readyReason+" {.status.readyReplicas}", "ImageTooOld 3")

	load.Verify()
	group.awaitQueueRow(100, 0, 0)
	// The first release does not report the age of the oldest message, so that column is empty.
	pinned.await("queue/orders", "{.status.messages} {.status.unacked} {.status.consumers}", "100 0 0")
	for _, ns := range []*namespace{group, pinned} {
		ns.awaitReady(shopResources...)
		consume(t, ns.channel("main"), "orders", 100)
	}
	if pinned.podUID("main-0") != pinnedPod || group.podUID("main-0")+group.podUID("main-1")+group.podUID("main-2") != spared {
		t.Error("a pod was restarted for nothing")
	}
	if group.secret("billing-user", "password") != password {
		t.Error("the upgrade changed a User's password")
	}
}
