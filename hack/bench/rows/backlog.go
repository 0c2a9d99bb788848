package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/target"
)

const (
	backlogSize = 2_000_000
	// diskGoal is what may be left on disk, in MiB, soon after draining.
	diskGoal = 256
)

var piledUp = synced(shape{Lead: load.Unbounded})

func backlog() Group {
	return Group{"backlog", "Backlogs", []Row{
		{
			Name: "backlog", Run: killedWithBacklog, Local: true, Fresh: true, Spoils: true, Long: true,
			Figures: []Figure{
				{Name: "backlog-fill", Title: "2 million synced messages: filling", Unit: PerSecond},
				{Name: "backlog-memory", Title: "… memory while they wait", Unit: MiB, Limit: 128},
				{Name: "backlog-restart", Title: "… from `kill -9` to serving them all", Unit: Seconds, Limit: 2},
				{Name: "backlog-drain", Title: "… draining", Unit: PerSecond},
				{Name: "backlog-disk", Title: "… disk within 10 s of draining", Unit: MiB, Limit: diskGoal},
			},
		},
		{
			Name: "backlog-20m", Run: tenfoldBacklog, Only: target.Warren, Fresh: true, Spoils: true, Long: true, Optional: true,
			Figures: []Figure{
				{Name: "backlog-20m-fill", Title: "20 million synced messages: filling past the first 2 million", Unit: PerSecond},
				{Name: "backlog-20m-memory", Title: "… memory per message past the first 2 million", Unit: Bytes, Limit: 16},
				{Name: "backlog-20m-drain", Title: "… draining", Unit: PerSecond},
			},
		},
		delayed("delayed", "a million safe 256 B messages held by a TTL and dead-lettered", load.Expiry, ""),
		delayed("delayed-exchange", "the same, held by a delayed exchange", load.Delayed, target.Warren),
	}}
}

// fill publishes n messages, and returns once all are confirmed.
func (t *Trial) fill(ctx context.Context, session *load.Session, n int64) (results.Reading, error) {
	profiling, meter := t.profile(ctx), t.startMeter(os.Getpid())
	session.Limit(n)
	if err := cmp.Or(session.Publish(t.node.Endpoint), session.AwaitPublished()); err != nil {
		return results.Reading{}, err
	}
	reading, err := meter.rate(n)
	return reading, errors.Join(err, profiling.Wait())
}

// drain starts the consumers and returns after n deliveries.
func (t *Trial) drain(session *load.Session, n int64) (results.Reading, error) {
	meter := t.startMeter(os.Getpid())
	if err := session.Consume(t.node.Endpoint); err != nil {
		return results.Reading{}, err
	}
	if err := session.AwaitDelivered(n); err != nil {
		return results.Reading{}, err
	}
	return meter.rate(n)
}

// settle lets a broker finish what it was doing. It also comes before a kill, because
// RabbitMQ 4.2 loses a quorum queue's messages if it is killed just after creating the queue.
func settle(ctx context.Context) error { return sleep(ctx, 1500*time.Millisecond) }

func (t *Trial) settledMemory(ctx context.Context) (float64, error) {
	if err := settle(ctx); err != nil {
		return 0, err
	}
	return t.memory()
}

func (t *Trial) withSession(ctx context.Context, s shape, use func(*load.Session) error) error {
	return t.withLayout(ctx, s, func(layout *load.Layout) error {
		session := load.NewSession(ctx, layout)
		defer session.Close()
		return use(session)
	})
}

func killedWithBacklog(ctx context.Context, t *Trial) error {
	n := t.shrunk(backlogSize)
	return t.withSession(ctx, piledUp, func(session *load.Session) error {
		filling, err := t.fill(ctx, session, n)
		if err != nil {
			return err
		}
		t.record("backlog-fill", filling)
		memory, err := t.settledMemory(ctx)
		if err != nil {
			return err
		}
		t.recordValue("backlog-memory", memory/mebibyte)

		killed := time.Now()
		if err := t.restart(ctx, session.Queue(0), n); err != nil {
			return err
		}
		meter := t.startMeter(os.Getpid())
		if _, err := t.drain(session, 1); err != nil {
			return err
		}
		t.recordValue("backlog-restart", time.Since(killed).Seconds())
		if err := session.Finish(); err != nil {
			return err
		}
		draining, err := meter.rate(n)
		if err != nil {
			return err
		}
		t.record("backlog-drain", draining)
		return t.recordDisk(ctx)
	})
}

