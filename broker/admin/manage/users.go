package manage

import (
	"github.com/warren-mq/warren/broker/admin/backup"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// These edit accounts a piece at a time, as RabbitMQ's HTTP API does.

// Users returns the stored users, with their password hashes.
func (c *Caller) Users() ([]auth.User, error) {
	if err := c.require(administrator); err != nil {
		return nil, err
	}
	return c.broker.Users(), nil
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
func (c *Caller) SetUser(name string, credentials definitions.Credentials, tags []string) (created bool, err error) {
	err = c.administer(func(change *core.Change) (err error) {
		user, _ := change.User(name)
		if err := credentials.ApplyTo(&user); err != nil {
			return invalid("%v", err)
		}
		user.Tags = tags
		created, err = change.PutUser(user)
		return err
	})
	return created, err
}

// Grant sets a user's permission on a virtual host.
func (c *Caller) Grant(name string, permission control.Permission) (created bool, err error) {
	err = c.administer(func(change *core.Change) error {
		user, found := change.User(name)
		if !found {
			return errNoUser(name)
		}
		if _, err := change.VHost(permission.VHost); err != nil {
			return err
		}
		others := backup.WithoutPermission(user, permission.VHost)
		created, user.Permissions = len(others) == len(user.Permissions), append(others, permission)
		_, err := change.PutUser(user)
		return err
	})
	return created, err
}

// Revoke removes a user's permission on a virtual host, and closes its connections there.
func (c *Caller) Revoke(name, vhost string) error {
	return c.administer(func(change *core.Change) error {
		user, _ := change.User(name)
		others := backup.WithoutPermission(user, vhost)
		if len(others) == len(user.Permissions) {
			return missing("permission for user", name, vhost)
		}
		user.Permissions = others
		_, err := change.PutUser(user)
		return err
	})
}
