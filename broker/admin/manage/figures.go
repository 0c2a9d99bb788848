package manage

import (
	"iter"

	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// Figures are all that metrics are made from.
type Figures struct {
	Totals      core.Totals
	Churn       amqp.Churn
	Alarms      []string
	MemoryLimit int64
	Members     []control.Member
	VHosts      []VHostFigures
	Users       []UserQuota
	Tenants     []core.TenantInfo
	Rates       stats.Rates
	Queues      iter.Seq[*core.QueueInfo]
	Exchanges   iter.Seq[*core.ExchangeInfo]
}

// VHostFigures is a virtual host with its account.
type VHostFigures struct {
	core.VHostInfo
	Usage  budget.Usage
	Alarms []string
}

// Figures covers the whole broker. Whoever serves them decides who may see them.
func (m *Manager) Figures() Figures {
	vhosts := m.broker.VHosts()
	group, _ := m.group.Group() // A leadership that has just ended has no members.
	f := Figures{
		Totals: m.broker.Totals(), Churn: m.server.Churn(), Alarms: m.Alarms(), MemoryLimit: m.broker.MemoryLimit(), Members: group.Members,
		Rates: m.Rates(),
		Users: m.userQuotas(), Tenants: m.broker.Tenants(), Queues: m.broker.Queues(namesOf(vhosts)...), Exchanges: m.broker.Exchanges(namesOf(vhosts)...),
	}
	for _, v := range vhosts {
		usage, alarms := stats.Account(m.broker, v.Name)
		f.VHosts = append(f.VHosts, VHostFigures{v, usage, alarms})
	}
	return f
}

// Members are the members of the group, each of which has a copy of every durable queue.
// Any user may know their addresses, as RabbitMQ tells those of a queue's replicas.
func (m *Manager) Members() []control.Member {
	group, _ := m.group.Group()
	return group.Members
}

// Quotas returns the virtual host that is named or, for "", all that the caller sees, with their limits and use. It walks no queue.
func (c *Caller) Quotas(vhost string) (found []core.VHostInfo, err error) {
	if _, err := c.scope(vhost); err != nil {
		return nil, err
	}
	for _, v := range c.visibleVHosts() {
		if vhost == "" || v.Name == vhost {
			found = append(found, v)
		}
	}
	return found, nil
}

// Tenants returns the tenants: all for a monitor, and otherwise those of the virtual hosts that the caller sees.
func (c *Caller) Tenants() (found []core.TenantInfo, err error) {
	own, seesAll := map[string]bool{}, c.is(monitor)
	for _, v := range c.visibleVHosts() {
		own[v.Settings.Tenant] = true
	}
	for _, tenant := range c.broker.Tenants() {
		if seesAll || own[tenant.Name] {
			found = append(found, tenant)
		}
	}
	return found, c.require(management)
}
