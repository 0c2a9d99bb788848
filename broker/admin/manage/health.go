package manage

import (
	"errors"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
)

// pingTimeout is how long the log has to commit, which is as long as a leader's disk may hang before it gives way.
const pingTimeout = 5 * time.Second

// ErrLogStuck is the failure of a Ping whose record was not committed in time.
var ErrLogStuck = errors.New("the log has committed nothing for " + pingTimeout.String())

// Ping succeeds if the log can commit now and, where one is named, the caller sees the virtual host.
func (c *Caller) Ping(vhost string) error {
	if _, err := c.scope(vhost); err != nil {
		return err
	}
	return ping(c.broker.Log(), time.After(pingTimeout))
}

func ping(log journal.Log, timeout <-chan time.Time) error {
	// An empty batch counts as committed already, so this removes a key that is never set.
	log.Begin().Unset("ping")
	committed := make(chan struct{}, 1)
	log.Notify(log.End(), committed)
	select {
	case <-committed:
		return nil
	case <-log.Done():
		return journal.ErrClosed
	case <-timeout:
		return ErrLogStuck
	}
}

// QuorumCritical reports whether a group of several has no voter to spare.
func (m *Manager) QuorumCritical() (bool, error) {
	group, err := m.group.Group()
	voters, ready := 0, 0
	for _, member := range group.Members {
		if member.Voter {
			voters++
		}
		if member.Voter && member.CaughtUp {
			ready++
		}
	}
	return voters > 1 && ready-1 <= voters/2, err
}

// GroupComplete reports whether as many voters are running as the roster asks for.
func (m *Manager) GroupComplete() (bool, error) {
	group, err := m.group.Group()
	running := slices.DeleteFunc(group.Members, func(member control.Member) bool { return !member.Voter || !member.Reachable && !member.Leader })
	return len(running) >= len(group.Roster), err
}

// Sockets returns how many AMQP connections are open, and how many may be.
func (m *Manager) Sockets() (open, limit int) { return m.server.Sockets() }

// DiskReserve is the free space at which every publisher is blocked.
func (m *Manager) DiskReserve() int64 {
	if _, total := m.broker.Volume(); total == 0 {
		return 0
	}
	_, reserve := m.broker.DiskSpace()
	return reserve
}
