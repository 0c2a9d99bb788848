package control

import "github.com/warren-mq/warren/topology"

// The calls that manage accounts. They need the administrator tag, and only
// the operator may set ManagedBy or change what has it. Deleting what is not
// there succeeds.
var (
	PutVirtualHost    = Call[VirtualHost, Created]{"vhost.put"}
	DeleteVirtualHost = Call[VirtualHostDeletion, None]{"vhost.delete"}
	PutUser           = Call[User, Created]{"user.put"}
	DeleteUser        = Call[UserDeletion, None]{"user.delete"}
)

// Created tells a new object from a changed one.
type Created struct {
	Created bool `json:"created"`
}

// VirtualHost creates or adopts a virtual host.
type VirtualHost struct {
	Name      string `json:"name"`
	ManagedBy string `json:"managedBy,omitempty"`
	// Settings replaces all of them. When nil, they are left as they are.
	Settings *topology.VHostSettings `json:"settings,omitempty"`
}

// VirtualHostDeletion deletes a virtual host with all that is in it.
type VirtualHostDeletion struct {
	Name string `json:"name"`
	// IfEmpty refuses with 406 while it holds a ready, unacknowledged or delayed message.
	IfEmpty bool `json:"ifEmpty,omitempty"`
}

// User creates a user or replaces its settings. Repeating it changes nothing.
type User struct {
	Name string `json:"name"`
	// Password, when nil, is left as it is. A user with none can log in only by certificate.
	Password *string  `json:"password,omitempty"`
	Tags     []string `json:"tags,omitempty"`
	// Permissions replaces all of them. Their virtual hosts need not exist yet.
	Permissions []Permission `json:"permissions,omitempty"`
	// TopicPermissions and Limits replace what the user had, too.
	TopicPermissions []TopicPermission `json:"topicPermissions,omitempty"`
	Limits           topology.Limits   `json:"limits,omitzero"`
	ManagedBy        string            `json:"managedBy,omitempty"`
}

// Permission is three unanchored regular expressions. An empty one allows nothing.
type Permission struct {
	VHost     string `json:"vhost"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
	// Subscriber names a tenant, and confines the permission to that tenant's queues: it allows nothing on
	// any other queue or exchange. The user's connections here count against that tenant, not the virtual host.
	Subscriber string `json:"subscriber,omitempty"`
}

// TopicPermission narrows a Permission to some routing keys of one topic exchange. Write is
// matched when publishing and Read when binding. Both may hold {username} and {vhost}.
type TopicPermission struct {
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

// UserDeletion deletes a user and closes its connections.
type UserDeletion struct {
	Name string `json:"name"`
}
