package core

import (
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/topology"
)

// Login is a user who has been authenticated. What it may do is looked up afresh.
type Login struct {
	auth.Identity
	// Address is where the client is. It is empty if that is not known.
	Address string
	broker  *Broker
}

// AuthenticateFrom checks the password that an AMQP client at an address offers, and may be guessing.
// The error is for the log, and not for the client.
func (b *Broker) AuthenticateFrom(address, name, password string, loopback bool) (*Login, error) {
	identity, err := b.authenticator.PasswordFrom(address, name, password, loopback)
	b.authenticator.AMQP.Note(err)
	return b.loginFrom(address, identity, err)
}

// AuthenticateHTTP is AuthenticateFrom for a user of the HTTP API.
func (b *Broker) AuthenticateHTTP(address, name, password string, loopback bool) (*Login, error) {
	identity, err := b.authenticator.PasswordFrom(address, name, password, loopback)
	b.authenticator.HTTP.Note(err)
	return b.loginFrom(address, identity, err)
}

// LoginAttempts are the logins of this leadership, by RabbitMQ's names for the protocols.
func (b *Broker) LoginAttempts() map[string]*auth.Attempts {
	return map[string]*auth.Attempts{"amqp091": &b.authenticator.AMQP, "http": &b.authenticator.HTTP}
}

// AuthenticateVouched logs in a stored user whose certificate has been verified.
func (b *Broker) AuthenticateVouched(name string, loopback bool) (*Login, error) {
	identity, err := b.authenticator.Certificate(name, loopback)
	b.authenticator.AMQP.Note(err)
	return b.loginFrom("", identity, err)
}

func (b *Broker) loginFrom(address string, identity auth.Identity, err error) (*Login, error) {
	if err != nil {
		return nil, err
	}
	return &Login{identity, address, b}, nil
}

// DefaultUser is the name of the configured administrator, or "".
func (b *Broker) DefaultUser() string { return b.authenticator.DefaultUser() }

// grant is what a login may do in one virtual host.
type grant struct {
	rights       *auth.Rights // nil if it has no access
	impersonator bool
	limits       topology.Limits
}

// grant needs Broker.mu.
func (l *Login) grant(v *VHost) *grant {
	switch u := l.broker.users[l.Name]; {
	case v.deleted:
	case l.Configured:
		return &grant{rights: auth.AllRights}
	case u != nil:
		if rights, ok := u.Rights(v.name); ok {
			return &grant{rights, u.HasTag(auth.TagImpersonator), u.Limits}
		}
	}
	return &grant{}
}

// Rights are what the user's permissions allow in a virtual host now, or nil if it has none there.
func (l *Login) Rights(vhost string) *auth.Rights {
	l.broker.mu.RLock()
	defer l.broker.mu.RUnlock()
	if v := l.broker.vhosts[vhost]; v != nil {
		return l.grant(v).rights
	}
	return nil
}

// HasTag reports whether the user has a tag now.
func (l *Login) HasTag(tag string) bool {
	if l.Configured {
		return tag == auth.TagAdministrator
	}
	u, _ := l.broker.user(l.Name)
	return u != nil && u.HasTag(tag)
}

// MayOwn reports whether the user takes the operator's place in owning objects, as
// administrators do on a broker that has none. That is how manifests are applied there.
func (l *Login) MayOwn() bool {
	return l.broker.config.OperatorPasswordFile == "" && l.HasTag(auth.TagAdministrator)
}

// Change is Broker.Change with the user's rights over managed objects.
func (l *Login) Change(apply func(c *Change) error) (journal.Ticket, error) {
	return l.changeIn(nil, apply)
}

func (l *Login) changeIn(v *VHost, apply func(c *Change) error) (journal.Ticket, error) {
	mayOwn := l.MayOwn()
	return l.broker.changeIn(v, func(c *Change) error {
		c.Operator, c.mayOwn = l.Operator, mayOwn
		return apply(c)
	})
}

// CanAccess reports whether the user has permissions on a virtual host now. Those of a subscriber do not open it to view.
func (l *Login) CanAccess(vhost string) bool {
	if l.Configured {
		return true
	}
	u, _ := l.broker.user(l.Name)
	if u == nil {
		return false
	}
	permission, granted := u.Permission(vhost)
	return granted && permission.Subscriber == ""
}
