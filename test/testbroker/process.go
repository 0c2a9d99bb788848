package testbroker

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/daemon"
)

// patience is generous, as tests share a slow machine.
const patience = time.Minute

// build leaves the program in the checkout, where Go relinks it only when it is
// out of date. A lock keeps the test binaries of other packages from doing so at once.
var build = sync.OnceValues(func() (string, error) {
	dir := toolbox.Root("bin", "test")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	return toolbox.Build(dir, "warren")
})

// Program builds cmd/warren, once, and returns its path.
func Program(tb testing.TB) string {
	tb.Helper()
	program, err := build()
	if err != nil {
		tb.Fatal(err)
	}
	return program
}

// Process is a real `warren serve`. Its ports and folder outlast a restart.
type Process struct {
	Endpoints
	daemon.Daemon
	DataDir string
}

func freeEndpoints() Endpoints {
	free := func() string { return daemon.Loopback(daemon.FreePort()) }
	return Endpoints{AMQP: free(), HTTP: free(), Metrics: free()}
}

// NewProcess prepares a process with further flags. It is killed when the test ends.
func NewProcess(tb testing.TB, flags ...string) *Process {
	tb.Helper()
	dir := tb.TempDir()
	p := &Process{Endpoints: freeEndpoints(), DataDir: filepath.Join(dir, "data")}
	p.Log = filepath.Join(dir, "log")
	p.Args = append([]string{
		Program(tb), "serve", "--data-dir", p.DataDir,
		"--amqp-listen", p.AMQP, "--http-listen", p.HTTP, "--metrics-listen", p.Metrics,
	}, flags...)
	tb.Cleanup(func() {
		p.Kill()
		if tb.Failed() {
			tb.Logf("the log of %s ends:\n%s", p.AMQP, p.Tail())
		}
	})
	return p
}

// StartProcess starts a process with further flags, and waits until it is ready.
func StartProcess(tb testing.TB, flags ...string) *Process {
	tb.Helper()
	p := NewProcess(tb, flags...)
	p.Restart(tb)
	return p
}

// Restart kills the process if it is running, starts it, and waits until it is ready.
func (p *Process) Restart(tb testing.TB) {
	tb.Helper()
	p.Kill()
	if err := p.Start(); err != nil {
		tb.Fatal(err)
	}
	p.AwaitReady(tb)
}

// AwaitReady waits until the readiness endpoint answers 200.
func (p *Process) AwaitReady(tb testing.TB) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	if err := p.Await(ctx, p.CheckReady); err != nil {
		tb.Fatal(err)
	}
}

// Terminate sends SIGTERM and waits for the process to end.
func (p *Process) Terminate(tb testing.TB) {
	tb.Helper()
	if err := syscall.Kill(p.PID(), syscall.SIGTERM); err != nil {
		tb.Fatal(err)
	}
	for deadline := time.Now().Add(patience); p.Running(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatal("the process does not stop")
		}
	}
}

// CheckReady asks the readiness endpoint.
func (e Endpoints) CheckReady() error {
	client := http.Client{Timeout: time.Second}
	response, err := client.Get("http://" + e.Metrics + control.ReadyPath)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if reason, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("not ready: %s", reason)
	}
	return nil
}
