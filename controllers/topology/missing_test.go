package topology_test

import (
	"strings"
	"testing"
)

func TestStatusSaysWhatWaitsDiedAndNeverArrived(t *testing.T) {
	s := withBroker(t)
	s.ready("Exchange/orders", "")
	s.ready("Queue/dead", "")
	s.ready("Queue/short", `maxLength: 1, overflow: drop-head, deadLetter: {exchange: "", routingKey: dead}`)
	app := s.admin("/")
	app.publish("", "short", "a", "b", "c")
	s.awaitStatus("Queue/short", "{.status.deadLettered.maxlen}", "2")
	s.awaitCounts("Queue/dead", "2 0 0")
	if status, _ := s.status("Queue/dead"); status.OldestMessageTime == nil {
		t.Error("a queue with messages has no oldest")
	}

	app.publish("orders", "secret-key", "a", "b")
	s.awaitStatus("Exchange/orders", "{.status.unroutable}", "2")
	s.AwaitWarning("Exchange/orders", "Unroutable")
	app.publish("orders", "secret-key", "c")
	s.awaitStatus("Exchange/orders", "{.status.unroutable}", "3")
	events := s.Kubectl("", "get", "events", "--field-selector=reason=Unroutable", "--output=yaml")
	if strings.Count(events, "reason: Unroutable") != 1 || strings.Contains(events, "series:") || strings.Contains(events, "secret-key") {
		t.Errorf("there should be one event, with no key:\n%s", events)
	}

	_, err := app.QueuePurge("dead", false)
	s.Must(err)
	s.awaitStatus("Queue/dead", "{.status.messages} {.status.oldestMessageTime}.", "0 .")
	// A round of counting writes nothing for a queue whose message has only grown older.
	before := len(operator.writes(s.Namespace + "/queues/short"))
	app.publish("", "dead", "tick")
	s.awaitCounts("Queue/dead", "1 0 0")
	s.Must(differ("writes", len(operator.writes(s.Namespace+"/queues/short")), before))
}
