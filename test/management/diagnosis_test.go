package management

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
)

func TestTheBrokerSaysWhyAQueueIsNotDraining(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do(`PUT queues/%2F/hung {"durable": true}`, `PUT queues/%2F/poisoned {"durable": true}`, `PUT queues/%2F/forgotten {"durable": true}`,
		`PUT queues/%2F/idle {"durable": true}`, `PUT queues/%2F/limited {"durable": true, "arguments": {"x-max-length": 1}}`,
		`PUT queues/%2F/full {"durable": true, "arguments": {"x-max-length": 0, "x-overflow": "reject-publish"}}`,
		`PUT queues/%2F/dying {"durable": true, "arguments": {"x-queue-type": "quorum", "x-message-ttl": 0, "x-overflow": "reject-publish",
			"x-dead-letter-strategy": "at-least-once", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "full"}}`)
	b.put("hung", "1", "2", "3")
	b.put("poisoned", "1")
	b.put("forgotten", "1")
	b.put("dying", "1")

	worker := must(amqp.DialConfig("amqp://"+b.amqp, amqp.Config{Properties: amqp.Table{"connection_name": "worker-6"}}))
	defer worker.Close()
	ch := must(worker.Channel())
	check(ch.Qos(2, 0, false))
	must(ch.Consume("hung", "sleeper", false, false, false, false, nil))
	poisoned := must(ch.Consume("poisoned", "", false, false, false, false, nil))

	const want = "dying stuck dead_letter_target, forgotten stuck no_consumer, hung stuck stuck_consumer, idle empty , limited dropping length_limit, poisoned retrying retries, "
	poll.UntilOK(t, "each queue is judged", func() error {
		check((<-poisoned).Nack(false, true))
		b.put("limited", "1")
		var got strings.Builder
		for _, q := range decode[[]control.DiagnosedQueue](b.do("GET queues?columns=name,diagnosis")) {
			if q.Name != "full" {
				fmt.Fprintf(&got, "%s %s %s, ", q.Name, q.Diagnosis.State, q.Diagnosis.Cause)
			}
		}
		if got.String() != want {
			return fmt.Errorf("got %s", &got)
		}
		return nil
	})
	b.expect("GET queues/%2F/dying", 200, "queue 'full' is full")
	b.expect("GET queues/%2F/hung", 200, `"tag":"sleeper","unacked":2,`, `"connectionName":"worker-6"`)
	worst := ask(b.client, control.Diagnose, control.DiagnoseRequest{Limit: 1})
	equal(t, len(worst.Queues) == 1 && worst.Queues[0].Diagnosis.Severity == control.Bad && worst.Omitted >= 2, true)

	// Another user learns which consumer it is, and not whose.
	b.do(`PUT users/other {"password": "p", "tags": "management"}`)
	other, hung := b.as("other", "p"), control.DiagnoseRequest{VHost: "/", Queue: "hung"}
	equal(t, len(ask(other, control.Diagnose, control.DiagnoseRequest{}).Queues), 0)
	other.expect(callLine(control.Diagnose, hung), 403)
	b.do("PUT permissions/%2F/other " + everything)
	stuck := ask(other, control.Diagnose, hung).Queues[0].Diagnosis.Stuck[0]
	equal(t, stuck, control.StalledConsumer{Tag: "sleeper", Unacked: 2, Seconds: stuck.Seconds})
}
