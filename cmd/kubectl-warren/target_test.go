package main

import (
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/test/testbroker"
)

func TestFlagsThatPointAtKubernetesOutrankTheVariable(t *testing.T) {
	t.Setenv(uriVariable, "amqp://elsewhere")
	for _, flag := range []string{"broker", "login-secret", "tunnel-image", "namespace", "context", "kubeconfig", "cluster", "server", "user", "token", "as"} {
		root := &cobra.Command{}
		target := newTarget(root)
		check(t, root.PersistentFlags().Set(flag, "production"))
		if address := target.address(); address != "" {
			t.Errorf("with --%s, the command goes to %s", flag, address)
		}
	}
}

func TestAnEmptyFlagDoesNotStandForItsDefault(t *testing.T) {
	broker := testbroker.Start(t)
	t.Setenv(uriVariable, broker.URL())
	api, folder := "--api=http://"+broker.HTTP, filepath.Join(t.TempDir(), "backups")
	plugin(t, resource("Queue", "q", ""), "apply", "-f", "-").want(0)
	plugin(t, "", "publish", "", "q", "kept").want(0)
	for _, args := range [][]string{
		{"purge", "q", "--yes", "--vhost="},
		{"purge", "q", "--yes", "--broker="},
		{"purge", "q", "--yes", "--uri="},
		{"move", "q", "--to="},
		{"restore", api, "--from", folder, "--vhost=/", "--queue="},
		{"restore", api, "--from", folder, "--vhost=/", "--rename="},
		{"restore", api, "--from", folder, "--vhost=/", "--name="},
	} {
		plugin(t, "", args...).want(2, "is empty")
	}
	plugin(t, "", "peek", "q").want(0, "kept")
}
