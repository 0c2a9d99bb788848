package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

// policy is guarded by Broker.mu. An edit replaces it.
type policy struct {
	*topology.Matcher
	broker    *Broker
	ownership ownership
}

func policyID(p *topology.Policy) control.ObjectID {
	return control.PolicyID(p.VHost, p.Name, p.Operator)
}

func (p *policy) id() control.ObjectID { return policyID(&p.Policy) }

func (p *policy) size() int64 { return policySize + 64*int64(len(p.Pattern)) + tableSize(p.Definition) }

// PolicyInfo describes a policy.
type PolicyInfo struct {
	topology.Policy
	ManagedBy string
	Governed  control.Governed
}

func (p *policy) info() PolicyInfo {
	return PolicyInfo{p.Policy, p.ownership.ManagedBy, p.broker.governed[p.id()]}
}

// Policies describes a virtual host's policies and operator policies, in order of name.
// The empty name gives those that cover every virtual host.
func (b *Broker) Policies(vhost string) []PolicyInfo {
	var all []PolicyInfo
	b.mu.RLock()
	for _, p := range b.policies[vhost] {
		all = append(all, p.info())
	}
	b.mu.RUnlock()
	slices.SortFunc(all, func(a, b PolicyInfo) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(policyID(&a.Policy).Kind, policyID(&b.Policy).Kind))
	})
	return all
}

// Policy describes one policy.
func (c *Change) Policy(vhost, name string, operator bool) (PolicyInfo, bool) {
	if p := c.broker.policies[vhost][control.PolicyID(vhost, name, operator)]; p != nil {
		return p.info(), true
	}
	return PolicyInfo{}, false
}

// PutPolicy creates or replaces a policy, and sets its owner if one is given. Broker.Change
// returns once it is in force on every object. The error of a bad one holds a *topology.PolicyError.
func (c *Change) PutPolicy(spec topology.Policy, owner string) (created bool, err error) {
	spec.ApplyTo, spec.Definition = cmp.Or(spec.ApplyTo, topology.ToAll), spec.Definition.Sorted()
	if bad, ok := errors.AsType[*topology.PolicyError](spec.Validate()); ok {
		return false, fmt.Errorf("%w: %w", refuse("%s: %v", &spec, bad), bad)
	}
	if err := cmp.Or(c.checkOwner(owner != ""), c.checkScope(spec.VHost)); err != nil {
		return false, err
	}
	siblings := c.broker.policies[spec.VHost]
	old := siblings[policyID(&spec)]
	if old != nil && spec.Equal(&old.Policy) && (owner == "" || owner == old.ownership.ManagedBy) {
		return false, nil
	}
	if err := c.preparePolicies(); err != nil {
		return false, err
	}
	next := &policy{Matcher: topology.NewMatcher(spec), broker: c.broker}
	if old != nil {
		if err := c.guard(&old.ownership, "change", old); err != nil {
			return false, err
		}
		next.ownership, owner = old.ownership, cmp.Or(owner, old.ownership.ManagedBy)
		c.dismiss(c.policyAccount(old), old.size())
	} else if len(siblings) >= topology.MaxPolicies {
		return false, refuse("cannot declare %s: the limit of %d policies is reached", next, topology.MaxPolicies)
	}
	if err := c.addPolicy(next); err != nil {
		return false, err
	}
	c.savePolicy(next, owner)
	return old == nil, nil
}

func (c *Change) checkScope(vhost string) error {
	if v := c.broker.vhosts[vhost]; vhost == "" || v != nil && !v.deleted {
		return nil
	}
	_, err := c.VHost(vhost)
	return err
}

func (c *Change) policyAccount(p *policy) *budget.Account {
	if v := c.broker.vhosts[p.VHost]; v != nil {
		return v.account
	}
	return c.broker.account
}

func (c *Change) addPolicy(p *policy) error {
	b := c.broker
	// A disk alarm does not refuse it, since a length limit or a time to live is a way to end one.
	if err := c.admit(p, c.policyAccount(p), p.size(), b.budget.DiskExhausted()); err != nil {
		return err
	}
	if b.policies[p.VHost] == nil {
		insert(c, b.policies, p.VHost, map[control.ObjectID]*policy{})
	}
	insert(c, b.policies[p.VHost], p.id(), p)
	c.rematch(p.VHost)
	return nil
}

func (c *Change) savePolicy(p *policy, owner string) {
	c.setOwner(&p.ownership, owner)
	c.save(policyKey(&p.Policy), storePolicy(p))
	c.broker.changes.add(p.id())
}

