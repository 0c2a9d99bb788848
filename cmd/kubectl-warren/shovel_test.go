package main

import (
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/testbroker"
)

func TestImportConvertsShovels(t *testing.T) {
	const far = `"amqp://u:sesame@far/x"`
	parameter := func(name, value string) string {
		return `{"vhost": "/", "component": "shovel", "name": "` + name + `", "value": {` + value + `}}`
	}
	file := `{"queues": [{"vhost": "/", "name": "orders", "durable": true}], "parameters": [` + strings.Join([]string{
		parameter("in", `"src-uri": [`+far+`, "amqp://second"], "src-queue": "a", "dest-uri": "amqp://", "dest-queue": "orders", "src-delete-after": "queue-length"`),
		parameter("out", `"src-uri": "amqp:///%2F", "src-exchange": "amq.topic", "src-exchange-key": "eu.#", "dest-uri": `+far+`, "dest-add-forward-headers": true`),
		parameter("past", `"src-uri": `+far+`, "src-queue": "a", "dest-uri": `+far+`, "dest-queue": "b"`),
		parameter("some", `"src-uri": `+far+`, "src-queue": "a", "dest-uri": "amqp://", "dest-queue": "b", "delete-after": 5`),
	}, ",") + `]}`
	converted := plugin(t, file, "import", "-f", "-").want(0,
		"until: Empty", "uri: amqp://u:sesame@far/x", "only the first of its 2 addresses", "dest-add-forward-headers is not carried over",
		"neither of its addresses", "cannot stop after a count")
	if strings.Contains(converted.err, "sesame") {
		t.Errorf("the notes show a password:\n%s", converted.err)
	}
	plugin(t, converted.out, "lint", "-f", "-").want(0)
	plugin(t, converted.out, "graph", "-f", "-").want(0,
		"a at in-uri (on another broker)\n└─ shovel in ─▶ orders", "shovel out ─▶ amq.topic at out-uri")

	plugin(t, `
{apiVersion: v1, kind: Secret, metadata: {name: ends}, stringData: {srcUri: "amqp://u:p@rabbit/shop", destUri: `+far+`}}
---
{apiVersion: rabbitmq.com/v1beta1, kind: Shovel, metadata: {name: archive}, spec: {name: a, rabbitmqClusterReference: {name: rabbit}, uriSecret: {name: ends}, srcQueue: old, destQueue: new}}
`, "import", "-f", "-").want(0, "kind: Shovel", "vhost: shop", "name: archive-uri", "queue: new")
}

func TestAShovelInLintAndApply(t *testing.T) {
	shovel := resource("Shovel", "in", "from: {uriSecretRef: {name: far}, queues: [orders]}")
	plugin(t, shovel, "lint", "-f", "-").want(1, `spec.to: there is no queue "orders"`, "dangling-shovel")
	plugin(t, shovel, "apply", "-f", "-", "--uri", testbroker.Start(t).URL()).want(1, "only under the operator")
}
