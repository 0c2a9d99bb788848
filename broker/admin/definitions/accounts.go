package definitions

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

// NewUser is a user as a file has it.
func NewUser(user *auth.User) User {
	return User{
		Name: user.Name, Tags: user.Tags, Limits: UserLimits.Named(user.Limits),
		PasswordHash: base64.StdEncoding.EncodeToString(user.PasswordHash), HashingAlgorithm: cmp.Or(user.HashAlgorithm, auth.SHA256),
	}
}

// KindPermission is the Kind of the Omission for a permission that is left out. Its Name is the user's.
const KindPermission = "permission"

func (r *resolver) accounts() error {
	file := r.file
	if r.only != "" {
		if n := len(file.Users) + len(file.VHosts) + len(file.Permissions) + len(file.TopicPermissions) + len(file.AllVHostPolicies); n > 0 {
			r.omit("section", "", "users, vhosts, permissions", "an import into one virtual host takes topology only (%d entries)", n)
		}
		return nil
	}
	return cmp.Or(r.users(), r.permissions(), r.topicPermissions())
}

func (r *resolver) users() error {
	for i, u := range r.file.Users {
		if u.Name == "" {
			return missing("users", i, "name")
		}
		r.reportUnknownLimits("user", u.Name, UserLimits, u.Limits)
		switch algorithm := u.algorithm(); {
		case u.Password != nil || u.PasswordHash == "":
		case algorithm == auth.MD5:
			u.HashingAlgorithm = algorithm
		case algorithm != auth.SHA256 && algorithm != auth.SHA512:
			r.omit("user", "", u.Name, "it needs a new password, since the old one is hashed with %s", algorithm)
			u.PasswordHash, u.HashingAlgorithm = "", ""
		}
		r.Users = append(r.Users, u)
	}
	return nil
}

// algorithm is that of the user's hash. RabbitMQ before 3.6 names none and used MD5, which the length gives away.
func (u *User) algorithm() string {
	const saltedMD5Length = 4 + 16
	if hash, _ := base64.StdEncoding.DecodeString(u.PasswordHash); len(hash) == saltedMD5Length {
		return auth.MD5
	}
	return cmp.Or(u.HashingAlgorithm, auth.SHA256)
}

func (r *resolver) permissions() error {
	for i, p := range r.file.Permissions {
		if p.User == "" {
			return missing("permissions", i, "user")
		}
		p.VHost = r.vhost(p.VHost)
		if err := cmp.Or(checkPattern(p.Configure), checkPattern(p.Write), checkPattern(p.Read)); err != nil {
			r.omit(KindPermission, p.VHost, p.User, "it is left out: %v", err)
			continue
		}
		r.Permissions = append(r.Permissions, p)
	}
	return nil
}

func (r *resolver) topicPermissions() error {
	variables := strings.NewReplacer("{username}", "x", "{vhost}", "x")
	for i, p := range r.file.TopicPermissions {
		if p.User == "" {
			return missing("topic_permissions", i, "user")
		}
		p.VHost = r.vhost(p.VHost)
		// With no entry every key would be allowed, so a pattern that cannot be carried over becomes the narrowest.
		narrow := func(right string, pattern *string) {
			if err := checkPattern(variables.Replace(*pattern)); err != nil {
				r.omit("topic permission", p.VHost, p.User, "its %s pattern on exchange %q now allows only the empty key: %v", right, p.Exchange, err)
				*pattern = ""
			}
		}
		narrow("write", &p.Write)
		narrow("read", &p.Read)
		r.TopicPermissions = append(r.TopicPermissions, p)
	}
	return nil
}

func checkPattern(pattern string) error {
	_, err := topology.CompilePattern(pattern)
	return err
}

// NewPermission is a user's permission as a file has it.
func NewPermission(user string, p control.Permission) Permission {
	return Permission{User: user, VHost: p.VHost, Configure: p.Configure, Write: p.Write, Read: p.Read}
}

// Spec is the permission that the entry asks for.
func (p *Permission) Spec() control.Permission {
	return control.Permission{VHost: p.VHost, Configure: p.Configure, Write: p.Write, Read: p.Read}
}
