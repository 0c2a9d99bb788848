package core

import (
	"encoding/json"
	"strconv"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// The keys of definitions in the log, and the JSON under them, are part of the
// on-disk format. Virtual hosts and users are keyed by name, the rest by id.
// Tables are kept in their AMQP encoding, since JSON would lose their types.
const (
	vhostPrefix    = "vhost/"
	userPrefix     = "user/"
	exchangePrefix = "exchange/"
	queuePrefix    = "queue/"
	bindingPrefix  = "binding/"
)

func idKey(prefix string, id uint64) string { return prefix + strconv.FormatUint(id, 10) }

// definition is one of the stored types.
type definition interface {
	restore(c *Change, id uint64) error
}

type storedVHost struct {
	Name string `json:"name"`
	mark
}

type storedUser struct {
	auth.User
	ReleasedBy string `json:"releasedBy,omitempty"`
}

type storedPolicy struct {
	Policy          string        `json:"policy,omitempty"`
	PolicyArguments wire.RawTable `json:"policyArguments,omitempty"`
}

type storedExchange struct {
	VHost      string        `json:"vhost"`
	Name       string        `json:"name"`
	Type       string        `json:"type"`
	AutoDelete bool          `json:"autoDelete,omitempty"`
	Internal   bool          `json:"internal,omitempty"`
	Arguments  wire.RawTable `json:"arguments,omitempty"`
	storedPolicy
	mark
}

type storedQueue struct {
	VHost      string        `json:"vhost"`
	Name       string        `json:"name"`
	AutoDelete bool          `json:"autoDelete,omitempty"`
	Arguments  wire.RawTable `json:"arguments,omitempty"`
	storedPolicy
	mark
}

type storedBinding struct {
	VHost       string        `json:"vhost"`
	Source      string        `json:"source"`
	Destination string        `json:"destination"`
	ToExchange  bool          `json:"toExchange,omitempty"`
	Key         string        `json:"key"`
	Arguments   wire.RawTable `json:"arguments,omitempty"`
	mark
}

// Policy is settings that came from a RabbitMQ policy. They are laid over an
// object's arguments, and play no part when it is declared again.
type Policy struct {
	Name      string
	Arguments wire.Table
}

func (p Policy) stored() storedPolicy { return storedPolicy{p.Name, p.Arguments.Raw()} }

func (p storedPolicy) policy() Policy { return Policy{p.Policy, p.PolicyArguments.Table()} }

// Over returns the arguments in force.
func (p Policy) Over(arguments wire.Table) wire.Table {
	return append(p.Arguments[:len(p.Arguments):len(p.Arguments)], arguments...)
}

// StoredQueueName says which queue a stream belongs to, for tools that read a
// log with no broker running.
func StoredQueueName(definitions map[string][]byte, stream journal.LaneID) (vhost, name string, ok bool) {
	var q storedQueue
	err := json.Unmarshal(definitions[idKey(queuePrefix, queue.Owner(stream))], &q)
	return q.VHost, q.Name, err == nil
}
