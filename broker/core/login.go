package core

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
)

const guest = "guest"

// Login is a user who has been authenticated. What it may do is looked up afresh.
type Login struct {
	Name string
	// Operator is set for control.OperatorUser.
	Operator bool
	broker   *Broker
	// configured logins come from files and not from the log. They may do everything.
	configured bool
}

// grant is what a login may do in one virtual host.
type grant struct {
	rights       *auth.Rights // nil if it has no access
	impersonator bool
}

// grant needs Broker.mu.
func (l *Login) grant(vhost string) *grant {
	if l.configured {
		return &grant{rights: auth.AllRights}
	}
	if u := l.broker.users[l.Name]; u != nil {
		if rights, ok := u.Rights(vhost); ok {
			return &grant{rights, u.HasTag(auth.TagImpersonator)}
		}
	}
	return &grant{}
}

// HasTag reports whether the user has a tag now.
func (l *Login) HasTag(tag string) bool {
	if l.configured {
		return tag == auth.TagAdministrator
	}
	u := l.broker.user(l.Name)
	return u != nil && u.HasTag(tag)
}

// StandsIn reports whether the user takes the operator's place in owning objects, as
// administrators do on a broker that has none. That is how manifests are applied there.
func (l *Login) StandsIn() bool {
	return l.broker.config.OperatorPasswordFile == "" && l.HasTag(auth.TagAdministrator)
}

// Change is Broker.Change with the user's rights over managed objects.
func (l *Login) Change(apply func(c *Change) error) (journal.Ticket, error) {
	standIn := l.StandsIn()
	return l.broker.Change(func(c *Change) error {
		c.Operator, c.standIn = l.Operator, standIn
		return apply(c)
	})
}

// CanAccess reports whether the user has permissions on a virtual host now.
func (l *Login) CanAccess(vhost string) bool {
	l.broker.mu.RLock()
	defer l.broker.mu.RUnlock()
	return l.grant(vhost).rights != nil
}

// refusalPause keeps a client that retries in a loop from filling the log.
const refusalPause = 100 * time.Millisecond

// AuthenticateFrom is Authenticate for a password that a client at an address offers, and may be guessing.
func (b *Broker) AuthenticateFrom(address, name, password string, loopback bool) (*Login, error) {
	login, err := b.Authenticate(name, password, loopback)
	if !b.guesses.admit(guesserAt(address, name), password, err == nil, time.Now()) {
		login, err = nil, ErrTooManyGuesses
	}
	if err != nil {
		time.Sleep(refusalPause)
	}
	return login, err
}

// Authenticate checks a password. The error is for the log, and not for the client.
func (b *Broker) Authenticate(name, password string, loopback bool) (*Login, error) {
	if file := b.passwordFile(name); file != "" {
		want, err := readSecret(file)
		if err != nil {
			return nil, err
		}
		// Digests, so that the time does not tell the length either.
		given, wanted := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(want))
		if want == "" || subtle.ConstantTimeCompare(given[:], wanted[:]) == 0 {
			return nil, errBadPassword
		}
		return &Login{Name: name, Operator: name == control.OperatorUser, broker: b, configured: true}, nil
	}
	if !b.user(name).CheckPassword(password) {
		return nil, errBadPassword
	}
	return b.AuthenticateVouched(name, loopback)
}

var errBadPassword = errors.New("unknown user or wrong password")

// AuthenticateVouched logs in a stored user whose certificate has been verified.
func (b *Broker) AuthenticateVouched(name string, loopback bool) (*Login, error) {
	switch u := b.user(name); {
	case u == nil:
		return nil, errors.New("unknown user")
	case name != guest || u.ManagedBy != "":
	case b.config.OperatorPasswordFile != "":
		return nil, errors.New("guest cannot log in under the operator")
	case !loopback:
		return nil, errors.New("guest can log in only from loopback")
	}
	return &Login{Name: name, broker: b}, nil
}

// passwordFile returns where a configured login's password is, or "" for any other name.
func (b *Broker) passwordFile(name string) string {
	if name == control.OperatorUser {
		return b.config.OperatorPasswordFile
	}
	if name != "" && name == b.DefaultUser() {
		return filepath.Join(b.config.DefaultUserDir, "password")
	}
	return ""
}

// DefaultUser is the name of the configured administrator, or "".
func (b *Broker) DefaultUser() string {
	if b.config.DefaultUserDir == "" {
		return ""
	}
	name, err := readSecret(filepath.Join(b.config.DefaultUserDir, "username"))
	if err != nil {
		b.logger.Error("the default user cannot log in", "error", err)
	}
	return name
}

// readSecret reads the file each time, since a mounted Secret can change.
func readSecret(path string) (string, error) {
	content, err := os.ReadFile(path) //nolint:gosec // the path is a flag's
	if err != nil {
		return "", fmt.Errorf("reading a login: %w", err)
	}
	return control.TrimSecret(content), nil
}
