package rows

import (
	"cmp"
	"context"
	"time"

	"github.com/warren-mq/warren/hack/bench/light"
	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/target"
)

// The goals of the wide shapes.
const (
	ahead = 2
	// level is for shapes that the client or the disk limits.
	level = 1
)

func wide() Group {
	mixed := []int{64, 1024, 200, 4096, 16, 512, 64 << 10, 128, 2048, 300, 16 << 10, 1024}
	overTLS := target.Setup{TLS: true}
	return Group{"wide", "Other shapes", []Row{
		rateOf("amqp091", "amqp091-go, transient, auto-ack", level, shape{}, (*load.Session).WithAMQP091),
		rateOf("amqp091-synced", "amqp091-go, synced", level, synced(shape{}), (*load.Session).WithAMQP091),
		java("java", "Java client, transient, auto-ack", shape{}),
		java("java-synced", "Java client, synced", synced(shape{})),
		rate("prefetch-1", "transient, prefetch 1", ahead, shape{Prefetch: 1, Lead: 1000}),
		rate("confirm-1", "synced, each confirm awaited, 1 connection", level, synced(shape{Window: 1})),
		rate("confirm-100", "synced, each confirm awaited, 100 connections", ahead, synced(shape{Window: 1, Publishers: 100})),
		rateOf("connect", "a connection per message, 4 publishers", ahead, shape{Publishers: 4}, connectionEach),
		rate("get", "transient, `basic.get` and ack", ahead, shape{Get: true, Prefetch: 1, Lead: 1000}),
		rate("consumers-1000", "transient, 1,000 consumers on a queue, prefetch 10", ahead, shape{Consumers: 10, Channels: 100, Prefetch: 10}),
		rate("connections-1000", "transient, 500 publishers and 500 consumers on 100 queues", ahead,
			shape{Queues: 100, Publishers: 500, Consumers: 500, Prefetch: 100}),
		rate("size-0", "transient, 0 B", ahead, shape{Sizes: []int{0}}),
		rate("size-4m", "transient, 4 MiB", ahead, shape{Sizes: []int{4 << 20}}),
		rate("size-4m-synced", "synced, 4 MiB, windows of 4", level, synced(shape{Sizes: []int{4 << 20}, Window: 4, Prefetch: 4})),
		rate("size-mixed", "transient, 16 B to 64 KiB mixed", ahead, shape{Sizes: mixed, Prefetch: 1000}),
		rate("headers-50", "transient, 50 headers", ahead, shape{ExtraHeaders: 50}),
		rate("headers-exchange", "transient, headers exchange, 100 bindings on 10 queues", ahead, shape{Routing: load.Headers, Bindings: 100, Queues: 10}),
		rate("transactions", "persistent, classic queue, transactions of 100", level, shape{Persistent: true, Transaction: 100, Prefetch: 1000}),
		rate("priorities", "safe, 5 priorities", ahead, safe(shape{Priorities: 5})),
		rate("dead-letter", "safe, expiring after 1 ms into a dead-letter queue", ahead, safe(shape{Routing: load.Expiry, DelayMillis: 1})),
		rateOf("rpc", "RPC by direct reply-to, 10 callers", ahead, shape{Publishers: 10}, (*load.Session).Call),
		coldBacklog(),
		rate("tls", "TLS, transient, auto-ack", ahead, shape{}).on(overTLS),
		rate("tls-synced", "TLS, synced", ahead, synced(shape{})).on(overTLS),
	}}
}

func connectionEach(s *load.Session, endpoint light.Endpoint) error {
	if err := s.Consume(endpoint); err != nil {
		return err
	}
	return s.PublishByConnection(endpoint)
}

// java keeps one JVM for all repeats, since it needs seconds to compile its hot code.
func java(name, title string, s shape) Row {
	return single(Figure{Name: name, Title: title, Unit: PerSecond, Ratio: level}, func(ctx context.Context, t *Trial) error {
		return t.withLayout(ctx, s, func(layout *load.Layout) error {
			client, err := load.StartJava(ctx, t.node.Endpoint, layout, t.JavaClassPath)
			if err != nil {
				return err
			}
			err = cmp.Or(sleep(ctx, min(3*time.Second, 2*t.Duration)), t.repeat(func() (results.Reading, error) {
				return t.window(ctx, client.PID(), client.Delivered)
			}))
			return cmp.Or(client.Finish(), err)
		})
	})
}

func cores() Group {
	independent := shape{Queues: 8, Publishers: 8, Consumers: 8, Sizes: []int{16}, Prefetch: 1000}
	const title = "transient, 8 independent queues, 16 B, one ack per message: "
	return Group{"cores", "One core against all", []Row{
		rate("one-core", title+"broker on one core", ahead, independent).on(target.Setup{OneCore: true}),
		rate("all-cores", title+"on all", ahead, independent),
	}}
}
