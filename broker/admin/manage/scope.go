package manage

import (
	"errors"
	"slices"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// visibleVHosts are all of them for a monitor, and otherwise those that the caller has access to.
func (c *Caller) visibleVHosts() []core.VHostInfo {
	all := c.broker.VHosts()
	if c.is(monitor) {
		return all
	}
	return slices.DeleteFunc(all, func(v core.VHostInfo) bool { return !c.login.CanAccess(v.Name) })
}

func namesOf(vhosts []core.VHostInfo) []string {
	names := make([]string, len(vhosts))
	for i, v := range vhosts {
		names[i] = v.Name
	}
	return names
}

// maySee refuses a virtual host that the caller may not look into. Whether it exists is not told to them.
func (c *Caller) maySee(vhost string) error {
	if err := c.require(management); err != nil {
		return err
	}
	if !c.is(monitor) && !c.login.CanAccess(vhost) {
		return c.errNoAccess(vhost)
	}
	if !c.broker.HasVHost(vhost) {
		return errNoVHost(vhost)
	}
	return nil
}

// scope is the virtual hosts that a list covers: the one named or, for "", all that the caller sees.
func (c *Caller) scope(vhost string) ([]string, error) {
	if vhost != "" {
		return []string{vhost}, c.maySee(vhost)
	}
	return namesOf(c.visibleVHosts()), c.require(management)
}

// inSession acts as the caller would over AMQP, with the same checks, and returns once that is committed.
func (c *Caller) inSession(vhost string, act func(s *core.Session) error) error {
	if err := c.maySee(vhost); err != nil {
		return err
	}
	session, err := c.broker.Connect(c.login, vhost, nil)
	if refused, ok := errors.AsType[*wire.Error](err); ok {
		return wire.Errorf(wire.AccessRefused, "%s", refused.Detail)
	} else if err != nil {
		return err
	}
	defer session.Close()
	if err := act(session); err != nil {
		return err
	}
	return session.Wait()
}

// administer makes a change that needs an administrator, and returns once it is committed.
func (c *Caller) administer(apply func(change *core.Change) error) error {
	if err := c.require(administrator); err != nil {
		return err
	}
	return c.change(apply)
}

// change makes a change whose right has been checked, and returns once it is committed.
func (c *Caller) change(apply func(change *core.Change) error) error {
	ticket, err := c.login.Change(apply)
	if err != nil {
		return err
	}
	return c.broker.Log().Wait(ticket)
}
