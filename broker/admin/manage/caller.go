package manage

import (
	"slices"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// Caller is a user of the operations. Their refusals are *wire.Error.
type Caller struct {
	*Manager
	login *core.Login
}

// As returns the operations as one user may use them.
func (m *Manager) As(login *core.Login) *Caller { return &Caller{m, login} }

// Authenticate logs in a user of the HTTP API. The error is for the log, and not for the client.
func (m *Manager) Authenticate(address, name, password string, loopback bool) (*Caller, error) {
	login, err := m.broker.AuthenticateHTTP(address, name, password, loopback)
	if err != nil {
		return nil, err
	}
	return m.As(login), nil
}

// StartSession returns a token that Resume takes in place of the password. A local one works only from the leader's machine.
func (c *Caller) StartSession(local bool) string { return c.login.IssueToken(local) }

// Resume returns the caller of a session that still holds: its user is the same, has the same password, and may manage.
// Otherwise it ends the session and returns nil.
func (m *Manager) Resume(token string, local bool) *Caller {
	login, beganLocally := m.broker.TokenLogin(token)
	// guest may log in only from this machine, so its session stays here.
	if caller := m.As(login); login != nil && caller.MayManage() == nil && (local || !beganLocally) {
		return caller
	}
	m.broker.RevokeToken(token)
	return nil
}

// EndSession returns once no later leader would take the token.
func (m *Manager) EndSession(token string) error {
	return m.broker.Log().Wait(m.broker.RevokeToken(token))
}

// LoginAttempts are the counts of logins, by protocol. They are for monitors.
func (m *Manager) LoginAttempts() map[string]*auth.Attempts { return m.broker.LoginAttempts() }

// Name is the caller's user name.
func (c *Caller) Name() string { return c.login.Name }

// Tags are the caller's tags.
func (c *Caller) Tags() []string {
	if user, stored := c.broker.User(c.Name()); stored {
		return user.Tags
	}
	return slices.DeleteFunc([]string{auth.TagAdministrator}, func(tag string) bool { return !c.login.HasTag(tag) })
}

// MayManage refuses a caller that has none of the tags for management.
func (c *Caller) MayManage() error { return c.require(management) }

// MayMonitor refuses a caller that may not see the whole broker.
func (c *Caller) MayMonitor() error { return c.require(monitor) }

// MayAdminister refuses a caller that is not an administrator.
func (c *Caller) MayAdminister() error { return c.require(administrator) }

// role is a tag, and those that include it.
type role struct {
	tags []string
	// lacking is RabbitMQ's text for a user who has none of them.
	lacking string
}

var (
	administrator = role{[]string{auth.TagAdministrator}, "Not administrator user"}
	monitor       = role{[]string{auth.TagMonitoring, auth.TagAdministrator}, "Not monitor user"}
	policymaker   = role{[]string{auth.TagPolicymaker, auth.TagAdministrator}, "User not authorised to access object"}
	management    = role{[]string{auth.TagManagement, auth.TagPolicymaker, auth.TagMonitoring, auth.TagAdministrator}, "Not management user"}
)

func (c *Caller) is(r role) bool { return slices.ContainsFunc(r.tags, c.login.HasTag) }

func (c *Caller) require(r role) error {
	if !c.is(r) {
		return &Refusal{r.lacking, wire.Errorf(wire.AccessRefused, "user '%s' lacks the tag %s", c.login.Name, r.tags[0])}
	}
	return nil
}
