package session

import (
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/wire"
)

// What a session is charged, in bytes. Its connection's own share covers its first few channels
// and consumers, so that a client can come and drain a virtual host that has no room left.
const (
	channelMemory  = 1536
	consumerMemory = 768
	includedMemory = 8 << 10
	// includedDeliveries is the part of channelMemory that is for its unacknowledged deliveries.
	includedDeliveries = 512
	// remoteMemory is the leader's share of a connection to another member.
	remoteMemory = 12 << 10
	// claimMemory is what a delivery takes while its session goes to the next leader. It is charged ahead, for claimStep of them at a time.
	claimMemory = 128
	claimStep   = 64
)

// stateMemory is that of a session's channels, consumers and deliveries. Its owner's lock guards it.
type stateMemory struct {
	// account is nil while nothing is charged.
	account *budget.Account
	bytes   int64
	// resumable says that the session can outlive its leader.
	resumable bool
}

// charge adds to it. A negative size gives memory back.
func (m *stateMemory) charge(bytes int64) {
	before := m.bytes
	m.bytes += bytes
	if change := max(m.bytes, includedMemory) - max(before, includedMemory); change != 0 && m.account != nil {
		m.account.Charge(budget.State, change)
	}
}

// release gives it all back, and ignores later charges.
func (m *stateMemory) release() {
	m.charge(-m.bytes)
	m.account = nil
}

// afford says why there cannot be one more channel or consumer, if there cannot.
func (m *stateMemory) afford(what, vhost string, bytes int64) error {
	if m.account != nil && m.bytes+bytes > includedMemory && m.account.Room(budget.State) < bytes {
		return wire.Errorf(wire.ResourceError, "cannot add a %s: vhost '%s' is %s", what, vhost, budget.LowOnMemory)
	}
	return nil
}

// chargeDeliveries follows a change to a list of deliveries, and keeps in charged what that has been charged as.
func (m *stateMemory) chargeDeliveries(ds *deliveries, charged *int64) {
	memory := max(ds.memory()-includedDeliveries, 0)
	if m.resumable {
		memory += int64(ds.count/claimStep) * claimStep * claimMemory
	}
	if memory != *charged {
		m.charge(memory - *charged)
		*charged = memory
	}
}
