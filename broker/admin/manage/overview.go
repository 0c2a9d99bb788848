package manage

import (
	"context"
	"runtime/metrics"

	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/topology"
)

// VirtualHosts describes the one named or, for "", all that the caller sees, in order of name.
func (c *Caller) VirtualHosts(name string) ([]stats.VirtualHost, error) {
	end, err := c.BeginWalk(context.Background(), name)
	if err != nil {
		return nil, err
	}
	defer end()
	infos, err := c.Quotas(name)
	all := make([]stats.VirtualHost, len(infos))
	for i, info := range infos {
		all[i] = c.sampler.Sum(info)
	}
	return all, err
}

// Overview sums up what the caller sees.
func (c *Caller) Overview(control.None) (control.Overview, error) {
	vhosts, err := c.VirtualHosts("")
	if err != nil {
		return control.Overview{}, err
	}
	overview := control.Overview{Version: c.server.Config().Version, Since: c.sampler.Since(), Alarms: c.Alarms()}
	clients := c.server.Count(c.onlyVisible(amqp.Filter{}))
	overview.Objects.VirtualHosts, overview.Objects.Connections, overview.Objects.Channels = len(vhosts), clients.Connections, clients.Channels
	var sum control.Sample
	for _, v := range vhosts {
		stats.Add(&sum, v.Counts, v.Rates)
		if v.Alarms != nil {
			overview.Blocked = append(overview.Blocked, control.Blocked{VHost: v.Name, Reasons: v.Alarms})
		}
		overview.Kept += v.Kept
		overview.Objects.Queues += v.Queues
		overview.Objects.Exchanges += v.Exchanges
	}
	overview.Level = uint32(c.broker.Log().Level())
	overview.Counts, overview.Rates = sum.Counts, sum.Rates
	if !c.is(monitor) {
		return overview, nil
	}
	free, total := c.broker.Volume()
	overview.Rates = c.sampler.Rates().Of(stats.Subject{}).Messages()
	overview.Memory = control.Usage{Used: memoryHeld(), Limit: c.broker.MemoryLimit()}
	overview.Disk = control.Usage{Used: total - free, Limit: total}
	group, err := c.group.Group()
	overview.Group = &group
	return overview, err
}

// memoryHeld is what the Go runtime has taken from the system and not given back.
func memoryHeld() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

// Totals are the running totals of what a caller sees, with their rates.
type Totals struct {
	core.Totals
	Rate  stats.Rate
	Churn amqp.Churn
}

// Totals sums up what the caller sees. Only a monitor's include deleted objects and churn.
func (c *Caller) Totals() (totals Totals, err error) {
	if c.is(monitor) {
		return Totals{c.sampler.Totals(), c.sampler.Rates().Of(stats.Subject{}), c.server.Churn()}, nil
	}
	vhosts, err := c.VirtualHosts("")
	for _, v := range vhosts {
		totals.Add(v.Totals)
		totals.Received += v.Totals.Published
		totals.Rate.Add(v.Rate)
	}
	return totals, err
}

// DefaultQueueType is that of the virtual hosts that set none.
func (m *Manager) DefaultQueueType() topology.QueueType { return m.broker.DefaultQueueType() }
