package core

import (
	"bytes"
	"cmp"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/wire"
)

// user is never changed, only replaced.
type user struct {
	auth.User
	broker    *Broker
	ownership ownership
	// generation tells this user and password from all earlier ones of the same name.
	generation uint64
}

func (u *user) String() string { return "user '" + u.Name + "'" }

func (u *user) size() int64 {
	size := int64(userSize)
	for _, p := range u.Permissions {
		size += 128 + textSize(p.VHost, p.Configure, p.Write, p.Read)
	}
	for _, p := range u.TopicPermissions {
		size += 128 + textSize(p.VHost, p.Exchange, p.Write, p.Read)
	}
	return size
}

// user returns a stored user and its generation, or nil.
func (b *Broker) user(name string) (*auth.User, uint64) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if u := b.users[name]; u != nil {
		return &u.User, u.generation
	}
	return nil, 0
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
	b := c.broker
	next, old := &user{User: account}, b.users[account.Name]
	if err := account.Validate(); err != nil {
		return false, refuse("%v", err)
	}
	if b.authenticator.Reserved(account.Name) {
		return false, wire.Errorf(wire.AccessRefused, "the name of %s is reserved", next)
	}
	if feature := account.Level2Feature(); feature != "" {
		if err := c.requireLevel(feature); err != nil {
			return false, err
		}
	}
	if old == nil {
		err = cmp.Or(c.checkOwner(account.ManagedBy != ""), c.admit(next, b.account, next.size(), true))
	} else {
		err = cmp.Or(c.guard(&old.ownership, "change", old), c.checkOwner(account.ManagedBy != ""))
	}
	if err == nil && (old == nil || !account.Equal(&old.User)) {
		c.saveUser(account)
	}
	return old == nil, err
}

func (c *Change) saveUser(account auth.User) {
	b := c.broker
	next := &user{User: account, broker: b, generation: c.newID(0)}
	if old := b.users[account.Name]; old != nil {
		next.ownership = old.ownership
		if bytes.Equal(old.PasswordHash, account.PasswordHash) {
			next.generation = old.generation
		} else {
			c.revokeTokens(account.Name)
		}
		if old.CanAdminister() && !account.CanAdminister() {
			c.lostAdministrator = account.Name
		}
		c.charge(b.account, next.size()-old.size())
	}
	c.setOwner(&next.ownership, account.ManagedBy)
	insert(c, b.users, account.Name, next)
	c.save(userPrefix+account.Name, &storedUser{account, next.ownership.ReleasedBy})
	c.userChanged(account.Name)
}

// DeleteUser deletes a user, and closes its connections.
func (c *Change) DeleteUser(name string) error {
	b := c.broker
	u := b.users[name]
	if u == nil {
		return nil
	}
	if err := c.guard(&u.ownership, "delete", u); err != nil {
		return err
	}
	if u.CanAdminister() {
		c.lostAdministrator = name
	}
	remove(c, b.users, name)
	c.dismiss(b.account, u.size())
	c.erase(userPrefix + name)
	c.revokeTokens(name)
	c.userChanged(name)
	return nil
}

func (c *Change) userChanged(name string) {
	c.broker.changes.add(userID(name))
	c.reviewSessions(func(s *Session) bool { return s.login.Name == name })
}

// checkAdministrators refuses a change after which nobody could log in to undo it.
func (c *Change) checkAdministrators() error {
	if c.lostAdministrator == "" || c.broker.authenticator.HasConfigured() {
		return nil
	}
	for _, u := range c.broker.users {
		if u.CanAdminister() {
			return nil
		}
	}
	return refuse("user '%s' is the last administrator with a password, and must stay one until there is another", c.lostAdministrator)
}

// revokeVHost sees to it that nobody inherits access to a later virtual host of the same name.
func (c *Change) revokeVHost(name string) {
	for _, u := range c.broker.users {
		if account := u.WithoutVHost(name); !account.Equal(&u.User) {
			c.saveUser(account)
		}
	}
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
	granted := s.login.grant(s.vhost)
	// A connection is counted for the owner or for a subscriber from start to end, so one that changes sides must come again.
	if granted.rights != nil && granted.rights.Subscriber != s.subscriber {
		granted = &grant{}
	}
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
