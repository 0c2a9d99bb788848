package durability

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

func TestCheckFindsDamageAndSalvageKeepsTheRest(t *testing.T) {
	t.Parallel()
	dir, salvaged := t.TempDir(), filepath.Join(t.TempDir(), "new")
	p := testbroker.NewProcess(t, "--data-dir", dir)
	warren := func(wantStatus int, want []string, args ...string) {
		t.Helper()
		command := exec.CommandContext(t.Context(), p.Args[0], args...)
		output, _ := command.CombinedOutput()
		lacking := func(text string) bool { return !strings.Contains(string(output), text) }
		if status := command.ProcessState.ExitCode(); status != wantStatus || slices.ContainsFunc(want, lacking) {
			t.Fatalf("warren %v: status %d, want %d with %q:\n%s", args, status, wantStatus, want, output)
		}
	}
	serveArgs := []string{"serve", "--data-dir", dir, "--amqp-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"}
	warren(1, []string{"holds no Warren data"}, "check", "--data-dir", dir)

	// The large messages push the first hundred behind a checkpoint.
	p.Restart(t)
	_, ch := connect(t, p.URL())
	declare(t, ch, "orders", nil)
	declare(t, ch, "bulk", nil)
	publishAll(t, ch, "orders", 1, 100)
	before, err := os.ReadFile(filepath.Join(dir, "checkpoint"))
	check(t, err)
	large := message(0)
	large.Body = make([]byte, 1<<20)
	for range 70 {
		publish(t, ch, "", "bulk", large)
	}
	poll.Until(t, "there is a checkpoint", func() bool {
		now, _ := os.ReadFile(filepath.Join(dir, "checkpoint"))
		return !bytes.Equal(now, before)
	})
	warren(1, []string{"in use by another process"}, "check", "--data-dir", dir)
	warren(1, []string{"in use by another process"}, serveArgs...)
	p.Kill()
	warren(0, []string{"Sound: 170 messages", "No damage."}, "check", "--data-dir", dir)

	logs, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	data, err := os.ReadFile(logs[0])
	check(t, err)
	data[bytes.Index(data, body(7))]++
	check(t, os.WriteFile(logs[0], data, 0o600))
	report := []string{logs[0] + " is damaged at offset", `Lost: message 7 of queue "orders" in virtual host "/"`, "Sound: 169 messages"}
	warren(1, report, "check", "--data-dir", dir)
	warren(0, report, "check", "--data-dir", dir, "--salvage-to", salvaged)
	warren(1, []string{"is not empty"}, "check", "--data-dir", dir, "--salvage-to", salvaged)

	// The damaged folder still starts, and a purge gets its queue going again.
	p.Restart(t)
	waiting, ch := connect(t, p.URL())
	subscribe(t, ch, "orders")
	poll.Until(t, "the damage is logged", func() bool { return strings.Contains(p.Tail(), logs[0]+" is damaged at offset") })
	check(t, waiting.Close())
	_, ch = connect(t, p.URL())
	_, err = ch.QueuePurge("orders", false)
	check(t, err)
	publishAll(t, ch, "orders", 101, 101)
	expect(t, subscribe(t, ch, "orders"), 101)
	p.Kill()
	check(t, os.Remove(logs[0]))
	warren(1, []string{logs[0], "missing", "warren check"}, serveArgs...)

	p.Args = append(p.Args, "--data-dir", salvaged)
	p.Restart(t)
	_, ch = connect(t, p.URL())
	deliveries := subscribe(t, ch, "orders")
	for id := 1; id <= 100; id++ {
		if id != 7 {
			expect(t, deliveries, id)
		}
	}
}
