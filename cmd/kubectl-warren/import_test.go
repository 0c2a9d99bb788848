package main

import (
	"encoding/json"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// theirs is a resource of RabbitMQ's operators, for the cluster bus.
func theirs(kind, name, fields string) string {
	return "---\n{apiVersion: rabbitmq.com/v1beta1, kind: " + kind + ", metadata: {name: " + name + "}, spec: {rabbitmqClusterReference: {name: bus}, " + fields + "}}\n"
}

func secret(name, keys string) string {
	return "---\n{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, stringData: {" + keys + "}}\n"
}

// wantSpec checks the whole spec of an imported resource, less its brokerRef.
func (r result) wantSpec(resource, fields string) result {
	r.t.Helper()
	var want map[string]any
	check(r.t, yaml.Unmarshal([]byte("{"+fields+"}"), &want))
	for _, item := range decode[struct {
		Items []struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     map[string]any
		}
	}](r).Items {
		if item.Kind+"/"+item.Metadata.Name != resource {
			continue
		}
		delete(item.Spec, "brokerRef")
		gotText, _ := json.Marshal(item.Spec)
		if wantText, _ := json.Marshal(want); string(gotText) != string(wantText) {
			r.t.Errorf("%s is\n%s, want\n%s", resource, gotText, wantText)
		}
		return r
	}
	r.t.Errorf("there is no %s in:\n%s%s", resource, r.err, r.out)
	return r
}

func imported(t *testing.T, input string, notes ...string) result {
	t.Helper()
	return plugin(t, input, "import", "-", "-o", "json").want(0, notes...)
}

func TestImportKeepsPoliciesAsPolicies(t *testing.T) {
	for definition, want := range map[string]string{
		"applyTo: queues, definition: {message-ttl: 500}":            "applyTo: queues, messageTTL: 500ms",
		"priority: 3, definition: {max-length-bytes: 2048}":          "applyTo: all, priority: 3, maxBytes: 2Ki, overflow: drop-head",
		"definition: {max-length: 1, overflow: reject-publish}":      "applyTo: all, maxLength: 1, overflow: reject-publish",
		"definition: {delivery-limit: 5, dead-letter-exchange: dlx}": "applyTo: quorum_queues, deliveryLimit: 5, deadLetter: {exchange: dlx}",
		"definition: {delivery-limit: -1}":                           "applyTo: quorum_queues, definition: {delivery-limit: -1}",
		"definition: {queue-mode: lazy, expires: 60000}":             "applyTo: classic_queues, expires: 1m, definition: {queue-mode: lazy}",
		"applyTo: exchanges, definition: {alternate-exchange: x}":    "applyTo: exchanges, alternateExchange: x",
		"applyTo: queues, definition: {alternate-exchange: x}":       "applyTo: queues, definition: {alternate-exchange: x}",
		"definition: {delayed-retry-type: all, delayed-retry-min: 1000, delayed-retry-max: 9000, delayed-retry-multiplier: 1.5, delayed-retry-jitter: 20}": "applyTo: all, retry: {minDelay: 1s, maxDelay: 9s, multiplier: 1.5, jitter: 20%}",
		"definition: {delayed-retry-type: failed, delayed-retry-min: 1000}":                                                                                "applyTo: all, definition: {delayed-retry-type: failed, delayed-retry-min: 1000}",
	} {
		imported(t, theirs("Policy", "p", "name: p, pattern: ^a, "+definition)).wantSpec("Policy/p", "pattern: ^a, "+want)
	}
	imported(t, theirs("Policy", "p", "name: p, pattern: a, definition: {message-ttl: 1}")+theirs("OperatorPolicy", "p", "name: p, pattern: a, definition: {max-length: 9}"), "now refuses").
		wantSpec("Policy/p-enforced", "name: p, pattern: a, applyTo: queues, enforce: true, maxLength: 9")
}

func TestAnImportedQueueDiscardsNoMoreThanItDid(t *testing.T) {
	for _, c := range []struct{ policy, arguments, want string }{
		{"overflow: reject-publish", "x-max-length: 5", "maxLength: 5, overflow: reject-publish"},
		{"overflow: reject-publish", "x-max-length: 5, x-overflow: drop-head", "maxLength: 5, overflow: reject-publish"},
		{"max-length: 5", "x-overflow: reject-publish", "arguments: {x-overflow: reject-publish}"},
		{"message-ttl: 5", "x-message-ttl: 9, x-max-length: 1", "maxLength: 1, overflow: drop-head"},
		{"message-ttl: 9", "x-message-ttl: 5, x-delivery-limit: -1", "messageTTL: 5ms"},
		{"dead-letter-exchange: dlx", "x-max-priority: 0", "deliveryLimit: 20, arguments: {x-max-priority: 0}"},
		{"dead-letter-exchange: dlx, delivery-limit: 50", "", ""},
	} {
		input := theirs("Policy", "p", "name: p, pattern: q, definition: {"+c.policy+"}") + theirs("Queue", "q", "name: q, type: quorum, durable: true, arguments: {"+c.arguments+"}")
		imported(t, input).wantSpec("Queue/q", "type: quorum, "+c.want)
	}
}

