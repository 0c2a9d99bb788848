package core

import (
	"cmp"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// tenant is a team: some virtual hosts, and the queues with which it subscribes
// to those of others. It exists while it has any of those, or limits. It is guarded by Broker.mu.
type tenant struct {
	broker *Broker
	name   string
	limits topology.Limits
	vhosts map[*VHost]struct{}
	// account is the group of its virtual hosts' accounts. It is also charged
	// the whole x-max-length-bytes of each subscribing queue, however much of that is in use.
	account *budget.Account
	// subscriptions pays for what those queues really hold. No publisher waits for it.
	subscriptions *budget.Account
	// queueCount is the number of those queues.
	queueCount      int64
	reportedStorage atomic.Int64
}

func (t *tenant) String() string { return "tenant '" + t.name + "'" }

func (t *tenant) nameOrNone() string {
	if t == nil {
		return ""
	}
	return t.name
}

func (t *tenant) accountOrNone() *budget.Account {
	if t == nil {
		return nil
	}
	return t.account
}

func (t *tenant) close() {
	t.account.Close()
	t.subscriptions.Close()
}

// tenant finds or makes a tenant. The empty name is none.
func (c *Change) tenant(name string) *tenant {
	b := c.broker
	t := b.tenants[name]
	if t == nil && name != "" {
		t = &tenant{broker: b, name: name, vhosts: map[*VHost]struct{}{}}
		t.account, t.subscriptions = b.budget.Open(t.String()), b.budget.Open("the subscriptions of "+t.String())
		c.onUndo(t.close)
		insert(c, b.tenants, name, t)
	}
	return t
}

// tenantChanged has a tenant reported, and forgotten if the change leaves nothing of it.
func (c *Change) tenantChanged(t *tenant) {
	b := c.broker
	b.changes.add(tenantID(t.name))
	c.after = append(c.after, func() {
		if len(t.vhosts) == 0 && t.queueCount == 0 && t.limits == (topology.Limits{}) {
			delete(b.tenants, t.name)
			t.close()
		}
	})
}

func (c *Change) checkTenantsAllowed(changesTenant bool) error {
	if changesTenant && !c.Operator && !c.mayOwn {
		return wire.Errorf(wire.AccessRefused, "only the operator may change tenants")
	}
	return nil
}

// PutTenant answers control.PutTenant.
func (c *Change) PutTenant(request control.Tenant) error {
	if err := cmp.Or(c.checkTenantsAllowed(true), checkName("tenant name", request.Name)); err != nil {
		return err
	}
	if request.Name == "" {
		return refuse("a tenant needs a name")
	}
	t := c.tenant(request.Name)
	if err := request.Limits.Validate(); err != nil {
		return refuse("%s: %v", t, err)
	}
	c.tenantChanged(t)
	if request.Limits.Equal(t.limits) {
		return nil
	}
	c.setTenantLimits(t, request.Limits)
	if request.Limits == (topology.Limits{}) {
		c.erase(tenantPrefix + t.name)
	} else {
		c.save(tenantPrefix+t.name, &storedTenant{request})
	}
	return c.requireLevel("a tenant's limit")
}

func (c *Change) setTenantLimits(t *tenant, limits topology.Limits) {
	assign(c, &t.limits, limits)
	c.after = append(c.after, func() { t.account.SetQuota(quota(t.limits)) })
}

func quota(limits topology.Limits) int64 {
	if limits.Storage == nil {
		return budget.NoQuota
	}
	return *limits.Storage
}
