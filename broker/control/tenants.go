package control

import (
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// PutTenant sets the limits that a group of virtual hosts and subscribers'
// queues share. Only those who may set ManagedBy may call it. With no limits,
// it removes them. What is already over a limit stays.
var PutTenant = Call[Tenant, None]{"tenant.put"}

// Tenant is a name that virtual hosts, subscribers' queues and permissions refer to. The operator uses a namespace's.
type Tenant struct {
	Name   string          `json:"name"`
	Limits topology.Limits `json:"limits,omitzero"`
}

// Arguments that count only beside ManagedBy, and are not kept among the object's own.
// The first release would keep them, so they are not for a broker of that release.
const (
	// Subscriber names the tenant that a queue belongs to, in a virtual host of
	// somebody else's. The queue must have x-max-length-bytes and drop its head. That
	// room counts against the tenant's limits, and its dead letters reach only the tenant's queues.
	Subscriber = "x-subscriber"
	// KeepMessages, when true, refuses an edit with 406 if it would discard messages that wait now.
	KeepMessages = "x-keep-messages"
)

// LimitReached is the code with which the operator is refused a queue or a virtual host for lack of room.
// Other clients get RabbitMQ's 406, which is also that of a bad spec. AMQP's 311 means "not now, try again later".
const LimitReached = wire.ContentTooLarge
