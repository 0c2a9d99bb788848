package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// VHost is a namespace of exchanges and queues.
type VHost struct {
	broker  *Broker
	name    string
	account *budget.Account
	// reportedStorage is the storage that the last report knew of.
	reportedStorage atomic.Int64
	// edits counts the changes that may have opened a route or made room.
	edits atomic.Uint64
	// restoreSeenAt is when a restore from a backup last made a request, in Unix milliseconds.
	restoreSeenAt atomic.Int64
	// connections changes under Broker.sessionsMu.
	connections atomic.Int64
	taps        taps
	// firehose is nil unless tracing is on.
	firehose atomic.Pointer[firehose]

	// These are guarded by Broker.mu.
	ownership ownership
	tenant    *tenant // whose limits it shares, or nil
	// queueCount is the queues that count against its limit.
	queueCount int64
	// policies is its own and those for every virtual host. It is out of date while policiesChanged is set.
	policies        topology.PolicySet
	policiesChanged bool
	// locked says that the Change under way holds mu.
	locked bool

	// routing is held for reading, around mu, by the batches that route messages. That can take seconds,
	// so a change waits for them here, and not for mu with Broker.mu held.
	routing sync.RWMutex
	// awaited counts the changes that wait for either lock.
	awaited atomic.Int32

	// mu is what publishers and consumers share, so that other virtual hosts' changes
	// never hold them up. What follows, with the exchanges, queues and bindings in it, is
	// changed under both mu and Broker.mu, and so may be read under either.
	mu        sync.RWMutex
	deleted   bool
	settings  topology.VHostSettings
	exchanges map[string]*Exchange
	queues    map[string]*Queue
	// managedBindings is keyed by Binding.digest.
	managedBindings map[string]*Binding
}

func (v *VHost) String() string { return "vhost '" + v.name + "'" }

// BuiltInExchanges are in every virtual host.
var BuiltInExchanges = []ExchangeSpec{
	{Name: "", Type: routing.Direct},
	{Name: "amq.direct", Type: routing.Direct},
	{Name: "amq.fanout", Type: routing.Fanout},
	{Name: "amq.topic", Type: routing.Topic},
	{Name: "amq.headers", Type: routing.Headers},
	{Name: "amq.match", Type: routing.Headers},
	{Name: "amq.rabbitmq.trace", Type: routing.Topic, Internal: true},
}

const (
	queueKind    = string(control.KindQueue)
	exchangeKind = string(control.KindExchange)
)

func describe(kind, name string, v *VHost) string { return kind + " '" + name + "' in " + v.String() }

func notFound(kind, name string, v *VHost) error {
	return wire.Errorf(wire.NotFound, "no %s", describe(kind, name, v))
}

func reserved(name string) bool { return strings.HasPrefix(name, "amq.") }

// checkName guards the ways in that do not bound names themselves, as AMQP does.
func checkName(what, name string) error {
	if len(name) > wire.MaxShortString || !utf8.ValidString(name) {
		return refuse("%s %.40q is not UTF-8 of at most %d bytes", what, name, wire.MaxShortString)
	}
	return nil
}

// appendQueues includes those that hold an exchange's messages.
func (v *VHost) appendQueues(all []*Queue) []*Queue {
	all = slices.AppendSeq(slices.Grow(all, len(v.queues)), maps.Values(v.queues))
	for _, x := range v.exchanges {
		if x.hold != nil {
			all = append(all, x.hold)
		}
	}
	return all
}

// contents lists what is in the virtual host now. No lock may be held.
func (v *VHost) contents() ([]*Exchange, []*Queue) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Collect(maps.Values(v.exchanges)), slices.AppendSeq(make([]*Queue, 0, len(v.queues)), maps.Values(v.queues))
}

// VHost finds a virtual host for the other methods of Change.
func (c *Change) VHost(name string) (*VHost, error) {
	v := c.broker.vhosts[name]
	if v == nil || v.deleted {
		return nil, wire.Errorf(wire.NotFound, "vhost %s not found", name)
	}
	c.lock(v)
	return v, nil
}

