package protocol

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/testbroker"
)

var throughFollower = flag.Bool("through-follower", false, "give each test three members, and connect it to one that joined")

var handovers = flag.Bool("handovers", false, "with -through-follower, move the leadership at random points of each test")

// needsOneLeader marks a test of something that docs/high-availability.md says starts afresh with each leader.
// Its leader then stays, even with -handovers.
func needsOneLeader(t *testing.T) { steadyTests.Store(t, true) }

var steadyTests sync.Map

// startFollower starts a cluster, and returns the address of a member that does not lead at first.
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
	if _, steady := steadyTests.Load(t); *handovers && !steady {
		keepHandingOver(t, member.HTTP, peers)
	}
	return member.AMQP
}

// keepHandingOver moves the leadership from member to member until the test ends. Most tests take a few milliseconds.
func keepHandingOver(t *testing.T, api string, peers []string) {
	var handing sync.WaitGroup
	t.Cleanup(handing.Wait)
	handing.Go(func() {
		for turn, longest := 1, 10*time.Millisecond; ; turn, longest = turn+1, min(longest+longest/2, time.Second) {
			select {
			case <-t.Context().Done():
				return
			case <-time.After(rand.N(longest)):
			}
			body := strings.NewReader(`{"to": "` + peers[turn%len(peers)] + `"}`)
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://guest:guest@"+api+"/api/calls/group.transfer", body)
			request.Header.Set("Content-Type", "application/json")
			// It is refused while that member is not yet a voter, or the last handover is under way.
			if response, err := http.DefaultClient.Do(request); err == nil {
				_ = response.Body.Close()
			}
		}
	})
}
