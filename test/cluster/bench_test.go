package cluster

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/testcluster"
)

var (
	loadLength  = flag.Duration("load", 10*time.Minute, "how long BenchmarkFullLoad runs")
	queueCount  = flag.Int("queues", 100_000, "queues in the handover benchmarks")
	backlogSize = flag.Int("backlog", 2048, "MiB of messages that wait in BenchmarkCatchUp")
)

// BenchmarkPause measures the longest gap between confirms when the leader is
// struck. There is a publisher on each node, which reconnects at once.
func BenchmarkPause(b *testing.B) {
	for _, f := range faults {
		if !slices.Contains([]string{"kill", "stop", "freeze", "isolate", "cut what it sends", "cut what it receives", "hand over"}, f.name) {
			continue
		}
		b.Run(f.name, func(b *testing.B) {
			c := testcluster.Start(b, testcluster.Options{Size: 3, Leeway: testcluster.NoLeeway})
			w := testcluster.StartWorkload(c, testcluster.Load{Interval: 2 * time.Millisecond, Pinned: true})
			measurePauses(b, w, func() { f.strike(c, c.Leader(), nil) })
		})
	}
}

// flood publishes persistent messages as fast as they are confirmed, until count are sent or the context ends.
func flood(ctx context.Context, c *testcluster.Client, queue string, size, count int, confirmed *atomic.Int64) error {
	if err := c.Confirm(false); err != nil {
		return err
	}
	window := min(1000, 8<<20/size)
	confirms := c.NotifyPublish(make(chan amqp.Confirmation, window))
	message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, size)}
	for sent, unconfirmed := 0, 0; ; {
		if more := sent < count && ctx.Err() == nil; more && unconfirmed < window {
			if err := c.Publish("", queue, false, false, message); err != nil {
				return err
			}
			sent, unconfirmed = sent+1, unconfirmed+1
		} else if unconfirmed == 0 {
			return nil
		} else if confirm := <-confirms; confirm.Ack {
			unconfirmed--
			confirmed.Add(1)
		} else {
			return fmt.Errorf("message %d was not confirmed", sent-unconfirmed)
		}
	}
}

