package definitions

import (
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
		user.SetPassword(*given.Password)
	case given.Hash != nil:
		hash, err := base64.StdEncoding.DecodeString(*given.Hash)
		if err != nil {
			return fmt.Errorf("the password hash of user '%s' is not base64", user.Name)
		}
		user.PasswordHash, user.HashAlgorithm = hash, given.Algorithm
	}
	return nil
}
