// Package definitions reads and writes RabbitMQ's definitions format, and works
// out what a file means on Warren. It needs no running broker.
//
// Parse decodes a file of any RabbitMQ since 3.0. Resolve turns it into a plan, and
// names whatever Warren cannot carry over. A Writer writes a file an entry at a time.
package definitions

import (
	"encoding/json"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// Product is the product_name of Warren's own exports.
const Product = "Warren"

// File is a definitions file, for a whole broker or for one virtual host. In
// the second kind, objects name no virtual host.
type File struct {
	Header
	Users            []User
	VHosts           []VHost
	Permissions      []Permission
	TopicPermissions []TopicPermission
	Parameters       []Parameter
	GlobalParameters []Parameter
	Policies         []Policy
	// AllVHostPolicies cover every virtual host. RabbitMQ has no such list, and ignores it.
	AllVHostPolicies []topology.Policy
	Queues           []Queue
	Exchanges        []Exchange
	Bindings         []Binding

	// unknown names the lists and fields that were not read.
	unknown []Omission
}

// Header is what a file says of itself. One that was written by hand has none.
type Header struct {
	RabbitVersion   string `json:"rabbit_version,omitempty"`
	RabbitMQVersion string `json:"rabbitmq_version,omitempty"`
	ProductName     string `json:"product_name,omitempty"`
	ProductVersion  string `json:"product_version,omitempty"`
	Format          string `json:"rabbitmq_definition_format,omitempty"`
	Explanation     string `json:"explanation,omitempty"`
	OriginalCluster string `json:"original_cluster_name,omitempty"`

	// These are in the export of one virtual host.
	OriginalVHost string        `json:"original_vhost_name,omitempty"`
	Description   *string       `json:"description,omitempty"`
	Metadata      VHostMetadata `json:"metadata,omitzero"`
	Limits        Limits        `json:"limits,omitzero"`
}

// User has a password hash, as in an export, or a password, as in a file
// written by hand, or neither. Tags and Limits are nil if the entry leaves them out.
type User struct {
	Name             string  `json:"name"`
	Password         *string `json:"password,omitempty"`
	PasswordHash     string  `json:"password_hash"`
	HashingAlgorithm string  `json:"hashing_algorithm,omitempty"`
	Tags             Tags    `json:"tags"`
	Limits           Limits  `json:"limits"`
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
	User string `json:"user"`
	control.TopicPermission
}

// Parameter is a runtime parameter: a shovel, a federation upstream, a limit or
// an operator policy. Its value may hold secrets.
type Parameter struct {
	VHost     string          `json:"vhost,omitempty"`
	Component string          `json:"component,omitempty"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
	// Key is what RabbitMQ 3.0 called the name.
	Key string `json:"key,omitempty"`
}

// The components of the parameters that Warren has.
const (
	OperatorPolicyComponent = "operator_policy"
	VHostLimitsComponent    = "vhost-limits"
	// policyComponent held the ordinary policies in the exports of early 3.x releases.
	policyComponent = "policy"
)

// Queue is a queue. After Resolve its Type is "classic", "quorum", or empty if the file leaves it to the broker.
type Queue struct {
	VHost      string     `json:"vhost,omitempty"`
	Name       string     `json:"name"`
	Type       string     `json:"type,omitempty"`
	Durable    Durable    `json:"durable"`
	AutoDelete Flag       `json:"auto_delete"`
	Arguments  wire.Table `json:"arguments"`
	Exact      Exact      `json:"exact_arguments,omitempty"`
	// DefaultDeliveryLimit is set by Resolve on a quorum queue that dead-letters
	// after RabbitDeliveryLimit deliveries only because that is RabbitMQ 4's default.
	DefaultDeliveryLimit bool `json:"-"`
}

// Spec is the declaration of the queue.
func (q *Queue) Spec() topology.Queue {
	arguments := q.Exact.restore(q.Arguments)
	if _, typed := arguments.Get(topology.Type.Argument); !typed && q.Type != "" {
		arguments = arguments.With(topology.Type.Argument, wire.String(q.Type))
	}
	return topology.Queue{Name: q.Name, Durable: !q.Durable.Transient, AutoDelete: bool(q.AutoDelete), Arguments: arguments}
}

// Exchange is an exchange.
type Exchange struct {
	VHost      string     `json:"vhost,omitempty"`
	Name       string     `json:"name"`
	Type       string     `json:"type"`
	Durable    Durable    `json:"durable"`
	AutoDelete Flag       `json:"auto_delete"`
	Internal   Flag       `json:"internal"`
	Arguments  wire.Table `json:"arguments"`
	Exact      Exact      `json:"exact_arguments,omitempty"`
}

// Spec is the declaration of the exchange.
func (x *Exchange) Spec() topology.Exchange {
	return topology.Exchange{
		Name: x.Name, Type: x.Type, Durable: !x.Durable.Transient, AutoDelete: bool(x.AutoDelete), Internal: bool(x.Internal),
		Arguments: x.Exact.restore(x.Arguments),
	}
}

// Binding is a binding. DestinationType is a queue or an exchange.
type Binding struct {
	VHost           string       `json:"vhost,omitempty"`
	Source          string       `json:"source"`
	Destination     string       `json:"destination"`
	DestinationType control.Kind `json:"destination_type"`
	RoutingKey      string       `json:"routing_key"`
	Arguments       wire.Table   `json:"arguments"`
	Exact           Exact        `json:"exact_arguments,omitempty"`
}

// NewBinding is a binding as a file has it.
func NewBinding(vhost string, b *topology.Binding) Binding {
	entry := Binding{
		VHost: vhost, Source: b.Source, Destination: b.Destination, DestinationType: control.KindQueue, RoutingKey: b.Key,
		Arguments: b.Arguments, Exact: ExactOf(b.Arguments),
	}
	if b.ToExchange {
		entry.DestinationType = control.KindExchange
	}
	return entry
}

// Spec is the declaration of the binding.
func (b *Binding) Spec() topology.Binding {
	return topology.Binding{
		Source: b.Source, Destination: b.Destination, ToExchange: b.DestinationType == control.KindExchange, Key: b.RoutingKey,
		Arguments: b.Exact.restore(b.Arguments),
	}
}
