package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-mq/warren/hack/localkube"
	"github.com/warren-mq/warren/test/poll"
)

func TestThePluginSaysWhyItCannotLogIn(t *testing.T) {
	cluster, err := localkube.Start(localkube.Options{APIOnly: true})
	check(t, err)
	t.Cleanup(func() { check(t, cluster.Stop()) })
	apply := func(manifests ...string) {
		t.Helper()
		file := filepath.Join(t.TempDir(), "manifests.yaml")
		write(t, file, strings.Join(manifests, "\n---\n"))
		if output, err := cluster.Kubectl(t.Context(), "apply", "-f", file).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	tenants := func(kind, name, spec string) string {
		return "{apiVersion: messaging.warren.dev/v1alpha1, kind: " + kind + ", metadata: {name: " + name + ", namespace: billing}, " +
			"spec: {brokerRef: {name: main, namespace: default}, " + spec + "}}"
	}
	peek := func(args ...string) result {
		return plugin(t, "", append([]string{"peek", "invoices", "--kubeconfig", cluster.Kubeconfig}, args...)...)
	}
	apply("{apiVersion: v1, kind: Namespace, metadata: {name: billing}}",
		"{apiVersion: messaging.warren.dev/v1alpha1, kind: Broker, metadata: {name: main, namespace: default}, spec: {suspended: true}}",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: team, namespace: billing}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}`,
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team, namespace: billing}, roleRef: {kind: Role, name: team}, subjects: [{kind: User, name: team}]}",
		tenants("User", "a-subscriber", "permissions: [{vhost: shop, read: .*}]"))
	peek("-n", "default").want(2, "is suspended")

	t.Log("it never advises a tag for a subscriber's User, which would lose its permission")
	poll.Until(t, "the role is in force", func() bool {
		return cluster.Kubectl(t.Context(), "auth", "can-i", "list", "secrets", "-n", "billing", "--as=team").Run() == nil
	})
	peek("-n", "billing", "--as=team").want(2, "A subscriber can have no tag")
	apply(tenants("VirtualHost", "billing", ""))
	peek("-n", "billing", "--as=team").want(2, `add one to namespace billing, with a permission in the virtual host "billing"`)
	apply(tenants("User", "own", "permissions: [{vhost: billing, read: .*}]"))
	peek("-n", "billing", "--as=team").want(2, "add that to own,")
}
