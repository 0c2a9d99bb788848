package manage

import (
	"github.com/warren-mq/warren/broker/admin/backup"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// PutVirtualHost creates or adopts a virtual host. A stored user who creates one gets full access to it,
// unless a resource decides that.
func (c *Caller) PutVirtualHost(vhost control.VirtualHost) (result control.Created, err error) {
	err = c.administer(func(change *core.Change) (err error) {
		if result.Created, err = change.PutVHost(vhost.Name, vhost.ManagedBy); err != nil || !result.Created {
			return err
		}
		if user, stored := change.User(c.Name()); stored && user.ManagedBy == "" {
			if len(user.Permissions) >= auth.MaxPermissions {
				return invalid("user '%s' would get access to the new virtual host, but has the most permissions that a user may, %d", user.Name, auth.MaxPermissions)
			}
			user.Permissions = append(backup.WithoutPermission(user, vhost.Name), control.Permission{VHost: vhost.Name, Configure: ".*", Write: ".*", Read: ".*"})
			_, err = change.PutUser(user)
		}
		return err
	})
	return result, err
}

// DeleteVirtualHost deletes a virtual host with all that is in it.
func (c *Caller) DeleteVirtualHost(deletion control.VirtualHostDeletion) error {
	return c.administer(func(change *core.Change) error { return change.DeleteVHost(deletion.Name, deletion.IfEmpty) })
}

// PutUser creates a user or replaces its settings.
func (c *Caller) PutUser(user control.User) (result control.Created, err error) {
	err = c.administer(func(change *core.Change) (err error) {
		account, _ := change.User(user.Name)
		// A fresh salt for the same password would be a change to store.
		if user.Password != nil && !account.CheckPassword(*user.Password) {
			account.SetPassword(*user.Password)
		}
		account.Tags, account.Permissions, account.ManagedBy = user.Tags, user.Permissions, user.ManagedBy
		result.Created, err = change.PutUser(account)
		return err
	})
	return result, err
}

// DeleteUser deletes a user and closes its connections.
func (c *Caller) DeleteUser(deletion control.UserDeletion) error {
	return c.administer(func(change *core.Change) error { return change.DeleteUser(deletion.Name) })
}
