package rows

import (
	"context"
	"fmt"
	"time"

	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/target"
)

func messageGroups() Group {
	return Group{"message-groups", "Message groups", []Row{
		{
			Name: "groups", Run: manyKeys, Only: target.Warren, New: true,
			Figures: []Figure{
				{Name: "groups", Title: "synced, 10,000 keys, 100 consumers with a prefetch of 50", Unit: PerSecond},
				{Name: "groups-share", Title: "… of the same load with no groups", Unit: Percent, Limit: 70},
			},
		},
		{
			Name: "hot-key", Run: hotKey, Only: target.Warren, New: true, Local: true, Fresh: true, Spoils: true, Long: true,
			Figures: []Figure{
				{Name: "hot-key", Title: "99th percentile of other keys, while one has 5 million synced 256 B messages waiting", Unit: Microseconds, Limit: 10_000},
				{Name: "hot-key-memory", Title: "… memory", Unit: MiB, Limit: 512},
				{Name: "hot-key-restart", Title: "… from `kill -9` to serving a new key", Unit: Seconds},
			},
		},
	}}
}

func manyKeys(ctx context.Context, t *Trial) error {
	plain := synced(shape{Keys: 10_000, Consumers: 100, Prefetch: 50})
	grouped := plain
	grouped.Grouped = true
	return t.repeat(func() (results.Reading, error) {
		without, err := t.throughput(ctx, plain, t.node.Endpoint, flood)
		if err != nil {
			return without, err
		}
		with, err := t.throughput(ctx, grouped, t.node.Endpoint, flood)
		if err == nil {
			t.recordValue("groups-share", 100*with.Value/without.Value)
		}
		return with, err
	})
}

func hotKey(ctx context.Context, t *Trial) error {
	n := t.shrunk(5_000_000)
	return t.withSession(ctx, synced(shape{Keys: 1, Grouped: true, Sizes: []int{256}, Lead: load.Unbounded}), func(session *load.Session) error {
		if _, err := t.fill(ctx, session, n); err != nil {
			return err
		}
		memory, err := t.settledMemory(ctx)
		if err != nil {
			return err
		}
		t.recordValue("hot-key-memory", memory/mebibyte)

		killed := time.Now()
		if err := t.restart(ctx, session.Queue(0), n); err != nil {
			return err
		}
		// This times a single message.
		if _, _, err := session.TimeOtherKeys(ctx, t.node.Endpoint, 0); err != nil {
			return err
		}
		t.recordValue("hot-key-restart", time.Since(killed).Seconds())

		times, hot, err := session.TimeOtherKeys(ctx, t.node.Endpoint, t.Duration)
		if err != nil {
			return err
		}
		t.record("hot-key", results.Reading{Value: microseconds(load.Quantile(times, 0.99)), Note: fmt.Sprintf("%d of the deep key served", hot)})
		return nil
	})
}
