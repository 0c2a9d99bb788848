package rows

import (
	"cmp"
	"context"

	"github.com/warren-mq/warren/hack/bench/light"
	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/target"
)

// A quiet tenant may be slowed this many times, or to this many microseconds.
const (
	quietSlowdown = 3
	quietFloor    = 5000
)

// A neighbour is traffic in another virtual host.
type neighbour struct {
	name, does string
	shape      shape
	start      traffic
}

func neighbours() []neighbour {
	return []neighbour{
		{"beside-flood", "floods", synced(shape{Publishers: 4}), flood},
		{"beside-transient", "floods with small transient messages", shape{Queues: 4, Publishers: 4, Consumers: 4, Sizes: []int{100}}, flood},
		{"beside-requeues", "requeues", synced(shape{Prefetch: 1000, Lead: 1000}), (*load.Session).Requeue},
		{"beside-churn", "declares and deletes queues", synced(shape{Publishers: 4}), (*load.Session).Churn},
	}
}

func tenants() Group {
	row := Row{Name: "quiet", Run: quietTenant, Only: target.Warren, Local: true, Spoils: true}
	row.Figures = []Figure{{Name: "alone", Title: "99th percentile, synced, one message at a time: alone", Unit: Microseconds}}
	for _, n := range neighbours() {
		row.Figures = append(row.Figures,
			Figure{Name: n.name, Title: "beside a virtual host that " + n.does, Unit: Microseconds},
			Figure{Name: n.name + "-margin", Title: "… its goal (three times alone, or 5 ms) as a share of that", Unit: Percent, Limit: 100},
		)
	}
	return Group{"tenants", "A quiet tenant", []Row{row}}
}

func quietTenant(ctx context.Context, t *Trial) error {
	if err := target.Put(ctx, "http://guest:guest@"+t.node.HTTP+"/api/vhosts/noisy"); err != nil {
		return err
	}
	noisy := light.Endpoint{URL: t.node.URL + "noisy"}
	for range t.Repeats {
		alone, err := t.quietPercentile(ctx)
		if err != nil {
			return err
		}
		t.recordValue("alone", alone.Value)
		for _, n := range neighbours() {
			beside, err := t.beside(ctx, n, noisy)
			if err != nil {
				return err
			}
			t.recordValue(n.name, beside.Value)
			t.recordValue(n.name+"-margin", 100*max(quietSlowdown*alone.Value, quietFloor)/beside.Value)
		}
	}
	return nil
}

func (t *Trial) quietPercentile(ctx context.Context) (results.Reading, error) {
	return t.quantile(ctx, synced(shape{}), 0.99, (*load.Session).OneAtATime)
}

func (t *Trial) beside(ctx context.Context, n neighbour, endpoint light.Endpoint) (results.Reading, error) {
	layout, err := load.Declare(ctx, endpoint, n.shape)
	if err != nil {
		return results.Reading{}, err
	}
	session := load.NewSession(ctx, layout)
	defer session.Close()
	if err := n.start(session, endpoint); err != nil {
		return results.Reading{}, err
	}
	reading, err := t.quietPercentile(ctx)
	if err = cmp.Or(err, session.Finish()); err != nil {
		return results.Reading{}, err
	}
	return reading, layout.Remove(ctx, endpoint)
}
