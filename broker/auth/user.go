// Package auth decides who may log in and what they may touch. It owns passwords, the
// logins that are configured in files, and permissions. The broker stores the users and asks the questions.
package auth

import (
	"bytes"
	"cmp"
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
	// TagPolicymaker adds to TagManagement the policies of the user's virtual hosts.
	TagPolicymaker = "policymaker"
	// TagManagement uses the HTTP API and the console within the user's own rights.
	TagManagement = "management"
	// TagImpersonator publishes with any user-id.
	TagImpersonator = "impersonator"
)

// The limits on one user.
const (
	MaxNameLength  = 255 // bytes, of a user, a tag or a virtual host
	MaxTags        = 32
	MaxPermissions = 4096
)

// User is an account as it is stored.
type User struct {
	Name string `json:"name"`
	// PasswordHash is salt ‖ hash(salt ‖ password), as RabbitMQ exports it.
	// A user without one can log in only by certificate.
	PasswordHash []byte `json:"passwordHash,omitempty"`
	// HashAlgorithm is SHA256, SHA512 or MD5. Empty means SHA256.
	HashAlgorithm string               `json:"hashAlgorithm,omitempty"`
	Tags          []string             `json:"tags,omitempty"`
	Permissions   []control.Permission `json:"permissions,omitempty"`
	ManagedBy     string               `json:"managedBy,omitempty"`

	// These need feature level 2.
	TopicPermissions []control.TopicPermission `json:"topicPermissions,omitempty"`
	Limits           topology.Limits           `json:"limits,omitzero"`
}

// Level2Feature names something of the user's that the first release would ignore, or returns "".
func (u *User) Level2Feature() string {
	switch {
	case len(u.TopicPermissions) > 0:
		return "a topic permission"
	case u.HashAlgorithm == MD5 && len(u.PasswordHash) > 0:
		return "an MD5 password hash"
	case u.Limits != (topology.Limits{}):
		return "a user's limit"
	case slices.ContainsFunc(u.Permissions, func(p control.Permission) bool { return p.Subscriber != "" }):
		return "a subscriber's permission"
	default:
		return ""
	}
}

// Equal reports whether the two say the same.
func (u *User) Equal(other *User) bool {
	return u.Name == other.Name && bytes.Equal(u.PasswordHash, other.PasswordHash) && u.HashAlgorithm == other.HashAlgorithm &&
		slices.Equal(u.Tags, other.Tags) && slices.Equal(u.Permissions, other.Permissions) && u.ManagedBy == other.ManagedBy &&
		slices.Equal(u.TopicPermissions, other.TopicPermissions) && u.Limits.Equal(other.Limits)
}

// CanAdminister reports whether the user can log in with a password and manage the others.
func (u *User) CanAdminister() bool { return u.HasTag(TagAdministrator) && len(u.PasswordHash) > 0 }

// Permission returns the user's permission on a virtual host, if it has one.
func (u *User) Permission(vhost string) (control.Permission, bool) {
	for _, p := range u.Permissions {
		if p.VHost == vhost {
			return p, true
		}
	}
	return control.Permission{}, false
}

// WithoutVHost returns the user less its permissions of both kinds on a virtual host.
func (u *User) WithoutVHost(vhost string) User {
	rest := *u
	rest.Permissions = slices.DeleteFunc(slices.Clone(u.Permissions), func(p control.Permission) bool { return p.VHost == vhost })
	rest.TopicPermissions = slices.DeleteFunc(slices.Clone(u.TopicPermissions), func(p control.TopicPermission) bool { return p.VHost == vhost })
	return rest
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
	return cmp.Or(u.checkPermissions(), u.checkTopicPermissions(), u.Limits.Validate())
}

func (u *User) checkTopicPermissions() error {
	if len(u.TopicPermissions) > MaxPermissions {
		return fmt.Errorf("%d topic permissions are more than the limit of %d", len(u.TopicPermissions), MaxPermissions)
	}
	seen := make(map[[2]string]bool, len(u.TopicPermissions))
	for _, p := range u.TopicPermissions {
		if err := cmp.Or(checkLabel(p.VHost), checkLabel(p.Exchange)); err != nil {
			return fmt.Errorf("a topic permission's vhost or exchange %w", err)
		}
		if seen[[2]string{p.VHost, p.Exchange}] {
			return fmt.Errorf("exchange '%s' in vhost '%s' has more than one topic permission", p.Exchange, p.VHost)
		}
		seen[[2]string{p.VHost, p.Exchange}] = true
		if _, err := u.compileTopic(p); err != nil {
			return err
		}
	}
	return nil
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
