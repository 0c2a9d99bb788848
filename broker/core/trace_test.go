package core

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/control"
)

const shop = `{
"exchanges": [
  {"name": "events", "type": "topic", "alternate": "lost"},
  {"name": "lost", "type": "fanout", "internal": true},
  {"name": "regions", "type": "x-delayed-message", "arguments": {"x-delayed-type": "headers"}}],
"queues": [{"name": "orders"}, {"name": "eu"}, {"name": "late"}, {"name": "unrouted"}],
"bindings": [
  {"source": "events", "destination": "orders", "routingKey": "order.*"},
  {"source": "events", "destination": "gone", "routingKey": "gone"},
  {"source": "events", "destination": "regions", "toExchange": true, "routingKey": "order.#"},
  {"source": "regions", "destination": "eu", "arguments": {"region": "eu", "tier": 2}},
  {"source": "regions", "destination": "events", "toExchange": true, "arguments": {"again": true}},
  {"source": "regions", "destination": "late", "arguments": {"x-match": "all-with-x", "x-delay": -5}},
  {"source": "lost", "destination": "unrouted"}]}`

func TestATraceExplainsEachStep(t *testing.T) {
	var topology control.Topology
	if err := json.Unmarshal([]byte(shop), &topology); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ exchange, key, headers, queues, says string }{
		{"events", "order.new", `{"region": "eu", "tier": 2}`, "[eu orders]", `"order.new" matches the pattern "order.*"`},
		{"events", "order.new", `{"tier": "2"}`, "[orders]", `region is missing; tier is "2", not 2`},
		{"events", "order.a.b", `{}`, "[]", "the alternate exchange is not needed"},
		{"events", "order.a.b", `{"again": true}`, "[]", "been there already"},
		{"events", "user", `{}`, "[unrouted]", "the alternate exchange takes it"},
		{"events", "user", `{"CC": ["order.new"]}`, "[orders]", "CC and BCC"},
		{"events", "gone", `{}`, "[unrouted]", `"gone" does not exist`},
		{"regions", "", `{"x-delay": 5}`, "[late]", "x-delay matches"},
		{"", "eu", `{}`, "[eu]", "default exchange"},
		{"nowhere", "", `{}`, "[]", "no exchange 'nowhere'"},
		{"lost", "", `{}`, "[]", "internal exchange"},
	} {
		request := control.RouteRequest{Exchange: c.exchange, RoutingKey: c.key}
		if err := json.Unmarshal([]byte(c.headers), &request.Headers); err != nil {
			t.Fatal(err)
		}
		trace, err := TraceOffline(topology, request)
		said := fmt.Sprint(err, trace.Steps)
		if fmt.Sprint(trace.Queues) != c.queues || !strings.Contains(said, c.says) {
			t.Errorf("%+v: reached %v, saying %s", c, trace.Queues, said)
		}
	}
}