// DeletePolicy deletes a policy, if it is there.
func (c *Change) DeletePolicy(vhost, name string, operator bool) error {
	p := c.broker.policies[vhost][control.PolicyID(vhost, name, operator)]
	if p == nil {
		return nil
	}
	if err := cmp.Or(c.guard(&p.ownership, "delete", p), c.preparePolicies()); err != nil {
		return err
	}
	c.removePolicy(p)
	return nil
}

func (c *Change) removePolicy(p *policy) {
	remove(c, c.broker.policies[p.VHost], p.id())
	c.dismiss(c.policyAccount(p), p.size())
	c.erase(policyKey(&p.Policy))
	c.broker.changes.add(p.id())
	c.rematch(p.VHost)
}

// rematch notes that the policies of one virtual host have changed, or with the empty name those of all.
func (c *Change) rematch(vhost string) {
	affected := c.broker.vhosts
	if vhost != "" {
		affected = map[string]*VHost{vhost: affected[vhost]}
	}
	for _, v := range affected {
		if v == nil {
			continue
		}
		assign(c, &v.policiesChanged, true)
		if c.rematched == nil {
			c.rematched = map[*VHost]struct{}{}
		}
		c.rematched[v] = struct{}{}
	}
}

// policySet returns the policies that compete for a virtual host's objects.
func (c *Change) policySet(v *VHost) topology.PolicySet {
	if v.policiesChanged {
		var matchers []*topology.Matcher
		for _, scope := range [...]string{v.name, ""} {
			for _, p := range c.broker.policies[scope] {
				matchers = append(matchers, p.Matcher)
			}
		}
		assign(c, &v.policies, topology.NewPolicySet(matchers...))
		assign(c, &v.policiesChanged, false)
	}
	return v.policies
}

// applyPolicies brings every object in line with the policies. Each slice uses
// the latest of them, so changes that overlap in time leave the last in force.
func (v *VHost) applyPolicies() error {
	exchanges, queues := v.contents()
	err := inSlices(v, exchanges, func(c *Change, x *Exchange) {
		if v.exchanges[x.spec.Name] == x && c.matchExchange(x) {
			c.applyExchangeSettings(x)
			c.broker.changes.add(x.objectID())
		}
	})
	if err != nil {
		return err
	}
	return inSlices(v, queues, func(c *Change, q *Queue) {
		if !q.deleted() && c.matchQueue(q) {
			c.reconfigure(q, q.newSettings(q.match))
			c.noteQueue(q)
		}
	})
}

// matchExchange finds an exchange's policies, and reports whether they are others than before.
func (c *Change) matchExchange(x *Exchange) bool {
	return c.setMatch(&x.match, c.policySet(x.vhost).Match(x.spec.Class(), x.spec.Name), control.Governed{Exchanges: 1})
}

// matchQueue is matchExchange for a queue.
func (c *Change) matchQueue(q *Queue) bool {
	return c.setMatch(&q.match, q.matchIn(c.policySet(q.vhost)), control.Governed{Queues: 1})
}

func (q *Queue) matchIn(policies topology.PolicySet) topology.Match {
	if isReplyQueue(q.name) {
		return topology.Match{}
	}
	if q.subscriber != nil {
		return policies.MatchSubscriber(q.spec.Class(), q.name)
	}
	return policies.Match(q.spec.Class(), q.name)
}

func (c *Change) setMatch(match *topology.Match, next topology.Match, object control.Governed) bool {
	old := *match
	if old == next {
		return false
	}
	assign(c, match, next)
	c.recount(old.Policy, next.Policy, object)
	c.recount(old.Operator, next.Operator, object)
	return true
}

// recount moves an object from the count of one policy to that of another. Either may be nil.
func (c *Change) recount(from, to *topology.Matcher, object control.Governed) {
	if from == to || from != nil && to != nil && policyID(&from.Policy) == policyID(&to.Policy) {
		return
	}
	b := c.broker
	add := func(m *topology.Matcher, sign int64) {
		if m == nil {
			return
		}
		id := policyID(&m.Policy)
		old := b.governed[id]
		if next := (control.Governed{Queues: old.Queues + sign*object.Queues, Exchanges: old.Exchanges + sign*object.Exchanges}); next == (control.Governed{}) {
			remove(c, b.governed, id)
		} else {
			insert(c, b.governed, id, next)
		}
		b.changes.add(id)
	}
	add(from, -1)
	add(to, 1)
}
