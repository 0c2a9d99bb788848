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

	"github.com/warren-mq/warren/broker/control"
)

var (
	loadLength  = flag.Duration("load", 10*time.Minute, "how long BenchmarkFullLoad runs")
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
			c := startCluster(b, options{size: 3})
			w := startWorkload(c, 2*time.Millisecond, true)
			var pauses []time.Duration
			for b.Loop() {
				w.record(func() { w.longestPause = 0 })
				f.strike(c, c.leader(), nil)
				w.awaitProgress()
				c.revive()
				c.awaitHealthy()
				w.awaitProgress()
				w.record(func() { pauses = append(pauses, w.longestPause) })
			}
			w.verify(b)
			slices.Sort(pauses)
			b.ReportMetric(pauses[len(pauses)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(slices.Max(pauses).Seconds()*1000, "longest-ms")
		})
	}
}

// flood publishes persistent messages as fast as they are confirmed, until count are sent or the context ends.
func flood(ctx context.Context, c *client, queue string, size, count int, confirmed *atomic.Int64) error {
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
func load(b *testing.B, through *node, size int) (stop func() int64) {
	publisher, consumer := connect(b, through), connect(b, through)
	queue := publisher.declare(b, fmt.Sprint("load-", through.address, "-", size), amqp.Table{"x-queue-type": "quorum"}).Name
	must(b, consumer.Qos(1000, 0, false))
	deliveries, err := consumer.Consume(queue, "", false, false, false, false, nil)
	must(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	var confirmed atomic.Int64
	var clients sync.WaitGroup
	clients.Go(func() {
		defer consumer.drop()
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
	c := startCluster(b, options{size: 3, direct: true, flags: []string{"--memory-limit", "128MiB"}})
	before := c.awaitHealthy().Term
	for b.Loop() {
		stops := []func() int64{load(b, c.leader(), 1024), load(b, c.follower(), 1024), load(b, c.leader(), 16)}
		time.Sleep(*loadLength)
		var confirms int64
		for _, stop := range stops {
			confirms += stop()
		}
		b.ReportMetric(float64(confirms)/loadLength.Seconds(), "confirms/s")
	}
	if after := c.awaitHealthy().Term; after != before {
		b.Errorf("the term went from %d to %d", before, after)
	}
	reportMemory(b, c)
}

// BenchmarkCatchUp times a member's return, under load, to a backlog that it has missed.
func BenchmarkCatchUp(b *testing.B) {
	for _, name := range []string{"new member", "long absent"} {
		b.Run(name, func(b *testing.B) {
			c := startCluster(b, options{size: 3, direct: true, flags: []string{"--memory-limit", "128MiB"}})
			const size = 16 << 10
			count, late := *backlogSize<<20/size, c.follower()
			late.Kill()
			client := connect(b, c.leader())
			client.declare(b, backlog, nil)
			must(b, flood(b.Context(), client, backlog, size, count, new(atomic.Int64)))
			stop := load(b, c.leader(), 1024)
			for b.Loop() {
				if name == "new member" {
					late.erase(b)
				}
				c.revive()
				c.awaitHealthy()
			}
			b.ReportMetric(float64(stop())/b.Elapsed().Seconds(), "confirms/s")
			late.awaitLog(b, "received a snapshot")
			for c.leader() != late {
				_, _ = call(c.members, control.TransferLeadership, control.Transfer{To: late.address}) // the answer may be cut off
			}
			if found := connect(b, late).declare(b, backlog, nil).Messages; found != count {
				b.Errorf("it has %d of %d messages", found, count)
			}
			reportMemory(b, c)
		})
	}
}

// reportMemory reports the most that any member has had resident.
func reportMemory(b *testing.B, c *cluster) {
	peak := 0
	for _, n := range c.members {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
		must(b, err)
		kibibytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		must(b, err)
		peak = max(peak, kibibytes)
	}
	b.ReportMetric(float64(peak)/1024, "peak-MiB")
}
