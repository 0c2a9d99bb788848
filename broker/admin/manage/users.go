package manage

import (
	"slices"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/topology"
)

// These edit accounts a piece at a time, as RabbitMQ's HTTP API does.

// Users returns the stored users, with their password hashes.
func (c *Caller) Users() ([]auth.User, error) {
	if err := c.require(administrator); err != nil {
		return nil, err
	}
	return c.broker.Users(), nil
}

// DefaultUser names the administrator whose login comes from files and is not stored, or returns "".
func (c *Caller) DefaultUser() (string, error) {
	return c.broker.DefaultUser(), c.require(administrator)
}

// User returns one stored user.
func (c *Caller) User(name string) (auth.User, error) {
	if err := c.require(administrator); err != nil {
		return auth.User{}, err
	}
	user, found := c.broker.User(name)
	if !found {
		return user, errNoUser(name)
	}
	return user, nil
}

// SetUser creates a user or changes its password and tags. Its permissions stay.
// The precondition is shown the user as it is, with no other change under way.
func (c *Caller) SetUser(name string, credentials definitions.Credentials, tags []string, precondition func(user *auth.User, exists bool) error) (created bool, err error) {
	err = c.administer(func(change *core.Change) (err error) {
		user, exists := change.User(name)
		if err := precondition(&user, exists); err != nil {
			return err
		}
		if err := credentials.ApplyTo(&user); err != nil {
			return invalid("%v", err)
		}
		user.Tags = tags
		created, err = change.PutUser(user)
		return err
	})
	return created, err
}

// EditUser edits a user that exists. Unless vhost is empty, that must exist too.
func (c *Caller) EditUser(name, vhost string, edit func(*auth.User) error) error {
	return c.administer(func(change *core.Change) error {
		user, found := change.User(name)
		if !found {
			return errNoUser(name)
		}
		if _, err := change.VHost(vhost); vhost != "" && err != nil {
			return errNoVHost(vhost)
		}
		if err := edit(&user); err != nil {
			return err
		}
		_, err := change.PutUser(user)
		return err
	})
}

// UserQuota is a user's use against its limits.
type UserQuota struct {
	Name string
	control.Quota
}

// UserQuotas returns the quotas of the users that have limits: all for a monitor, and otherwise the caller's own.
func (c *Caller) UserQuotas() ([]UserQuota, error) {
	seesAll := c.is(monitor)
	return slices.DeleteFunc(c.userQuotas(), func(q UserQuota) bool { return !seesAll && q.Name != c.Name() }), c.require(management)
}

func (m *Manager) userQuotas() (quotas []UserQuota) {
	for _, user := range m.broker.Users() {
		if user.Limits != (topology.Limits{}) {
			quotas = append(quotas, UserQuota{user.Name, control.Quota{Limits: user.Limits, Used: m.broker.UserUsage(user.Name)}})
		}
	}
	return quotas
}
