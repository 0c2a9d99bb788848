// Package manage is the operations on a broker that control calls, the HTTP API
// and the console share, each with its check of the caller's tags. Permissions on
// exchanges and queues are checked by core.Session.
package manage

import (
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// Group is the replication group that the broker leads.
type Group interface {
	Group() (control.Group, error)
	SetRoster(addresses []string) error
	TransferLeadership(to string) error
	SetLevel(action control.LevelAction) error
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

// Alarms say why publishers are blocked. Every client is told these.
func (m *Manager) Alarms() []string {
	if alarm := m.broker.Alarm(); alarm != nil {
		return alarm.Reasons
	}
	return nil
}

// Identity is the version and the cluster's name, which every client is told.
func (m *Manager) Identity() (version, clusterName string) {
	config := m.server.Config()
	return config.Version, config.ClusterName
}

// Limits are the largest message, and the memory that the process may use.
func (m *Manager) Limits() (messageSize, memory int64) {
	return int64(m.broker.MaxMessageSize()), m.broker.MemoryLimit()
}
