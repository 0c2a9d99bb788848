package rows

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/target"
)

const (
	overviewPath = "/api/overview"
	queuePage    = "/api/queues?page=1&page_size=100&sort=messages&sort_reverse=true"
)

func watched() Group {
	return Group{"watched", "Being watched, with 10,000 queues", []Row{{
		Name: "watched", Run: whileWatched, Only: target.Warren, Setup: target.Setup{Metrics: true}, Spoils: true,
		Figures: []Figure{
			{Name: "page", Title: "a page of the queue list, deepest first", Unit: Milliseconds, Limit: 50},
			{Name: "console", Title: "transient rate that is left beside a console that refreshes every 2 s", Unit: Percent, Limit: 97},
			{Name: "scrape", Title: "transient rate that is left beside a scrape every 2 s", Unit: Percent, Limit: 97},
		},
	}}}
}

func whileWatched(ctx context.Context, t *Trial) error {
	if _, err := load.Declare(ctx, t.node.Endpoint, shape{Queues: int(t.shrunk(10_000))}); err != nil {
		return err
	}
	api := "http://guest:guest@" + t.node.HTTP
	for range 3 * t.Repeats {
		began := time.Now()
		if err := target.Fetch(ctx, api+queuePage, io.Discard); err != nil {
			return err
		}
		t.recordValue("page", time.Since(began).Seconds()*1000)
	}
	return t.withSession(ctx, shape{}, func(session *load.Session) error {
		if err := cmp.Or(flood(session, t.node.Endpoint), t.warmUp(ctx)); err != nil {
			return err
		}
		for range t.Repeats {
			if err := t.recordLoss(ctx, session, "console", api+overviewPath, api+queuePage); err != nil {
				return err
			}
			if err := t.recordLoss(ctx, session, "scrape", "http://"+t.node.Metrics+"/metrics"); err != nil {
				return err
			}
		}
		return session.Finish()
	})
}

// recordLoss finds how many deliveries one round of requests costs, and spreads that over the
// 2 s between rounds. Measuring many short slices, with and without a round in turn, keeps
// the machine's own drift from hiding a few percent.
func (t *Trial) recordLoss(ctx context.Context, session *load.Session, figure string, urls ...string) error {
	const slice, interval = 100 * time.Millisecond, 2 * time.Second
	var lost, rounds float64
	for began := time.Now(); time.Since(began) < t.Duration; rounds++ {
		quiet, _, err := t.slice(ctx, session, slice)
		if err != nil {
			return err
		}
		busy, took, err := t.slice(ctx, session, slice, urls...)
		if err != nil {
			return err
		}
		lost += (1 - busy.Value/quiet.Value) * took.Seconds()
	}
	t.recordValue(figure, 100*(1-lost/rounds/interval.Seconds()))
	return nil
}

// slice measures the rate while urls are fetched, and for no less than the given time.
func (t *Trial) slice(ctx context.Context, session *load.Session, atLeast time.Duration, urls ...string) (results.Reading, time.Duration, error) {
	meter, before := t.startMeter(os.Getpid()), session.Delivered()
	for _, url := range urls {
		if err := target.Fetch(ctx, url, io.Discard); err != nil {
			return results.Reading{}, 0, err
		}
	}
	if err := sleep(ctx, atLeast-time.Since(meter.began)); err != nil {
		return results.Reading{}, 0, err
	}
	reading, err := meter.rate(session.Delivered() - before)
	return reading, time.Since(meter.began), err
}
