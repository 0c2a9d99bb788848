package definitions

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/wire"
)

func resolve(t *testing.T, text string) *Plan {
	t.Helper()
	file, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := Resolve(file, "")
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestEncodingsReadAlike(t *testing.T) {
	clean := "{\n\"queues\": [{\"name\": \"订单\", \"arguments\": {\"x-max-length\": 9007199254740993}}]\n}\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := []Queue{{VHost: "/", Name: "订单", Type: "classic", Arguments: wire.Table{}.With("x-max-length", wire.Int(9007199254740993))}}
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16} {
		if got := resolve(t, text).Queues; !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}

func TestMistakesAreLocated(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "is empty",
		"{\n\"queues\": [\n}":            "line 3",
		`[]`:                             "must be a JSON object",
		`{"kind": "Queue"}`:              "not a definitions file",
		`{"queues": {}}`:                 "queues: must be a list",
		`{"queues": [7]}`:                "queues[0]: must be an object",
		`{"queues": [{}]}`:               "queues[0].name: is required",
		`{"queues": [{}, {"name": 1}]}`:  "queues[1].name: must be a string",
		`{"queues": [{"durable": "y"}]}`: "queues[0].durable: must be true or false",
		`{"queues": [{"arguments": 1}]}`: "queues[0]: expected an object",
		`{"users": [{"tags": 1}]}`:       "users[0]: tags must be",
		`{"bindings": [{"destination": "q", "destination_type": "topic"}]}`: "bindings[0].destination_type",
		`{"policies": [{"apply-to": "some"}]}`:                              "policies[0]: apply-to must be one of",
	} {
		file, err := Parse([]byte(text))
		if err == nil {
			_, err = Resolve(file, "")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestOldTagsAreSplit(t *testing.T) {
	users := resolve(t, `{"users": [{"name": "a", "tags": "management, monitoring"}, {"name": "b", "tags": ""}]}`).Users
	if !reflect.DeepEqual(users[0].Tags, Tags{"management", "monitoring"}) || len(users[1].Tags) != 0 {
		t.Errorf("got %+v", users)
	}
}

const withPolicies = `{"rabbit_version": "4.2.5",
"policies": [
  {"name": "base", "pattern": "", "apply-to": "queues", "priority": 0, "definition": {"max-length": 10, "dead-letter-routing-key": "k"}},
  {"name": "orders", "pattern": "^orders", "priority": 1, "definition": {"message-ttl": 500, "dead-letter-exchange": "dlx", "overflow": "reject-publish"}},
  {"name": "limit", "pattern": "limited", "priority": 2, "definition": {"delivery-limit": 3}},
  {"name": "spare", "pattern": "^events$", "apply-to": "exchanges", "priority": 5, "definition": {"alternate-exchange": "lost"}}],
"parameters": [{"component": "operator_policy", "name": "cap", "value": {"pattern": "capped", "apply-to": "queues", "definition": {"max-length": 5}}}],
"exchanges": [{"name": "events", "type": "topic"}],
"queues": [
  {"name": "plain"},
  {"name": "capped"},
  {"name": "orders.short", "arguments": {"x-message-ttl": 100, "x-dead-letter-exchange": "own", "x-overflow": "drop-head"}},
  {"name": "orders.long", "type": "quorum", "arguments": {"x-message-ttl": 900, "x-overflow": "drop-head"}},
  {"name": "limited.classic"},
  {"name": "limited.quorum", "arguments": {"x-queue-type": "quorum", "x-delivery-limit": -1}}]}`

func TestPoliciesFoldAsRabbitMQAppliesThem(t *testing.T) {
	want := map[string]string{
		"plain":           `base{"x-max-length":10}`,
		"capped":          `base{"x-max-length":5}`,
		"orders.short":    `{}`,
		"orders.long":     `orders{"x-dead-letter-exchange":"dlx","x-delivery-limit":20,"x-message-ttl":500,"x-overflow":"reject-publish"}`,
		"limited.classic": `base{"x-max-length":10}`,
		"limited.quorum":  `limit{"x-delivery-limit":3}`,
	}
	plan := resolve(t, withPolicies)
	if len(plan.Queues) != len(want) {
		t.Fatalf("got %d queues", len(plan.Queues))
	}
	for _, q := range plan.Queues {
		if got := q.Policy + asJSON(q.Overrides); got != want[q.Name] {
			t.Errorf("%s: got %v, want %v", q.Name, got, want[q.Name])
		}
	}
	if got := asJSON(plan.Exchanges[0].Settings()); got != `{"alternate-exchange":"lost"}` {
		t.Errorf("the alternate exchange is %v", got)
	}
}

func TestUnfoldedPoliciesFoldBack(t *testing.T) {
	first := resolve(t, withPolicies)
	for i := range 1000 {
		q := first.Queues[0]
		q.Name = fmt.Sprintf("many (%d)", i)
		first.Queues = append(first.Queues, q)
	}
	file := File{ProductName: Product, Queues: first.Queues, Exchanges: first.Exchanges}
	if err := file.UnfoldPolicies(); err != nil {
		t.Fatal(err)
	}
	exported, err := json.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	second := resolve(t, string(exported))
	for i, q := range first.Queues {
		if got := second.Queues[i]; !reflect.DeepEqual(got.Settings(), q.Settings()) {
			t.Errorf("%s: got %v, want %v", q.Name, got.Settings(), q.Settings())
		}
	}
	if len(second.Omissions) != 0 {
		t.Errorf("omitted %v", second.Omissions)
	}
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	plan := resolve(t, `{"rabbit_version": "4.2.5",
	"vhosts": [{"name": "/", "metadata": {"default_queue_type": "quorum"}}],
	"users": [{"name": "u", "limits": {"max-connections": 3}}, {"name": "free", "limits": {}}],
	"permissions": [{"user": "u", "vhost": "/", "configure": "(a)\\1", "write": "", "read": ""}],
	"topic_permissions": [{"user": "u", "vhost": "/", "exchange": "amq.topic"}],
	"parameters": [{"vhost": "/", "component": "shovel", "name": "drain", "value": {"src-uri": "amqp://u:secret@host"}}],
	"global_parameters": [{"name": "internal_cluster_id", "value": "x"}],
	"policies": [{"name": "federate", "pattern": "", "definition": {"federation-upstream-set": "all"}}],
	"exchanges": [{"name": "dice", "type": "x-random"}],
	"queues": [{"name": "log", "arguments": {"x-queue-type": "stream"}}, {"name": "jobs"}],
	"bindings": [{"source": "amq.topic", "destination": "log", "destination_type": "queue"}]}`)

	report := fmt.Sprint(plan.Omissions)
	wanted := []string{
		`vhost "/": default queue type quorum`, `user "u": its limits`, `permission "u" in vhost "/": the user gets no access`,
		`topic permission "u"`, `parameter "drain"`, "no setting for federation-upstream-set", `exchange "dice"`, `queue "log"`,
		`binding "amq.topic to log"`, "would drop after 20",
	}
	for _, want := range wanted {
		if !strings.Contains(report, want) {
			t.Errorf("%q is not in %s", want, report)
		}
	}
	if len(plan.Omissions) != len(wanted) || strings.Contains(report, "secret") {
		t.Errorf("too much is in %s", report)
	}
	if len(plan.Queues) != 1 || plan.Queues[0].Type != "quorum" || len(plan.Bindings)+len(plan.Exchanges)+len(plan.Permissions) != 0 {
		t.Errorf("the plan is %+v", plan)
	}
}

func asJSON(table wire.Table) string {
	text, _ := table.MarshalJSON()
	return string(text)
}

func TestLeavingOutATopicPermissionWidensNoRight(t *testing.T) {
	plan := resolve(t, `{"permissions": [{"user": "u", "vhost": "/", "configure": "", "write": ".*", "read": "^amq"}],
	"topic_permissions": [{"user": "u", "vhost": "/", "exchange": "amq.topic", "write": "^mine", "read": "^mine"}]}`)
	for _, expr := range []string{plan.Permissions[0].Write, plan.Permissions[0].Read} {
		if pattern, err := auth.CompilePattern(expr); err != nil || pattern.Match("amq.topic") || !pattern.Match("amq.direct") {
			t.Errorf("%s should close amq.topic alone (%v)", expr, err)
		}
	}
}

func TestAMisspeltListIsNamed(t *testing.T) {
	plan := resolve(t, `{"queues": [], "binding": [{"source": "a"}], "limits": [], "description": "x", "metadata": {"tags": []}}`)
	if got, want := fmt.Sprint(plan.Omissions), `[section "binding": a definitions file has no such list]`; got != want {
		t.Errorf("the omissions are %s", got)
	}
}
