package core

import (
	"encoding/json"
	"slices"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
)

// maxTombstones bounds the deletions that are remembered. A caller who is further behind gets a full report.
const maxTombstones = 16384

// history dates changes, so that a report can hold only what is new. The clock
// moves with each report and not with each change, so busy queues only read it.
type history struct {
	epoch string
	clock atomic.Uint64
	// changes counts edits of the topology.
	changes atomic.Uint64
	// These are guarded by Broker.mu. Deletions up to forgotten have no tombstone.
	tombstones []tombstone
	forgotten  uint64
}

type tombstone struct {
	id       control.ObjectID
	revision uint64
}

func (h *history) changed() uint64 {
	h.changes.Add(1)
	return h.clock.Load()
}

func (h *history) bury(id control.ObjectID) {
	if len(h.tombstones) == maxTombstones {
		h.forgotten = h.tombstones[maxTombstones/2-1].revision
		h.tombstones = slices.Delete(h.tombstones, 0, maxTombstones/2)
	}
	h.tombstones = append(h.tombstones, tombstone{id, h.changed()})
}

// Report answers control.GetReport.
func (b *Broker) Report(request control.ReportRequest) (control.Report, error) {
	report := b.report(request)
	if alarm := b.Alarm(); alarm != nil {
		report.Alarms = alarm.Reasons
	}
	return report, b.log.Wait(b.TopologyTicket())
}

func (b *Broker) report(request control.ReportRequest) control.Report {
	b.mu.RLock()
	defer b.mu.RUnlock()
	h := &b.history
	report := control.Report{Epoch: h.epoch, Revision: h.clock.Add(1)}
	since := request.Since
	if report.Full = request.Epoch != h.epoch || since <= h.forgotten; report.Full {
		since = 0
	}
	add := func(kind control.Kind, vhost, name string, m *mark, q *Queue) *control.Object {
		var counts control.Counts
		revision := m.revision
		if q != nil {
			q.mu.Lock()
			counts, revision = q.reportedCounts(), max(revision, q.countsRevision)
			q.mu.Unlock()
		}
		if revision < since {
			return nil
		}
		object := control.Object{ObjectID: control.ObjectID{Kind: kind, VHost: vhost, Name: name}, ManagedBy: m.ManagedBy, ReleasedBy: m.ReleasedBy}
		if q != nil {
			object.Counts = &counts
		}
		report.Objects = append(report.Objects, object)
		return &report.Objects[len(report.Objects)-1]
	}
	for name, u := range b.users {
		add(control.KindUser, "", name, &u.mark, nil)
	}
	for _, v := range b.vhosts {
		add(control.KindVirtualHost, "", v.name, &v.mark, nil)
		for name, x := range v.exchanges {
			add(control.KindExchange, v.name, name, &x.mark, x.hold)
		}
		for name, q := range v.queues {
			if q.owner == nil {
				add(control.KindQueue, v.name, name, &q.mark, q)
			}
		}
		for digest, binding := range v.managedBindings {
			if object := add(control.KindBinding, v.name, digest, &binding.mark, nil); object != nil {
				object.Route = binding.spec.route()
			}
		}
	}
	for i := len(h.tombstones) - 1; !report.Full && i >= 0 && h.tombstones[i].revision >= since; i-- {
		// One that has been made again is among the objects.
		if id := h.tombstones[i].id; b.lookUp(id).mark == nil {
			report.Gone = append(report.Gone, id)
		}
	}
	return report
}

func (s *BindingSpec) route() *control.Route {
	route := &control.Route{Source: s.Source, Destination: s.Destination, ToExchange: s.ToExchange, RoutingKey: s.Key}
	if len(s.Arguments) > 0 {
		route.Arguments, _ = json.Marshal(s.Arguments) //nolint:errchkjson // a checked table has a JSON form
	}
	return route
}

// reported is an object that a report can name. Its mark is nil if there is no such object.
type reported struct {
	mark    *mark
	release func(c *Change)
	binding *Binding
}

func (b *Broker) lookUp(id control.ObjectID) reported {
	if u := b.users[id.Name]; id.Kind == control.KindUser && u != nil {
		account := u.User
		account.ManagedBy = ""
		return reported{mark: &u.mark, release: func(c *Change) { c.storeUser(account) }}
	}
	if v := b.vhosts[id.Name]; id.Kind == control.KindVirtualHost && v != nil {
		return reported{mark: &v.mark, release: func(c *Change) { c.markVHost(v, "") }}
	}
	v := b.vhosts[id.VHost]
	if v == nil {
		return reported{}
	}
	if x := v.exchanges[id.Name]; id.Kind == control.KindExchange && x != nil {
		return reported{mark: &x.mark, release: func(c *Change) { c.markExchange(x, "") }}
	}
	if q := v.queues[id.Name]; id.Kind == control.KindQueue && q != nil && q.owner == nil {
		return reported{mark: &q.mark, release: func(c *Change) { c.markQueue(q, "") }}
	}
	if binding := v.managedBindings[id.Name]; id.Kind == control.KindBinding && binding != nil {
		return reported{&binding.mark, func(c *Change) { c.markBinding(binding, "") }, binding}
	}
	return reported{}
}

func (r reported) ownedBy(owner string) bool {
	return r.mark != nil && r.mark.managed() && r.mark.ManagedBy == owner
}

// Release answers control.Release.
func (c *Change) Release(object control.OwnedObject) error {
	if err := c.mayMark(true); err != nil {
		return err
	}
	if found := c.broker.lookUp(object.ObjectID); found.ownedBy(object.ManagedBy) {
		found.release(c)
	}
	return nil
}

// UnbindOwned answers control.Unbind.
func (c *Change) UnbindOwned(object control.OwnedObject) error {
	if err := c.mayMark(true); err != nil {
		return err
	}
	if object.Kind != control.KindBinding {
		return wire.Errorf(wire.PreconditionFailed, "cannot unbind a %s", object.Kind)
	}
	if found := c.broker.lookUp(object.ObjectID); found.ownedBy(object.ManagedBy) {
		c.removeBinding(found.binding)
	}
	return nil
}
