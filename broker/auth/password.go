package auth

import (
	"crypto/md5" //nolint:gosec // only to check the hashes of old definitions files
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"fmt"
	"hash"
)

// The hash algorithms, under RabbitMQ's names so that definitions move both ways.
const (
	SHA256 = "rabbit_password_hashing_sha256"
	SHA512 = "rabbit_password_hashing_sha512"
	// MD5 is what RabbitMQ used before 3.6. Such a hash is checked, and never made.
	MD5 = "rabbit_password_hashing_md5"
)

const saltSize = 4

var algorithms = map[string]func() hash.Hash{"": sha256.New, SHA256: sha256.New, SHA512: sha512.New, MD5: md5.New}

// SetPassword stores a hash of password under a fresh salt. The empty password
// removes the hash, so that no password logs in.
func (u *User) SetPassword(password string) {
	if password == "" {
		u.PasswordHash, u.HashAlgorithm = nil, ""
		return
	}
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt) // documented never to fail
	u.PasswordHash, u.HashAlgorithm = saltedHash(sha256.New(), salt, password), SHA256
}

// CheckPassword compares in constant time. It may be called on a nil user, and
// then refuses after the same work, so that timing does not tell which names exist.
func (u *User) CheckPassword(password string) bool {
	usable := u != nil && len(u.PasswordHash) > 0 && u.checkHash() == nil
	if !usable {
		u = &nobody
	}
	offered := saltedHash(algorithms[u.HashAlgorithm](), u.PasswordHash[:saltSize], password)
	return subtle.ConstantTimeCompare(offered, u.PasswordHash) == 1 && usable && password != ""
}

var nobody = User{PasswordHash: make([]byte, saltSize+sha256.Size)}

func saltedHash(h hash.Hash, salt []byte, password string) []byte {
	h.Write(salt)
	h.Write([]byte(password))
	return h.Sum(append(make([]byte, 0, saltSize+h.Size()), salt...))
}

func (u *User) checkHash() error {
	if len(u.PasswordHash) == 0 {
		return nil
	}
	newHash, ok := algorithms[u.HashAlgorithm]
	if !ok {
		return fmt.Errorf("hashing algorithm %.64q is not supported: use %s or %s", u.HashAlgorithm, SHA256, SHA512)
	}
	if want := saltSize + newHash().Size(); len(u.PasswordHash) != want {
		return fmt.Errorf("the password hash is %d bytes long, but its algorithm gives %d with the salt", len(u.PasswordHash), want)
	}
	return nil
}
