package protocol

import (
	"maps"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/control"
)

func managed(owner string, args table) table {
	marked := table{control.ManagedBy: owner}
	maps.Copy(marked, args)
	return marked
}

func TestWarrenGuardsWhatTheOperatorManages(t *testing.T) {
	w := startProcess(t)
	operator := asOperator(w.broker).channel()
	operator.exchange("x", "topic", managed("Exchange/shop/x", nil))
	operator.queue("q", managed("Queue/shop/q", table{"x-queue-type": "quorum", "x-message-ttl": 600000}))
	check(t, bindQueue("q", "x", "#", managed("Binding/shop/b", nil))(operator))

	w.killAndRestart()
	app := w.channel()
	app.queue("q", table{"x-message-ttl": 5})
	app.exchange("x", "topic", table{"alternate-exchange": "other"})
	app.bind("q", "x", "#", "own")
	check(t, unbindQueue("q", "x", "own")(app))
	for owner, do := range map[string]action{
		"Queue/shop/q": deleteQueue("q", false, false), "Exchange/shop/x": deleteExchange("x", false), "Binding/shop/b": unbindQueue("q", "x", "#"),
	} {
		ch := w.channel()
		_ = do(ch)
		if refusal := receive(t, ch.closed); refusal.Code != 403 || !strings.Contains(refusal.Reason, owner) {
			t.Errorf("got %v, want 403 naming %s", refusal, owner)
		}
	}
	checkRefusals(w.broker, (*broker).dial, []refusal{
		{declareQueue("mine", managed("Queue/a/b", nil)), 403, "…"},
		{declareQueue("q", managed("", nil)), 403, "…"},
		{declareExchange("x", "direct", nil), 406, "inequivalent arg 'type'…"},
		{declareFlags("q", true, false, true, nil), 405, "cannot obtain exclusive access…"},
	})
	app.route("x", "m")
	app.holds("q", "m")

	asOperator(w.broker).channel().queue("q", managed("", nil))
	check(t, deleteQueue("q", false, false)(app))
}

func TestWarrenKnowsAManagedBindingWhoseNestedArgumentsComeInAnyOrder(t *testing.T) {
	operator := asOperator(startProcess(t).broker).channel()
	operator.exchange("x", "direct", nil)
	operator.queue("q", nil)
	nested := table{"a": "1", "b": "2", "c": "3", "d": "4"}
	arguments := managed("Binding/shop/b", table{"table": nested, "array": []any{nested}})
	for range 10 {
		check(t, bindQueue("q", "x", "key", arguments)(operator))
	}
	check(t, operator.QueueUnbind("q", "key", "x", arguments))
	operator.route("x", "key")
	operator.holds("q")
}

func TestWarrenEditsAManagedQueueInPlace(t *testing.T) {
	w := startProcess(t)
	app, operator := w.channel(), asOperator(w.broker).channel()
	app.queue("q", nil)
	app.send("q", "a", "b")
	operator.queue("q", managed("Queue/shop/q", table{"x-queue-type": "quorum", "x-max-length": 2, "x-overflow": "reject-publish"}))
	checkRefusals(w.broker, asOperator, []refusal{
		{declareQueue("q", managed("Queue/shop/q", table{"x-max-length": -1})), 406, "invalid arg 'x-max-length'…"},
		{declareFlags("q", false, false, false, managed("Queue/shop/q", nil)), 406, "inequivalent arg 'durable'…"},
	})
	equal(t, "confirmed past the new limit", app.offer("", "q", text("c")), false)
	app.get("q")
	app.holds("q", "b")
	checkRefusals(w.broker, asOperator, []refusal{{deleteQueue("q", false, true), 406, "queue 'q' in vhost '/' not empty"}})
}

func TestWarrenHoldsAManagedQueuesDeadLettersUntilTheyHaveSomewhereToGo(t *testing.T) {
	w := startProcess(t)
	ch := w.channel()
	asOperator(w.broker).channel().queue("q", managed("Queue/shop/q", table{"x-dead-letter-exchange": "dlx"}))
	ch.send("q", "a", "b")
	ch.get("q")
	check(t, ch.get("q").Nack(true, false))
	ch.outwait("20")
	ch.exchange("dlx", "fanout", nil)
	ch.queue("dead", table{"x-max-length": 1, "x-overflow": "reject-publish"})
	ch.bind("dead", "dlx", "")
	for _, body := range []string{"a", "b"} {
		equal(t, "the next dead letter", string(ch.get("dead").Body), body)
	}
}
