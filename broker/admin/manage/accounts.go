package manage

import (
	"fmt"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/topology"
)

// PutVirtualHost creates or adopts a virtual host, and replaces its settings if any are given.
func (c *Caller) PutVirtualHost(vhost control.VirtualHost) (control.Created, error) {
	created, err := c.putVHost(vhost.Name, vhost.ManagedBy, func(settings *topology.VHostSettings) {
		if vhost.Settings != nil {
			*settings = *vhost.Settings
		}
	})
	return control.Created{Created: created}, err
}

// SetVirtualHost makes sure of a virtual host, and edits its settings.
func (c *Caller) SetVirtualHost(name string, edit func(*topology.VHostSettings)) (created bool, err error) {
	return c.putVHost(name, "", edit)
}

// EditVirtualHost edits the settings of a virtual host that exists.
func (c *Caller) EditVirtualHost(name string, edit func(*topology.VHostSettings)) error {
	return c.administer(func(change *core.Change) error { return editVHost(change, name, edit) })
}

func editVHost(change *core.Change, name string, edit func(*topology.VHostSettings)) error {
	if _, err := change.VHost(name); err != nil {
		return errNoVHost(name)
	}
	settings := change.VHostSettings(name)
	edit(&settings)
	return change.ConfigureVHost(name, settings)
}

func (c *Caller) putVHost(name, owner string, edit func(*topology.VHostSettings)) (created bool, err error) {
	err = c.administer(func(change *core.Change) (err error) {
		created, err = change.PutVHost(name, owner)
		if err == nil {
			err = editVHost(change, name, edit)
		}
		if err == nil && created {
			err = c.grantCreator(change, name)
		}
		return err
	})
	return created, err
}

// grantCreator gives a stored user full access to a virtual host that it has created, unless a resource decides that.
func (c *Caller) grantCreator(change *core.Change, vhost string) error {
	user, stored := change.User(c.Name())
	if !stored || user.ManagedBy != "" {
		return nil
	}
	if len(user.Permissions) >= auth.MaxPermissions {
		return invalid("user '%s' would get access to the new virtual host, but has the most permissions that a user may, %d", user.Name, auth.MaxPermissions)
	}
	user.SetPermission(control.Permission{VHost: vhost, Configure: ".*", Write: ".*", Read: ".*"})
	_, err := change.PutUser(user)
	return err
}

// DeleteVirtualHost deletes a virtual host with all that is in it.
func (c *Caller) DeleteVirtualHost(deletion control.VirtualHostDeletion) error {
	return c.administer(func(change *core.Change) error {
		if change.VHostSettings(deletion.Name).Protected {
			return fmt.Errorf("%w: %w", ErrProtected, invalid("Refusing to delete virtual host '%s' because it is %v", deletion.Name, ErrProtected))
		}
		return change.DeleteVHost(deletion.Name, deletion.IfEmpty)
	})
}

// PutUser creates a user or replaces its settings.
func (c *Caller) PutUser(user control.User) (result control.Created, err error) {
	err = c.administer(func(change *core.Change) (err error) {
		account, _ := change.User(user.Name)
		if err := (definitions.Credentials{Password: user.Password}).ApplyTo(&account); err != nil {
			return err
		}
		account.Tags, account.Permissions, account.ManagedBy = user.Tags, user.Permissions, user.ManagedBy
		account.TopicPermissions, account.Limits = user.TopicPermissions, user.Limits
		result.Created, err = change.PutUser(account)
		return err
	})
	return result, err
}

// DeleteUser deletes a user and closes its connections.
func (c *Caller) DeleteUser(deletion control.UserDeletion) error { return c.DeleteUsers(deletion.Name) }

// DeleteUsers deletes all of some users, or none.
func (c *Caller) DeleteUsers(names ...string) error {
	return c.administer(func(change *core.Change) error {
		for _, name := range names {
			if err := change.DeleteUser(name); err != nil {
				return err
			}
		}
		return nil
	})
}

// PutTenant sets the limits that some virtual hosts share.
func (c *Caller) PutTenant(tenant control.Tenant) error {
	return c.administer(func(change *core.Change) error { return change.PutTenant(tenant) })
}
