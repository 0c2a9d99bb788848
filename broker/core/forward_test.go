package core

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

// declareDying makes a queue whose messages die at once, and must reach the exchange.
func (f fixture) declareDying(name, exchange string) {
	f.declare(name, "amq.fanout", number("x-message-ttl", 0), text("x-dead-letter-exchange", exchange), text("x-dead-letter-strategy", "at-least-once"))
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestWaitingDeadLettersLeaveWhenTheirTargetAppears(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.declareDying("q", "dead")
		f.publish("amq.fanout", "target", persistent, "a")
		f.publish("amq.fanout", "target", wire.NoProperties, "b")
		pass(time.Minute)
		must(f.DeclareExchange(ExchangeSpec{Name: "dead", Type: "direct"}))
		pass(time.Minute)
		f.holds("q", 2)

		f.declare("target", "dead")
		pass(time.Second)
		f.drain("target", "a", "b")
		if f.holds("q", 0); f.broker.Resident() != 0 {
			t.Fatalf("%d bytes are still resident", f.broker.Resident())
		}
	})
}

func TestWaitingDeadLettersLeaveAsTheirTargetDrains(t *testing.T) {
	for name, hopeless := range map[string]int{"alone": 0, "behind others with nowhere to go": 3 * probeSize} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.declareDying("q", "amq.direct")
				f.declare("target", "amq.direct", number("x-max-length", 2), text("x-overflow", "reject-publish"))
				f.publish("amq.fanout", "nowhere", persistent, slices.Repeat([]string{"lost"}, hopeless)...)
				f.publish("amq.fanout", "target", persistent, "a", "b", "c", "d", "e")
				for _, want := range [][]string{{"a", "b"}, {"c", "d"}, {"e"}} {
					pass(5*time.Second + 100*time.Millisecond)
					f.drain("target", want...)
				}
				f.holds("q", int64(hopeless))
			})
		})
	}
}

func TestAPurgeTakesDeadLettersThatAreOnTheirWayToNowhere(t *testing.T) {
	f := newFixture(t)
	f.declare("q", "", number("x-max-length", 0), text("x-overflow", "reject-publish-dlx"),
		text("x-dead-letter-exchange", "missing"), text("x-dead-letter-strategy", "at-least-once"))
	f.log.Hold(true) // so that the move waits to read the message back
	b := f.route("", "q", persistent, strings.Repeat("m", 300<<10))
	go func() {
		b.Commit()
		b.Close()
	}()
	for must(f.CheckQueue("q")).Delayed == 0 {
		time.Sleep(time.Millisecond)
	}
	time.AfterFunc(50*time.Millisecond, func() { f.log.Hold(false) }) // time enough for the purge to miss it, if it can
	if purged := must(f.Purge("q")); purged != 1 {
		t.Errorf("%d were purged", purged)
	}
	f.holds("q", 0)
}

func TestACycleThroughADeduplicatingExchangeEnds(t *testing.T) {
	f := newFixture(t)
	must(f.DeclareExchange(ExchangeSpec{Name: "once", Type: routing.Deduplicating, Arguments: wire.Table{number("x-cache-size", 10)}}))
	f.declare("q", "once", number("x-max-length", 0), text("x-dead-letter-exchange", "once"))
	f.declare("witness", "once")
	f.publish("once", "", persistent.With(wire.Headers, wire.Table{text(queue.DeduplicationHeader, "id")}.Raw()), "m")
	f.drain("witness", "m", "m")
	f.holds("q", 0)
}

// A prune releases what holds messages, and deletes the empty queues and the bindings that they were to reach.
func TestReleasedObjectsKeepMessagesThatHaveNowhereToGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		for _, owner := range []string{"Kind/shop/name", ""} {
			claim := text(control.ManagedBy, owner)
			f.declare("q", "", claim, number("x-message-ttl", 1000), text("x-dead-letter-exchange", "amq.direct"), text("x-dead-letter-routing-key", "target"))
			must(f.DeclareExchange(ExchangeSpec{Name: "later", Type: "x-delayed-message", Durable: true, Arguments: wire.Table{claim, text("x-delayed-type", "direct")}}))
		}
		f.publish("", "q", persistent, "expired")
		f.publish("later", "other", persistent.With(wire.Headers, wire.Table{number("x-delay", 1000)}.Raw()), "delayed")
		pass(time.Minute)

		f.declare("target", "amq.direct")
		f.declare("other", "later")
		pass(time.Minute)
		f.drain("target", "expired")
		f.drain("other", "delayed")
	})
}

