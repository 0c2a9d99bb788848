// Package definitions reads and writes RabbitMQ's definitions format, and works
// out what a file means on Warren. It needs no running broker.
//
// Parse decodes a file. Resolve folds its policies into the queues and exchanges
// that they match, and names whatever Warren cannot carry over.
package definitions

import (
	"encoding/json"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
)

// File is a definitions file, for a whole broker or for one virtual host. In
// the second kind, objects name no virtual host.
type File struct {
	RabbitVersion   string `json:"rabbit_version,omitempty"`
	RabbitMQVersion string `json:"rabbitmq_version,omitempty"`
	ProductName     string `json:"product_name,omitempty"`
	ProductVersion  string `json:"product_version,omitempty"`

	Users            []User            `json:"users,omitzero"`
	VHosts           []VHost           `json:"vhosts,omitzero"`
	Permissions      []Permission      `json:"permissions,omitzero"`
	TopicPermissions []TopicPermission `json:"topic_permissions,omitzero"`
	Parameters       []Parameter       `json:"parameters,omitzero"`
	GlobalParameters []Parameter       `json:"global_parameters,omitzero"`
	Policies         []Policy          `json:"policies,omitzero"`
	Queues           []Queue           `json:"queues,omitzero"`
	Exchanges        []Exchange        `json:"exchanges,omitzero"`
	Bindings         []Binding         `json:"bindings,omitzero"`

	unknownLists []string
}

// User has a password hash, as in an export, or a password, as in a file
// written by hand, or neither.
type User struct {
	Name             string          `json:"name"`
	Password         *string         `json:"password,omitempty"`
	PasswordHash     string          `json:"password_hash"`
	HashingAlgorithm string          `json:"hashing_algorithm,omitempty"`
	Tags             Tags            `json:"tags"`
	Limits           json.RawMessage `json:"limits,omitempty"`
}

// VHost is a virtual host. Releases differ on where they put its default queue type.
type VHost struct {
	Name             string          `json:"name"`
	DefaultQueueType string          `json:"default_queue_type,omitempty"`
	Metadata         VHostMetadata   `json:"metadata,omitzero"`
	Limits           json.RawMessage `json:"limits,omitempty"`
}

// VHostMetadata is the part of a virtual host's metadata that changes behaviour.
type VHostMetadata struct {
	DefaultQueueType string `json:"default_queue_type,omitempty"`
}

// Permission is a user's three patterns on one virtual host.
type Permission struct {
	User      string `json:"user"`
	VHost     string `json:"vhost"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// TopicPermission restricts a user's routing keys on one exchange.
type TopicPermission struct {
	User     string `json:"user"`
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
}

// Parameter is a runtime parameter: a shovel, a federation upstream, a limit or
// an operator policy. Its value may hold secrets.
type Parameter struct {
	VHost     string          `json:"vhost,omitempty"`
	Component string          `json:"component,omitempty"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
}

// Policy gives settings to the objects whose names match its pattern.
type Policy struct {
	VHost      string     `json:"vhost,omitempty"`
	Name       string     `json:"name"`
	Pattern    string     `json:"pattern"`
	ApplyTo    string     `json:"apply-to"`
	Priority   int        `json:"priority"`
	Definition wire.Table `json:"definition"`
}

// Folded is what Resolve took from policies for one queue or exchange.
// Applications go on declaring the object's own arguments, so the two are kept apart.
type Folded struct {
	// Policy names the policy that matched, or else the operator policy.
	Policy string `json:"-"`
	// Overrides are arguments to lay over the object's own.
	Overrides wire.Table `json:"-"`
}

// Queue is a queue. After Resolve its Type is "classic" or "quorum".
type Queue struct {
	VHost      string     `json:"vhost,omitempty"`
	Name       string     `json:"name"`
	Type       string     `json:"type,omitempty"`
	Durable    Durable    `json:"durable"`
	AutoDelete Flag       `json:"auto_delete"`
	Arguments  wire.Table `json:"arguments"`
	Folded
}

// Settings returns the arguments in force: the queue's own, under those from policies.
func (q Queue) Settings() wire.Table { return overlay(q.Arguments, q.Overrides) }

// Exchange is an exchange.
type Exchange struct {
	VHost      string     `json:"vhost,omitempty"`
	Name       string     `json:"name"`
	Type       string     `json:"type"`
	Durable    Durable    `json:"durable"`
	AutoDelete Flag       `json:"auto_delete"`
	Internal   Flag       `json:"internal"`
	Arguments  wire.Table `json:"arguments"`
	Folded
}

// Settings returns the arguments in force: the exchange's own, under those from policies.
func (e Exchange) Settings() wire.Table { return overlay(e.Arguments, e.Overrides) }

// Binding is a binding. DestinationType is a queue or an exchange.
type Binding struct {
	VHost           string       `json:"vhost,omitempty"`
	Source          string       `json:"source"`
	Destination     string       `json:"destination"`
	DestinationType control.Kind `json:"destination_type"`
	RoutingKey      string       `json:"routing_key"`
	Arguments       wire.Table   `json:"arguments"`
}
