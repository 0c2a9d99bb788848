package cluster

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testcluster"
)

var transientSize = flag.Int("transient", 1024, "MiB of transient messages in BenchmarkTransientCopy")

// publishNumbered publishes messages of 1 KiB with the numbers in a range as their ids, and waits for the last one's confirm.
func publishNumbered(tb testing.TB, c *testcluster.Client, queue string, from, to int, edit func(n int, m *amqp.Publishing)) {
	tb.Helper()
	must(tb, c.Confirm(false))
	var last *amqp.DeferredConfirmation
	for n := from; n < to; n++ {
		m := amqp.Publishing{MessageId: strconv.Itoa(n), Body: make([]byte, 1024)}
		if edit != nil {
			edit(n, &m)
		}
		var err error
		last, err = c.PublishWithDeferredConfirm("", queue, false, false, m)
		must(tb, err)
	}
	if !last.Wait() {
		tb.Fatalf("the last message for %s was not confirmed", queue)
	}
}

// numbers lists a range as take does.
func numbers(from, to int, suffix string) (list []string) {
	for n := from; n < to; n++ {
		list = append(list, strconv.Itoa(n)+suffix)
	}
	return list
}

// take empties a queue, which must have these ids in this order. A star marks one that is redelivered.
func take(t *testing.T, c *testcluster.Cluster, queue string, want []string) {
	t.Helper()
	client := testcluster.Connect(t, c.Leader())
	defer client.Conn.Close()
	if ready := client.Declare(t, queue, transientQueues[queue]).Messages; ready > len(want) {
		t.Fatalf("%s has %d messages ready, want at most %d", queue, ready, len(want))
	}
	deliveries, err := client.Consume(queue, "", true, false, false, false, nil)
	must(t, err)
	for i, id := range want {
		select {
		case d := <-deliveries:
			if got := d.MessageId + map[bool]string{true: "*"}[d.Redelivered]; got != id || len(d.Body) != 1024 {
				t.Fatalf("message %d of %s is %s, of %d bytes; want %s", i, queue, got, len(d.Body), id)
			}
		case <-time.After(poll.Patience):
			t.Fatalf("message %d of %s did not come", i, queue)
		}
	}
}

var transientQueues = map[string]amqp.Table{
	"mixed":    nil,
	"returned": nil,
	"priority": {"x-max-priority": 3},
	"once":     {"x-deduplication-window": anHourInMilliseconds},
	"retried":  {"x-delayed-retry-type": "all", "x-delayed-retry-min": anHourInMilliseconds},
	"waiting":  {"x-message-ttl": 0, "x-dead-letter-strategy": "at-least-once", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "target"},
	"target":   {"x-max-length": 100, "x-overflow": "reject-publish"},
}

// A queue with no consumer keeps about 200 of these messages in memory, so each round leaves some there and some in scratch.
const perRound = 1500

func fillRound(t *testing.T, c *testcluster.Cluster, round int) {
	t.Helper()
	client := testcluster.Connect(t, c.Leader())
	defer client.Conn.Close()
	from, to := round*perRound, (round+1)*perRound
	publishNumbered(t, client, "mixed", from, to, func(n int, m *amqp.Publishing) { m.DeliveryMode = uint8(1 + n%5/4) })
	publishNumbered(t, client, "priority", from, to, func(n int, m *amqp.Publishing) { m.Priority = uint8(n % 2) })
	publishNumbered(t, client, "once", 0, to, nil)
	for _, queue := range []string{"returned", "retried", "waiting"} {
		publishNumbered(t, client, queue, from, to, nil)
	}
	for range 300 {
		d, err := client.TakeMessage(t, "retried")
		must(t, err)
		must(t, d.Reject(true))
	}
}

func TestAPlannedChangeKeepsTransientMessages(t *testing.T) {
	t.Parallel()
	handOver := func(c *testcluster.Cluster) { c.HandOver() }
	restart := func(c *testcluster.Cluster) {
		c.Leader().Terminate(c.TB)
		c.Revive()
		c.AwaitHealthy()
	}
	for size, changes := range map[int][]func(*testcluster.Cluster){1: {restart, restart}, 3: {handOver, restart, handOver}} {
		t.Run(fmt.Sprint(size, " members"), func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Options{Size: size, Direct: true})
			setup := testcluster.Connect(t, c.Leader())
			for queue, arguments := range transientQueues {
				setup.Declare(t, queue, arguments)
			}
			for round, change := range changes {
				fillRound(t, c, round)
				holder := testcluster.Connect(t, c.Leader())
				for range 10 {
					_, found, err := holder.Get("returned", false)
					if !found {
						t.Fatalf("no message to hold: %v", err)
					}
				}
				change(c)
				_ = holder.Conn.Close() // the change may have closed it
			}

			total := len(changes) * perRound
			take(t, c, "mixed", numbers(0, total, ""))
			take(t, c, "once", numbers(0, total, ""))
			take(t, c, "returned", slices.Concat(numbers(0, 10, "*"), numbers(10, total, "")))
			var byPriority [2][]string
			for n, id := range numbers(0, total, "") {
				byPriority[n%2] = append(byPriority[n%2], id)
			}
			take(t, c, "priority", slices.Concat(byPriority[1], byPriority[0]))
			retried := 300 * len(changes)
			take(t, c, "retried", numbers(retried, total, ""))
			expectHeld(t, c, "retried", int64(retried))
			expectHeld(t, c, "waiting", int64(total-100))
			take(t, c, "target", numbers(0, total, ""))
		})
	}
}

// The next leader could not tell which of them had been delivered.
func TestACrashDropsTheTransientMessagesThatWereHandedOver(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 1, Direct: true})
	client := testcluster.Connect(t, c.Leader())
	client.Declare(t, "once", transientQueues["once"])
	publishNumbered(t, client, "once", 0, perRound, nil)
	c.Leader().Terminate(t)
	c.Revive()
	c.AwaitHealthy()
	expectHeld(t, c, "once", perRound)
	c.Leader().Kill()
	c.Revive()
	publishNumbered(t, testcluster.Connect(t, c.Leader()), "once", 5, 10, nil)
	c.Leader().Terminate(t)
	c.Revive()
	take(t, c, "once", numbers(5, 10, ""))
}

// BenchmarkTransientCopy measures the longest gap between confirms, and how long the whole handover takes.
func BenchmarkTransientCopy(b *testing.B) {
	c := testcluster.Start(b, testcluster.Options{Size: 3, Direct: true, Flags: []string{"--memory-limit", "256MiB"}})
	for b.Loop() {
		client, count := testcluster.Connect(b, c.Leader()), *transientSize<<10
		client.Declare(b, "transient", nil)
		publishNumbered(b, client, "transient", 0, count, nil)
		w := testcluster.StartWorkload(c, testcluster.Load{Interval: 2 * time.Millisecond, Pinned: true})
		w.TakeLongestPause()
		began := time.Now()
		c.HandOver()
		w.AwaitProgress()
		b.ReportMetric(time.Since(began).Seconds(), "s/handover")
		b.ReportMetric(float64(w.TakeLongestPause().Milliseconds()), "ms/pause")
		if left, err := testcluster.Connect(b, c.Leader()).QueueDelete("transient", false, false, false); left != count {
			b.Errorf("%d of %d messages are left: %v", left, count, err)
		}
		w.Verify()
	}
}
