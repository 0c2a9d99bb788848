package protocol

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/testbroker"
)

var throughFollower = flag.Bool("through-follower", false, "give each test three members, and connect it to one that joined")

// startFollower starts a cluster, and returns the address of a member that passes its clients on to the leader.
func startFollower(t *testing.T) string {
	secret := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(secret, []byte("a secret of enough bytes"), 0o600))
	peers := []string{daemon.Loopback(daemon.FreePort()), daemon.Loopback(daemon.FreePort()), daemon.Loopback(daemon.FreePort())}
	var member *testbroker.Process
	for i, address := range peers {
		flags := []string{"--cluster-listen", address, "--cluster-advertise", address, "--cluster-peers", strings.Join(peers, ","), "--cluster-secret-file", secret}
		if i == 0 {
			flags = append(flags, "--cluster-bootstrap")
		}
		member = testbroker.NewProcess(t, append(flags, loginFlags(t)...)...)
		check(t, member.Start())
	}
	member.AwaitReady(t)
	return member.AMQP
}
