//go:build rabbitmq

package management

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
)

// notInWarren matches the fields of RabbitMQ's answers that Warren leaves out, each as "path: field". Any other must be there, with the same type.
var notInWarren = map[string]string{
	"they describe Erlang or its libraries": `: (reductions|garbage_collection|crypto_lib_version|statistics_db_event_queue|cached_segments|pending_raft_commands)|` +
		`^nodes.*: (erlang_|proc_|gc_|run_queue|context_switches|applications|net_ticktime|enabled_plugins|mem_calculation|metrics_gc|ra_open|mnesia_|cluster_links)|` +
		`: (listeners.socket_opts|contexts.(cowboy|ssl)_opts)|^feature-flags: (callbacks|require_level|experiment_level)|^extensions: javascript`,
	"they describe RabbitMQ's storage": `^nodes.*: (io_|msg_store_|queue_index_|db_dir|log_files|config_files)|: message_stats.disk_|` +
		`^queues.*: (storage_version|open_files|internal_owner|message(s|_bytes)_.*(ram|paged_out|persistent)|messages_ready_(high|normal|returned))|` +
		`^queues/quorum.*: (Last |Snapshot|Machine)`,
	"no member is ever drained and left running":             `^nodes.*: being_drained`,
	"samples are kept in another way":                        `: sample_retention_policies`,
	"they are only words for RabbitMQ's pages":               `: (exchange_types|auth_mechanisms).description`,
	"RabbitMQ fills them only in its detailed mode of rates": `: (incoming|outgoing|deliveries|publishes)$`,
	"Warren does not keep them": `: user_who_performed_action|channels.*: idle_since|^queues.*: publishers|` +
		`^queues.*: message_bytes_dlx|^(overview|vhosts(/c)?|queues.*|exchanges.*): message_stats.(confirm|get_empty|return_unroutable)|^vhosts.*: (message_stats.drop_unroutable|recv_oct|send_oct)|` +
		`queue_declared|^nodes.*: (mem_used|fd_used|sockets_used|disk_free)_details|connections.*: (recv|send)_(cnt|pend)|` +
		`channels.*: (acks_uncommitted|messages_un(committed|confirmed)|message_stats.(deliver|deliver_no_ack|get|get_no_ack|redeliver|drop_unroutable)(_details.*)?$)`,
	"Warren's quorum queues have no default limit":                       `^queues.*: delivery_limit`,
	"an export names a default queue type only where somebody chose one": `^definitions.*: (vhosts.)?metadata.default_queue_type`,
}

// compareAPIs makes the same requests of RabbitMQ and of Warren.
func compareAPIs(t *testing.T, rabbit, warren client) {
	connections := [2]string{fillForComparison(t, rabbit), fillForComparison(t, warren)}
	excused := map[string]bool{}
	for _, path := range strings.Fields(`
		overview cluster-name whoami version auth extensions feature-flags deprecated-features nodes nodes/$node auth/attempts/$node auth/attempts/$node/source
		vhosts vhosts/c vhosts/c/permissions vhosts/c/topic-permissions vhosts/c/connections vhosts/c/channels
		users users/c users/without-permissions users/c/permissions users/c/topic-permissions auth/hash_password/p
		permissions permissions/c/c topic-permissions topic-permissions/c/c topic-permissions/c/c/amq.topic
		vhost-limits vhost-limits/c user-limits user-limits/c
		policies policies/c policies/c/p operator-policies operator-policies/c operator-policies/c/o
		parameters parameters/operator_policy parameters/vhost-limits/c parameters/operator_policy/c/o global-parameters/g
		queues/c queues/c?page=1 queues/detailed queues/c/classic queues/c/quorum
		queues/c/classic?lengths_age=60&lengths_incr=5&columns=messages_details.samples queues/c/classic/bindings queues/quorum/c/quorum/status
		exchanges/c exchanges/c/x exchanges/c/x/bindings/source exchanges/c/amq.fanout/bindings/destination
		bindings/c bindings/c/e/x/q/classic bindings/c/e/x/q/classic/k
		connections connections/$connection connections/username/c connections/$connection/channels
		channels channels/$connection%20(1) consumers consumers/c definitions definitions/c
		aliveness-test/c healthchecks/node healthchecks/node/$node health/checks/alarms health/checks/local-alarms health/checks/virtual-hosts
		health/checks/metadata-store/initialized health/checks/metadata-store/initialized/with-data health/checks/certificate-expiration/1/days
		health/checks/protocol-listener/amqp091,http health/checks/protocol-listener/mqtt health/checks/port-listener/1
		health/checks/quorum-queues-without-elected-leaders/all-vhosts/ health/checks/quorum-queues-without-elected-leaders/vhost/c/pattern/q
		health/checks/is-in-service health/checks/below-node-connection-limit health/checks/ready-to-serve-clients health/checks/reached-target-cluster-size`) {
		var statuses [2]int
		var shapes [2]map[string]string
		for i, c := range []client{rabbit, warren} {
			node := decode[struct{ Node string }](c.do("GET overview")).Node
			var body string
			statuses[i], body = c.send("GET " + strings.NewReplacer("$node", node, "$connection", connections[i]).Replace(path))
			shapes[i] = map[string]string{}
			addShape(shapes[i], "", decode[any](body))
		}
		if statuses[0] != statuses[1] || statuses[0] == 404 {
			t.Errorf("%s: %d from RabbitMQ, %d from Warren", path, statuses[0], statuses[1])
			continue
		}
		for _, field := range slices.Sorted(maps.Keys(shapes[0])) {
			want, got := shapes[0][field], shapes[1][field]
			if got == want || got != "" && want == "null" {
				continue
			}
			reason := excuse(path + ": " + strings.TrimPrefix(field, "items."))
			excused[reason] = true
			if reason == "" || got != "" {
				t.Errorf("%s: %s is %q, and %q in RabbitMQ", path, field, got, want)
			}
		}
	}
	for reason := range notInWarren {
		if !excused[reason] {
			t.Errorf("no field is left out because %s", reason)
		}
	}
	compareAnswers(t, rabbit, warren)
}

