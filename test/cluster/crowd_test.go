package cluster

import (
	"errors"
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/testcluster"
)

var (
	crowdSize = flag.Int("connections", 5000, "connections in BenchmarkManySessions")
	crowdHeld = flag.Int("held", 200, "deliveries that each of them holds")
)

// BenchmarkManySessions replaces the leader under many clients of one follower, in a pod's default memory.
// Each has an exclusive queue and holds deliveries, and all of that must still be its own afterwards.
func BenchmarkManySessions(b *testing.B) {
	c := testcluster.Start(b, testcluster.Options{Size: 3, Direct: true, Flags: []string{"--memory-limit", "512MiB"}})
	home, held := c.Follower(), *crowdHeld
	control := testcluster.Connect(b, home)
	control.Declare(b, "work", nil)
	control.Declare(b, "probe", nil)
	publishNumbered(b, control, "work", 0, *crowdSize*held, func(_ int, m *amqp.Publishing) { m.DeliveryMode, m.Body = amqp.Persistent, nil })
	crowd := make([]*testcluster.Client, *crowdSize)
	forEach := func(step func(i int) error) {
		const workers = 50
		var working sync.WaitGroup
		for first := range workers {
			working.Go(func() {
				for i := first; i < len(crowd) && !b.Failed(); i += workers {
					if err := step(i); err != nil {
						b.Errorf("client %d: %v", i, err)
					}
				}
			})
		}
		working.Wait()
	}
	forEach(func(i int) (err error) {
		crowd[i], err = testcluster.Dial([]*testcluster.Node{home})
		if err != nil {
			return err
		}
		b.Cleanup(crowd[i].Drop)
		return hold(crowd[i], fmt.Sprint("own-", i), held)
	})
	pause := func(name string, change func()) {
		done, longest := make(chan struct{}), make(chan time.Duration)
		go func() { longest <- longestConfirm(b, control, done) }()
		change()
		time.Sleep(time.Second)
		close(done)
		b.ReportMetric(float64((<-longest).Milliseconds()), "ms/"+name)
	}
	for b.Loop() {
		other := testcluster.Except(testcluster.Except(c.Members, home), c.Leader())[0]
		pause("handover", func() { c.HandOverTo(other) })
		pause("kill", other.Kill)
		c.Revive()
		c.AwaitHealthy()
		c.HandOverTo(other)
	}
	forEach(func(i int) error {
		_, err := crowd[i].QueueDeclarePassive(fmt.Sprint("own-", i), false, false, true, false, nil)
		return errors.Join(err, crowd[i].Ack(uint64(held), true), crowd[i].Conn.Close())
	})
	if left := control.Declare(b, "work", nil).Messages; left != 0 {
		b.Errorf("%d messages have come back", left)
	}
	var peak uint64
	for _, n := range c.Members {
		process, err := procfs.NewProc(n.PID())
		must(b, err)
		status, err := process.NewStatus()
		must(b, err)
		peak = max(peak, status.VmHWM)
	}
	b.ReportMetric(float64(peak>>20), "peak-MiB")
}

// hold declares an exclusive queue, and takes that many messages of the queue "work".
func hold(c *testcluster.Client, own string, count int) error {
	if _, err := c.QueueDeclare(own, false, false, true, false, nil); err != nil {
		return err
	}
	if count < 1<<16 {
		if err := c.Qos(count, 0, false); err != nil {
			return err
		}
	}
	deliveries, err := c.Consume("work", "", false, false, false, false, nil)
	for i := 0; i < count && err == nil; i++ {
		if _, open := <-deliveries; !open {
			err = errors.New("the consumer has ended")
		}
	}
	return err
}

// longestConfirm publishes one message at a time until done is closed.
func longestConfirm(b *testing.B, c *testcluster.Client, done <-chan struct{}) (longest time.Duration) {
	for {
		began := time.Now()
		if err := c.Confirmed("probe", amqp.Publishing{}); err != nil {
			b.Error(err)
			return 0
		}
		longest = max(longest, time.Since(began))
		select {
		case <-done:
			return longest
		case <-time.After(2 * time.Millisecond):
		}
	}
}
