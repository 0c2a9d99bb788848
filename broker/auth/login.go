package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/control"
)

// Guest is the administrator that a broker starts with when no other is configured.
const Guest = "guest"

// NewGuest returns that user, with full access to one virtual host.
func NewGuest(vhost string) User {
	user := User{Name: Guest, Tags: []string{TagAdministrator}}
	user.Permissions = []control.Permission{{VHost: vhost, Configure: ".*", Write: ".*", Read: ".*"}}
	user.SetPassword(Guest)
	return user
}

// Authenticator checks logins, against the stored users and against those that are configured in files.
type Authenticator struct {
	// OperatorPasswordFile enables the operator's login, and disables guest.
	OperatorPasswordFile string
	// DefaultUserDir holds the files "username" and "password" of an administrator.
	DefaultUserDir string
	// Stored returns a stored user, or nil. The generation changes whenever the user is created or gets another password.
	Stored func(name string) (user *User, generation uint64)
	Logger *slog.Logger

	// AMQP and HTTP are for callers to count their logins in.
	AMQP, HTTP Attempts

	throttle    throttle
	defaultUser atomic.Pointer[string]
}

// Identity is who has logged in.
type Identity struct {
	Name string
	// Operator is set for control.OperatorUser.
	Operator bool
	// Configured logins come from files and not from the log. They may do everything.
	Configured bool

	// One of these is what the login was checked against.
	generation uint64
	digest     [sha256.Size]byte
}

// refusalPause keeps a client that retries in a loop from filling the log.
const refusalPause = 100 * time.Millisecond

var errBadPassword = errors.New("unknown user or wrong password")

// PasswordFrom is Password for a client at an address, which may be guessing.
func (a *Authenticator) PasswordFrom(address, name, password string, loopback bool) (Identity, error) {
	identity, err := a.Password(name, password, loopback)
	if !a.throttle.admit(clientAt(address, name), password, err == nil, time.Now()) {
		identity, err = Identity{}, ErrTooManyGuesses
	}
	if err != nil {
		time.Sleep(refusalPause)
	}
	return identity, err
}

// Password checks a password. The error is for the log, and not for the client.
func (a *Authenticator) Password(name, password string, loopback bool) (Identity, error) {
	if file := a.passwordFile(name); file != "" {
		// Digests are compared, so that the time does not tell the length either.
		identity := Identity{Name: name, Operator: name == control.OperatorUser, Configured: true, digest: sha256.Sum256([]byte(password))}
		if err := checkFile(file, identity.digest); err != nil {
			return Identity{}, err
		}
		return identity, nil
	}
	user, generation := a.Stored(name)
	if !user.CheckPassword(password) {
		return Identity{}, errBadPassword
	}
	return a.admit(user, generation, loopback)
}

// Certificate logs in a stored user whose certificate has been verified.
func (a *Authenticator) Certificate(name string, loopback bool) (Identity, error) {
	user, generation := a.Stored(name)
	return a.admit(user, generation, loopback)
}

// Vouch is the identity of a user whom an earlier leader logged in.
func (a *Authenticator) Vouch(name string, configured bool) Identity {
	identity := Identity{Name: name, Operator: configured && name == control.OperatorUser, Configured: configured}
	if !configured {
		_, identity.generation = a.Stored(name)
	} else if password, err := readSecret(a.passwordFile(name)); err == nil {
		identity.digest = sha256.Sum256([]byte(password))
	}
	return identity
}

func (a *Authenticator) admit(user *User, generation uint64, loopback bool) (Identity, error) {
	switch {
	case user == nil:
		return Identity{}, errors.New("unknown user")
	case user.Name != Guest || user.ManagedBy != "":
	case a.OperatorPasswordFile != "":
		return Identity{}, errors.New("guest cannot log in under the operator")
	case !loopback:
		return Identity{}, errors.New("guest can log in only from loopback")
	}
	return Identity{Name: user.Name, generation: generation}, nil
}

// HasConfigured reports whether there is an administrator who is not a stored user.
func (a *Authenticator) HasConfigured() bool {
	return a.OperatorPasswordFile != "" || a.DefaultUserDir != ""
}

// Reserved reports whether a name is that of a configured login. It reads no
// file, and so knows the default user as of the last login.
func (a *Authenticator) Reserved(name string) bool {
	last := a.defaultUser.Load()
	return name == control.OperatorUser || last != nil && name == *last
}

// passwordFile returns where a configured login's password is, or "" for any other name.
func (a *Authenticator) passwordFile(name string) string {
	defaultUser := a.DefaultUser()
	switch {
	case name == control.OperatorUser:
		return a.OperatorPasswordFile
	case name != "" && name == defaultUser:
		return filepath.Join(a.DefaultUserDir, "password")
	default:
		return ""
	}
}

// DefaultUser is the name of the configured administrator, or "".
func (a *Authenticator) DefaultUser() string {
	if a.DefaultUserDir == "" {
		return ""
	}
	name, err := readSecret(filepath.Join(a.DefaultUserDir, "username"))
	if err != nil {
		a.Logger.Error("the default user cannot log in", "error", err)
	}
	a.defaultUser.Store(&name)
	return name
}

func checkFile(path string, given [sha256.Size]byte) error {
	password, err := readSecret(path)
	if err != nil {
		return err
	}
	wanted := sha256.Sum256([]byte(password))
	if password == "" || subtle.ConstantTimeCompare(given[:], wanted[:]) == 0 {
		return errBadPassword
	}
	return nil
}

// readSecret reads the file each time, since a mounted Secret can change.
func readSecret(path string) (string, error) {
	content, err := os.ReadFile(path) //nolint:gosec // the path is a flag's
	if err != nil {
		return "", fmt.Errorf("reading a login: %w", err)
	}
	return control.TrimSecret(content), nil
}
