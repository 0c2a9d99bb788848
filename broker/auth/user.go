// Package auth decides who may log in and what they may touch. It holds no
// state and does no I/O: the broker stores the users and asks the questions.
package auth

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

// The tags that the broker acts on. Others are stored and mean nothing.
const (
	// TagAdministrator manages users, virtual hosts and the cluster.
	TagAdministrator = "administrator"
	// TagMonitoring sees every virtual host and connection.
	TagMonitoring = "monitoring"
	// TagPolicymaker is RabbitMQ's; with no policies to make it equals TagManagement.
	TagPolicymaker = "policymaker"
	// TagManagement uses the HTTP API and the console within the user's own rights.
	TagManagement = "management"
	// TagImpersonator publishes with any user-id.
	TagImpersonator = "impersonator"
)

// The limits on one user.
const (
	MaxNameLength    = 255 // bytes, of a user, a tag or a virtual host
	MaxTags          = 32
	MaxPermissions   = 4096
	MaxPatternLength = topology.MaxPatternLength
)

// User is an account as it is stored.
type User struct {
	Name string `json:"name"`
	// PasswordHash is salt ‖ hash(salt ‖ password), as RabbitMQ exports it.
	// A user without one can log in only by certificate.
	PasswordHash []byte `json:"passwordHash,omitempty"`
	// HashAlgorithm is SHA256 or SHA512. Empty means SHA256.
	HashAlgorithm string               `json:"hashAlgorithm,omitempty"`
	Tags          []string             `json:"tags,omitempty"`
	Permissions   []control.Permission `json:"permissions,omitempty"`
	ManagedBy     string               `json:"managedBy,omitempty"`
}

// HasTag reports whether the user has exactly this tag. No tag implies another.
func (u *User) HasTag(tag string) bool { return slices.Contains(u.Tags, tag) }

// Validate says why the user cannot be stored. The error never holds the password hash.
func (u *User) Validate() error {
	if err := checkLabel(u.Name); err != nil {
		return fmt.Errorf("user name %w", err)
	}
	if err := u.checkHash(); err != nil {
		return err
	}
	if len(u.Tags) > MaxTags {
		return fmt.Errorf("%d tags are more than the limit of %d", len(u.Tags), MaxTags)
	}
	for _, tag := range u.Tags {
		if err := checkLabel(tag); err != nil {
			return fmt.Errorf("a tag %w", err)
		}
	}
	return u.checkPermissions()
}

func (u *User) checkPermissions() error {
	if len(u.Permissions) > MaxPermissions {
		return fmt.Errorf("%d permissions are more than the limit of %d", len(u.Permissions), MaxPermissions)
	}
	seen := make(map[string]bool, len(u.Permissions))
	for _, p := range u.Permissions {
		if err := checkLabel(p.VHost); err != nil {
			return fmt.Errorf("a permission's vhost %w", err)
		}
		if seen[p.VHost] {
			return fmt.Errorf("vhost '%s' has more than one permission", p.VHost)
		}
		seen[p.VHost] = true
		if _, err := compileRights(p); err != nil {
			return err
		}
	}
	return nil
}

// checkLabel returns the end of a sentence about s.
func checkLabel(s string) error {
	switch {
	case s == "":
		return errors.New("is empty")
	case len(s) > MaxNameLength:
		return fmt.Errorf("is %d bytes long, over the limit of %d", len(s), MaxNameLength)
	case !utf8.ValidString(s):
		return fmt.Errorf("%q is not UTF-8", s)
	case strings.ContainsFunc(s, unicode.IsControl):
		return fmt.Errorf("%q has a control character", s)
	}
	return nil
}
