package auth

import (
	"crypto/hmac"
	"crypto/sha256"

	"github.com/warren-mq/warren/broker/control"
)

// Resume is the identity that a user would have on logging in now. It checks no password, so the caller must check a Seal.
func (a *Authenticator) Resume(name string, loopback bool) (Identity, error) {
	file := a.passwordFile(name)
	if file == "" {
		user, generation := a.Stored(name)
		return a.admit(user, generation, loopback)
	}
	password, err := readSecret(file)
	if err != nil {
		return Identity{}, err
	}
	return Identity{Name: name, Operator: name == control.OperatorUser, Configured: true, digest: sha256.Sum256([]byte(password))}, nil
}

// Seal ties a secret to the password that an identity was checked against. It is the same on
// every member for as long as the password is, and nil if a stored user's has changed since.
func (a *Authenticator) Seal(identity Identity, secret string) []byte {
	credential := identity.digest[:]
	if !identity.Configured {
		user, generation := a.Stored(identity.Name)
		if user == nil || generation != identity.generation {
			return nil
		}
		credential = user.PasswordHash
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(credential)
	return mac.Sum(nil)
}
