package links

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/warren-mq/warren/broker/control"
)

// Object is an object of a report.
type Object struct {
	// ID is what a resource knows it by: see RouteID. Other kinds keep their ObjectID.
	ID control.ObjectID
	control.Object
}

// Tenant names the tenant of a virtual host or of a subscriber's queue, if it has one.
func (o Object) Tenant() string {
	if o.Settings != nil {
		return o.Settings.Tenant
	}
	return o.Subscriber
}

// RouteID identifies a binding by what it routes, for the name that the broker
// gives it cannot be worked out from a spec.
func RouteID(vhost string, route control.Route) control.ObjectID {
	var arguments map[string]any
	decoder := json.NewDecoder(bytes.NewReader(route.Arguments))
	decoder.UseNumber()
	var sorted []byte
	if decoder.Decode(&arguments) == nil && len(arguments) > 0 {
		sorted, _ = json.Marshal(arguments) // It was JSON a moment ago.
	}
	name := fmt.Sprintf("%q %q %t %q %s", route.Source, route.Destination, route.ToExchange, route.RoutingKey, sorted)
	return control.ObjectID{Kind: control.KindBinding, VHost: vhost, Name: name}
}

// View is the sum of a broker's reports. It is a poll behind; see Session.Refresh.
type View struct {
	mu      sync.RWMutex
	since   control.ReportRequest
	alarms  []string
	level   int
	objects map[control.ObjectID]*Object
	// routes gives the ID of a binding from the broker's name for it.
	routes map[control.ObjectID]control.ObjectID
	owned  map[string][]control.ObjectID
	// accounts holds again the few objects that are searched: managed users, and tenants' virtual hosts and queues.
	accounts map[control.ObjectID]*Object
	expected []Object
}

func newView() *View {
	return &View{
		objects:  map[control.ObjectID]*Object{},
		accounts: map[control.ObjectID]*Object{},
		routes:   map[control.ObjectID]control.ObjectID{},
		owned:    map[string][]control.ObjectID{},
	}
}

// Alarms say why the broker blocks publishers.
func (v *View) Alarms() []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.alarms
}

// Level is the broker's feature level.
func (v *View) Level() int {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return max(v.level, 1)
}

// FirstRelease says that the leader is of Warren's first release, which reports no level.
func (v *View) FirstRelease() bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.level == 0
}

// SetCounts records what an external broker said of a queue. Nil forgets the queue.
func (v *View) SetCounts(id control.ObjectID, counts *control.Counts) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.remove(id)
	if counts != nil {
		v.add(&Object{ID: id, Object: control.Object{ObjectID: id, Counts: counts}})
	}
}

// Lookup finds an object.
func (v *View) Lookup(id control.ObjectID) (Object, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if object := v.objects[id]; object != nil {
		return *object, true
	}
	return Object{}, false
}

// Owned lists the objects that bear a mark.
func (v *View) Owned(mark string) []Object {
	v.mu.RLock()
	defer v.mu.RUnlock()
	var objects []Object
	for _, id := range v.owned[mark] {
		objects = append(objects, *v.objects[id])
	}
	return objects
}

// UsersOf lists the marks of the managed users that have a permission in a virtual host.
func (v *View) UsersOf(vhost string) (marks []string) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, object := range v.accounts {
		if object.User != nil && slices.ContainsFunc(object.User.Permissions, func(p control.Permission) bool { return p.VHost == vhost }) {
			marks = append(marks, object.ManagedBy)
		}
	}
	return marks
}

// Marks lists every mark in use.
func (v *View) Marks() []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Collect(maps.Keys(v.owned))
}

// Expect has an object that was just declared reported as changed, should the
// next report lack it: what comes and goes between two polls is in neither.
func (v *View) Expect(id control.ObjectID, mark string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.expected = append(v.expected, Object{ID: id, Object: control.Object{ManagedBy: mark}})
}

func (v *View) beginPoll() (control.ReportRequest, []Object) {
	v.mu.Lock()
	defer v.mu.Unlock()
	expected := v.expected
	v.expected = nil
	return v.since, expected
}

func (v *View) absorb(report control.Report, expected []Object) Event {
	v.mu.Lock()
	defer v.mu.Unlock()
	event := Event{State: report.Epoch != v.since.Epoch || report.Level != v.level, Alarms: !slices.Equal(v.alarms, report.Alarms)}
	v.since, v.alarms = control.ReportRequest{Epoch: report.Epoch, Since: report.Revision}, report.Alarms
	v.level = report.Level

	for _, id := range v.gone(report) {
		if old := v.remove(id); old != nil {
			event.Changed = append(event.Changed, *old)
			event.Reported = append(event.Reported, v.showing(old)...)
		}
	}
	for _, reported := range report.Objects {
		object := &Object{ID: reported.ObjectID, Object: reported}
		if reported.Route != nil {
			object.ID = RouteID(reported.VHost, *reported.Route)
		}
		old := v.remove(object.ID)
		v.add(object)
		switch {
		case old == nil:
			event.Changed = append(event.Changed, *object)
		case old.ManagedBy != object.ManagedBy, old.Subscriber != object.Subscriber:
			event.Changed = append(event.Changed, *old, *object)
		}
		event.Reported = append(event.Reported, v.showing(object)...)
	}
	for _, object := range expected {
		if found := v.objects[object.ID]; found == nil || found.ManagedBy != object.ManagedBy {
			event.Changed = append(event.Changed, object)
		}
	}
	return event
}

// showing lists the marks of the resources whose status shows something of an object.
func (v *View) showing(object *Object) (marks []string) {
	if object.ManagedBy != "" && object.Route == nil {
		marks = append(marks, object.ManagedBy)
	}
	if object.Kind == control.KindTenant {
		for _, member := range v.accounts {
			if member.ManagedBy != "" && member.Tenant() == object.Name {
				marks = append(marks, member.ManagedBy)
			}
		}
	}
	return marks
}

func (v *View) gone(report control.Report) []control.ObjectID {
	var gone []control.ObjectID
	for _, id := range report.Gone {
		if route, ok := v.routes[id]; ok {
			id = route
		}
		gone = append(gone, id)
	}
	if report.Full {
		present := make(map[control.ObjectID]bool, len(report.Objects))
		for _, object := range report.Objects {
			present[object.ObjectID] = true
		}
		for id, object := range v.objects {
			if !present[object.ObjectID] {
				gone = append(gone, id)
			}
		}
	}
	return gone
}

func (v *View) add(object *Object) {
	v.objects[object.ID] = object
	if object.Tenant() != "" || object.User != nil {
		v.accounts[object.ID] = object
	}
	if object.Route != nil {
		v.routes[object.ObjectID] = object.ID
	}
	if object.ManagedBy != "" {
		v.owned[object.ManagedBy] = append(v.owned[object.ManagedBy], object.ID)
	}
}

func (v *View) remove(id control.ObjectID) *Object {
	object := v.objects[id]
	if object == nil {
		return nil
	}
	delete(v.objects, id)
	delete(v.accounts, id)
	delete(v.routes, object.ObjectID)
	if rest := slices.DeleteFunc(v.owned[object.ManagedBy], func(other control.ObjectID) bool { return other == id }); len(rest) > 0 {
		v.owned[object.ManagedBy] = rest
	} else {
		delete(v.owned, object.ManagedBy)
	}
	return object
}
