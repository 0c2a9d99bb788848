package migrate

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

// trial is a migration from one Warren to another. Package test/migrate has RabbitMQ as the source.
type trial struct {
	*testing.T
	Migration
	from, to *amqp.Channel
	plan     *Plan
	mover    *Mover
}

func newTrial(t *testing.T) *trial {
	t.Parallel()
	tr := &trial{T: t}
	tr.From, tr.from = tr.startBroker()
	tr.To, tr.to = tr.startBroker()
	return tr
}

func (tr *trial) startBroker() (Broker, *amqp.Channel) {
	b := testbroker.Start(tr.T)
	broker, err := BrokerAt(b.URL(), "http://"+b.HTTP)
	tr.must(err)
	channel := b.Channel(tr.T)
	tr.must(channel.Confirm(false))
	return broker, channel
}

func (tr *trial) must(err error) {
	tr.Helper()
	if err != nil {
		tr.Fatal(err)
	}
}

// fill declares a queue at the source, and gives it that many more messages.
func (tr *trial) fill(queue string, messages int) {
	tr.Helper()
	_, err := tr.from.QueueDeclare(queue, false, false, false, false, nil)
	tr.must(err)
	for range messages {
		confirm, err := tr.from.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{})
		tr.must(err)
		confirm.Wait()
	}
}

// begin imports the definitions and starts to move. What it returns waits for the end, and compares.
func (tr *trial) begin(ctx context.Context, afterImport func(), move func(*Mover, context.Context)) (end func() *Result) {
	tr.Helper()
	var err error
	tr.plan, err = tr.Plan(ctx)
	tr.must(err)
	tr.must(tr.Import(ctx, tr.plan))
	afterImport()
	tr.mover = tr.NewMover(tr.plan)
	var moving sync.WaitGroup
	moving.Go(func() { move(tr.mover, ctx) })
	tr.Cleanup(moving.Wait)
	return func() *Result {
		moving.Wait()
		result, err := tr.Compare(tr.Context(), tr.plan)
		tr.must(err)
		return result
	}
}

func (tr *trial) awaitMoved(want int64) {
	tr.Helper()
	poll.UntilOK(tr.T, "the messages have moved", func() error {
		if progress := tr.mover.Progress(); progress.Moved != want {
			return fmt.Errorf("want %d, got %+v", want, progress)
		}
		return nil
	})
}

func (tr *trial) exists(path string) bool {
	return tr.To.call(tr.Context(), http.MethodGet, path, nil, nil) == nil
}

func TestFullAndDeletedQueuesHoldUpNoOthers(t *testing.T) {
	tr := newTrial(t)
	const full = workers + 1
	for i := range full {
		tr.fill(fmt.Sprint("a-full-", i), 2)
	}
	tr.fill("b-deleted", 1)
	tr.fill("c-sound", 3)
	const policy = "policies/%2F/small"
	end := tr.begin(t.Context(), func() {
		tr.must(tr.To.call(t.Context(), http.MethodPut, policy, []byte(`{"pattern": "full", "definition": {"max-length": 1, "overflow": "reject-publish"}}`), nil))
		_, err := tr.from.QueueDelete("b-deleted", false, false, false)
		tr.must(err)
	}, (*Mover).Drain)

	tr.awaitMoved(full + 3)
	tr.must(tr.To.call(t.Context(), http.MethodDelete, policy, nil, nil))
	if result := end(); !result.Complete || tr.mover.Progress().Moved != 2*full+3 {
		t.Errorf("it ends with %+v", tr.mover.Progress())
	}
}

