package core

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/control"
)

// reportable is an object that reports cover. Its method needs Broker.mu, and leaves the ObjectID out.
type reportable interface {
	report() control.Object
}

// Report answers control.GetReport.
func (b *Broker) Report(request control.ReportRequest) (control.Report, error) {
	b.noteStorage()
	revision, changes, complete := b.changes.advance(request.Epoch, request.Since)
	report := control.Report{Epoch: b.changes.epoch, Revision: revision, Full: !complete, Level: int(b.log.Level())}
	if alarm := b.Alarm(); alarm != nil {
		report.Alarms = alarm.Reasons
	}
	var ids []control.ObjectID
	if complete {
		ids = changedIDs(changes)
	} else {
		ids = b.allIDs()
	}
	// The topology is locked for a few objects at a time. What changes in between is in the next report too.
	const together = 256
	for some := range slices.Chunk(ids, together) {
		b.mu.RLock()
		for _, id := range some {
			if found := b.find(id); found != nil {
				object := found.report()
				object.ObjectID = id
				report.Objects = append(report.Objects, object)
			} else if complete {
				report.Gone = append(report.Gone, id)
			}
		}
		b.mu.RUnlock()
	}
	return report, b.log.Wait(b.TopologyTicket())
}

func changedIDs(changes []changed) (ids []control.ObjectID) {
	seen := make(map[control.ObjectID]bool, len(changes))
	for _, change := range changes {
		if !seen[change.id] {
			seen[change.id] = true
			ids = append(ids, change.id)
		}
	}
	return ids
}

func (b *Broker) allIDs() (ids []control.ObjectID) {
	b.mu.RLock()
	vhosts := slices.Collect(maps.Values(b.vhosts))
	ids = appendIDs(ids, control.KindUser, "", b.users)
	ids = appendIDs(ids, control.KindTenant, "", b.tenants)
	ids = appendIDs(ids, control.KindVirtualHost, "", b.vhosts)
	for _, policies := range b.policies {
		ids = slices.AppendSeq(ids, maps.Keys(policies))
	}
	b.mu.RUnlock()
	for _, v := range vhosts {
		v.mu.RLock()
		ids = appendIDs(ids, control.KindExchange, v.name, v.exchanges)
		ids = appendIDs(ids, control.KindQueue, v.name, v.queues)
		ids = appendIDs(ids, control.KindBinding, v.name, v.managedBindings)
		v.mu.RUnlock()
	}
	return ids
}

func appendIDs[T any](ids []control.ObjectID, kind control.Kind, vhost string, byName map[string]T) []control.ObjectID {
	ids = slices.Grow(ids, len(byName))
	for name := range byName {
		ids = append(ids, control.ObjectID{Kind: kind, VHost: vhost, Name: name})
	}
	return ids
}

// find returns the object that a report has under an id, or nil. It needs Broker.mu.
func (b *Broker) find(id control.ObjectID) reportable {
	switch id.Kind {
	case control.KindUser:
		return entry(b.users, id.Name)
	case control.KindTenant:
		return entry(b.tenants, id.Name)
	case control.KindVirtualHost:
		return entry(b.vhosts, id.Name)
	case control.KindPolicy, control.KindOperatorPolicy:
		return entry(b.policies[id.VHost], id)
	}
	switch v := b.vhosts[id.VHost]; {
	case v == nil:
	case id.Kind == control.KindExchange:
		return entry(v.exchanges, id.Name)
	case id.Kind == control.KindBinding:
		return entry(v.managedBindings, id.Name)
	case id.Kind == control.KindQueue && v.queues[id.Name] != nil && v.queues[id.Name].owner == nil:
		return v.queues[id.Name]
	}
	return nil
}

func entry[K comparable, T reportable](objects map[K]T, key K) reportable {
	if object, found := objects[key]; found {
		return object
	}
	return nil
}

func (v *VHost) id() control.ObjectID {
	return control.ObjectID{Kind: control.KindVirtualHost, Name: v.name}
}

func userID(name string) control.ObjectID {
	return control.ObjectID{Kind: control.KindUser, Name: name}
}

func tenantID(name string) control.ObjectID {
	return control.ObjectID{Kind: control.KindTenant, Name: name}
}

func (x *Exchange) objectID() control.ObjectID {
	return control.ObjectID{Kind: control.KindExchange, VHost: x.vhost.name, Name: x.spec.Name}
}

// objectID is the exchange's for a queue that holds an exchange's messages.
func (q *Queue) objectID() control.ObjectID {
	if q.role == holding {
		return control.ObjectID{Kind: control.KindExchange, VHost: q.vhost.name, Name: q.name}
	}
	return control.ObjectID{Kind: control.KindQueue, VHost: q.vhost.name, Name: q.name}
}

func (o *ownership) object() control.Object {
	return control.Object{ManagedBy: o.ManagedBy, ReleasedBy: o.ReleasedBy}
}

func (v *VHost) report() control.Object {
	object := v.ownership.object()
	object.Settings = new(v.settings)
	object.Quota = &control.Quota{Limits: v.settings.Limits, Used: v.usage()}
	return object
}

func (t *tenant) report() control.Object {
	return control.Object{Quota: &control.Quota{Limits: t.limits, Used: t.usage()}}
}

func (u *user) report() control.Object {
	object := u.ownership.object()
	object.Quota = &control.Quota{Limits: u.Limits, Used: u.broker.UserUsage(u.Name)}
	if u.ownership.managed() {
		object.User = &control.User{
			Name: u.Name, Tags: u.Tags, Permissions: u.Permissions, TopicPermissions: u.TopicPermissions, Limits: u.Limits, ManagedBy: u.ManagedBy,
		}
	}
	return object
}

func (p *policy) report() control.Object {
	object := p.ownership.object()
	object.Policy, object.Governed = &p.Policy, new(p.broker.governed[p.id()])
	return object
}

func (x *Exchange) report() control.Object {
	object := x.ownership.object()
	if x.hold != nil {
		object.Counts = x.hold.reportCounts()
	}
	if x.ownership.managed() {
		object.Effective = control.NewEffective(x.match, x.effective())
	}
	return object
}

func (q *Queue) report() control.Object {
	object := q.ownership.object()
	object.Counts, object.Subscriber = q.reportCounts(), q.subscriber.nameOrNone()
	if q.ownership.managed() {
		object.Effective = control.NewEffective(q.match, q.effective())
		object.Stream = q.reportStream()
	}
	return object
}

func (q *Queue) reportCounts() *control.Counts {
	q.mu.Lock()
	defer q.mu.Unlock()
	counts := q.reportedCounts()
	oldest, _ := q.state.Oldest()
	counts.OldestAt = oldest.Time
	return &counts
}

func (b *Binding) report() control.Object {
	object, s := b.ownership.object(), &b.spec
	object.Route = &control.Route{Source: s.Source, Destination: s.Destination, ToExchange: s.ToExchange, RoutingKey: s.Key}
	if len(s.Arguments) > 0 {
		object.Route.Arguments, _ = json.Marshal(s.Arguments) //nolint:errchkjson // a checked table has a JSON form
	}
	return object
}
