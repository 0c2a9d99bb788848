package rows

import (
	"cmp"
	"context"

	"github.com/warren-mq/warren/hack/bench/light"
	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/target"
)

// realConditions are what users have: stock clients, cloud volumes, members in several zones, and small pods.
func realConditions() Group {
	slow, slowThree := target.Setup{SlowSync: true}, target.Setup{ThreeNodes: true, SlowSync: true}
	cloud := target.Setup{ThreeNodes: true, SlowSync: true, FarApart: true}
	return Group{"real", "In users' conditions", []Row{
		stock("stock", "amqp091-go, synced, with headers, ids and varied keys", onLeader).
			also(Figure{Name: "stock-cpu", Title: "… the broker's CPU time for each", Unit: Microseconds, Gain: 2}, cpuOf),
		stock("stock-cluster", "… on three nodes", onLeader).on(threeNodes).gaining(1.3),
		stock("stock-follower", "… on three nodes, with clients on a follower", onFollower).on(threeNodes),
		stock("stock-cloud", "… and each sync 2 ms slower, and a round trip of 1 ms between members", onFollower).on(cloud).onlyWarren(),
		rate("slow-sync", "light client, synced, each sync 2 ms slower", 0, synced(shape{})).on(slow).onlyWarren().gaining(2),
		rate("slow-sync-cluster", "… on three nodes", 0, synced(shape{})).on(slowThree).onlyWarren().gaining(2),
		rate("far-cluster", "light client, synced, a round trip of 1 ms between three nodes", 0, synced(shape{})).
			on(target.Setup{ThreeNodes: true, FarApart: true}).onlyWarren(),
		rate("pod", "light client, synced, 100 queues, in a pod's default 512 MiB", 0, synced(manyQueues)).on(target.Setup{InPod: true}).onlyWarren(),
	}}
}

func onLeader(t *Trial) light.Endpoint { return t.node.Endpoint }

func onFollower(t *Trial) light.Endpoint { return t.broker.Other(t.node).Endpoint }

// stock is a row of realistic messages through each broker's usual Go client.
func stock(name, title string, endpoint func(*Trial) light.Endpoint) Row {
	s := synced(shape{Realistic: true})
	figure := Figure{Name: name, Title: title, Unit: PerSecond, Ratio: ahead}
	row := single(figure, func(ctx context.Context, t *Trial) error {
		return t.repeat(func() (results.Reading, error) {
			return t.throughput(ctx, s, endpoint(t), (*load.Session).WithAMQP091)
		})
	})
	row.RunOnNATS = func(ctx context.Context, t *Trial) error {
		return t.repeat(func() (results.Reading, error) {
			layout, remove, err := load.DeclareOnNATS(ctx, t.node.URL, s, len(t.broker.Nodes))
			if err != nil {
				return results.Reading{}, err
			}
			session := load.NewSession(ctx, layout)
			defer session.Close()
			reading, err := t.measure(ctx, session, endpoint(t), (*load.Session).WithNATS)
			return reading, cmp.Or(err, remove())
		})
	}
	return row
}
