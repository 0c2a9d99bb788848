package core

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
)

// user is never changed, only replaced.
type user struct {
	auth.User
	mark mark
}

func (u *user) String() string { return "user '" + u.Name + "'" }

// user returns a stored user, or nil.
func (b *Broker) user(name string) *auth.User {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if u := b.users[name]; u != nil {
		return &u.User
	}
	return nil
}

// User returns a stored user, whose slices must not be changed.
func (c *Change) User(name string) (auth.User, bool) {
	if u := c.broker.users[name]; u != nil {
		return u.User, true
	}
	return auth.User{Name: name}, false
}

// PutUser creates or replaces a user. Open connections follow at once.
func (c *Change) PutUser(account auth.User) (created bool, err error) {
	next, old := &user{User: account}, c.broker.users[account.Name]
	if err := account.Validate(); err != nil {
		return false, wire.Errorf(wire.PreconditionFailed, "%v", err)
	}
	if account.Name == control.OperatorUser || account.Name == c.broker.DefaultUser() {
		return false, wire.Errorf(wire.AccessRefused, "the name of %s is reserved", next)
	}
	if old == nil {
		err = cmp.Or(c.mayMark(account.ManagedBy != ""), c.admit(next, true))
	} else {
		err = cmp.Or(c.guard(&old.mark, "change", old), c.mayMark(account.ManagedBy != ""))
	}
	if err == nil && (old == nil || !reflect.DeepEqual(old.User, account)) {
		c.storeUser(account)
	}
	return old == nil, err
}

func (c *Change) storeUser(account auth.User) {
	users, next := c.broker.users, &user{User: account}
	if old := users[account.Name]; old != nil {
		next.mark = old.mark
		c.onUndo(func() { users[account.Name] = old })
	}
	c.setMark(&next.mark, account.ManagedBy)
	insert(c, users, account.Name, next)
	c.define(userPrefix+account.Name, &storedUser{account, next.mark.ReleasedBy})
	c.reviewSessions(func(s *Session) bool { return s.login.Name == account.Name })
}

// DeleteUser deletes a user, and closes its connections.
func (c *Change) DeleteUser(name string) error {
	b := c.broker
	u := b.users[name]
	if u == nil {
		return nil
	}
	if err := c.guard(&u.mark, "delete", u); err != nil {
		return err
	}
	delete(b.users, name)
	b.objects--
	c.undefine(userPrefix + name)
	b.history.bury(control.ObjectID{Kind: control.KindUser, Name: name})
	c.reviewSessions(func(s *Session) bool { return s.login.Name == name })
	return nil
}

// revokeVHost sees to it that nobody inherits access to a later virtual host of the same name.
func (c *Change) revokeVHost(name string) {
	on := func(p control.Permission) bool { return p.VHost == name }
	for _, u := range c.broker.users {
		if account := u.User; slices.ContainsFunc(account.Permissions, on) {
			account.Permissions = slices.DeleteFunc(slices.Clone(account.Permissions), on)
			c.storeUser(account)
		}
	}
	c.reviewSessions(func(s *Session) bool { return s.vhost.deleted })
}

// reviewSessions brings the rights of some sessions up to date, once the change is made.
func (c *Change) reviewSessions(affected func(*Session) bool) {
	b := c.broker
	c.after = append(c.after, func() {
		b.sessionsMu.Lock()
		defer b.sessionsMu.Unlock()
		for s := range b.sessions {
			if affected(s) {
				s.review()
			}
		}
	})
}

func (s *Session) review() {
	granted := s.login.grant(s.vhost.name)
	s.grant.Store(granted)
	switch {
	case s.client == nil:
	case s.vhost.deleted:
		s.client.Evicted(errVHostDeleted(s.vhost))
	case granted.rights != nil:
		s.client.RightsChanged()
	case s.broker.users[s.login.Name] == nil:
		s.client.Evicted(wire.Errorf(wire.ConnectionForced, "user '%s' is deleted", s.login.Name))
	default:
		s.client.Evicted(wire.Errorf(wire.ConnectionForced, "access to %s was revoked for user '%s'", s.vhost, s.login.Name))
	}
}