// PutVHost makes sure of a virtual host, and sets its owner if one is given.
func (c *Change) PutVHost(name, owner string) (created bool, err error) {
	if name == "" {
		return false, refuse("a vhost needs a name")
	}
	if err := cmp.Or(checkName("vhost name", name), c.checkOwner(owner != "")); err != nil {
		return false, err
	}
	v := c.broker.vhosts[name]
	switch {
	case v == nil:
		if v, err = c.createVHost(name); err != nil {
			return false, err
		}
		created, c.created = true, append(c.created, v)
	case v.deleted:
		return false, refuse("%s is being deleted", v)
	case owner == "" || owner == v.ownership.ManagedBy:
		return false, nil
	}
	c.saveVHost(v, owner)
	return created, nil
}

func (c *Change) createVHost(name string) (*VHost, error) {
	b := c.broker
	v := &VHost{broker: b, name: name, exchanges: map[string]*Exchange{}, queues: map[string]*Queue{}, managedBindings: map[string]*Binding{}}
	if err := c.admit(v, b.account, vhostSize, true); err != nil {
		return nil, err
	}
	v.account = b.budget.Open(v.String())
	c.onUndo(v.account.Close)
	v.policiesChanged = true
	c.lock(v)
	for _, spec := range BuiltInExchanges {
		spec.Durable = true
		x := &Exchange{vhost: v}
		if err := c.configureExchange(x, spec, ""); err != nil {
			return nil, err
		}
		v.exchanges[spec.Name] = x
	}
	insert(c, b.vhosts, name, v)
	return v, nil
}

// VHostSettings returns what is set on a virtual host. Its slices and pointers must not be changed.
func (c *Change) VHostSettings(name string) topology.VHostSettings {
	if v := c.broker.vhosts[name]; v != nil {
		return v.settings
	}
	return topology.VHostSettings{}
}

// ConfigureVHost replaces the settings of a virtual host. What is already over a new limit stays.
func (c *Change) ConfigureVHost(name string, settings topology.VHostSettings) error {
	if settings.DefaultQueueType == topology.Classic && c.broker.log.Level() < journal.Level2 {
		settings.DefaultQueueType = "" // The first release took this, and nothing else is in force until the level rises.
	}
	v, err := c.VHost(name)
	if err != nil || settings.Equal(&v.settings) {
		return err
	}
	if err := settings.Validate(); err != nil {
		return refuse("%s: %v", v, err)
	}
	moves := settings.Tenant != v.settings.Tenant
	err = cmp.Or(c.guard(&v.ownership, "change", v), c.checkTenantsAllowed(moves),
		c.requireLevel("a vhost's description, tags, default queue type or limit"))
	if err != nil {
		return err
	}
	// One that exists joins all the same, or it would escape the tenant's other limits.
	if t := c.broker.tenants[settings.Tenant]; moves && slices.Contains(c.created, v) && t != nil && topology.Reached(t.limits.VirtualHosts, int64(len(t.vhosts))) {
		return c.refuseAtLimit("cannot declare %s: vhost limit of %s (%d) is reached", v, t, *t.limits.VirtualHosts)
	}
	c.setVHostSettings(v, settings)
	c.saveVHost(v, v.ownership.ManagedBy)
	return nil
}

func (c *Change) setVHostSettings(v *VHost, settings topology.VHostSettings) {
	c.lock(v)
	assign(c, &v.settings, settings)
	if old := v.tenant; old != nil {
		remove(c, old.vhosts, v)
		c.tenantChanged(old)
	}
	assign(c, &v.tenant, c.tenant(settings.Tenant))
	if v.tenant != nil {
		insert(c, v.tenant.vhosts, v, struct{}{})
		c.tenantChanged(v.tenant)
	}
	c.after = append(c.after, func() {
		v.account.SetQuota(quota(v.settings.Limits))
		v.account.SetGroup(v.tenant.accountOrNone())
		v.setTracing(v.settings.Tracing)
	})
}

func (c *Change) saveVHost(v *VHost, owner string) {
	c.setOwner(&v.ownership, owner)
	c.save(vhostPrefix+v.name, &storedVHost{v.name, v.ownership, v.settings, v.deleted})
	c.broker.changes.add(v.id())
}
