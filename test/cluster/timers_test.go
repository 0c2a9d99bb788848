package cluster

import (
	"flag"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/testcluster"
)

var timerCount = flag.Int("timers", 5_000_000, "ids, and delayed messages, in BenchmarkHandoverWithTimers")

const anHourInMilliseconds = 3_600_000

// rememberingAll is for a queue that keeps every id and no message.
var rememberingAll = amqp.Table{"x-deduplication-window": anHourInMilliseconds, "x-max-length": 0}

// publishIDs publishes a persistent message for each id under count, and waits for the last one's confirm.
func publishIDs(tb testing.TB, c *testcluster.Client, exchange, key string, count int, headers amqp.Table) {
	tb.Helper()
	for id := range count {
		message := amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: strconv.Itoa(id), Headers: headers}
		if id < count-1 {
			must(tb, c.Publish(exchange, key, false, false, message))
		} else {
			must(tb, c.ConfirmedTo(exchange, key, message))
		}
	}
}

// fillTimers gives the queue "ids" that many ids, and the exchange "later" that many delayed messages.
func fillTimers(tb testing.TB, c *testcluster.Cluster, count int) {
	tb.Helper()
	client := testcluster.Connect(tb, c.Leader())
	client.Declare(tb, "ids", rememberingAll)
	publishIDs(tb, client, "", "ids", count, nil)
	client = testcluster.Connect(tb, c.Leader())
	must(tb, client.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	publishIDs(tb, client, "later", "", count, amqp.Table{"x-delay": anHourInMilliseconds})
}

func expectHeld(t *testing.T, c *testcluster.Cluster, name string, want int64) {
	t.Helper()
	counts, err := testcluster.Counts(c.Members, name)
	must(t, err)
	if counts.Ready+counts.Delayed != want {
		t.Fatalf("%s has %+v, want %d messages", name, counts, want)
	}
}

func TestIDsAndDelaysReachANewMemberInItsSnapshot(t *testing.T) {
	t.Parallel()
	const count = 20_000
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	window := amqp.Table{"x-deduplication-window": anHourInMilliseconds}
	client := testcluster.Connect(t, c.Leader())
	client.Declare(t, "once", window)
	publishIDs(t, client, "", "once", count, nil)
	_, err := client.QueuePurge("once", false)
	must(t, err)
	fillTimers(t, c, count)

	fresh := c.Follower()
	fresh.Erase(t)
	c.Revive()
	c.AwaitHealthy()
	fresh.AwaitLog(t, "received a snapshot")
	c.HandOverTo(fresh)

	publishIDs(t, testcluster.Connect(t, fresh), "", "once", count+1, nil)
	expectHeld(t, c, "once", 1)
	expectHeld(t, c, "later", count)
}

// BenchmarkHandoverWithTimers measures the pause of a planned handover with few ids and delayed messages,
// with many, and with many queues as well.
func BenchmarkHandoverWithTimers(b *testing.B) {
	measure := func(count int, withQueues bool) func(b *testing.B) {
		return func(b *testing.B) {
			c := testcluster.Start(b, testcluster.Options{Size: 3, Direct: true, Leeway: testcluster.NoLeeway, Flags: []string{"--memory-limit", "512MiB"}})
			if withQueues {
				declareIdleQueues(b, c)
			}
			fillTimers(b, c, count)
			c.AwaitHealthy()
			w := testcluster.StartWorkload(c, testcluster.Load{Interval: 2 * time.Millisecond, Pinned: true})
			measurePauses(b, w, func() { c.HandOver() })
			reportMemory(b, c)
		}
	}
	b.Run("few", measure(1, false))
	b.Run("many", measure(*timerCount, false))
	b.Run("with-queues", measure(*timerCount, true))
}
