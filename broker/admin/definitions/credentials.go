package definitions

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"

	"github.com/warren-mq/warren/broker/auth"
)

// Credentials are a password, or RabbitMQ's base64 hash of one. With neither, the password stays as it is.
type Credentials struct {
	Password, Hash *string
	Algorithm      string
}

// ApplyTo sets a user's password.
func (given Credentials) ApplyTo(user *auth.User) error {
	switch {
	case given.Password != nil:
		// A fresh salt for the same password would be a change to store, and would end the user's console sessions.
		if !user.CheckPassword(*given.Password) {
			user.SetPassword(*given.Password)
		}
	case given.Hash != nil:
		hash, err := base64.StdEncoding.DecodeString(*given.Hash)
		if err != nil {
			return fmt.Errorf("the password hash of user '%s' is not base64", user.Name)
		}
		if !bytes.Equal(hash, user.PasswordHash) || cmp.Or(given.Algorithm, auth.SHA256) != cmp.Or(user.HashAlgorithm, auth.SHA256) {
			user.PasswordHash, user.HashAlgorithm = hash, given.Algorithm
		}
	}
	return nil
}
