package protocol

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/testbroker"
)

func warrenAt(t *testing.T, address string) *broker {
	b := &broker{t: t, address: address, vhost: "/"}
	b.accounts = controlCalls{b.dial}
	return b
}

// startWarren runs Warren in this process by default, where the race detector sees it.
func startWarren(t *testing.T) *broker {
	t.Parallel()
	if *throughFollower {
		return warrenAt(t, startFollower(t))
	}
	return warrenAt(t, testbroker.Start(t).AMQP)
}

// process is a real `warren serve`, for tests that kill it, measure it or give it flags.
type process struct {
	*broker
	server *testbroker.Process
}

func startProcess(t *testing.T, flags ...string) *process {
	t.Parallel()
	server := testbroker.StartProcess(t, append(flags, loginFlags(t)...)...)
	return &process{warrenAt(t, server.AMQP), server}
}

// loginFlags adds the operator's login. There is then no built-in guest, so the default user takes that name.
func loginFlags(t *testing.T) []string {
	dir := t.TempDir()
	for name, content := range map[string]string{"username": "guest", "password": "guest", "operator": "secret"} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return []string{"--default-user-dir", dir, "--operator-password-file", filepath.Join(dir, "operator")}
}

func asOperator(b *broker) *connection { return b.dialAs(control.OperatorUser, "secret", b.vhost) }

func (w *process) killAndRestart(moreFlags ...string) {
	w.t.Helper()
	w.server.Args = append(w.server.Args, moreFlags...)
	w.server.Restart(w.t)
}

// peakMemory is the most that the process has had resident, in bytes.
func (w *process) peakMemory() int {
	w.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.server.PID()))
	check(w.t, err)
	_, figure, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	check(w.t, drop(fmt.Sscan(figure, &kibibytes)))
	return kibibytes << 10
}