func excuse(field string) string {
	for reason, pattern := range notInWarren {
		if regexp.MustCompile(pattern).MatchString(field) {
			return reason
		}
	}
	return ""
}

// addShape notes the type of every field in a value. The items of a list are taken together.
func addShape(shape map[string]string, path string, value any) {
	kind := fmt.Sprintf("%T", value)
	switch value := value.(type) {
	case nil:
		kind = "null"
	case []any:
		if len(value) == 0 && strings.HasSuffix(path, "limits") {
			kind = "map[string]interface {}" // RabbitMQ writes an empty object as [] in places.
		}
		for _, item := range value {
			addShape(shape, path, item)
		}
	case map[string]any:
		for name, field := range value {
			// The keys of these are data.
			if path != "cluster_state" && !strings.HasSuffix(path, "open_files") && path != "global_parameters.value" {
				addShape(shape, strings.TrimPrefix(path+"."+name, "."), field)
			}
		}
	}
	if (kind != "null" || shape[path] == "") && path != "global_parameters.value" {
		shape[path] = kind
	}
}

// fillForComparison makes one of everything, with traffic, and returns the path of the connection.
func fillForComparison(t *testing.T, c client) string {
	c.do(`PUT vhosts/c {"description": "d", "tags": "a,b"}`, `PUT users/c {"password": "p", "tags": "management"}`, `PUT users/untagged {"password": "p", "tags": ""}`,
		"PUT permissions/c/c "+everything, `PUT topic-permissions/c/c {"exchange": "amq.topic", "write": "a", "read": "b"}`,
		`PUT vhost-limits/c/max-queues {"value": 50}`, `PUT user-limits/c/max-channels {"value": 5}`, `PUT global-parameters/g {"value": {"a": 1}}`,
		`PUT policies/c/p {"pattern": "", "definition": {"max-length": 10, "alternate-exchange": "none"}}`,
		`PUT operator-policies/c/o {"pattern": "", "apply-to": "queues", "definition": {"max-length": 5}}`,
		`PUT queues/c/classic {"durable": true}`, `PUT queues/c/quorum {"durable": true, "arguments": {"x-queue-type": "quorum"}}`,
		`PUT exchanges/c/x {"type": "topic", "durable": true}`, `POST bindings/c/e/x/q/classic {"routing_key": "k"}`,
		`POST bindings/c/e/x/q/quorum {"routing_key": "k"}`, `POST bindings/c/e/x/e/amq.fanout {"routing_key": "other"}`)
	channel := c.as("c", "p").channel("c")
	check(channel.Confirm(false))
	check(channel.Qos(1, 0, false))
	deliveries := must(channel.Consume("classic", "", false, false, false, false, nil))
	for _, key := range []string{"k", "k", "k", "nowhere"} {
		must(channel.PublishWithDeferredConfirm("x", key, false, false, amqp.Publishing{Body: []byte("hi")})).Wait()
	}
	check((<-deliveries).Ack(false))
	for path, sign := range map[string]string{
		"queues/c/classic": `"ack":1`, "queues/c/quorum": `"messages_ready":3`, "exchanges/c/x": "publish_out", "vhosts/c": `"ack":1`,
		"vhosts/c/channels": `"ack":1`, "vhosts/c/connections": "recv_oct_details", "consumers/c": "peer_host", "overview": "messages_details",
	} {
		poll.Until(t, path+" shows the traffic", func() bool { return strings.Contains(c.do("GET "+path), sign) })
	}
	poll.Until(t, "the queue to be idle", func() bool { return strings.Contains(c.do("GET queues/c/classic"), "idle_since") })
	return url.PathEscape(decode[[]struct{ Name string }](c.do("GET vhosts/c/connections"))[0].Name)
}

