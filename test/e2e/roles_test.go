//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/warren-mq/warren/test/poll"
)

func TestKubernetesOwnRolesCoverWarrensKinds(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	for _, role := range []string{"view", "edit"} {
		ns.kubectl("create", "rolebinding", role, "--clusterrole="+role, "--user="+role)
	}
	for _, c := range []struct{ user, verb, kind, subresource, want string }{
		{"view", "list", "queues", "", "yes"},
		{"view", "create", "queues", "", "no"},
		{"edit", "create", "users", "", "yes"},
		{"edit", "patch", "brokers", "scale", "yes"},
		{"edit", "patch", "brokers", "status", "no"},
	} {
		poll.Within(t, patience, func() error {
			// can-i also exits with an error when it says no.
			if got, _ := ns.try("", "auth", "can-i", c.verb, c.kind+".messaging.warren.dev", "--subresource="+c.subresource, "--as="+c.user); got != c.want {
				return fmt.Errorf("%+v: kubectl says %q", c, got)
			}
			return nil
		})
	}
}
