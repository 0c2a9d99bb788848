package definitions

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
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
	want := []Queue{{VHost: "/", Name: "订单", Arguments: wire.Table{}.With("x-max-length", wire.Int(9007199254740993))}}
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16} {
		if got := resolve(t, text).Queues; !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}

func TestMistakesAreLocated(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "is empty",
		"{\n\"queues\": [\n}":                 "line 3",
		`[]`:                                  "must be a JSON object",
		`{"kind": "Queue"}`:                   "not a definitions file",
		`{"queues": {}}`:                      "queues: must be a list",
		`{"queues": [7]}`:                     "queues[0]: must be an object",
		`{"queues": [{}]}`:                    "queues[0].name: is required",
		`{"queues": [{}, {"name": 1}]}`:       "queues[1].name: must be a string",
		`{"queues": [{"durable": "y"}]}`:      "queues[0].durable: must be true or false",
		`{"queues": [{"arguments": 1}]}`:      "queues[0]: expected an object",
		`{"vhosts": [{"description": 1}]}`:    "vhosts[0].description: must be a string",
		`{"queues": [], "rabbit_version": 3}`: "rabbit_version: must be a string",
		`{"queues": [{"exact_arguments": "AQ=="}]}`:                         "queues[0]: exact_arguments must be",
		`{"policies": [{"name": "p", "definition": {"max-length": "2"}}]}`:  "policies[0]: max-length",
		`{"users": [{"tags": 1}]}`:                                          "users[0]: tags must be",
		`{"bindings": [{"destination": "q", "destination_type": "topic"}]}`: "bindings[0].destination_type",
		`{"policies": [{"name": "p", "apply-to": "some"}]}`:                 "policies[0]: apply-to: \"some\" is unrecognised",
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

// omissions checks that each text is in exactly one omission, and that there is no other.
func omissions(t *testing.T, plan *Plan, wanted ...string) {
	t.Helper()
	report := fmt.Sprint(plan.Omissions)
	for _, want := range wanted {
		if !strings.Contains(report, want) {
			t.Errorf("%q is not in %s", want, report)
		}
	}
	if len(plan.Omissions) != len(wanted) || strings.Contains(report, "secret") {
		t.Errorf("too much is in %s", report)
	}
}

// inForce gives the settings that a plan's policies give a queue.
func inForce(plan *Plan, name string) string {
	q := plan.Queues[slices.IndexFunc(plan.Queues, func(q Queue) bool { return q.Name == name })]
	spec := q.Spec()
	match := plan.policySets()[q.VHost].Match(spec.Class(), name)
	settings := topology.Resolve(topology.Declared{Class: spec.Class(), Arguments: spec.Arguments}, match)
	text, _ := slices.DeleteFunc(settings, func(v topology.Value) bool { return v.Source == topology.FromArgument }).Over(nil).MarshalJSON()
	return string(text)
}

func expectInForce(t *testing.T, plan *Plan, wanted map[string]string) {
	t.Helper()
	for name, want := range wanted {
		if got := inForce(plan, name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	plan := resolve(t, `{"rabbit_version": "4.2.5",
	"vhosts": [{"name": "/", "metadata": {"default_queue_type": "quorum"}}, {"name": "logs", "default_queue_type": "stack", "tracing": true}],
	"users": [{"name": "u", "limits": {"max-connections": 3, "max-joy": 1}}, {"name": "free", "limits": {}}],
	"permissions": [{"user": "u", "vhost": "/", "configure": "(a)\\1", "write": "", "read": ""}],
	"topic_permissions": [{"user": "u", "vhost": "/", "exchange": "amq.topic", "write": "^{username}", "read": "(?<!a)"}],
	"parameters": [{"vhost": "/", "component": "shovel", "name": "drain", "value": {"src-uri": "amqp://u:secret@host"}}],
	"global_parameters": [{"name": "internal_cluster_id", "value": "x"}],
	"policies": [{"name": "federate", "pattern": "", "definition": {"federation-upstream-set": "all", "message-ttl": "5"}}, {"name": "odd", "pattern": "a(?=b)", "definition": {"expires": 1}}],
	"exchanges": [{"name": "dice", "type": "x-random"}, {"name": "later", "type": "x-delayed-message", "arguments": {"x-delayed-type": "x-random"}}],
	"queues": [{"name": "log", "arguments": {"x-queue-type": "stack"}}, {"name": "jobs"}, {"name": "lax", "arguments": {"x-max-priority": 1000}}],
	"bindings": [{"source": "amq.topic", "destination": "log", "destination_type": "queue"}]}`)

	omissions(t, plan, `vhost "logs": its default queue type`, `no limit "max-joy"`, `permission "u" in vhost "/": it is left out`,
		`topic permission "u" in vhost "/": its read pattern`, `parameter "drain"`, "there is no federation", "is not a valid message TTL", `policy "odd"`,
		`exchange "dice"`, `exchange "later"`, `queue "log"`, `queue "lax"`, `binding "amq.topic to log"`, "would drop after 20")
	if len(plan.Queues) != 1 || plan.Queues[0].Type != "quorum" || len(plan.Bindings)+len(plan.Exchanges)+len(plan.Permissions) != 0 {
		t.Errorf("the plan is %+v", plan)
	}
	if p := plan.TopicPermissions[0]; p.Write != "^{username}" || p.Read != "" {
		t.Errorf("the topic permission is %+v", p)
	}
}

func TestMisspeltListsAndFieldsAreNamed(t *testing.T) {
	plan := resolve(t, `{"queues": [{"name": "a"}, {"name": "b", "durabel": false}, {"name": "c", "durabel": false}],
		"binding": [{"source": "a"}], "limits": [], "description": "x", "metadata": {"tags": []}}`)
	omissions(t, plan, `section "binding"`, `field "queues[1].durabel"`)
}

// The shapes are those of RabbitMQ 3.0: an MD5 hash with no algorithm, and policies as parameters with a key.
func TestAFileOfRabbitMQ30(t *testing.T) {
	plan := resolve(t, `{"rabbit_version": "3.0.4",
	"users": [{"name": "old", "password_hash": "AAAAAAAAAAAAAAAAAAAAAAAAAAA=", "tags": "administrator"}],
	"vhosts": [{"name": "/"}],
	"parameters": [
	  {"vhost": "/", "component": "policy", "key": "ha", "value": {"pattern": "^mirrored", "priority": 1, "definition": {"ha-mode": "all"}}},
	  {"vhost": "/", "component": "policy", "key": "short", "value": {"pattern": "", "definition": {"message-ttl": 5}}}],
	"queues": [{"name": "mirrored", "vhost": "/", "arguments": []}, {"name": "plain", "vhost": "/"}, {"name": "mirrored.quorum", "vhost": "/", "type": "quorum"}]}`)
	omissions(t, plan, "imported without ha-mode")
	if got := plan.Users[0].HashingAlgorithm; got != "rabbit_password_hashing_md5" {
		t.Errorf("the hash is taken for %q", got)
	}
	// The emptied policy still keeps the time to live off the queues that it matched, and only off those.
	expectInForce(t, plan, map[string]string{"mirrored": `{}`, "plain": `{"x-message-ttl":5}`, "mirrored.quorum": `{"x-message-ttl":5}`})
}

func TestRabbitMQsDeliveryLimitIsKeptWhereItDropsNothing(t *testing.T) {
	plan := resolve(t, `{"rabbit_version": "4.2.5",
	"policies": [{"name": "dlx", "pattern": "^dlx", "definition": {"queue-version": 2, "dead-letter-exchange": "dlx"}}],
	"parameters": [{"component": "operator_policy", "name": "cap", "value": {"pattern": "capped", "definition": {"max-length": 5}}}],
	"queues": [{"name": "dlx (1)", "type": "quorum"}, {"name": "dlx.classic"}, {"name": "dlx.capped", "type": "quorum"}, {"name": "bare", "type": "quorum"},
	  {"name": "dlx.own", "type": "quorum", "arguments": {"x-delivery-limit": 50}}]}`)
	plan.AddDeliveryLimitPolicies()
	omissions(t, plan, "no dead-letter exchange (1)", `queue "dlx.capped"`)
	const dlx = `{"x-dead-letter-exchange":"dlx"`
	expectInForce(t, plan, map[string]string{
		"dlx (1)": dlx + `,"x-delivery-limit":20}`, "dlx.classic": dlx + `}`, "dlx.own": dlx + `}`, "dlx.capped": dlx + `,"x-max-length":5}`, "bare": `{}`,
	})
}

func TestTheExportOfOneVirtualHostGoesWhereItCameFrom(t *testing.T) {
	for asked, want := range map[string]string{"": "shop", "copy": "copy"} {
		file, err := Parse([]byte(`{"original_vhost_name": "shop", "limits": {"max-queues": 5}, "queues": [{"name": "q"}]}`))
		if err != nil {
			t.Fatal(err)
		}
		plan, err := Resolve(file, asked)
		if err != nil || plan.Queues[0].VHost != want || plan.VHosts[0].Name != want || plan.VHosts[0].Limits["max-queues"] != 5 {
			t.Errorf("into %q: %+v, %v", asked, plan, err)
		}
	}
}

func TestExactArgumentsSurviveUnlessTheyAreEdited(t *testing.T) {
	arguments := wire.Table{
		{Name: "bytes", Value: wire.String("\xff\x00")}, {Name: "decimal", Value: wire.Value{Kind: wire.KindDecimal, Data: []byte{2, 0, 0, 0, 250}}},
		{Name: "name\xfe", Value: wire.Int(1)}, {Name: "nested", Value: wire.Array(wire.Timestamp(1))}, {Name: "plain", Value: wire.String("é")},
		{Name: "when", Value: wire.Timestamp(7)}, {Name: "whole", Value: wire.Float(1)},
	}
	read := func(text string) wire.Table {
		return resolve(t, `{"bindings": [`+text+`]}`).Bindings[0].Spec().Arguments
	}
	text, err := json.Marshal(NewBinding("/", &topology.Binding{Source: "x", Destination: "q", Arguments: arguments}))
	if got := read(string(text)); err != nil || !reflect.DeepEqual(got, arguments) {
		t.Errorf("%s reads as %v (%v)", text, got, err)
	}
	if when, _ := read(strings.Replace(string(text), `"when":7`, `"when":8`, 1)).Get("when"); !when.Equal(wire.Int(8)) {
		t.Errorf("an edited argument reads as %v", when)
	}
	if exact := ExactOf(arguments[4:5]); exact != nil {
		t.Errorf("plain text got the exact form %v", exact)
	}
}

func TestEntriesAreBounded(t *testing.T) {
	for text, want := range map[string]string{
		`{"queues": [{}, {}], "users": [{}, {}]}`:                             "users: the file has more than 3 entries",
		`{"queues": [{"name": "` + strings.Repeat("x", maxEntrySize) + `"}]}`: "queues[0]: is larger than",
	} {
		if _, err := ParseUpTo([]byte(text), 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
