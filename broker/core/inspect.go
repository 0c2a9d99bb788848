package core

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/queue"
)

// What follows describes the broker to people and to metrics. It checks no
// permission, and nothing that it returns may be changed.

// VHostInfo describes a virtual host.
type VHostInfo struct {
	Name, ManagedBy   string
	Exchanges, Queues int
}

// VHosts describes every virtual host, in order of name.
func (b *Broker) VHosts() []VHostInfo {
	b.mu.RLock()
	all := make([]VHostInfo, 0, len(b.vhosts))
	for _, v := range b.vhosts {
		all = append(all, VHostInfo{v.name, v.mark.ManagedBy, len(v.exchanges), len(v.queues)})
	}
	b.mu.RUnlock()
	slices.SortFunc(all, func(a, b VHostInfo) int { return cmp.Compare(a.Name, b.Name) })
	return all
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
	if u := b.user(name); u != nil {
		return *u, true
	}
	return auth.User{}, false
}

// QueueInfo describes a queue.
type QueueInfo struct {
	VHost string
	QueueSpec
	// ID tells a queue from an earlier one of the same name.
	ID         uint64
	Type       queue.Type
	DeadLetter *queue.DeadLetter
	ManagedBy  string
	Counts     queue.Counts
	Totals     queue.Totals
}

func (q *Queue) info() (QueueInfo, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return QueueInfo{q.vhost.name, q.spec, q.id, q.state.Settings().Type, q.deadLetter, q.mark.ManagedBy, q.state.Counts(), q.state.Totals()},
		!q.ended && q.role == declared
}

// Queues yields the queues of some virtual hosts, in no set order. Each is only lent.
func (b *Broker) Queues(vhosts ...string) iter.Seq[*QueueInfo] {
	return describeAll(b, vhosts, func(v *VHost) map[string]*Queue { return v.queues }, (*Queue).info)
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
	Alternate *string
	ManagedBy string
	// In counts what clients published to it, and Out the copies that queues got of those.
	In, Out int64
	Delayed int64
}

func (x *Exchange) info() (ExchangeInfo, bool) {
	info := ExchangeInfo{x.vhost.name, x.spec, x.alternate, x.mark.ManagedBy, x.in.Load(), x.out.Load(), 0}
	if x.hold != nil {
		held, _ := x.hold.info()
		info.Delayed = held.Counts.Held()
	}
	return info, true
}

// Exchanges yields the exchanges of some virtual hosts, in no set order. Each is only lent.
func (b *Broker) Exchanges(vhosts ...string) iter.Seq[*ExchangeInfo] {
	return describeAll(b, vhosts, func(v *VHost) map[string]*Exchange { return v.exchanges }, (*Exchange).info)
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

// describeAll locks the topology for a few objects at a time, and never while it
// yields, so that a long list holds up neither declares nor the publishers behind them.
func describeAll[Object, Info any](b *Broker, vhosts []string, of func(*VHost) map[string]Object, describe func(Object) (Info, bool)) iter.Seq[*Info] {
	return func(yield func(*Info) bool) {
		var objects []Object
		b.mu.RLock()
		for _, name := range vhosts {
			if v := b.vhosts[name]; v != nil {
				objects = slices.AppendSeq(slices.Grow(objects, len(of(v))), maps.Values(of(v)))
			}
		}
		b.mu.RUnlock()

		const chunkSize = 128
		infos := make([]Info, 0, min(len(objects), chunkSize))
		for chunk := range slices.Chunk(objects, chunkSize) {
			infos = infos[:0]
			b.mu.RLock()
			for _, object := range chunk {
				if info, ok := describe(object); ok {
					infos = append(infos, info)
				}
			}
			b.mu.RUnlock()
			for i := range infos {
				if !yield(&infos[i]) {
					return
				}
			}
		}
	}
}

// BindingInfo describes a binding.
type BindingInfo struct {
	VHost string
	BindingSpec
	ManagedBy string
	id        uint64
}

// BindingsFrom returns the bindings that start at an exchange, oldest first.
func (b *Broker) BindingsFrom(vhost, exchange string) []BindingInfo {
	return b.bindings(vhost, func(v *VHost) []*Binding {
		if x := v.exchanges[exchange]; x != nil {
			return slices.Collect(maps.Values(x.bindings))
		}
		return nil
	})
}

// BindingsTo returns the bindings that end at a queue or an exchange, oldest first.
func (b *Broker) BindingsTo(vhost, name string, isExchange bool) []BindingInfo {
	return b.bindings(vhost, func(v *VHost) []*Binding {
		if x := v.exchanges[name]; isExchange && x != nil {
			return slices.Collect(maps.Keys(x.endpoint.inbound))
		}
		if q := v.queues[name]; !isExchange && q != nil {
			return slices.Collect(maps.Keys(q.endpoint.inbound))
		}
		return nil
	})
}

// Bindings returns a virtual host's bindings, oldest first.
func (b *Broker) Bindings(vhost string) []BindingInfo {
	return b.bindings(vhost, func(v *VHost) (all []*Binding) {
		for _, x := range v.exchanges {
			all = slices.AppendSeq(all, maps.Values(x.bindings))
		}
		return all
	})
}

func (b *Broker) bindings(vhost string, choose func(*VHost) []*Binding) (infos []BindingInfo) {
	b.mu.RLock()
	if v := b.vhosts[vhost]; v != nil {
		chosen := choose(v)
		infos = make([]BindingInfo, len(chosen))
		for i, binding := range chosen {
			infos[i] = BindingInfo{vhost, binding.spec, binding.mark.ManagedBy, binding.id}
		}
	}
	b.mu.RUnlock()
	slices.SortFunc(infos, func(a, b BindingInfo) int { return cmp.Compare(a.id, b.id) })
	return infos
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