func TestFollowingTakesInWhatTheSourceGainsAndUndoesNothing(t *testing.T) {
	tr := newTrial(t)
	tr.fill("old", 1)
	tr.fill("retired", 0)
	tr.must(tr.From.call(t.Context(), http.MethodPut, "policies/%2F/dropped", []byte(`{"pattern": "x", "definition": {"max-length": 9}}`), nil))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	end := tr.begin(ctx, func() {
		tr.must(tr.To.call(ctx, http.MethodDelete, "policies/%2F/dropped", nil, nil))
		tr.must(tr.To.call(ctx, http.MethodDelete, "queues/%2F/retired", nil, nil))
		_, err := tr.to.QueueDeclare("clash", true, false, false, false, amqp.Table{"x-max-length": 5})
		tr.must(err)
	}, (*Mover).Follow)
	tr.awaitMoved(1)

	_, err := tr.from.QueueDeclare("fleeting", false, true, false, false, nil)
	tr.must(err)
	tr.must(tr.from.QueueBind("fleeting", "#", "amq.topic", false, nil))
	tr.fill("clash", 1)
	tr.must(tr.from.ExchangeDeclare("events", "headers", true, false, false, false, nil))
	tr.must(tr.from.QueueBind("old", "", "events", false, amqp.Table{"year": int32(2027)}))
	tr.fill("new", 2)
	tr.awaitMoved(3)
	poll.Until(t, "it says why one queue waits", func() bool { return strings.Contains(fmt.Sprint(tr.mover.Progress().Troubles), `new queue "clash"`) })
	var bindings []struct{ Arguments map[string]int }
	tr.must(tr.To.call(ctx, http.MethodGet, "bindings/%2F/e/events/q/old", nil, &bindings))
	if len(bindings) != 1 || bindings[0].Arguments["year"] != 2027 {
		t.Errorf("the new binding arrives as %v", bindings)
	}
	for _, path := range []string{"policies/%2F/dropped", "queues/%2F/retired", "queues/%2F/fleeting"} {
		if tr.exists(path) {
			t.Errorf("the destination has %s", path)
		}
	}

	_, err = tr.to.QueueDelete("clash", false, false, false)
	tr.must(err)
	tr.awaitMoved(4)
	interrupt()
	if !end().Complete {
		t.Error("it is not complete")
	}
}

func TestFollowingManyQueuesKeepsConnectionsOnlyForTheBusy(t *testing.T) {
	tr := newTrial(t)
	for i := range maxFollowed + 1 {
		tr.fill(fmt.Sprint("q", i), 0)
	}
	tr.begin(t.Context(), func() {}, (*Mover).Follow)
	tr.fill("q7", 1)
	tr.fill("q99", 1)
	tr.awaitMoved(2)
	awaitShovels := func(want int) {
		poll.Until(t, fmt.Sprint(want, " queues have a shovel"), func() bool {
			idle, all := tr.mover.idle()
			return all-len(idle) == want
		})
	}
	awaitShovels(0)
	tr.fill("q7", 1)
	tr.awaitMoved(3)
	tr.fill("q8", 1)
	tr.awaitMoved(4)
	awaitShovels(1)
}

func TestTheRateCountsShovelsThatHaveEnded(t *testing.T) {
	var m Mover
	var rate float64
	for second := range int64(20) {
		rate = m.rate(sample{time.Unix(second, 0), max(second-10, 0) * 100})
	}
	if rate != 100 {
		t.Errorf("the rate is %v, want 100", rate)
	}
}

func TestAMessageThatWaitsForARetryIsLeft(t *testing.T) {
	tr := newTrial(t)
	tr.must(tr.From.call(t.Context(), http.MethodPut, "policies/%2F/slow", []byte(`{"pattern": "", "definition": {"delayed-retry-type": "all", "delayed-retry-min": 3600000}}`), nil))
	tr.fill("jobs", 2)
	failed, _, err := tr.from.Get("jobs", false)
	tr.must(err)
	tr.must(failed.Reject(true))
	tr.fill("jobs", 0) // The source has now read the rejection.
	if result := tr.begin(t.Context(), func() {}, (*Mover).Drain)(); result.Complete || result.Queues[0].Moved != 1 {
		t.Errorf("it is complete: %v, with %+v", result.Complete, result.Queues[0])
	}
}

func TestAPasswordIsNotTakenForThePathOfAnAPI(t *testing.T) {
	if _, err := BrokerAt("amqp://host", "http://admin:/hunter2@host"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
