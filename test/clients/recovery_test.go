//go:build clients

package clients

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/testbroker"
)

// TestAmqp091GoRecovery runs the library's tests of reconnecting, which find and
// close their own connections through the HTTP API.
func TestAmqp091GoRecovery(t *testing.T) {
	broker, dir := testbroker.StartProcess(t), copyAmqp091Go(t)
	_, port, err := net.SplitHostPort(broker.HTTP)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"recovery_test.go", "internal/utils/http.go"} {
		path := filepath.Join(dir, name)
		source, err := os.ReadFile(path)
		if err != nil || !bytes.Contains(source, []byte("15672")) {
			t.Fatalf("%s no longer names the API's port: %v", name, err)
		}
		source = bytes.ReplaceAll(source, []byte("15672"), []byte(port))
		// One after another, they would sleep for two minutes.
		source = regexp.MustCompile(`(?m)^func Test.*\{$`).ReplaceAll(source, []byte("$0 t.Parallel()"))
		if err := os.WriteFile(path, source, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	closeRaceInCall(t, filepath.Join(dir, "channel.go"))
	names := ungate(t, filepath.Join(dir, "recovery_test.go"), 0)
	t.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -parallel=32")
	results := runSuite(t, dir, names, broker.URL())
	for _, name := range names {
		got := results[name]
		// One sets up a race, and skips if it loses.
		for tries := 0; got.verdict == "skip" && tries < 10; tries++ {
			t.Logf("%s lost its race", name)
			got = runSuite(t, dir, []string{name}, broker.URL())[name]
		}
		if got.verdict != "pass" {
			t.Errorf("%s: %q\n%s", name, got.verdict, got.output)
		}
	}
	if t.Logf("%d tests ran", len(names)); len(names) < 19 {
		t.Error("too few ran")
	}
}

// closeRaceInCall mends the copy of the library. Its Channel.call looks up where the answer will come
// only after it has sent the request. If the broker's channel.close and the start of recovery both come
// in between, the call takes recovery's channel.open-ok for its own answer, and recovery waits for ever.
func closeRaceInCall(t *testing.T, path string) {
	t.Helper()
	const (
		start  = "func (ch *Channel) call(req message, res ...message) error {\n"
		lookUp = "\t\tch.m.Lock()\n\t\terrors := ch.errors\n\t\trpc := ch.rpc\n\t\tch.m.Unlock()\n"
	)
	source, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(source, []byte(start)) || bytes.Count(source, []byte(lookUp)) != 1 {
		t.Fatalf("Channel.call has changed, and may need no mending now: %v", err)
	}
	mended := strings.NewReplacer(lookUp, "", start, start+lookUp).Replace(string(source))
	if err := os.WriteFile(path, []byte(mended), 0o600); err != nil {
		t.Fatal(err)
	}
}
