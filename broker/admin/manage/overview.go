package manage

import (
	"cmp"
	"runtime/metrics"

	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// VirtualHost is a virtual host with the sums of what is in it.
type VirtualHost struct {
	core.VHostInfo
	control.Sample
	// Received, Sent and Acknowledged are the running totals of its present exchanges and queues.
	Received, Sent, Acknowledged int64
}

// VirtualHosts describes the one named or, for "", all that the caller sees, in order of name.
func (c *Caller) VirtualHosts(name string) ([]VirtualHost, error) {
	if _, err := c.scope(name); err != nil {
		return nil, err
	}
	var all []VirtualHost
	for _, info := range c.visibleVHosts() {
		if name != "" && info.Name != name {
			continue
		}
		v := VirtualHost{VHostInfo: info}
		v.Rates = c.sampler.latest()[subject{control.KindVirtualHost, "", info.Name}]
		v.Queues = 0 // that count includes the broker's own
		for q := range c.broker.Queues(info.Name) {
			add(&v.Sample, countsOf(q.Counts), control.Rates{})
			v.Queues, v.Sent, v.Acknowledged = v.Queues+1, v.Sent+q.Totals.Delivered, v.Acknowledged+q.Totals.Acknowledged
		}
		for x := range c.broker.Exchanges(info.Name) {
			v.Delayed, v.Received = v.Delayed+x.Delayed, v.Received+x.In
		}
		all = append(all, v)
	}
	return all, nil
}

// Overview sums up what the caller sees.
func (c *Caller) Overview(control.None) (control.Overview, error) {
	vhosts, err := c.VirtualHosts("")
	connections, err2 := c.Connections("")
	if err := cmp.Or(err, err2); err != nil {
		return control.Overview{}, err
	}
	overview := control.Overview{Version: c.server.Config().Version, Since: c.sampler.since, Alarms: c.Alarms()}
	overview.Objects.VirtualHosts, overview.Objects.Connections = len(vhosts), len(connections)
	var sum control.Sample
	for _, v := range vhosts {
		add(&sum, v.Counts, v.Rates)
		overview.Objects.Queues += v.Queues
		overview.Objects.Exchanges += v.Exchanges
	}
	for _, connection := range connections {
		overview.Objects.Channels += connection.Info().Channels
	}
	overview.Counts, overview.Rates = sum.Counts, sum.Rates
	if !c.is(monitor) {
		return overview, nil
	}
	free, total := c.broker.Volume()
	overview.Rates = c.sampler.latest()[subject{}]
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

// Totals returns the running totals of what the caller sees. Only a monitor's include deleted objects and churn.
func (c *Caller) Totals() (totals core.Totals, churn amqp.Churn, err error) {
	if c.is(monitor) {
		return c.broker.Totals(), c.server.Churn(), nil
	}
	vhosts, err := c.VirtualHosts("")
	for _, v := range vhosts {
		totals.Received += v.Received
		totals.Delivered += v.Sent
		totals.Acknowledged += v.Acknowledged
	}
	return totals, churn, err
}
