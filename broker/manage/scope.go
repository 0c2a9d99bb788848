package manage

import (
	"errors"
	"slices"

	"github.com/warren-mq/warren/broker/access"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// Authenticate logs in a user of the HTTP API. The error is for the log, and not for the client.
func (m *Manager) Authenticate(address, name, password string, loopback bool) (*Caller, error) {
	login, err := m.broker.AuthenticateFrom(address, name, password, loopback)
	if err != nil {
		return nil, err
	}
	return m.As(login), nil
}

// Resume checks a session's password again. That is no guess, so others' guesses do not end it.
func (m *Manager) Resume(name, password string, loopback bool) (*Caller, error) {
	login, err := m.broker.Authenticate(name, password, loopback)
	if err != nil {
		return nil, err
	}
	return m.As(login), m.As(login).MayManage()
}

// Name is the caller's user name.
func (c *Caller) Name() string { return c.login.Name }

// Tags are the caller's tags.
func (c *Caller) Tags() []string {
	if user, stored := c.broker.User(c.Name()); stored {
		return user.Tags
	}
	return slices.DeleteFunc([]string{access.TagAdministrator}, func(tag string) bool { return !c.login.HasTag(tag) })
}

// MayManage refuses a caller that has none of the tags for management.
func (c *Caller) MayManage() error { return c.require(management) }

// MayMonitor refuses a caller that may not see the whole broker.
func (c *Caller) MayMonitor() error { return c.require(monitor) }

// MayAdminister refuses a caller that is not an administrator.
func (c *Caller) MayAdminister() error { return c.require(administrator) }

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

// see refuses a virtual host that the caller may not look into. Whether it exists is not told to them.
func (c *Caller) see(vhost string) error {
	if err := c.require(management); err != nil {
		return err
	}
	if !c.is(monitor) && !c.login.CanAccess(vhost) {
		return wire.Errorf(wire.AccessRefused, "access to vhost '%s' refused for user '%s'", vhost, c.Name())
	}
	if !c.broker.HasVHost(vhost) {
		return wire.Errorf(wire.NotFound, "vhost %s not found", vhost)
	}
	return nil
}

// scope is the virtual hosts that a list covers: the one named or, for "", all that the caller sees.
func (c *Caller) scope(vhost string) ([]string, error) {
	if vhost != "" {
		return []string{vhost}, c.see(vhost)
	}
	return namesOf(c.visibleVHosts()), c.require(management)
}

// within acts as the caller would over AMQP, with the same checks, and returns once that is committed.
func (c *Caller) within(vhost string, act func(s *core.Session) error) error {
	if err := c.see(vhost); err != nil {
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

func missing(kind, name, vhost string) error {
	return wire.Errorf(wire.NotFound, "no %s '%s' in vhost '%s'", kind, name, vhost)
}

func invalid(format string, args ...any) error {
	return wire.Errorf(wire.PreconditionFailed, format, args...)
}

func errManaged(kind, name, owner string) error {
	return wire.Errorf(wire.AccessRefused, "cannot change %s '%s': it is managed by %s", kind, name, owner)
}

// Invoke makes a control call, and returns the body of its reply.
func (c *Caller) Invoke(name string, request []byte) []byte { return c.Call(c.login, name, request) }
