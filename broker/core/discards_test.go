package core

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

var (
	retryAll      = text("x-delayed-retry-type", "all")
	retryInAnHour = number("x-delayed-retry-min", time.Hour.Milliseconds())
)

// takeAll gets a queue's ready messages, and leaves them unacknowledged.
func (f fixture) takeAll(name string) (deliveries []Delivery) {
	for found := true; found; {
		found = must(f.Get(name, false, func(c *Consumer, e *queue.Entry, _ int64, _ journal.Ticket) {
			deliveries = append(deliveries, Delivery{Consumer: c, Entry: e.Out()})
		}))
	}
	return deliveries
}

func (f fixture) fail(deliveries []Delivery) {
	b := f.broker.NewBatch()
	defer b.Close()
	for i := range deliveries {
		b.Settle(&deliveries[i], queue.Failed)
	}
	b.Commit()
}

// wouldDiscard checks what it would cost to give one queue's policy another definition.
func (r restored) wouldDiscard(name, want string, definition ...wire.Field) {
	r.t.Helper()
	if got := fmt.Sprint(must(r.login.PolicyDiscards(putPolicy(name, "^"+name+"$", definition...)))); got != want {
		r.t.Errorf("%v would discard %s, want %s", definition, got, want)
	}
}

func TestRetriesCountAmongWhatWouldBeDiscarded(t *testing.T) {
	r := newRestored(t)
	r.declare("q", "", retryAll, retryInAnHour, number("x-max-length", 3))
	r.publish("", "q", persistent, "1", "2", "3")
	r.fail(r.takeAll("q"))
	r.wouldDiscard("q", "[{/ q 2}]", number("max-length", 1))
	r.wouldDiscard("q", "[{/ q 1}]", number("max-length-bytes", 2))
	r.wouldDiscard("q", "[{/ q 3}]", number("message-ttl", 1000))
	r.publish("", "q", persistent, "4")
	r.wouldDiscard("q", "[]", number("consumer-timeout", 1000))
}

func TestOldMessagesThatCameBackCountAmongWhatWouldExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRestored(t)
		r.declare("q", "")
		r.publish("", "q", persistent, "old", "old")
		old := r.takeAll("q")
		pass(time.Hour)
		r.publish("", "q", persistent, "new")
		q := r.vhost.queues["q"]
		q.with(func(*operation) { q.state.Evict() })
		r.wouldDiscard("q", "[]", number("message-ttl", 60_000))
		r.fail(old)
		if len(must(r.login.PolicyDiscards(putPolicy("q", "q", number("message-ttl", 60_000))))) == 0 {
			t.Error("two messages would expire unreported")
		}
	})
}

func TestWaitingDeadLettersCountAmongWhatWouldBeDiscarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRestored(t)
		ttl, keep := number("message-ttl", 0), text("dead-letter-strategy", "at-least-once")
		viaDefault, toTarget := text("dead-letter-exchange", ""), text("dead-letter-routing-key", "target")
		r.declare("q", "", text("x-queue-type", "quorum"))
		r.declare("target", "")
		r.declare("roomy", "")
		r.change(putPolicy("q", "^q$", ttl, viaDefault, toTarget, keep))
		r.change(putPolicy("target", "^target$", number("max-length", 1), text("overflow", "reject-publish")))
		r.publish("", "q", persistent, "1", "2", "3", "4")
		r.expectWaiting("q", 3, "queue 'target' is full")

		r.wouldDiscard("q", "[{/ q 3}]", ttl, viaDefault, toTarget)
		r.wouldDiscard("q", "[{/ q 3}]", ttl)
		r.wouldDiscard("q", "[]", ttl, viaDefault, toTarget, keep, number("consumer-timeout", 1000))
		r.wouldDiscard("q", "[]", ttl, viaDefault, text("dead-letter-routing-key", "roomy"))
		r.wouldDiscard("q", "[]", ttl, text("dead-letter-exchange", "missing"), keep)
		r.wouldDiscard("target", "[{/ target 3}]", number("max-length", 1))
		r.wouldDiscard("target", "[]", number("max-length", 4))
	})
}

func TestWhatDeadLettersWouldPushOutCountsAsDiscarded(t *testing.T) {
	r := newRestored(t)
	r.declare("q", "", text("x-queue-type", "quorum"))
	r.declare("target", "amq.direct", number("x-max-length", 2))
	r.publish("", "q", persistent, "1", "2", "3", "4")
	keep, exchange := text("dead-letter-strategy", "at-least-once"), text("dead-letter-exchange", "amq.direct")
	r.wouldDiscard("q", "[{/ q 1}]", number("max-length", 1), keep, exchange, text("dead-letter-routing-key", "target"))
	r.wouldDiscard("q", "[{/ q 1}]", number("max-length", 1), keep, exchange)
	r.wouldDiscard("q", "[]", number("max-length", 1), keep, exchange, text("dead-letter-routing-key", "unbound"))
	r.wouldDiscard("q", "[]", number("max-length", 2), keep, exchange)
}
