package main

import (
	"fmt"
	"testing"
)

func TestLintChecksWhereBrokersBackUp(t *testing.T) {
	broker := func(namespace, backup string) string {
		return fmt.Sprintf("---\n{apiVersion: messaging.warren.dev/v1alpha1, kind: Broker, metadata: {name: main, namespace: %s}, spec: {backup: {%s}}}\n", namespace, backup)
	}
	lint := func(manifests string) result { return plugin(t, manifests, "lint", "-f", "-") }
	lint(broker("a", "url: s3://b/a") + broker("b", "url: s3://b/b") + broker("c", "url: pvc://b") + broker("d", "url: pvc://b")).want(0)
	lint(broker("a", "url: s3://b/main")+broker("b", "url: s3://b/main/")).want(1, "spec.backup.url", "backs up there too", "[duplicate]")
	lint(broker("a", "url: s3://b, schedule: '0 24 * * *'")).want(1, "spec.backup.schedule", "hour must be")
}
