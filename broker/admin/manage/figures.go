package manage

import (
	"iter"

	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// Figures are all that metrics are made from.
type Figures struct {
	Totals      core.Totals
	Churn       amqp.Churn
	Alarms      []string
	MemoryLimit int64
	Members     []control.Member
	VHosts      int
	Queues      iter.Seq[*core.QueueInfo]
	Exchanges   iter.Seq[*core.ExchangeInfo]
}

// Figures covers the whole broker. Whoever serves them decides who may see them.
func (m *Manager) Figures() Figures {
	vhosts := namesOf(m.broker.VHosts())
	group, _ := m.group.Group() // a leadership that has just ended has no members
	return Figures{
		m.broker.Totals(), m.server.Churn(), m.Alarms(), m.broker.MemoryLimit(), group.Members,
		len(vhosts), m.broker.Queues(vhosts...), m.broker.Exchanges(vhosts...),
	}
}
