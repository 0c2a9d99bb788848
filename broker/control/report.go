package control

import (
	"encoding/json"

	"github.com/warren-mq/warren/topology"
)

// GetReport lists the objects that changed since a revision. It is cheap when
// little has changed, so it may be polled a few times a second.
var GetReport = Call[ReportRequest, Report]{"report"}

// ReportRequest repeats the Epoch and Revision of the last Report, or is empty.
type ReportRequest struct {
	Epoch string `json:"epoch,omitempty"`
	Since uint64 `json:"since,omitempty"`
}

// Report covers every virtual host, user, tenant, policy, exchange and shared queue, and the
// managed bindings. It reflects each change that was answered before the call.
type Report struct {
	// Epoch changes when the broker restarts or another member leads.
	Epoch    string `json:"epoch"`
	Revision uint64 `json:"revision"`
	// Full says that Objects is everything, and what it lacks is gone.
	Full    bool       `json:"full,omitempty"`
	Objects []Object   `json:"objects,omitempty"`
	Gone    []ObjectID `json:"gone,omitempty"`
	// Alarms say why publishers are blocked: "low on memory", "low on disk".
	Alarms []string `json:"alarms,omitempty"`
	// Level is the feature level in force. The first release leaves it out.
	Level int `json:"level,omitempty"`
}

// Kind is a kind of broker object.
type Kind string

// The kinds of object in a Report.
const (
	KindVirtualHost Kind = "vhost"
	KindUser        Kind = "user"
	KindExchange    Kind = "exchange"
	KindQueue       Kind = "queue"
	KindBinding     Kind = "binding"
	KindTenant      Kind = "tenant"
	// A policy that covers every virtual host has no VHost.
	KindPolicy         Kind = "policy"
	KindOperatorPolicy Kind = "operator-policy"
)

// ObjectID identifies an object. Users, tenants and virtual hosts have only a Name.
type ObjectID struct {
	Kind  Kind   `json:"kind"`
	VHost string `json:"vhost,omitempty"`
	// Name is, for a binding, an opaque digest of its ends, key and arguments.
	Name string `json:"name"`
}

// Object is one object as it stands.
type Object struct {
	ObjectID
	ManagedBy string `json:"managedBy,omitempty"`
	// ReleasedBy is the owner that a released object last had.
	ReleasedBy string `json:"releasedBy,omitempty"`
	// Counts is set for queues, and for exchanges that delay.
	Counts *Counts `json:"counts,omitempty"`
	// Stream is set for managed streams. It has the 20 positions with the most lag.
	Stream *Stream `json:"stream,omitempty"`
	// Unroutable is set for a managed exchange that has had such messages.
	Unroutable *Unroutable `json:"unroutable,omitempty"`
	// DeadLettered counts, by reason, the dead letters of a managed queue.
	DeadLettered map[string]int64 `json:"deadLettered,omitempty"`
	// Route is set for bindings.
	Route *Route `json:"route,omitempty"`
	// Effective is set for managed queues and exchanges.
	Effective *Effective `json:"effective,omitempty"`
	// Subscriber is the tenant of a subscriber's queue.
	Subscriber string `json:"subscriber,omitempty"`
	// Policy and Governed are set for policies.
	Policy   *topology.Policy `json:"policy,omitempty"`
	Governed *Governed        `json:"governed,omitempty"`
	// Settings is set for virtual hosts.
	Settings *topology.VHostSettings `json:"settings,omitempty"`
	// User is set for managed users, without the password.
	User *User `json:"user,omitempty"`
	// Quota is set for virtual hosts, users and tenants.
	Quota *Quota `json:"quota,omitempty"`
}

// Quota is use against limits.
type Quota struct {
	Limits topology.Limits `json:"limits,omitzero"`
	Used   topology.Usage  `json:"used,omitzero"`
}

// StorageLimit names the one limit whose figures are bytes.
const StorageLimit = "storage"

// LimitUse is how much of one limit is in use. Its name is that of the limit's field in a manifest.
type LimitUse struct {
	Name  string `json:"name"`
	Used  int64  `json:"used"`
	Limit int64  `json:"limit"`
}

// InForce lists the limits that are set. The Quota may be nil.
func (q *Quota) InForce() (set []LimitUse) {
	if q == nil {
		return nil
	}
	add := func(name string, used int64, limit *int64) {
		if limit != nil {
			set = append(set, LimitUse{name, used, *limit})
		}
	}
	add(StorageLimit, q.Used.Storage, q.Limits.Storage)
	add("queues", q.Used.Queues, q.Limits.Queues)
	add("connections", q.Used.Connections, q.Limits.Connections)
	add("channels", q.Used.Channels, q.Limits.Channels)
	add("virtualHosts", q.Used.VirtualHosts, q.Limits.VirtualHosts)
	return set
}

// Counts says what a queue holds.
type Counts struct {
	Ready   int64 `json:"ready"`
	Unacked int64 `json:"unacked"`
	// Delayed messages wait for their time, or for a dead-letter target.
	Delayed   int64 `json:"delayed"`
	Consumers int64 `json:"consumers"`
	// Waiting is the part of Delayed that has nowhere to go, and WaitingReason says why.
	Waiting       int64  `json:"waiting,omitempty"`
	WaitingReason string `json:"waitingReason,omitempty"`
	// Damaged messages cannot be read from the leader's disk, and have been set aside.
	Damaged int64 `json:"damaged,omitempty"`
	// Dropped counts what a queue has dropped for lack of room, under this leader.
	Dropped int64 `json:"dropped,omitempty"`
	// OldestAt is when the oldest ready message entered the queue, in Unix milliseconds.
	OldestAt int64 `json:"oldestAt,omitempty"`
}

// Route is a binding's ends, key and arguments.
type Route struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
	ToExchange  bool   `json:"toExchange,omitempty"`
	RoutingKey  string `json:"routingKey"`
	// Arguments is a JSON object, without ManagedBy.
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

// Release leaves an object with no owner, if it still has that one.
var Release = Call[OwnedObject, None]{"release"}

// Unbind removes a managed binding, if it still names that owner. Unlike
// queue.unbind it needs no memory of the binding's arguments.
var Unbind = Call[OwnedObject, None]{"unbind"}

// OwnedObject is an object from a Report and the owner that it had there.
type OwnedObject struct {
	ObjectID
	ManagedBy string `json:"managedBy"`
}
