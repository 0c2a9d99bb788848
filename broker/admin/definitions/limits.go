package definitions

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/warren-mq/warren/topology"
)

// Limits are those of a virtual host or a user, by RabbitMQ's names. A negative one is no limit.
type Limits map[string]int64

// Limit is one kind of limit.
type Limit struct {
	// Key is its name in a file and in the HTTP API, and Resource what it bounds.
	Key, Resource string
	field         func(*topology.Limits) **int64
	used          func(*topology.Usage) int64
}

var (
	connections = Limit{"max-connections", "connections", func(l *topology.Limits) **int64 { return &l.Connections }, func(u *topology.Usage) int64 { return u.Connections }}
	channels    = Limit{"max-channels", "channels", func(l *topology.Limits) **int64 { return &l.Channels }, func(u *topology.Usage) int64 { return u.Channels }}
	queues      = Limit{"max-queues", "queues", func(l *topology.Limits) **int64 { return &l.Queues }, func(u *topology.Usage) int64 { return u.Queues }}
	vhosts      = Limit{"max-vhosts", "vhosts", func(l *topology.Limits) **int64 { return &l.VirtualHosts }, func(u *topology.Usage) int64 { return u.VirtualHosts }}
	// Storage is a limit that RabbitMQ does not have.
	Storage = Limit{"max-storage-bytes", "storage_bytes", func(l *topology.Limits) **int64 { return &l.Storage }, func(u *topology.Usage) int64 { return u.Storage }}
)

// LimitSet is the kinds of limit that one kind of holder can have.
type LimitSet []Limit

// The kinds of limit, by holder.
var (
	VHostLimits  = LimitSet{connections, queues, Storage}
	UserLimits   = LimitSet{connections, channels}
	TenantLimits = LimitSet{connections, queues, Storage, vhosts}
)

// Of returns the limit's value, or nil if there is none.
func (l Limit) Of(limits topology.Limits) *int64 { return *l.field(&limits) }

// Used returns how much is used of what the limit bounds.
func (l Limit) Used(usage topology.Usage) int64 { return l.used(&usage) }

// Named gives limits by their names. It never returns nil.
func (set LimitSet) Named(limits topology.Limits) Limits {
	named := Limits{}
	for _, limit := range set {
		if value := limit.Of(limits); value != nil {
			named[limit.Key] = *value
		}
	}
	return named
}

// Used gives usage by the names of the limits.
func (set LimitSet) Used(usage topology.Usage) Limits {
	named := Limits{}
	for _, limit := range set {
		named[limit.Key] = limit.Used(usage)
	}
	return named
}

// Apply sets or lifts the limits that are named, and leaves the others.
func (set LimitSet) Apply(named Limits, to *topology.Limits) {
	for _, limit := range set {
		if value, given := named[limit.Key]; given && value < 0 {
			*limit.field(to) = nil
		} else if given {
			*limit.field(to) = &value
		}
	}
}

// Unknown returns the names that are not in the set, in order.
func (set LimitSet) Unknown(named Limits) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(named)), func(key string) bool {
		return slices.ContainsFunc(set, func(limit Limit) bool { return limit.Key == key })
	})
}

// UnmarshalJSON takes an object or, as some releases write, a list of objects.
func (l *Limits) UnmarshalJSON(data []byte) error {
	var parts []map[string]int64
	if json.Unmarshal(data, &parts) != nil {
		if json.Unmarshal(data, (*map[string]int64)(l)) != nil {
			return errors.New("limits must be an object of whole numbers")
		}
		return nil
	}
	for _, part := range parts {
		if *l == nil {
			*l = Limits{}
		}
		maps.Copy(*l, part)
	}
	return nil
}