// load floods a queue through a node and consumes it. The result stops it and returns the count of confirms.
func load(b *testing.B, through *testcluster.Node, size int) (stop func() int64) {
	publisher, consumer := testcluster.Connect(b, through), testcluster.Connect(b, through)
	queue := publisher.Declare(b, fmt.Sprint("load-", through.Address, "-", size), amqp.Table{"x-queue-type": "quorum"}).Name
	must(b, consumer.Qos(1000, 0, false))
	deliveries, err := consumer.Consume(queue, "", false, false, false, false, nil)
	must(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	var confirmed atomic.Int64
	var clients sync.WaitGroup
	clients.Go(func() {
		defer consumer.Drop()
		if err := flood(ctx, publisher, queue, size, 1<<40, &confirmed); err != nil {
			b.Error(err)
		}
	})
	clients.Go(func() {
		for d := range deliveries {
			_ = d.Ack(false) // if the connection has ended, so do the deliveries
		}
	})
	return func() int64 {
		cancel()
		clients.Wait()
		return confirmed.Load()
	}
}

// BenchmarkFullLoad fails if load alone causes an election.
func BenchmarkFullLoad(b *testing.B) {
	c := testcluster.Start(b, testcluster.Options{Size: 3, Leeway: testcluster.NoLeeway, Direct: true, Flags: []string{"--memory-limit", "128MiB"}})
	before := c.AwaitHealthy().Term
	for b.Loop() {
		stops := []func() int64{load(b, c.Leader(), 1024), load(b, c.Follower(), 1024), load(b, c.Leader(), 16)}
		time.Sleep(*loadLength)
		var confirms int64
		for _, stop := range stops {
			confirms += stop()
		}
		b.ReportMetric(float64(confirms)/loadLength.Seconds(), "confirms/s")
	}
	if after := c.AwaitHealthy().Term; after != before {
		b.Errorf("the term went from %d to %d", before, after)
	}
	reportMemory(b, c)
}

// BenchmarkCatchUp times a member's return, under load, to a backlog that it has missed.
func BenchmarkCatchUp(b *testing.B) {
	for _, name := range []string{"new member", "long absent"} {
		b.Run(name, func(b *testing.B) {
			c := testcluster.Start(b, testcluster.Options{Size: 3, Leeway: testcluster.NoLeeway, Direct: true, Flags: []string{"--memory-limit", "128MiB"}})
			const size = 16 << 10
			count, late := *backlogSize<<20/size, c.Follower()
			late.Kill()
			client := testcluster.Connect(b, c.Leader())
			client.Declare(b, testcluster.Backlog, nil)
			must(b, flood(b.Context(), client, testcluster.Backlog, size, count, new(atomic.Int64)))
			stop := load(b, c.Leader(), 1024)
			for b.Loop() {
				if name == "new member" {
					late.Erase(b)
				}
				c.Revive()
				c.AwaitHealthy()
			}
			b.ReportMetric(float64(stop())/b.Elapsed().Seconds(), "confirms/s")
			late.AwaitLog(b, "received a snapshot")
			c.HandOverTo(late)
			if found := testcluster.Connect(b, late).Declare(b, testcluster.Backlog, nil).Messages; found != count {
				b.Errorf("it has %d of %d messages", found, count)
			}
			reportMemory(b, c)
		})
	}
}

// reportMemory reports the most that any member has had resident.
func reportMemory(b *testing.B, c *testcluster.Cluster) {
	peak := 0
	for _, n := range c.Members {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
		must(b, err)
		kibibytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		must(b, err)
		peak = max(peak, kibibytes)
	}
	b.ReportMetric(float64(peak)/1024, "peak-MiB")
}

// BenchmarkHandover measures the pause of a planned handover on a broker with many queues.
func BenchmarkHandover(b *testing.B) {
	c := testcluster.Start(b, testcluster.Options{Size: 3, Direct: true, Leeway: testcluster.NoLeeway, Flags: []string{"--memory-limit", "512MiB"}})
	declareIdleQueues(b, c)
	w := testcluster.StartWorkload(c, testcluster.Load{Interval: 2 * time.Millisecond, Pinned: true})
	measurePauses(b, w, func() { c.HandOver() })
}

func declareIdleQueues(b *testing.B, c *testcluster.Cluster) {
	client := testcluster.Connect(b, c.Leader())
	for i := range *queueCount {
		_, err := client.QueueDeclare(fmt.Sprint("idle-", i), true, false, false, i%1000 != 0, nil)
		must(b, err)
	}
	client.Declare(b, "last", nil)
}

func measurePauses(b *testing.B, w *testcluster.Workload, strike func()) {
	var pauses []time.Duration
	for b.Loop() {
		w.TakeLongestPause()
		strike()
		w.AwaitProgress()
		w.Cluster.Revive()
		w.Cluster.AwaitHealthy()
		w.AwaitProgress()
		pauses = append(pauses, w.TakeLongestPause())
	}
	w.Verify()
	slices.Sort(pauses)
	b.ReportMetric(pauses[len(pauses)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(slices.Max(pauses).Seconds()*1000, "longest-ms")
}

// BenchmarkDropConsumers fails if the loss of a connection with 20,000 consumers causes an election.
func BenchmarkDropConsumers(b *testing.B) {
	c := testcluster.Start(b, testcluster.Options{Size: 3, Direct: true, Leeway: testcluster.NoLeeway})
	before := c.AwaitHealthy().Term
	for b.Loop() {
		dropConsumers(b, c)
	}
	if after := c.AwaitHealthy().Term; after != before {
		b.Errorf("the term went from %d to %d", before, after)
	}
}
