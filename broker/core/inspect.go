package core

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/topology"
)

// What follows describes the broker to people and to metrics. It checks no
// permission, and nothing that it returns may be changed.

// VHostInfo describes a virtual host.
type VHostInfo struct {
	Name, ManagedBy   string
	Exchanges, Queues int
	Settings          topology.VHostSettings
	// DefaultQueueType is the one in force: its own, or else the broker's.
	DefaultQueueType topology.QueueType
	Used             topology.Usage
}

// TenantInfo describes a tenant.
type TenantInfo struct {
	Name string
	control.Quota
}

// Tenants describes every tenant, in order of name.
func (b *Broker) Tenants() []TenantInfo {
	var all []TenantInfo
	b.mu.RLock()
	for _, t := range b.tenants {
		all = append(all, TenantInfo{t.name, control.Quota{Limits: t.limits, Used: t.usage()}})
	}
	b.mu.RUnlock()
	slices.SortFunc(all, func(a, b TenantInfo) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// VHosts describes every virtual host, in order of name.
func (b *Broker) VHosts() []VHostInfo {
	b.mu.RLock()
	all := make([]VHostInfo, 0, len(b.vhosts))
	for _, v := range b.vhosts {
		all = append(all, VHostInfo{v.name, v.ownership.ManagedBy, len(v.exchanges), len(v.queues), v.settings, v.defaultQueueType(), v.usage()})
	}
	b.mu.RUnlock()
	slices.SortFunc(all, func(a, b VHostInfo) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// DefaultQueueType is that of the virtual hosts that set none.
func (b *Broker) DefaultQueueType() topology.QueueType {
	return cmp.Or(b.config.DefaultQueueType, topology.Classic)
}

// VHostOwner names the resource that manages a virtual host, or returns "".
func (c *Change) VHostOwner(name string) string {
	if v := c.broker.vhosts[name]; v != nil {
		return v.ownership.ManagedBy
	}
	return ""
}

// HasVHost reports whether a virtual host exists.
func (b *Broker) HasVHost(name string) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.vhosts[name] != nil
}

// Users returns the stored users, in order of name.
func (b *Broker) Users() []auth.User {
	b.mu.RLock()
	all := make([]auth.User, 0, len(b.users))
	for _, u := range b.users {
		all = append(all, u.User)
	}
	b.mu.RUnlock()
	slices.SortFunc(all, func(a, b auth.User) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// User returns a stored user.
func (b *Broker) User(name string) (auth.User, bool) {
	if u, _ := b.user(name); u != nil {
		return *u, true
	}
	return auth.User{}, false
}

// QueueInfo describes a queue.
type QueueInfo struct {
	QueueStatus
	// Oldest is the oldest ready message. Unless OldestExact, it is an earlier one or none, until LearnOldest.
	Oldest      queue.Arrival
	OldestExact bool
	Governance
}

// QueueStatus is the part of a QueueInfo that is quick to gather. It is enough to judge a queue, or to add it to a sum.
type QueueStatus struct {
	VHost string
	QueueSpec
	// ID tells a queue from an earlier one of the same name.
	ID         uint64
	Type       queue.Type
	DeadLetter *queue.DeadLetter
	ManagedBy  string
	// Subscriber is the tenant of a subscriber's queue.
	Subscriber string
	Counts     queue.Counts
	Totals     queue.Totals
	// Stream is nil unless it is one.
	Stream *control.Stream
	// UnackedBytes is the size of the bodies that are out with consumers.
	UnackedBytes int64
	// ConsumerWaits says that a consumer could take a message at once.
	ConsumerWaits bool
	// ActiveAt is when the queue last did anything, in Unix milliseconds.
	ActiveAt int64
	// WaitingReason says why dead letters cannot leave, while any wait.
	WaitingReason string
	// WaitsForStorage says that the reason is a lack of disk, or a storage limit.
	WaitsForStorage bool
	// Blocked is nil unless the publishers of its account must wait.
	Blocked *budget.Alarm
	Stuck   queue.Stuck
	// These are the settings that say what its counts mean.
	Overflow              queue.Overflow
	HasTTL, DelaysRetries bool
}

// OldestAge is how many seconds the oldest ready message has waited, or 0.
func (q *QueueInfo) OldestAge() int64 {
	if q.Oldest.Time == 0 {
		return 0
	}
	return max(now()-q.Oldest.Time, 0) / 1000
}

// Governance is what a queue's or an exchange's settings come from.
type Governance struct {
	Match    topology.Match
	declared topology.Declared
}

// Effective is the settings in force, and where each came from.
func (g *Governance) Effective() topology.Effective { return topology.Resolve(g.declared, g.Match) }

func (q *Queue) info() (info QueueInfo, listed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	info.QueueStatus, listed = q.heldStatus()
	info.Oldest, info.OldestExact = q.state.Oldest()
	info.Governance = Governance{q.match, q.declared()}
	return info, listed
}

func (q *Queue) status() (status QueueStatus, listed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.heldStatus()
}

func (q *Queue) heldStatus() (status QueueStatus, listed bool) {
	settings := q.state.Settings()
	return QueueStatus{
		VHost: q.vhost.name, QueueSpec: q.spec, ID: q.id, Type: settings.Type, DeadLetter: q.deadLetter, ManagedBy: q.ownership.ManagedBy,
		Subscriber: q.subscriber.nameOrNone(), Counts: q.heldCounts(), Totals: q.heldTotals(), Stream: q.streamInfo(),
		UnackedBytes: q.state.UnackedBytes(), ConsumerWaits: q.state.ConsumerWaits(), ActiveAt: max(q.lastUsed, q.touchedAt),
		WaitingReason: q.waitingReason, WaitsForStorage: strings.HasPrefix(q.waitingReason, shortagePrefix), Blocked: q.account.Alarm(), Stuck: q.stuck(),
		Overflow: settings.Overflow, HasTTL: settings.MessageTTL != queue.Unlimited, DelaysRetries: settings.Retry.Min > 0,
	}, !q.ended && q.role == declared
}

// Queue describes one queue.
func (b *Broker) Queue(vhost, name string) (QueueInfo, bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if v := b.vhosts[vhost]; v != nil && v.queues[name] != nil {
		return v.queues[name].info()
	}
	return QueueInfo{}, false
}

// Sinks returns the client's side of each of a queue's consumers.
func (b *Broker) Sinks(vhost, name string) (sinks []Sink) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if v := b.vhosts[vhost]; v != nil && v.queues[name] != nil {
		q := v.queues[name]
		q.mu.Lock()
		defer q.mu.Unlock()
		for consumer := range q.state.Consumers() {
			sinks = append(sinks, consumer.Outlet.(*outlet).sink)
		}
	}
	return sinks
}

// ExchangeInfo describes an exchange.
type ExchangeInfo struct {
	VHost string
	ExchangeSpec
	// ID tells an exchange from an earlier one of the same name.
	ID        uint64
	Alternate *string
	ManagedBy string
	// In counts what clients published to it, and Out the copies that queues got of those.
	In, Out    int64
	Unroutable control.Unroutable
	// Delayed is what a delayed exchange holds. Waiting of those are due and have nowhere to go, and Damaged cannot be read.
	Delayed, Waiting, Damaged int64
	// WaitingReason says why those that wait cannot leave.
	WaitingReason string
	Governance
}

func (x *Exchange) info() (ExchangeInfo, bool) {
	info := ExchangeInfo{
		VHost: x.vhost.name, ExchangeSpec: x.spec, ID: x.id, Alternate: x.alternate, ManagedBy: x.ownership.ManagedBy,
		In: x.in.Load(), Out: x.out.Load(), Unroutable: x.unroutable.shown(), Governance: Governance{x.match, x.declared()},
	}
	if x.hold != nil {
		held, _ := x.hold.info()
		info.Delayed, info.Waiting, info.Damaged = held.Counts.Held()-held.Counts.Damaged, held.Counts.Waiting, held.Counts.Damaged
		info.WaitingReason = held.WaitingReason
	}
	return info, true
}

// Exchange describes one exchange.
func (b *Broker) Exchange(vhost, name string) (ExchangeInfo, bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if v := b.vhosts[vhost]; v != nil && v.exchanges[name] != nil {
		return v.exchanges[name].info()
	}
	return ExchangeInfo{}, false
}

// Closed is closed when the broker is.
func (b *Broker) Closed() <-chan struct{} { return b.closed }

// Volume returns the free and total bytes of the data's volume, or zeros if they are not known.
func (b *Broker) Volume() (free, total int64) {
	if b.config.DiskSpace == nil {
		return 0, 0
	}
	return b.config.DiskSpace()
}
