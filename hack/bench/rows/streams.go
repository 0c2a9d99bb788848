package rows

import (
	"cmp"
	"context"

	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/target"
)

// streamed is safe on a stream, which only Warren syncs before it confirms.
func streamed(s shape) shape {
	s.Stream = true
	return safe(s)
}

func streams() Group {
	rows := []Row{
		rate("stream", "a stream: confirmed writes, with one reader at its end", level, streamed(shape{})),
		rate("stream-100", "… deliveries to 100 readers at its end", 10, streamed(shape{Consumers: 100, Window: 200, Prefetch: 200})),
		{
			Name: "stream-replay", Run: replay(1_000_000), Local: true, Long: true,
			Figures: []Figure{{Name: "stream-replay", Title: "… replaying a million from a cold disk", Unit: PerSecond, Ratio: 10}},
		},
		{
			Name: "stream-20g", Run: replay(20_000_000), Only: target.Warren, Local: true, Fresh: true, Spoils: true, Long: true, Optional: true,
			Figures: []Figure{
				{Name: "stream-20g", Title: "… replaying 20 GB", Unit: PerSecond},
				{Name: "stream-20g-memory", Title: "… the most memory after writing and after replaying them", Unit: MiB, Limit: 512},
			},
		},
	}
	for i := range rows {
		rows[i].New = true
	}
	return Group{"streams", "Streams", rows}
}

// replay writes that many messages to a stream, and reads them when they are in neither the broker's memory nor the page cache.
func replay(messages int64) func(context.Context, *Trial) error {
	return func(ctx context.Context, t *Trial) error {
		n := t.shrunk(messages)
		return t.withSession(ctx, streamed(shape{Lead: load.Unbounded}), func(session *load.Session) error {
			filling, err := t.fill(ctx, session, n)
			if err != nil {
				return err
			}
			if err := cmp.Or(settle(ctx), t.node.Chill()); err != nil {
				return err
			}
			replaying, err := t.drain(session, n)
			t.record(t.row.Name, replaying)
			for _, memory := range t.row.Figures[1:] {
				t.recordValue(memory.Name, max(filling.Memory, replaying.Memory))
			}
			return cmp.Or(err, session.Finish())
		})
	}
}
