// Package manage is the operations on a broker that control calls, the HTTP API
// and the console share, each with its check of the caller's tags. Permissions on
// exchanges and queues are checked by core.Session.
package manage

import (
	"slices"

	"github.com/warren-mq/warren/broker/access"
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// Group is the replication group that the broker leads.
type Group interface {
	Group() (control.Group, error)
	SetRoster(addresses []string) error
	TransferLeadership(to string) error
}

// Manager lasts as long as its broker.
type Manager struct {
	broker *core.Broker
	group  Group
	calls  chan struct{}
	// These are set by Attach.
	server  *amqp.Server
	sampler *sampler
}

// New returns the manager of a broker.
func New(broker *core.Broker, group Group) *Manager {
	return &Manager{broker: broker, group: group, calls: make(chan struct{}, maxCalls)}
}

// Attach gives the manager the server whose controller it is, and starts measuring rates.
func (m *Manager) Attach(server *amqp.Server) {
	m.server, m.sampler = server, newSampler(m.broker)
	go m.sampler.run()
}

// Caller is a user of the operations. Their refusals are *wire.Error.
type Caller struct {
	*Manager
	login *core.Login
}

// As returns the operations as one user may use them.
func (m *Manager) As(login *core.Login) *Caller { return &Caller{m, login} }

// role is a tag, and those that include it.
type role []string

var (
	administrator = role{access.TagAdministrator}
	monitor       = role{access.TagMonitoring, access.TagAdministrator}
	management    = role{access.TagManagement, access.TagPolicymaker, access.TagMonitoring, access.TagAdministrator}
)

func (c *Caller) is(r role) bool { return slices.ContainsFunc(r, c.login.HasTag) }

func (c *Caller) require(r role) error {
	if !c.is(r) {
		return wire.Errorf(wire.AccessRefused, "user '%s' lacks the tag %s", c.login.Name, r[0])
	}
	return nil
}

// administer makes a change that needs an administrator, and returns once it is committed.
func (c *Caller) administer(apply func(change *core.Change) error) error {
	if err := c.require(administrator); err != nil {
		return err
	}
	standIn := c.login.StandsIn()
	ticket, err := c.broker.Change(func(change *core.Change) error {
		change.Operator, change.StandIn = c.login.Operator, standIn
		return apply(change)
	})
	if err != nil {
		return err
	}
	return c.broker.Log().Wait(ticket)
}
