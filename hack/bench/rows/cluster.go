package rows

import (
	"context"
	"time"

	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/target"
)

var threeNodes = target.Setup{ThreeNodes: true}

// detectorWarmUp lets a failure detector learn a new queue's members. Without it,
// RabbitMQ takes over a minute to notice that one is frozen.
const detectorWarmUp = 6 * time.Second

func cluster() Group {
	return Group{"cluster", "Three nodes", []Row{
		rate("cluster", "three nodes, synced", 5, synced(shape{})).on(threeNodes).gaining(1.5),
		oneAtATime("cluster-latency", "one message at a time, median: synced on three nodes", 1/0.7, synced(shape{})).on(threeNodes),
		follower().gaining(1.8),
		rate("cluster-100q", "three nodes, synced, 100 queues", 25, synced(manyQueues)).on(threeNodes).
			also(Figure{Name: "cluster-100q-memory", Title: "… memory of all three", Unit: MiB, Gain: 2}, memoryOf),
		failover("pause-kill", "longest pause in confirms: the leader killed", 0.5, 0, func(n *target.Node) { n.Kill() }),
		failover("pause-freeze", "longest pause in confirms: the leader frozen", 2, detectorWarmUp, func(n *target.Node) { n.Freeze() }),
	}}
}

func follower() Row {
	figure := Figure{Name: "follower", Title: "three nodes, synced, clients on a follower", Unit: PerSecond, Ratio: ahead}
	return single(figure, func(ctx context.Context, t *Trial) error {
		return t.repeat(func() (results.Reading, error) {
			return t.throughput(ctx, synced(shape{}), onFollower(t), flood)
		})
	}).on(threeNodes)
}

// failover strikes the node that leads the queue, while a client publishes through another.
func failover(name, title string, limit float64, leadIn time.Duration, strike func(*target.Node)) Row {
	row := single(Figure{Name: name, Title: title, Unit: Seconds, Limit: limit}, func(ctx context.Context, t *Trial) error {
		layout, err := load.Declare(ctx, t.node.Endpoint, synced(shape{}))
		if err != nil {
			return err
		}
		pause, err := load.LongestPause(ctx, onFollower(t), layout, leadIn/time.Duration(t.Shrink), func() { strike(t.node) })
		t.recordValue(name, pause.Seconds())
		return err
	})
	row.Setup, row.Long, row.Spoils = threeNodes, true, true
	return row
}
