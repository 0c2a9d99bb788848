//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/warren-mq/warren/plugin/remote"
	"github.com/warren-mq/warren/test/poll"
)

// warren runs the plugin through kubectl, and checks its exit status and what it prints.
func (ns *namespace) warren(command string, status int, texts ...string) {
	ns.t.Helper()
	out, err := ns.try("", append([]string{"warren"}, strings.Fields(command)...)...)
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, out = exit.ExitCode(), err.Error()
	} else {
		must(ns.t, err)
	}
	if got != status {
		ns.t.Fatalf("kubectl warren %s exits with %d, want %d:\n%s", command, got, status, out)
	}
	for _, text := range texts {
		if !strings.Contains(out, text) {
			ns.t.Errorf("kubectl warren %s does not say %q:\n%s", command, text, out)
		}
	}
}

func TestThePluginWorksThroughItsOwnPortForward(t *testing.T) {
	t.Parallel()
	ns := openShop(t)
	ns.warren("publish shop order.created 订单", 0, "Published")
	ns.warren("peek orders", 0, "| 订单")
	ns.warren("status", 0, "main-0", "Leader", "1 ready")
	ns.warren("graph", 0, "order.# ─▶ orders (quorum queue, 1 ready")
	ns.warren("route shop refund", 1, "reaches no queue")
	ns.warren("lint", 0, "No problems")
	if out := mustRun(t, "kubectl-warren", "__complete", "--namespace", ns.name, "peek", "or"); !strings.HasPrefix(out, "orders\n") {
		t.Errorf("a queue's name completes to %q", out)
	}

	ns.apply(`
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: archive}
spec: {brokerRef: {name: main}, source: shop, destination: archive}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: User
metadata: {name: reader}
spec: {brokerRef: {name: main}, tags: [management], permissions: [{read: ^archive$}]}`)
	ns.warren("lint", 1, `Binding/archive: spec.destination: there is no queue "archive"`)
	ns.warren("status main", 1, "NOT READY", "Binding/archive")
	_, err := ns.channel("main").QueueDeclare("archive", true, false, false, false, nil)
	must(t, err)
	ns.warren("lint", 0)
	ns.warren("move orders --to archive", 0, "Moved 1 message")

	ns.awaitReady("users.messaging.warren.dev/reader")
	ns.warren("peek archive --login-secret reader-user", 0, "| 订单")
	ns.warren("peek orders --login-secret reader-user", 2, "403")
	ns.warren("purge archive --yes", 0, "Deleted 1 message")
	ns.warren("status absent", 2, "not found")
	console := ns.openConsole()
	if queues := console.queues(); !strings.Contains(queues, `"orders"`) {
		t.Errorf("the console's API answers %s", queues)
	}

	t.Log("the console's port leads to the next pod")
	ns.replacePod("main-0")
	poll.Within(t, patience, func() error {
		queues, err := console.tryQueues()
		if err == nil && !strings.Contains(queues, `"orders"`) {
			return errors.New(queues)
		}
		return err
	})
	console.interrupt()
}

// console is a running `kubectl warren console`.
type console struct {
	remote.Console
	t   *testing.T
	cmd *exec.Cmd
}

func (ns *namespace) openConsole(flags ...string) *console {
	ns.t.Helper()
	args := append([]string{"warren", "console", "--browser=false", "--show-password", "--output=json", "--namespace", ns.name}, flags...)
	c := &console{t: ns.t, cmd: exec.CommandContext(ns.t.Context(), "kubectl", args...)}
	c.cmd.Stderr = os.Stderr
	out, err := c.cmd.StdoutPipe()
	must(ns.t, err)
	must(ns.t, c.cmd.Start())
	must(ns.t, json.NewDecoder(out).Decode(&c.Console))
	return c
}

// queues is the API's list of the queues that the console's login sees.
func (c *console) queues() string {
	c.t.Helper()
	queues, err := c.tryQueues()
	must(c.t, err)
	return queues
}

func (c *console) tryQueues() (string, error) {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.URL+"api/queues", nil)
	if err != nil {
		return "", err
	}
	request.SetBasicAuth(c.Username, c.Password)
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func (c *console) interrupt() {
	c.t.Helper()
	must(c.t, c.cmd.Process.Signal(os.Interrupt))
	must(c.t, c.cmd.Wait())
}
