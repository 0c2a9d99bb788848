package declare_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/topology"
	"github.com/warren-mq/warren/topology/declare"
)

func parse[T any](t *testing.T, fields string) *T {
	t.Helper()
	resource := new(T)
	if err := yaml.UnmarshalStrict([]byte("{metadata: {name: a}, spec: {"+fields+"}}"), resource); err != nil {
		t.Fatal(err)
	}
	return resource
}

func TestQueueArguments(t *testing.T) {
	for fields, want := range map[string]amqp.Table{
		"":                             {},
		"durable: false":               {"x-queue-type": "classic"},
		"messageTTL: 1d1h1m1s1ms":      {"x-message-ttl": int64(90_061_001)},
		"messageTTL: 0s":               {"x-message-ttl": int64(0)},
		"deduplicationWindow: 7d":      {"x-deduplication-window": int64(604_800_000)},
		"maxLength: 0":                 {"x-max-length": int64(0), "x-overflow": "reject-publish"},
		"maxBytes: 5000000000":         {"x-max-length-bytes": int64(5_000_000_000), "x-overflow": "reject-publish"},
		"maxBytes: 1.5Ki":              {"x-max-length-bytes": int64(1536), "x-overflow": "reject-publish"},
		"arguments: {x-max-length: 1}": {"x-max-length": int64(1), "x-overflow": "reject-publish"},
		"deadLetter: {exchange: ''}":   {"x-dead-letter-exchange": ""},

		"maxLength: 1, arguments: {x-overflow: drop-head}": {"x-max-length": int64(1), "x-overflow": "drop-head"},
		"deadLetter: {exchange: x, routingKey: ''}":        {"x-dead-letter-exchange": "x", "x-dead-letter-routing-key": ""},
		"retry: {minDelay: 1s, maxDelay: 5m}":              {"x-delayed-retry-type": "all", "x-delayed-retry-min": int64(1000), "x-delayed-retry-max": int64(300_000)},
		"arguments: {a: 9007199254740993, b: [{c: 1.5}]}":  {"a": int64(9007199254740993), "b": []any{amqp.Table{"c": 1.5}}},

		"consumerTimeout: 2h": {"x-consumer-timeout": int64(7_200_000)},
		"retry: {minDelay: 1s, multiplier: 1.5, jitter: 20%}": {
			"x-delayed-retry-type": "all", "x-delayed-retry-min": int64(1000), "x-delayed-retry-multiplier": 1.5, "x-delayed-retry-jitter": int64(20),
		},
		"retry: {minDelay: 1s, multiplier: 2}, arguments: {x-delayed-retry-multiplier: 2}": {
			"x-delayed-retry-type": "all", "x-delayed-retry-min": int64(1000), "x-delayed-retry-multiplier": int64(2),
		},

		"deliveryLimit: 0, maxPriority: 9, singleActiveConsumer: true": {"x-delivery-limit": int64(0), "x-max-priority": int64(9), "x-single-active-consumer": true},
	} {
		if want["x-queue-type"] == nil {
			want["x-queue-type"] = "quorum"
		}
		got, err := declare.ForQueue(parse[v1alpha1.Queue](t, fields))
		if err != nil || !reflect.DeepEqual(got.Arguments, want) {
			t.Errorf("{%s}: got %v, %v; want %v", fields, got.Arguments, err, want)
		}
	}
}

func TestQueueErrorsNameTheField(t *testing.T) {
	for fields, want := range map[string]string{
		"arguments: {x-queue-type: classic}":                        "spec.type",
		"overflow: drop-head, arguments: {x-overflow: [drop-head]}": "spec.overflow",
		"messageTTL: soon":                  "spec.messageTTL",
		"arguments: {x-subscriber: other}":  "x-subscriber",
		"maxBytes: lots":                    "spec.maxBytes",
		"arguments: {a: [[[[[[[[1]]]]]]]]}": "deep",
	} {
		if _, err := declare.ForQueue(parse[v1alpha1.Queue](t, fields)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("{%s}: got %v, want %q in it", fields, err, want)
		}
	}
}