// restart kills the broker and returns when it has the whole queue again.
func (t *Trial) restart(ctx context.Context, queue string, n int64) error {
	if err := t.node.Restart(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return t.node.Await(ctx, func() error {
		depth, err := load.Depth(ctx, t.node.Endpoint, queue)
		if err == nil && depth != n {
			return fmt.Errorf("the queue holds %d of %d messages", depth, n)
		}
		return err
	})
}

func (t *Trial) recordDisk(ctx context.Context) error {
	for deadline := time.Now().Add(10 * time.Second); ; {
		disk, err := t.node.Disk()
		if err != nil {
			return err
		}
		if disk <= diskGoal*mebibyte || time.Now().After(deadline) {
			t.recordValue("backlog-disk", float64(disk)/mebibyte)
			return nil
		}
		if err := sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

func tenfoldBacklog(ctx context.Context, t *Trial) error {
	n := t.shrunk(backlogSize)
	return t.withSession(ctx, piledUp, func(session *load.Session) error {
		var filling results.Reading
		var memory [2]float64
		for i, more := range []int64{n, 9 * n} {
			var err error
			if filling, err = t.fill(ctx, session, more); err != nil {
				return err
			}
			if memory[i], err = t.settledMemory(ctx); err != nil {
				return err
			}
		}
		t.record("backlog-20m-fill", filling)
		t.recordValue("backlog-20m-memory", (memory[1]-memory[0])/float64(9*n))
		draining, err := t.drain(session, 10*n)
		t.record("backlog-20m-drain", draining)
		return cmp.Or(err, session.Finish())
	})
}

// coldBacklog drains messages that are in neither the broker's memory nor the page cache.
func coldBacklog() Row {
	figure := Figure{Name: "cold", Title: "synced, draining 200,000 from a cold disk while 100,000 are published", Unit: PerSecond, Ratio: level}
	row := single(figure, func(ctx context.Context, t *Trial) error {
		n := t.shrunk(200_000)
		return t.withSession(ctx, piledUp, func(session *load.Session) error {
			if _, err := t.fill(ctx, session, n); err != nil {
				return err
			}
			if err := settle(ctx); err != nil {
				return err
			}
			if err := t.restart(ctx, session.Queue(0), n); err != nil {
				return err
			}
			if err := t.node.Chill(); err != nil {
				return err
			}
			session.Limit(n / 2)
			if err := session.Publish(t.node.Endpoint); err != nil {
				return err
			}
			draining, err := t.drain(session, n)
			t.record(figure.Name, draining)
			return cmp.Or(err, session.Finish())
		})
	})
	row.Local, row.Long = true, true
	return row
}

// delayed times messages from the first publish to the last delivery, less the delay. A short
// trial picks a delay that outlasts the filling, so that all of them wait at once.
func delayed(name, title string, routing load.Routing, only string) Row {
	const trialShare = 20
	held := safe(shape{Routing: routing, Sizes: []int{256}, Lead: load.Unbounded, DelayMillis: 500})
	run := func(ctx context.Context, t *Trial) error {
		n, full := t.shrunk(1_000_000), held
		err := t.withSession(ctx, held, func(session *load.Session) error {
			filling, err := t.fill(ctx, session, max(1, n/trialShare))
			if err != nil {
				return err
			}
			full.DelayMillis += int64(1250 * float64(n) / filling.Value)
			return cmp.Or(session.Consume(t.node.Endpoint), session.Finish())
		})
		if err != nil {
			return err
		}
		return t.withSession(ctx, full, func(session *load.Session) error { return t.holdAndRelease(ctx, session, n) })
	}
	return Row{
		Name: name, Run: run, Only: only, Local: true, Fresh: true, Spoils: true, Long: true,
		Figures: []Figure{
			{Name: name, Title: title, Unit: PerSecond, Ratio: ahead},
			{Name: name + "-memory", Title: "… memory while they wait", Unit: MiB, Ratio: ahead},
		},
	}
}

func (t *Trial) holdAndRelease(ctx context.Context, session *load.Session, n int64) error {
	if err := session.Consume(t.node.Endpoint); err != nil {
		return err
	}
	meter := t.startMeter(os.Getpid())
	filling, err := t.fill(ctx, session, n)
	if err != nil {
		return err
	}
	waiting := results.Reading{Value: filling.Memory}
	if early := session.Delivered(); early > 0 {
		waiting.Note = fmt.Sprintf("%d%% at once", 100*(n-early)/n)
	}
	t.record(t.row.Name+"-memory", waiting)
	if err := session.Finish(); err != nil {
		return err
	}
	meter.began = meter.began.Add(time.Duration(session.DelayMillis) * time.Millisecond)
	reading, err := meter.rate(n)
	t.record(t.row.Name, reading)
	return err
}
