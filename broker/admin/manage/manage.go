// Package manage decides who may do what to a broker. It owns the operations that
// control calls, the HTTP API and the console share, each with its check of the
// caller's tags. Permissions on exchanges and queues are checked by core.Session.
package manage

import (
	"encoding/json"

	"github.com/warren-mq/warren/broker/admin/internal/slots"
	"github.com/warren-mq/warren/broker/admin/stats"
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
	// These bound the long walks of the topology.
	walks, streams *slots.Shared
	searches       *slots.Shared
	// These are set by Attach.
	server  *amqp.Directory
	sampler *stats.Sampler
}

// New returns the manager of a broker.
func New(broker *core.Broker, group Group) *Manager {
	return &Manager{broker: broker, group: group, walks: newWalks(), streams: newWalks(), searches: slots.NewShared(maxSearches, maxUserSearches)}
}

// Attach gives the manager the server whose connections it manages, and starts measuring rates.
func (m *Manager) Attach(server *amqp.Directory) {
	m.server, m.sampler = server, stats.Start(m.broker, server)
}

// Alarms say why publishers are blocked. Every client is told these.
func (m *Manager) Alarms() []string {
	if alarm := m.broker.Alarm(); alarm != nil {
		return alarm.Reasons
	}
	return nil
}

// Rates are those of the last sample. Show a caller only those of objects that it has been given.
func (m *Manager) Rates() stats.Rates { return m.sampler.Rates() }

// Identity is the version and the cluster's name, which any user may know.
func (m *Manager) Identity() (version, clusterName string) {
	config := m.server.Config()
	if err := json.Unmarshal(m.broker.Parameter(ClusterName), &clusterName); err != nil {
		clusterName = config.ClusterName()
	}
	return config.Version, clusterName
}

// Limits are the largest message, and the memory that the process may use.
func (m *Manager) Limits() (messageSize, memory int64) {
	return int64(m.broker.MaxMessageSize()), m.broker.MemoryLimit()
}
