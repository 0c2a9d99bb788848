package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/warren-mq/warren/hack/bench/light"
	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
)

func latency() Group {
	return Group{"latency", "Latency", []Row{
		oneAtATime("latency", "one message at a time, median: transient", 2, shape{}),
		oneAtATime("latency-synced", "one message at a time, median: synced", 1/0.7, synced(shape{})),
		halfLoad(),
	}}
}

func oneAtATime(name, title string, goal float64, s shape) Row {
	return single(Figure{Name: name, Title: title, Unit: Microseconds, Ratio: goal}, func(ctx context.Context, t *Trial) error {
		return t.repeat(func() (results.Reading, error) { return t.quantile(ctx, s, 0.5, (*load.Session).OneAtATime) })
	})
}

// quantile is throughput for traffic that is timed, whose reading is a time.
func (t *Trial) quantile(ctx context.Context, s shape, share float64,
	start func(*load.Session, light.Endpoint) (*load.Latencies, error),
) (results.Reading, error) {
	return t.inSession(ctx, s, func(session *load.Session) (results.Reading, error) {
		latencies, err := start(session, t.node.Endpoint)
		if err = cmp.Or(err, t.warmUp(ctx)); err != nil {
			return results.Reading{}, err
		}
		latencies.Take()
		reading, err := t.window(ctx, os.Getpid(), session.Delivered)
		times := latencies.Take()
		if err = cmp.Or(session.Finish(), err); err != nil || len(times) == 0 {
			return results.Reading{}, cmp.Or(err, errors.New("nothing was timed"))
		}
		reading.Value = microseconds(load.Quantile(times, share))
		return reading, nil
	})
}

// halfLoad gives each broker half of its own top rate. Messages trickle into a second queue
// that nobody reads, so that no part of the log can go without its survivors being copied.
func halfLoad() Row {
	figure := Figure{Name: "p99", Title: "99th percentile, synced, at half of its own top rate, beside an unread queue", Unit: Microseconds, Ratio: 1, Limit: 2000}
	return single(figure, func(ctx context.Context, t *Trial) error {
		busy := synced(shape{})
		return t.besideUnreadQueue(ctx, func() error {
			top, err := t.throughput(ctx, busy, t.node.Endpoint, flood)
			if err != nil {
				return err
			}
			paced := func(s *load.Session, endpoint light.Endpoint) (*load.Latencies, error) {
				latencies, err := s.PublishAt(endpoint, top.Value/2)
				return latencies, cmp.Or(err, s.Consume(endpoint))
			}
			return t.repeat(func() (results.Reading, error) {
				reading, err := t.quantile(ctx, busy, 0.99, paced)
				reading.Note = fmt.Sprintf("at %.0fk/s", top.Value/2000)
				return reading, err
			})
		})
	})
}

func (t *Trial) besideUnreadQueue(ctx context.Context, run func() error) error {
	const interval = 20 * time.Millisecond
	return t.withLayout(ctx, synced(shape{Lead: load.Unbounded}), func(unread *load.Layout) error {
		trickle := load.NewSession(ctx, unread)
		defer trickle.Close()
		if _, err := trickle.PublishAt(t.node.Endpoint, 1/interval.Seconds()); err != nil {
			return err
		}
		if err := run(); err != nil {
			return err
		}
		if err := trickle.Consume(t.node.Endpoint); err != nil {
			return err
		}
		return trickle.Finish()
	})
}
