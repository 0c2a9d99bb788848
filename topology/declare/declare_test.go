package declare_test

import (
	"reflect"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"sigs.k8s.io/yaml"

	"github.com/warren-mq/warren/api/v1alpha1"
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
