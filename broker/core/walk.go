package core

import (
	"cmp"
	"iter"
	"slices"
)

// A walk yields descriptions of many objects. It holds the topology's lock to copy
// pointers, and then for a few objects at a time, but never while it yields, so a long
// list holds up neither declares nor the publishers behind them. Each description is only lent.

// Size is how many exchanges, queues and bindings some virtual hosts have.
func (b *Broker) Size(vhosts ...string) (objects int) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, name := range vhosts {
		if v := b.vhosts[name]; v != nil {
			objects += len(v.exchanges) + len(v.queues) + v.bindingCount()
		}
	}
	return objects
}

func (v *VHost) bindingCount() (n int) {
	for _, x := range v.exchanges {
		n += len(x.bindings)
	}
	return n
}

// LastID is the id of the newest queue, exchange or binding. Later ones get higher ids.
func (b *Broker) LastID() uint64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.lastID
}

// Queues walks the queues of some virtual hosts. Those of each come oldest first.
// That is roughly their order in memory, which makes a long walk several times as quick.
func (b *Broker) Queues(vhosts ...string) iter.Seq[*QueueInfo] {
	return walk(b, vhosts, (*VHost).numberedQueues, byNumber, func(n numberedQueue) (QueueInfo, bool) { return n.queue.info() })
}

// QueueStatuses is Queues for those who need no more than the status.
func (b *Broker) QueueStatuses(vhosts ...string) iter.Seq[*QueueStatus] {
	return walk(b, vhosts, (*VHost).numberedQueues, byNumber, func(n numberedQueue) (QueueStatus, bool) { return n.queue.status() })
}

// QueueNames walks the names of a virtual host's queues, in order.
func (b *Broker) QueueNames(vhost string) iter.Seq[*string] {
	return walk(b, []string{vhost}, (*VHost).namedQueues, byName, func(n namedObject[*Queue]) (string, bool) {
		return n.name, n.object.role == declared && !n.object.deleted()
	})
}

// SortedQueues is Queues in order of name.
func (b *Broker) SortedQueues(vhosts ...string) iter.Seq[*QueueInfo] {
	return walk(b, vhosts, (*VHost).namedQueues, byName, describeNamed((*Queue).info))
}

// Exchanges walks the exchanges of some virtual hosts. Those of each come in no set order.
func (b *Broker) Exchanges(vhosts ...string) iter.Seq[*ExchangeInfo] {
	return walk(b, vhosts, (*VHost).namedExchanges, nil, describeNamed((*Exchange).info))
}

// SortedExchanges is Exchanges in order of name.
func (b *Broker) SortedExchanges(vhosts ...string) iter.Seq[*ExchangeInfo] {
	return walk(b, vhosts, (*VHost).namedExchanges, byName, describeNamed((*Exchange).info))
}

// BindingInfo describes a binding.
type BindingInfo struct {
	VHost string
	BindingSpec
	ManagedBy string
	ID        uint64
}

func (binding *Binding) info() (BindingInfo, bool) {
	return BindingInfo{binding.from.vhost.name, binding.spec, binding.ownership.ManagedBy, binding.id}, binding.from.bindings[binding.bindingKey] == binding
}

// Bindings walks a virtual host's bindings, by the name of their source and then oldest first.
func (b *Broker) Bindings(vhost string) iter.Seq[*BindingInfo] {
	return func(yield func(*BindingInfo) bool) {
		for x := range b.SortedExchanges(vhost) {
			for binding := range b.BindingsFrom(vhost, x.Name) {
				if !yield(binding) {
					return
				}
			}
		}
	}
}

// BindingsFrom walks the bindings that start at an exchange, oldest first.
func (b *Broker) BindingsFrom(vhost, exchange string) iter.Seq[*BindingInfo] {
	return walk(b, []string{vhost}, func(v *VHost) (found []*Binding) {
		if x := v.exchanges[exchange]; x != nil {
			found = make([]*Binding, 0, len(x.bindings))
			for _, binding := range x.bindings {
				found = append(found, binding)
			}
		}
		return found
	}, oldestFirst, (*Binding).info)
}

// BindingsTo walks the bindings that end at a queue or an exchange, oldest first.
func (b *Broker) BindingsTo(vhost, name string, isExchange bool) iter.Seq[*BindingInfo] {
	return walk(b, []string{vhost}, func(v *VHost) []*Binding {
		var inbound []*Binding
		if x := v.exchanges[name]; isExchange && x != nil {
			inbound = x.endpoint.inbound
		}
		if q := v.queues[name]; !isExchange && q != nil {
			inbound = q.endpoint.inbound
		}
		return slices.Clone(inbound)
	}, oldestFirst, (*Binding).info)
}

func oldestFirst(a, b *Binding) int { return cmp.Compare(a.id, b.id) }

// numberedQueue keeps the id beside a queue, so that sorting does not visit the queues again and again.
type numberedQueue struct {
	id    uint64
	queue *Queue
}

func byNumber(a, b numberedQueue) int { return cmp.Compare(a.id, b.id) }

func (v *VHost) numberedQueues() []numberedQueue {
	all := make([]numberedQueue, 0, len(v.queues))
	for _, q := range v.queues {
		all = append(all, numberedQueue{queue: q})
	}
	// In a loop of their own, these reads of memory overlap.
	for i := range all {
		all[i].id = all[i].queue.id
	}
	return all
}

// namedObject keeps the name beside an object, so that sorting needs no lock.
type namedObject[Object any] struct {
	name   string
	object Object
}

func byName[Object any](a, b namedObject[Object]) int { return cmp.Compare(a.name, b.name) }

func (v *VHost) namedQueues() []namedObject[*Queue]       { return withNames(v.queues) }
func (v *VHost) namedExchanges() []namedObject[*Exchange] { return withNames(v.exchanges) }

func withNames[Object any](objects map[string]Object) []namedObject[Object] {
	all := make([]namedObject[Object], 0, len(objects))
	for name, object := range objects {
		all = append(all, namedObject[Object]{name, object})
	}
	return all
}

func describeNamed[Object, Info any](describe func(Object) (Info, bool)) func(namedObject[Object]) (Info, bool) {
	return func(n namedObject[Object]) (Info, bool) { return describe(n.object) }
}

// walk describes the objects that collect finds in each virtual host. The order may be nil.
func walk[Object, Info any](b *Broker, vhosts []string, collect func(*VHost) []Object, order func(a, b Object) int, describe func(Object) (Info, bool)) iter.Seq[*Info] {
	const chunkSize = 128
	return func(yield func(*Info) bool) {
		var infos []Info
		for _, name := range vhosts {
			var objects []Object
			b.mu.RLock()
			if v := b.vhosts[name]; v != nil {
				objects = collect(v)
			}
			b.mu.RUnlock()
			if order != nil {
				slices.SortFunc(objects, order)
			}

			for chunk := range slices.Chunk(objects, chunkSize) {
				b.budget.AwaitCollector()
				infos = slices.Grow(infos[:0], len(chunk))
				b.mu.RLock()
				for _, object := range chunk {
					if info, exists := describe(object); exists {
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
}
