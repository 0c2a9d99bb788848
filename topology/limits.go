package topology

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/warren-mq/warren/broker/wire"
)

// Limits bound a virtual host, a user or a tenant. Nil is no limit, and zero forbids everything.
type Limits struct {
	// Storage is in bytes. It is for virtual hosts and tenants, as is Queues.
	Storage *int64 `json:"storage,omitempty"`
	Queues  *int64 `json:"queues,omitempty"`
	// Connections is for all three.
	Connections *int64 `json:"connections,omitempty"`
	// Channels is for users.
	Channels *int64 `json:"channels,omitempty"`
	// VirtualHosts is for tenants.
	VirtualHosts *int64 `json:"virtualHosts,omitempty"`
}

// Usage is how much is used of what Limits bound.
type Usage struct {
	Storage      int64 `json:"storage,omitempty"`
	Queues       int64 `json:"queues,omitempty"`
	Connections  int64 `json:"connections,omitempty"`
	Channels     int64 `json:"channels,omitempty"`
	VirtualHosts int64 `json:"virtualHosts,omitempty"`
}

func (l Limits) all() []*int64 {
	return []*int64{l.Storage, l.Queues, l.Connections, l.Channels, l.VirtualHosts}
}

// Equal reports whether the two set the same limits.
func (l Limits) Equal(other Limits) bool {
	return slices.EqualFunc(l.all(), other.all(), func(a, b *int64) bool { return a == b || a != nil && b != nil && *a == *b })
}

// Validate refuses a negative limit.
func (l Limits) Validate() error {
	for _, limit := range l.all() {
		if limit != nil && *limit < 0 {
			return fmt.Errorf("a limit cannot be %d; leave it out to have none", *limit)
		}
	}
	return nil
}

// Reached reports whether a limit leaves no room for one more.
func Reached(limit *int64, used int64) bool { return limit != nil && used >= *limit }

// The bounds on what describes a virtual host.
const (
	MaxDescriptionLength = 4096 // bytes
	MaxVHostTags         = 64
)

// VHostSettings is all that can be set on a virtual host.
type VHostSettings struct {
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	// DefaultQueueType is for queues that are declared with no type. Empty is the broker's.
	DefaultQueueType QueueType `json:"defaultQueueType,omitempty"`
	Limits           Limits    `json:"limits,omitzero"`
	// Tenant names the group of virtual hosts whose limits this one shares, if any. That tenant need not have limits yet.
	Tenant string `json:"tenant,omitempty"`
	// Protected refuses the deletion of the virtual host.
	Protected bool `json:"protected,omitempty"`
	// Tracing describes each publish and delivery to the exchange amq.rabbitmq.trace.
	Tracing bool `json:"tracing,omitempty"`
}

// Equal reports whether the two say the same.
func (s *VHostSettings) Equal(other *VHostSettings) bool {
	return s.Description == other.Description && slices.Equal(s.Tags, other.Tags) &&
		s.DefaultQueueType == other.DefaultQueueType && s.Limits.Equal(other.Limits) && s.Tenant == other.Tenant &&
		s.Protected == other.Protected && s.Tracing == other.Tracing
}

// Validate says why the settings cannot be stored.
func (s *VHostSettings) Validate() error {
	if len(s.Tags) > MaxVHostTags {
		return fmt.Errorf("%d tags are more than the limit of %d", len(s.Tags), MaxVHostTags)
	}
	err := cmp.Or(checkText("the description", s.Description, MaxDescriptionLength), checkText("the tenant", s.Tenant, wire.MaxShortString))
	for _, tag := range s.Tags {
		err = cmp.Or(err, checkText("a tag", tag, wire.MaxShortString))
	}
	return cmp.Or(err, s.DefaultQueueType.Check(), s.Limits.Validate())
}

func checkText(what, text string, most int) error {
	if len(text) > most || !utf8.ValidString(text) {
		return fmt.Errorf("%s is not UTF-8 of at most %d bytes", what, most)
	}
	return nil
}
