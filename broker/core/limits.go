package core

import (
	"sync/atomic"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// This file counts queues, connections and channels against their limits.
// The budget enforces those on storage. The operator's own connections never count.

// usage needs Broker.mu.
func (v *VHost) usage() topology.Usage {
	return topology.Usage{Storage: v.account.Usage().Storage, Queues: v.queueCount, Connections: v.connections.Load()}
}

// usage needs Broker.mu.
func (t *tenant) usage() topology.Usage {
	t.broker.sessionsMu.Lock()
	defer t.broker.sessionsMu.Unlock()
	return topology.Usage{Storage: t.account.Usage().Storage, Queues: t.queues(), Connections: t.connections(), VirtualHosts: int64(len(t.vhosts))}
}

func (t *tenant) queues() int64 {
	count := t.queueCount
	for v := range t.vhosts {
		count += v.queueCount
	}
	return count
}

// connections needs Broker.sessionsMu too.
func (t *tenant) connections() int64 {
	count := t.broker.subscriberConnections[t.name]
	for v := range t.vhosts {
		count += v.connections.Load()
	}
	return count
}

// UserUsage is the connections and channels that a user has open.
func (b *Broker) UserUsage(name string) topology.Usage {
	b.sessionsMu.Lock()
	defer b.sessionsMu.Unlock()
	return b.userUsage[name]
}

// noteStorage has the virtual hosts and tenants reported whose storage has changed.
func (b *Broker) noteStorage() {
	note := func(id control.ObjectID, reported *atomic.Int64, storage int64) {
		if reported.Swap(storage) != storage {
			b.changes.add(id)
		}
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, v := range b.vhosts {
		note(v.id(), &v.reportedStorage, v.account.Usage().Storage)
	}
	for _, t := range b.tenants {
		note(tenantID(t.name), &t.reportedStorage, t.account.Usage().Storage)
	}
}

// noteUsage has a virtual host reported, with its tenant. It needs Broker.mu.
func (v *VHost) noteUsage() {
	v.broker.changes.add(v.id())
	if v.tenant != nil {
		v.broker.changes.add(tenantID(v.tenant.name))
	}
}

func (c *Change) refuseAtLimit(format string, args ...any) error {
	if c.Operator {
		return wire.Errorf(control.LimitReached, format, args...)
	}
	return refuse(format, args...)
}

// checkQueueLimits refuses a queue that would be one too many for its virtual host or its tenant.
func (c *Change) checkQueueLimits(q *Queue) error {
	if c.restoring || c.unlimited {
		return nil
	}
	t := q.subscriber
	if v := q.vhost; t == nil {
		if limit := v.settings.Limits.Queues; topology.Reached(limit, v.queueCount) {
			return c.refuseAtLimit("cannot declare queue '%s': queue limit in %s (%d) is reached", q.name, v, *limit)
		}
		t = v.tenant
	}
	if t != nil && t.limits.Queues != nil && t.queues() >= *t.limits.Queues {
		return c.refuseAtLimit("cannot declare queue '%s': queue limit of %s (%d) is reached", q.name, t, *t.limits.Queues)
	}
	return nil
}

// countQueue adds a queue to the counts, or with -1 takes it out.
func (c *Change) countQueue(q *Queue, delta int64) {
	switch t, v := q.subscriber, q.vhost; {
	case isReplyQueue(q.name):
	case t == nil:
		assign(c, &v.queueCount, v.queueCount+delta)
		v.noteUsage()
	default:
		assign(c, &t.queueCount, t.queueCount+delta)
		room := delta * q.room()
		t.account.AddStorage(room)
		c.onUndo(func() { t.account.AddStorage(-room) })
		c.tenantChanged(t)
	}
}

// isCounted reports whether the session is a connection that limits apply to.
func (s *Session) isCounted() bool { return s.client != nil && !s.login.Operator }

// checkConnectionLimits needs Broker.mu and Broker.sessionsMu.
func (s *Session) checkConnectionLimits() error {
	b, v, name := s.broker, s.vhost, s.login.Name
	t := b.tenants[s.subscriber]
	if s.subscriber == "" {
		if limit := v.settings.Limits.Connections; topology.Reached(limit, v.connections.Load()) {
			return wire.Errorf(wire.NotAllowed, "access to %s refused for user '%s': connection limit (%d) is reached", v, name, *limit)
		}
		t = v.tenant
	}
	if t != nil && t.limits.Connections != nil && t.connections() >= *t.limits.Connections {
		return wire.Errorf(wire.NotAllowed, "access to %s refused for user '%s': connection limit of %s (%d) is reached", v, name, t, *t.limits.Connections)
	}
	if limit := s.grant.Load().limits.Connections; topology.Reached(limit, b.userUsage[name].Connections) {
		return wire.Errorf(wire.NotAllowed, "connection refused for user '%s': user connection limit (%d) is reached", name, *limit)
	}
	return nil
}

// countConnection adds the session to the counts, or with -1 takes it out. It needs Broker.mu and Broker.sessionsMu.
func (s *Session) countConnection(delta int64) {
	b := s.broker
	s.countForUser(delta, 0)
	if s.subscriber == "" {
		s.vhost.connections.Add(delta)
		s.vhost.noteUsage()
		return
	}
	b.subscriberConnections[s.subscriber] += delta
	if b.subscriberConnections[s.subscriber] == 0 {
		delete(b.subscriberConnections, s.subscriber)
	}
	b.changes.add(tenantID(s.subscriber))
}

func (s *Session) countForUser(connections, channels int64) {
	b, name := s.broker, s.login.Name
	used := b.userUsage[name]
	used.Connections += connections
	used.Channels += channels
	if used == (topology.Usage{}) {
		delete(b.userUsage, name)
	} else {
		b.userUsage[name] = used
	}
	if s.grant.Load().limits != (topology.Limits{}) {
		b.changes.add(userID(name))
	}
}

// OpenChannel counts a channel against the user's limit, or refuses it. CloseChannel must follow.
func (s *Session) OpenChannel() error {
	s.broker.sessionsMu.Lock()
	defer s.broker.sessionsMu.Unlock()
	if limit := s.grant.Load().limits.Channels; topology.Reached(limit, s.broker.userUsage[s.login.Name].Channels) {
		return wire.Errorf(wire.NotAllowed, "number of channels opened for user '%s' has reached the maximum allowed user limit of (%d)", s.login.Name, *limit)
	}
	s.countForUser(0, 1)
	return nil
}

// ReopenChannel is OpenChannel for a session that comes back, which no limit refuses.
func (s *Session) ReopenChannel() {
	s.broker.sessionsMu.Lock()
	defer s.broker.sessionsMu.Unlock()
	s.countForUser(0, 1)
}

// CloseChannel is the reverse of OpenChannel.
func (s *Session) CloseChannel() {
	s.broker.sessionsMu.Lock()
	defer s.broker.sessionsMu.Unlock()
	s.countForUser(0, -1)
}
