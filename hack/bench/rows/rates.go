package rows

import (
	"cmp"
	"context"
	"os"

	"github.com/warren-mq/warren/hack/bench/light"
	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
)

type shape = load.Shape

// safe makes a shape persistent, confirmed and acknowledged.
func safe(s shape) shape {
	s.Persistent, s.Window, s.Prefetch = true, cmp.Or(s.Window, 1000), cmp.Or(s.Prefetch, 1000)
	return s
}

// synced is safe on quorum queues, where both brokers sync before they confirm.
func synced(s shape) shape {
	s.Quorum = true
	return safe(s)
}

var (
	manyQueues = shape{Queues: 100, Publishers: 10, Consumers: 10}
	fanout     = shape{Routing: load.Fanout, Queues: 10, Publishers: 2, Consumers: 2}
)

func rates() Group {
	return Group{"rates", "Rates", []Row{
		rate("transient-16b", "transient, auto-ack, 16 B", 10, shape{Sizes: []int{16}}),
		rate("transient", "transient, auto-ack", 8, shape{}).gaining(1.3),
		rate("transient-ack", "transient, prefetch 1,000, one ack per message", 8, shape{Prefetch: 1000}),
		rate("safe", "safe, classic queue", 8, safe(shape{})),
		rate("synced-16b", "synced, 16 B", 12, synced(shape{Sizes: []int{16}})),
		rate("synced", "synced", 7, synced(shape{})).gaining(1.4),
		rate("synced-64k", "synced, 64 KiB, windows of 100", 1.2, synced(shape{Sizes: []int{64 << 10}, Window: 100, Prefetch: 100})),
		rate("synced-100q", "synced, 100 queues, 10 publishers and consumers", 8, synced(manyQueues)).
			also(Figure{Name: "synced-100q-memory", Title: "… memory", Unit: MiB, Gain: 2}, memoryOf),
		rate("fanout", "transient fanout to 10 queues, 2 publishers and consumers", 20, fanout),
		rate("fanout-synced", "synced fanout to 10 queues, likewise", 15, synced(fanout)),
		rate("topic", "transient topic, 2,000 wildcard bindings on 20 queues, 256 B", 15,
			shape{Routing: load.Topic, Bindings: 2000, Queues: 20, Sizes: []int{256}}),
		declareAndBind(),
	}}
}

// traffic starts a session's clients.
type traffic func(*load.Session, light.Endpoint) error

func flood(s *load.Session, endpoint light.Endpoint) error {
	if err := s.Consume(endpoint); err != nil {
		return err
	}
	return s.Publish(endpoint)
}

// rate is a row that counts deliveries from the light client.
func rate(name, title string, goal float64, s shape) Row { return rateOf(name, title, goal, s, flood) }

func rateOf(name, title string, goal float64, s shape, start traffic) Row {
	return single(Figure{Name: name, Title: title, Unit: PerSecond, Ratio: goal}, func(ctx context.Context, t *Trial) error {
		return t.repeat(func() (results.Reading, error) { return t.throughput(ctx, s, t.node.Endpoint, start) })
	})
}

// throughput measures traffic on queues of its own.
func (t *Trial) throughput(ctx context.Context, s shape, endpoint light.Endpoint, start traffic) (results.Reading, error) {
	return t.inSession(ctx, s, func(session *load.Session) (results.Reading, error) {
		return t.measure(ctx, session, endpoint, start)
	})
}

// measure runs one session: connect, warm up, measure, drain and check.
func (t *Trial) measure(ctx context.Context, session *load.Session, endpoint light.Endpoint, start traffic) (results.Reading, error) {
	if err := start(session, endpoint); err != nil {
		return results.Reading{}, err
	}
	if err := t.warmUp(ctx); err != nil {
		return results.Reading{}, err
	}
	reading, err := t.window(ctx, os.Getpid(), session.Delivered)
	return reading, cmp.Or(session.Finish(), err)
}
