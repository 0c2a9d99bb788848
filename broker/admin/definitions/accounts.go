package definitions

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/auth"
)

func (r *resolver) accounts() error {
	if r.only != "" {
		if n := len(r.file.Users) + len(r.file.VHosts) + len(r.file.Permissions); n > 0 {
			r.omit("section", "", "users, vhosts, permissions", "an import into one virtual host takes topology only (%d entries)", n)
		}
		return nil
	}
	for i, v := range r.file.VHosts {
		if v.Name == "" {
			return missing("vhosts", i, "name")
		}
		r.VHosts = append(r.VHosts, v.Name)
		if t := queueType(cmp.Or(v.DefaultQueueType, v.Metadata.DefaultQueueType)); t != "" && t != "classic" {
			r.defaultType[v.Name] = t
			r.omit("vhost", "", v.Name, "default queue type %s: new queues that name no type will be classic", t)
		}
		if hasEntries(v.Limits) {
			r.omit("vhost", "", v.Name, "its limits are not enforced")
		}
	}
	for i, u := range r.file.Users {
		if u.Name == "" {
			return missing("users", i, "name")
		}
		if hasEntries(u.Limits) {
			r.omit("user", "", u.Name, "its limits are not enforced")
		}
		if u.PasswordHash != "" && !slices.Contains([]string{"", auth.SHA256, auth.SHA512}, u.HashingAlgorithm) {
			r.omit("user", "", u.Name, "it needs a new password, since the old one is hashed with %s", u.HashingAlgorithm)
			u.PasswordHash, u.HashingAlgorithm = "", ""
		}
		r.Users = append(r.Users, u)
	}
	// Leaving out a topic permission must not widen anyone's rights, so its exchange is closed to the user.
	closed := map[[2]string][]string{}
	for _, p := range r.file.TopicPermissions {
		holder := [2]string{p.User, r.vhost(p.VHost)}
		closed[holder] = append(closed[holder], regexp.QuoteMeta(p.Exchange)+"$")
		r.omit("topic permission", p.VHost, p.User, "routing keys cannot be restricted, so the user may not use exchange %q at all", p.Exchange)
	}
	for i, p := range r.file.Permissions {
		if p.User == "" {
			return missing("permissions", i, "user")
		}
		p.VHost = r.vhost(p.VHost)
		if names := closed[[2]string{p.User, p.VHost}]; names != nil {
			p.Write, p.Read = except(names, p.Write), except(names, p.Read)
		}
		if err := checkPatterns(p.Configure, p.Write, p.Read); err != nil {
			r.omit("permission", p.VHost, p.User, "the user gets no access there: %v", err)
			continue
		}
		r.Permissions = append(r.Permissions, p)
	}
	return nil
}

// except narrows a pattern. One that is too intricate for that no longer compiles.
func except(names []string, pattern string) string {
	if pattern == "" {
		return ""
	}
	return "^(?!" + strings.Join(names, "|") + ").*" + pattern
}

func checkPatterns(patterns ...string) error {
	for _, pattern := range patterns {
		if _, err := auth.CompilePattern(pattern); err != nil {
			return err
		}
	}
	return nil
}
