package durability

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/node"
)

// addLevel2 stores what format 1 could not: a policy, a stream with a position, groups and a transient message.
func addLevel2(t *testing.T, s *server) {
	request(t, s, http.MethodPut, "policies/%2F/by-key", `{"pattern": "^grouped$", "definition": {"group-by": "header:customer"}}`)
	_, ch := connect(t, s.url)
	declare(t, ch, "history", amqp.Table{"x-queue-type": "stream", "x-max-length-bytes": 1 << 30})
	declare(t, ch, "grouped", nil)
	declare(t, ch, "kept", nil)
	publishAll(t, ch, "history", 1, 3)
	check(t, expect(t, readHistory(t, ch), 1).Ack(false))
	for id, customer := range []string{"a", "a", "b"} {
		m := message(id)
		m.Headers = amqp.Table{"customer": customer}
		publish(t, ch, "", "grouped", m)
	}
	transient := message(11)
	transient.DeliveryMode = amqp.Transient
	publish(t, ch, "", "kept", transient)
	check(t, ch.Close())
}

func expectLevel2(t *testing.T, s *server) {
	request(t, s, http.MethodGet, "policies/%2F/by-key", "")
	_, ch := connect(t, s.url)
	if d := expect(t, readHistory(t, ch), 2); d.Headers["x-stream-offset"] != int64(1) {
		t.Errorf("the stream's second message has %v", d.Headers)
	}
	first := get(t, ch, "grouped", 0)
	get(t, ch, "grouped", 2)
	check(t, first.Ack(false))
	get(t, ch, "grouped", 1)
	get(t, ch, "kept", 11)
}

func readHistory(t *testing.T, ch *amqp.Channel) <-chan amqp.Delivery {
	check(t, ch.Qos(10, 0, false))
	deliveries, err := ch.Consume("history", "", false, false, false, false, amqp.Table{"x-stream-offset": "first", "x-stream-consumer-name": "reader"})
	check(t, err)
	return deliveries
}

func request(t *testing.T, s *server, method, path, body string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, "http://guest:guest@"+s.Addr(node.HTTP)+"/api/"+path, strings.NewReader(body))
	check(t, err)
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		t.Fatalf("%s %s: %s", method, path, response.Status)
	}
}
