package core

import (
	"encoding/json"
	"strconv"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// The keys of the log's metadata, and the JSON under them, are part of the on-disk format.
// Exchanges, queues and bindings are keyed by id, and the rest by name.
// Tables are kept in their AMQP encoding, since JSON would lose their types.
const (
	vhostPrefix    = "vhost/"
	userPrefix     = "user/"
	exchangePrefix = "exchange/"
	queuePrefix    = "queue/"
	bindingPrefix  = "binding/"
	// These two came with feature level 2.
	tenantPrefix = "tenant/"
	policyPrefix = "policy/"
	// lastIDKey keeps the id of a deleted queue from being used again while a session may remember it.
	lastIDKey = "last-id"
)

func idKey(prefix string, id uint64) string { return prefix + strconv.FormatUint(id, 10) }

func policyKey(p *topology.Policy) string {
	return policyPrefix + string(policyID(p).Kind) + "/" + strconv.Quote(p.VHost) + "/" + p.Name
}

// storedObject is one of the stored types.
type storedObject interface {
	restore(c *Change, id uint64) error
}

type storedVHost struct {
	Name string `json:"name"`
	ownership
	topology.VHostSettings
	// Deleting says that what is left of it is to be deleted. It came with feature level 2.
	Deleting bool `json:"deleting,omitempty"`
}

type storedUser struct {
	auth.User
	ReleasedBy string `json:"releasedBy,omitempty"`
}

type storedTenant struct {
	control.Tenant
}

type storedPolicy struct {
	VHost        string           `json:"vhost,omitempty"`
	Name         string           `json:"name"`
	Pattern      string           `json:"pattern"`
	ApplyTo      topology.ApplyTo `json:"applyTo"`
	Definition   wire.RawTable    `json:"definition"`
	Priority     int64            `json:"priority,omitempty"`
	Operator     bool             `json:"operator,omitempty"`
	AnyQueueType bool             `json:"anyQueueType,omitempty"`
	ownership
}

func storePolicy(p *policy) *storedPolicy {
	return &storedPolicy{p.VHost, p.Name, p.Pattern, p.ApplyTo, p.Definition.Raw(), p.Priority, p.Operator, p.AnyQueueType, p.ownership}
}

func (s *storedPolicy) policy() topology.Policy {
	return topology.Policy{
		VHost: s.VHost, Name: s.Name, Pattern: s.Pattern, ApplyTo: s.ApplyTo, Definition: s.Definition.Table(),
		Priority: s.Priority, Operator: s.Operator, AnyQueueType: s.AnyQueueType,
	}
}

// storedDeclaration is what exchanges and queues have in common.
type storedDeclaration struct {
	VHost      string        `json:"vhost"`
	Name       string        `json:"name"`
	AutoDelete bool          `json:"autoDelete,omitempty"`
	Arguments  wire.RawTable `json:"arguments,omitempty"`
	// Level is the feature level at which the arguments were accepted. It is left out at level 1.
	Level journal.Level `json:"level,omitempty"`
	importedPolicy
	ownership
	// Transient says that it outlives its leader, but not a restart of the whole group. It came with feature level 2.
	Transient bool `json:"transient,omitempty"`
}

func storedLevel(level journal.Level) journal.Level {
	if level == journal.Level1 {
		return 0
	}
	return level
}

func (s *storedDeclaration) declaration() declaration {
	d := declaration{level: max(s.Level, journal.Level1)}
	if len(s.PolicyArguments) > 0 {
		d.imported = new(s.importedPolicy)
	}
	return d
}

type storedExchange struct {
	storedDeclaration
	Type     string `json:"type"`
	Internal bool   `json:"internal,omitempty"`
}

func storeExchange(x *Exchange) *storedExchange {
	s, v := &x.spec, x.vhost
	common := storedDeclaration{v.name, s.Name, s.AutoDelete, s.Arguments.Raw(), storedLevel(x.level), v.broker.importedPolicy(&x.declaration), x.ownership, !s.Durable}
	return &storedExchange{common, s.Type, s.Internal}
}

type storedQueue struct {
	storedDeclaration
	DefaultType bool   `json:"defaultType,omitempty"`
	Subscriber  string `json:"subscriber,omitempty"`
	// Session owns an exclusive queue. Consumed says that a transient queue has had a consumer.
	Session  uint64 `json:"session,omitempty"`
	Consumed bool   `json:"consumed,omitempty"`
}

func storeQueue(q *Queue) *storedQueue {
	s, v := &q.spec, q.vhost
	common := storedDeclaration{v.name, s.Name, s.AutoDelete, s.Arguments.Raw(), storedLevel(q.level), v.broker.importedPolicy(&q.declaration), q.ownership, !s.Durable}
	stored := &storedQueue{storedDeclaration: common, DefaultType: q.defaultType, Subscriber: q.subscriber.nameOrNone()}
	stored.Consumed = !s.Durable && q.consumed.Load()
	if q.owner != nil {
		stored.Session = q.owner.id
	}
	return stored
}

type storedBinding struct {
	VHost       string        `json:"vhost"`
	Source      string        `json:"source"`
	Destination string        `json:"destination"`
	ToExchange  bool          `json:"toExchange,omitempty"`
	Key         string        `json:"key"`
	Arguments   wire.RawTable `json:"arguments,omitempty"`
	ownership
}

// StoredQueueName says which queue a lane belongs to, for tools that read a
// log with no broker running.
func StoredQueueName(metadata map[string][]byte, lane journal.LaneID) (vhost, name string, ok bool) {
	var q storedQueue
	err := json.Unmarshal(metadata[idKey(queuePrefix, queue.Owner(lane))], &q)
	return q.VHost, q.Name, err == nil
}