func TestDeadLettersCrossAWideFanoutInSeveralBatches(t *testing.T) {
	const queues, messages = 100, 1000
	f := newFixture(t)
	for n := range queues {
		f.declare(strconv.Itoa(n), "amq.fanout")
	}
	f.declare("source", "", number("x-max-length", 0), text("x-dead-letter-exchange", "amq.fanout"))
	bodies := make([]string, messages)
	for i := range bodies {
		bodies[i] = strconv.Itoa(i)
	}
	f.publish("", "source", wire.NoProperties, bodies...)
	f.holds("source", 0)
	f.drain("0", bodies...)
	f.drain(strconv.Itoa(queues-1), bodies...)
}

func TestADeathHasItsFieldsInRabbitMQsOrder(t *testing.T) {
	m := message.Of(message.Envelope{Address: wire.NewAddress("", "q"), Properties: wire.NoProperties}, nil)
	for range 2 {
		var history deaths
		m, history = afterDeath(m, "q", queue.Rejected, &queue.DeadLetter{}, 0)
		var names []string
		for name := range history[0].Table().All() {
			names = append(names, string(name))
		}
		if got := strings.Join(names, " "); got != "count reason queue time exchange routing-keys" {
			t.Errorf("the fields are %s", got)
		}
	}
}

func TestMessagesThatWaitForOneQueueHoldUpNoneForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.declareDying("q", "amq.direct")
		for _, name := range []string{"stuck", "drained"} {
			f.declare(name, "amq.direct", number("x-max-length", 1), text("x-overflow", "reject-publish"))
		}
		f.publish("amq.fanout", "stuck", persistent, slices.Repeat([]string{"m"}, 5000)...)
		f.publish("amq.fanout", "drained", persistent, "a", "b", "c")
		f.expectWaiting("q", 5001, "queue 'stuck' is full")
		// No time passes, so room alone must wake them.
		for _, want := range []string{"a", "b", "c"} {
			synctest.Wait()
			if !must(f.Get("drained", true, func(_ *Consumer, e *queue.Entry, _ int64, _ journal.Ticket) {
				if got := string(e.Message.Body()); got != want {
					t.Errorf("got %s, want %s", got, want)
				}
			})) {
				t.Fatalf("%s has not come", want)
			}
		}
	})
}

func TestADeadLetterIsNotDeliveredUntilItsMoveIsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		must(f.DeclareQueue(QueueSpec{Name: "unlogged"}))
		f.declare("q", "", number("x-message-ttl", 1000), text("x-dead-letter-exchange", ""), text("x-dead-letter-routing-key", "unlogged"))
		f.publish("", "q", persistent, "m")
		f.log.Hold(true)
		defer f.log.Hold(false)
		pass(2 * time.Second)
		var fence journal.Ticket
		must(f.Get("unlogged", true, func(_ *Consumer, _ *queue.Entry, _ int64, ticket journal.Ticket) { fence = ticket }))
		if fence <= f.log.Committed() {
			t.Fatal("a crash could undo the move after the delivery")
		}
	})
}

func TestDeadLettersTrickleWhileStorageIsOverdrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.declare("dead", "")
		f.declare("q", "", number("x-message-ttl", 5000), text("x-dead-letter-exchange", ""), text("x-dead-letter-routing-key", "dead"))
		f.publish("", "q", persistent, "a", "b", "c")
		f.Account().SetQuota(1)
		pass(time.Minute)
		f.expectWaiting("q", 2, "the broker is at the storage limit of vhost '/' (1 bytes)")
		f.Account().SetQuota(budget.NoQuota)
		pass(time.Second)
		f.drain("dead", "a", "b", "c")
	})
}

func TestAnIdleQueueGivesItsMemoryBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.declare("q", "")
		body := strings.Repeat("m", 50<<10)
		f.publish("", "q", persistent, body, body)
		busy := f.broker.Resident()
		pass(time.Minute)
		if idle := f.broker.Resident(); busy < 100<<10 || idle > 1<<10 {
			t.Fatalf("it took %d bytes, and then %d", busy, idle)
		}
		f.drain("q", body, body)
	})
}