func TestNoImportedResourceTakesMessagesWithIt(t *testing.T) {
	for _, fields := range []string{"", ", deletionPolicy: delete"} {
		imported(t, theirs("Vhost", "v", "name: v"+fields)+theirs("Queue", "q", "name: q, durable: true"+fields)).
			wantSpec("VirtualHost/v", "").wantSpec("Queue/q", "type: classic")
	}
}

func TestImportKeepsLimitsTopicsAndTags(t *testing.T) {
	const (
		vhost = "defaultQueueType: quorum, tags: [eu], limits: {queues: 0, connections: 9}"
		user  = "tags: [policymaker], limits: {channels: 4}, permissions: [{vhost: v, write: '.*', topics: [{exchange: amq.topic, write: '^{username}'}]}]"
	)
	imported(t, theirs("Vhost", "v", "name: v, "+vhost)+theirs("User", "u", "tags: [policymaker], limits: {channels: 4, connections: null}")+
		theirs("Permission", "p", "userReference: {name: u}, vhost: v, permissions: {write: '.*'}")+
		theirs("TopicPermission", "t", "user: u, vhost: v, permissions: {exchange: amq.topic, write: '^{username}'}")).
		wantSpec("VirtualHost/v", vhost).wantSpec("User/u", user)

	imported(t, `{"vhosts": [{"name": "v", "metadata": {"description": "Shop", "tags": ["eu"], "default_queue_type": "quorum"}}],
		"parameters": [{"vhost": "v", "component": "vhost-limits", "name": "limits", "value": {"max-queues": 0, "max-connections": 9}}],
		"users": [{"name": "u", "tags": "policymaker", "limits": {"max-channels": 4, "max-connections": -1}}],
		"permissions": [{"user": "u", "vhost": "v", "write": ".*"}],
		"topic_permissions": [{"user": "u", "vhost": "v", "exchange": "amq.topic", "write": "^{username}"}]}`).
		wantSpec("VirtualHost/v", "description: Shop, "+vhost).wantSpec("User/u", user)
}

func TestImportUsesAPasswordOnlyIfRabbitMQDid(t *testing.T) {
	user := theirs("User", "u", "importCredentialsSecret: {name: login}")
	imported(t, user+secret("login", "username: u, password: p")).wantSpec("User/u", "passwordSecretRef: {name: login, key: password}")
	imported(t, user+secret("login", "username: u, password: p, passwordHash: c2FsdA=="), "new password").wantSpec("User/u", "")
	for _, empty := range []string{`""`, ""} {
		imported(t, user+secret("login", "username: u, password: p, passwordHash: "+empty), "passwordHash is empty").wantSpec("User/u", "")
	}
}

func TestAnImportedUserLeavesAnExistingSecretAlone(t *testing.T) {
	imported(t, theirs("User", "app", "importCredentialsSecret: {name: app-user}")+secret("app-user", "username: app, password: p")+
		theirs("Permission", "p", "userReference: {name: app}, vhost: /, permissions: {read: a}"), "app-warren-user").
		wantSpec("User/app-warren", "name: app, passwordSecretRef: {name: app-user, key: password}, permissions: [{vhost: /, read: a}]")
}

func TestImportNamesEveryFieldThatItDoesNotRead(t *testing.T) {
	for input, field := range map[string]string{
		theirs("Queue", "q", "name: q, durabel: true"):                                                         "durabel",
		theirs("Queue", "q", "name: q, routingKey: k"):                                                         "routingKey",
		theirs("User", "u", "limits: {chanels: 1}"):                                                            "chanels",
		theirs("Permission", "p", "user: u, permissions: {reed: a}"):                                           "reed",
		strings.Replace(theirs("Queues", "q", "name: q"), ".com", ".con", 1) + theirs("Vhost", "v", "name: v"): "Queues",
		`{"queues": [{"name": "q", "argumnts": {}}]}`:                                                          "argumnts",
	} {
		if r := plugin(t, input, "import", "-", "--strict").want(1); !strings.Contains(r.err, field) {
			t.Errorf("%s is not named:\n%s", field, r.err)
		}
	}
}

func TestImportMakesABrokerLikeTheCluster(t *testing.T) {
	cluster := func(spec string) string {
		return "{apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, spec: {" + spec + "}, " +
			"metadata: {name: bus, annotations: {rabbitmq.com/topology-allowed-namespaces: '*'}}}\n"
	}
	input := cluster("replicas: 3, image: rabbitmq, resources: {limits: {memory: 4Gi}}, persistence: {storage: 100Gi}") + theirs("Queue", "q", "name: q")
	imported(t, input, "not carried over: spec.image").
		wantSpec("Broker/bus-warren", "replicas: 3, resources: {limits: {memory: 4Gi}}, storage: {size: 100Gi}, allowedNamespaces: {}")
	plugin(t, plugin(t, input, "import", "-").want(0).out, "lint", "-f", "-").want(0)

	imported(t, cluster("replicas: 2, persistence: {storage: '0'}"), "gets 3 and not 2", "its storage is left out").
		wantSpec("Broker/bus-warren", "replicas: 3, allowedNamespaces: {}")
	plugin(t, input, "import", "-", "--broker", "bus").want(0, "choose another with --broker")
}