func TestDelayedExchange(t *testing.T) {
	got, err := declare.ForExchange(parse[v1alpha1.Exchange](t, "type: consistent-hash, delayed: true, alternateExchange: spare"))
	want := declare.Exchange{
		VHost: "/", Name: "a", Type: "x-delayed-message", Durable: true,
		Arguments: amqp.Table{"x-delayed-type": "x-consistent-hash", "alternate-exchange": "spare"},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestPolicyDefinition(t *testing.T) {
	for fields, want := range map[string]string{
		"maxLength: 5":                                           `{"max-length":5,"overflow":"reject-publish"}`,
		"definition: {max-length-bytes: 5}":                      `{"max-length-bytes":5,"overflow":"reject-publish"}`,
		"maxLength: 5, overflow: drop-head":                      `{"max-length":5,"overflow":"drop-head"}`,
		"maxLength: 5, definition: {overflow: drop-head}":        `{"max-length":5,"overflow":"drop-head"}`,
		"overflow: reject-publish":                               `{"overflow":"reject-publish"}`,
		"singleActiveConsumer: false, expires: 1s":               `{"expires":1000,"single-active-consumer":false}`,
		"applyTo: exchanges, maxLength: 5, alternateExchange: x": `{"alternate-exchange":"x","max-delayed-messages":5}`,
	} {
		policy, err := declare.ForPolicy(parse[v1alpha1.Policy](t, fields))
		got, _ := json.Marshal(policy.Definition.Sorted())
		if err != nil || policy.Validate() != nil || string(got) != want || policy.KeepMessages == (strings.Contains(want, "drop-head") || strings.Contains(want, "expires")) {
			t.Errorf("{%s}: got %s, keeping messages %t, %v; want %s", fields, got, policy.KeepMessages, err, want)
		}
	}
}

func TestPolicyErrorsNameTheField(t *testing.T) {
	for fields, want := range map[string]string{
		"maxLength: 1, pattern: '('":                  "spec.pattern: ",
		"definition: {}":                              "spec.definition: a Policy must set",
		"definition: {ha-mode: all}":                  `spec.definition: "ha-mode"`,
		"definition: {queue-type: quorum}":            `spec.definition: "queue-type"`,
		"definition: {message-ttl: soon}":             "spec.definition.message-ttl: ",
		"maxLength: 1, definition: {max-length: 2}":   "spec.definition: max-length contradicts spec.maxLength",
		"enforce: true, deadLetter: {exchange: dead}": "spec.deadLetter.exchange: an enforced",
		"applyTo: exchanges, messageTTL: 1s":          "spec.messageTTL: it is no setting of exchanges",
	} {
		if _, err := declare.ForPolicy(parse[v1alpha1.Policy](t, fields)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("{%s}: got %v, want it to start with %q", fields, err, want)
		}
	}
}

// The table of settings names a field for some rows. Each such field must exist, and reach its row's key.
// A new one needs a value in queueFields or exchangeFields.
func TestEveryFieldOfTheTableIsMapped(t *testing.T) {
	const queueFields = `messageTTL: 1s, maxLength: 1, maxBytes: 1, overflow: drop-head, deadLetter: {exchange: x, routingKey: k},
		deliveryLimit: 1, retry: {minDelay: 1s, maxDelay: 2s, multiplier: 2, jitter: 1%}, deduplicationWindow: 1s,
		maxPriority: 1, singleActiveConsumer: true, groupBy: routingKey, consumerTimeout: 1s, retention: {maxAge: 1s}`
	const exchangeFields = "maxLength: 1, maxBytes: 1, alternateExchange: x"
	queue, _ := declare.ForQueue(parse[v1alpha1.Queue](t, queueFields))
	exchange, _ := declare.ForExchange(parse[v1alpha1.Exchange](t, "delayed: true, "+exchangeFields))
	forQueues, _ := declare.ForPolicy(parse[v1alpha1.Policy](t, "expires: 1s, "+queueFields))
	forExchanges, _ := declare.ForPolicy(parse[v1alpha1.Policy](t, "applyTo: exchanges, "+exchangeFields))
	for _, setting := range topology.Settings {
		arguments, policy := queue.Arguments, forQueues
		if setting.For.Has(topology.Exchanges) {
			arguments, policy = exchange.Arguments, forExchanges
		}
		if _, ok := arguments[setting.Argument]; !ok && setting.Field != "" && setting != topology.Expires {
			t.Errorf("spec.%s does not set the argument %s", setting.Field, setting.Argument)
		}
		if _, ok := policy.Definition.Get(setting.Key); !ok && setting.Field != "" && setting.Policy != topology.Refused {
			t.Errorf("a Policy's spec.%s does not set the key %s", setting.Field, setting.Key)
		}
	}
}

// The broker would refuse such a row for ever, and the operator would send it to a broker that ignores it.
func TestNoRowNeedsALevelThatDoesNotExist(t *testing.T) {
	for _, setting := range topology.Settings {
		if setting.Level > min(int(journal.MaxLevel), declare.NewerLevel) {
			t.Errorf("%s needs feature level %d, which journal.MaxLevel or declare.NewerLevel has not reached", setting.Key, setting.Level)
		}
	}
}

func TestNewerFields(t *testing.T) {
	for want, resource := range map[string]runtime.Object{
		"": parse[v1alpha1.Queue](t, "maxLength: 1, consumerTimeout: 1h, retry: {minDelay: 1s}"),
		"spec.arguments.x-delayed-retry-jitter spec.retry.multiplier": parse[v1alpha1.Queue](t,
			"retry: {minDelay: 1s, multiplier: 2}, arguments: {x-delayed-retry-jitter: 5}"),
		"spec.maxBytes":               parse[v1alpha1.Exchange](t, "delayed: true, maxBytes: 1Mi"),
		"spec.limits spec.sharedWith": parse[v1alpha1.VirtualHost](t, "limits: {queues: 0}, sharedWith: [{access: Full}]"),
		"spec.permissions[1].topics":  parse[v1alpha1.User](t, "limits: {}, permissions: [{}, {topics: [{exchange: x}]}]"),
	} {
		if got := strings.Join(declare.NewerFields(resource), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
