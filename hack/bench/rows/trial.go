package rows

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/target"
)

// Options are the same for every broker.
type Options struct {
	// Duration is how long a rate is measured for.
	Duration             time.Duration
	Repeats, LongRepeats int
	// Shrink divides the number of messages and objects in rows that count them, for a quick check.
	Shrink        int
	JavaClassPath string
	// Profiles are the kinds to take of Warren, such as profile (the CPU's), mutex, allocs and trace.
	Profiles   []string
	ProfileDir string
}

// Trial is one row on one broker.
type Trial struct {
	Options
	row    Row
	broker *target.Broker
	// node is the leader.
	node     *target.Node
	readings map[string][]results.Reading
}

const mebibyte = 1 << 20

func (t *Trial) record(figure string, reading results.Reading) {
	t.readings[figure] = append(t.readings[figure], reading)
}

func (t *Trial) recordValue(figure string, value float64) {
	t.record(figure, results.Reading{Value: value})
}

// repeat records one reading of the row's figure per repeat.
func (t *Trial) repeat(measure func() (results.Reading, error)) error {
	for range t.Repeats {
		reading, err := measure()
		if err != nil {
			return err
		}
		t.record(t.row.Name, reading)
		for _, figure := range t.row.Figures {
			if figure.of != nil {
				t.recordValue(figure.Name, figure.of(reading))
			}
		}
	}
	return nil
}

func (t *Trial) shrunk(n int64) int64 { return max(1, n/int64(t.Shrink)) }

// withLayout declares a shape on the leader for as long as use runs.
func (t *Trial) withLayout(ctx context.Context, shape load.Shape, use func(*load.Layout) error) error {
	layout, err := load.Declare(ctx, t.node.Endpoint, shape)
	if err != nil {
		return err
	}
	if err := use(layout); err != nil {
		return err
	}
	return layout.Remove(ctx, t.node.Endpoint)
}

// inSession takes a reading on queues of its own. RabbitMQ can requeue the last
// deliveries of a connection that closes, and they must not count in the next.
func (t *Trial) inSession(ctx context.Context, shape load.Shape, read func(*load.Session) (results.Reading, error)) (reading results.Reading, err error) {
	err = t.withLayout(ctx, shape, func(layout *load.Layout) (err error) {
		session := load.NewSession(ctx, layout)
		defer session.Close()
		reading, err = read(session)
		return err
	})
	return reading, err
}

// meter measures from the moment that it is made.
type meter struct {
	trial          *Trial
	clientPID      int
	began          time.Time
	broker, client target.Usage
	err            error
}

func (t *Trial) startMeter(clientPID int) meter {
	broker, brokerErr := t.broker.Usage()
	client, clientErr := target.UsageOf(clientPID)
	return meter{t, clientPID, time.Now(), broker, client, errors.Join(brokerErr, clientErr)}
}

// rate is the reading for that many messages since the meter started.
func (m meter) rate(messages int64) (results.Reading, error) {
	now := m.trial.startMeter(m.clientPID)
	if err := errors.Join(m.err, now.err); err != nil {
		return results.Reading{}, err
	}
	if messages <= 0 {
		return results.Reading{}, errors.New("nothing arrived while it was measured")
	}
	return results.Reading{
		Value:     float64(messages) / now.began.Sub(m.began).Seconds(),
		CPU:       microseconds(now.broker.CPU-m.broker.CPU) / float64(messages),
		ClientCPU: microseconds(now.client.CPU-m.client.CPU) / float64(messages),
		Memory:    float64(now.broker.Memory) / mebibyte,
	}, nil
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func (t *Trial) warmUp(ctx context.Context) error { return sleep(ctx, min(time.Second, t.Duration/4)) }

// window measures how fast a counter rises over Duration.
func (t *Trial) window(ctx context.Context, clientPID int, count func() int64) (results.Reading, error) {
	profiling := t.profile(ctx)
	meter, before := t.startMeter(clientPID), count()
	if err := sleep(ctx, t.Duration); err != nil {
		return results.Reading{}, err
	}
	// On a starved machine a short window may see nothing. It then stays open for a while longer.
	for limit := time.Now().Add(10 * time.Second); count() == before && time.Now().Before(limit) && ctx.Err() == nil; {
		time.Sleep(time.Millisecond)
	}
	reading, err := meter.rate(count() - before)
	return reading, errors.Join(err, profiling.Wait())
}

// profile starts to take the leader's profiles, over Duration in whole seconds.
func (t *Trial) profile(ctx context.Context) *errgroup.Group {
	var group errgroup.Group
	if t.node.Profiler == "" {
		return &group
	}
	for _, kind := range t.Profiles {
		group.Go(func() error {
			file, err := os.Create(filepath.Join(t.ProfileDir, t.row.Name+"."+kind))
			if err != nil {
				return err
			}
			url := fmt.Sprintf("http://%s/debug/pprof/%s?seconds=%d", t.node.Profiler, kind, max(1, t.Duration/time.Second))
			return errors.Join(target.Fetch(ctx, url, file), file.Close())
		})
	}
	return &group
}

func (t *Trial) memory() (float64, error) {
	usage, err := t.broker.Usage()
	return float64(usage.Memory), err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