// compareAnswers checks the status of each change and refusal, and the texts that tools compare.
func compareAnswers(t *testing.T, rabbit, warren client) {
	const message = ` {"routing_key": "", "payload": "", "payload_encoding": "string", "properties": {}}`
	const ttl = ` {"pattern": "^none", "definition": {"message-ttl": 1}}`
	for _, step := range []string{
		"GET nothing", "GET queues/nope", "GET queues/c/nope", "GET exchanges/c/nope", "GET vhosts/nope", "GET users/nope", "GET nodes/nope",
		"GET connections/nope", "GET channels/nope", "GET policies/nope", "GET policies/c/nope", "GET operator-policies/c/nope", "GET user-limits/nope",
		"GET permissions/c/untagged", "GET topic-permissions/c/untagged", "GET global-parameters/nope", "GET parameters/shovel/c/nope", "GET shovels",
		"GET bindings/c/e/x/q/nope", "GET bindings/c/e/x/q/classic/nope", "GET queues?page=0", "GET queues?page=1&page_size=501", "GET queues/c?page=9",
		"GET health/checks/certificate-expiration/1/ages",
		"DELETE queues/c/nope", "DELETE exchanges/c/nope", "DELETE vhosts/nope", "DELETE users/nope", "DELETE policies/c/nope",
		"DELETE global-parameters/nope", "DELETE topic-permissions/c/untagged", "DELETE permissions/c/untagged", "DELETE queues/c/classic?if-empty=true",

		"PUT queues/nope/q {}", "PUT queues/c/q {", `PUT queues/c/classic {"durable": false}`, `PUT exchanges/c/y {"durable": true}`, `PUT exchanges/c/z {"type": "odd"}`,
		"POST bindings/c/e/nope/q/classic {}", "POST bindings/c/e/x/q/nope {}", "POST exchanges/c/nope/publish" + message,
		`POST queues/c/nope/get {"count": 1, "ackmode": "ack_requeue_true", "encoding": "auto"}`,

		"PUT policies/c/n" + ttl, "PUT policies/c/n" + ttl, "DELETE policies/c/n", "PUT policies/nope/n" + ttl, "PUT policies/c/n {}",
		`PUT policies/c/n {"pattern": "", "definition": {}}`, `PUT policies/c/n {"pattern": "", "definition": {"odd": 1}}`,
		`PUT policies/c/n {"pattern": "", "definition": {"message-ttl": -1}}`, `PUT policies/c/n {"pattern": "", "definition": {"max-length": "1"}}`,
		"PUT operator-policies/c/n" + ttl, "DELETE parameters/operator_policy/c/n", `PUT parameters/shovel/c/s {"value": {}}`,
		`PUT parameters/operator_policy/c/n {"value": {"pattern": "^none", "apply-to": "queues", "priority": 0, "definition": {"message-ttl": 1}}}`, "DELETE operator-policies/c/n",

		`PUT vhost-limits/c/odd {"value": 1}`, "PUT vhost-limits/c/max-queues {}", `PUT vhost-limits/nope/max-queues {"value": 1}`,
		"DELETE vhost-limits/c/max-connections", `PUT user-limits/c/odd {"value": 1}`, "DELETE user-limits/c/max-channels",
		"PUT permissions/nope/c " + everything, "PUT permissions/c/nope " + everything, "PUT permissions/c/c {}", "PUT permissions/c/c " + everything,
		`PUT topic-permissions/c/c {"exchange": "x", "write": "", "read": ""}`, "DELETE topic-permissions/c/c/x", "DELETE topic-permissions/c/c",
		`PUT users/n {"password": "p"}`, `PUT users/n {"password": "p", "tags": ""}`, `POST users/bulk-delete {"users": ["n", "nope"]}`, "GET users/n",
		`PUT global-parameters/g {"value": 1}`, "DELETE global-parameters/g", "PUT feature-flags/quorum_queue/enable {}", "PUT feature-flags/odd/enable {}",
		"POST rebalance/queues", "POST vhosts/c/deletion/protection", "DELETE vhosts/c", "DELETE vhosts/c/deletion/protection",

		"wrong:GET overview", "untagged:GET overview", "c:GET users", "c:GET nodes", "c:GET queues/%2F", "c:GET policies/c", "c:GET policies/c/p",
		"c:PUT policies/c/n" + ttl, "c:GET vhost-limits", "c:GET user-limits", "c:GET definitions", "c:GET permissions",
		"DELETE vhosts/c", "DELETE users/c", "DELETE users/untagged",
	} {
		var answers [2]string
		for i, c := range []client{rabbit, warren} {
			request := step
			if user, rest, _ := strings.Cut(step, ":"); !strings.Contains(user, " ") {
				c, request = c.as(user, "p"), rest
			}
			status, body := c.send(request)
			answers[i] = fmt.Sprint(status)
			if status >= 400 {
				answers[i] += fmt.Sprintf(" %q", decode[struct{ Error, Reason string }](body))
			}
		}
		if answers[0] != answers[1] {
			t.Errorf("%s: got %s, and from RabbitMQ %s", step, answers[1], answers[0])
		}
	}
}
