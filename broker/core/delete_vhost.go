package core

import (
	"fmt"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// DeleteVHost deletes a virtual host with all that is in it, and every permission on it. It is
// closed to clients at once, and emptied in slices. If the leader fails before the end, the next one finishes.
func (c *Change) DeleteVHost(name string, ifEmpty bool) error {
	v := c.broker.vhosts[name]
	if v == nil {
		return nil
	}
	if name == DefaultVHost {
		return wire.Errorf(wire.AccessRefused, "cannot delete %s", v)
	}
	c.lock(v)
	if err := c.guardVHost(v); err != nil {
		return err
	}
	if ifEmpty {
		for _, q := range v.appendQueues(nil) {
			if q.counts().Held() > 0 {
				return refuse("%s not empty: '%s' holds messages", v, q.name)
			}
		}
	}
	assign(c, &v.deleted, true)
	c.reviewSessions(func(s *Session) bool { return s.vhost == v })
	if c.broker.log.Level() < journal.Level2 {
		// The first release would not finish it, so it is done in one step, however long that takes.
		c.deleteWhole(v)
		return nil
	}
	c.saveVHost(v, v.ownership.ManagedBy)
	c.followUps = append(c.followUps, v.dismantle)
	return nil
}

func (c *Change) deleteWhole(v *VHost) {
	for _, q := range v.queues {
		c.deleteQueueIf(q, always)
	}
	for _, x := range v.exchanges {
		c.discardExchange(x)
	}
	c.removeVHost(v)
}

func (c *Change) discardExchange(x *Exchange) {
	c.destroyHold(x, false)
	c.removeExchange(x)
}

// resumeDeletions finishes with the virtual hosts that an earlier leader began to delete.
func (b *Broker) resumeDeletions() {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, v := range b.vhosts {
		if v.deleted {
			go v.dismantle() //nolint:errcheck // if the broker has closed, the next leader does it
		}
	}
}

// guardVHost refuses to let anyone but the operator delete managed objects along with their virtual host.
func (c *Change) guardVHost(v *VHost) error {
	if c.Operator || c.mayOwn {
		return nil
	}
	var err error
	guard := func(o *ownership, what fmt.Stringer) {
		if err == nil {
			err = c.guard(o, "delete", what)
		}
	}
	guard(&v.ownership, v)
	for _, q := range v.queues {
		guard(&q.ownership, q)
	}
	for _, x := range v.exchanges {
		guard(&x.ownership, x)
	}
	for _, binding := range v.managedBindings {
		guard(&binding.ownership, binding)
	}
	for _, p := range c.broker.policies[v.name] {
		guard(&p.ownership, p)
	}
	return err
}

// dismantle removes a virtual host that has been closed.
func (v *VHost) dismantle() error {
	exchanges, queues := v.contents()
	if err := inSlices(v, queues, func(c *Change, q *Queue) { c.deleteQueueIf(q, always) }); err != nil {
		return err
	}
	if err := inSlices(v, exchanges, (*Change).discardExchange); err != nil {
		return err
	}
	_, err := v.broker.Change(func(c *Change) error {
		if c.broker.vhosts[v.name] == v { // two callers may have asked
			c.removeVHost(v)
		}
		return nil
	})
	return err
}

func (c *Change) removeVHost(v *VHost) {
	b := c.broker
	delete(b.vhosts, v.name)
	for _, p := range b.policies[v.name] {
		c.removePolicy(p)
	}
	delete(b.policies, v.name)
	c.setVHostSettings(v, topology.VHostSettings{})
	c.revokeVHost(v.name)
	v.account.Close()
	c.dismiss(b.account, vhostSize)
	c.erase(vhostPrefix + v.name)
	b.changes.add(v.id())
}
