package manage

import (
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// Policies returns the policies and operator policies of one virtual host or, for "", of all
// that the caller sees. Those of each come in order of priority, lowest first, as in RabbitMQ.
func (c *Caller) Policies(vhost string) (all []core.PolicyInfo, err error) {
	vhosts, err := c.scope(vhost)
	if err != nil {
		return nil, err
	}
	for _, name := range vhosts {
		all = append(all, byPriority(c.broker.Policies(name))...)
	}
	return all, nil
}

// AllVHostPolicies returns the policies that cover every virtual host. Only a monitor is told how many objects they govern.
func (c *Caller) AllVHostPolicies() ([]core.PolicyInfo, error) {
	policies := byPriority(c.broker.Policies(""))
	if !c.is(monitor) {
		for i := range policies {
			policies[i].Governed = control.Governed{}
		}
	}
	return policies, c.require(management)
}

func byPriority(policies []core.PolicyInfo) []core.PolicyInfo {
	slices.SortStableFunc(policies, func(a, b core.PolicyInfo) int { return cmp.Compare(a.Priority, b.Priority) })
	return policies
}

// Policy returns one policy to a caller who could change it.
func (c *Caller) Policy(vhost, name string, operator bool) (*core.PolicyInfo, error) {
	if err := cmp.Or(c.MayMakePolicy(vhost, operator), c.maySee(vhost)); err != nil {
		return nil, err
	}
	for _, policy := range c.broker.Policies(vhost) {
		if policy.Name == name && policy.Operator == operator {
			return &policy, nil
		}
	}
	return nil, missing("policy", name, vhost)
}

// MayMakePolicy refuses all but administrators and, for an ordinary policy, the policymakers who have access to its virtual host.
func (c *Caller) MayMakePolicy(vhost string, operator bool) error {
	switch {
	case operator || vhost == "" || c.is(administrator):
		return c.require(administrator)
	case c.is(policymaker) && !c.login.CanAccess(vhost):
		return c.errNoAccess(vhost)
	default:
		return c.require(policymaker)
	}
}

// PutPolicy creates or replaces a policy, and returns once it is in force.
func (c *Caller) PutPolicy(policy control.Policy) (result control.Created, err error) {
	if err := c.MayMakePolicy(policy.VHost, policy.Operator); err != nil {
		return result, err
	}
	err = c.changePolicies(policy.KeepMessages, func(change *core.Change) (err error) {
		if _, err := change.VHost(policy.VHost); policy.VHost != "" && err != nil {
			return errNoVHost(policy.VHost)
		}
		result.Created, err = change.PutPolicy(policy.Policy, policy.ManagedBy)
		return err
	})
	return result, err
}

// DeletePolicy deletes a policy, if it is there.
func (c *Caller) DeletePolicy(deletion control.PolicyDeletion) error {
	if err := c.MayMakePolicy(deletion.VHost, deletion.Operator); err != nil {
		return err
	}
	return c.changePolicies(deletion.KeepMessages, func(change *core.Change) error {
		return change.DeletePolicy(deletion.VHost, deletion.Name, deletion.Operator)
	})
}

func (c *Caller) changePolicies(keepMessages bool, apply func(change *core.Change) error) error {
	if keepMessages {
		discards, err := c.login.PolicyDiscards(apply)
		if err != nil {
			return err
		}
		if err := core.RefuseDiscards(discards); err != nil {
			return err
		}
	}
	return c.change(apply)
}
