//go:build docs

package docs

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warren-mq/warren/hack/toolbox"
)

// Every command must succeed. In a console block it must also print what follows it, where … is any text.
func TestTheTutorialRunsAsWritten(t *testing.T) {
	exports := startDev(t)
	ran := 0
	run := func(place, script string) string {
		ran++
		shell := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", exports+"\n"+script)
		shell.Dir, shell.Env = toolbox.Root(), append(os.Environ(), "KUBECACHEDIR="+t.TempDir())
		out, err := shell.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %s: %v\n%s", place, script, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	for _, b := range blocks(t, "sh", "console") {
		if !strings.HasPrefix(b.place, "docs/tutorial.md:") {
			continue
		}
		if b.language == "sh" {
			run(b.place, b.text)
			continue
		}
		for _, step := range strings.Split("\n"+b.text, "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), "…", ".*")
			if got := run(b.place, command); !regexp.MustCompile("(?s)^" + pattern + "$").MatchString(got) {
				t.Errorf("%s: %s prints\n%s\nand not\n%s", b.place, command, got, shown)
			}
		}
	}
	if ran == 0 {
		t.Error("found no command")
	}
}

// startDev runs `make dev` until the test ends, and returns the line that it asks its user to paste.
func startDev(t *testing.T) string {
	ctx, stop := context.WithTimeout(context.Background(), 8*time.Minute)
	dev := exec.CommandContext(ctx, "make", "dev")
	dev.Dir, dev.Stderr, dev.WaitDelay = toolbox.Root(), os.Stderr, time.Minute
	dev.Cancel = func() error { return dev.Process.Signal(syscall.SIGTERM) }
	out, err := dev.StdoutPipe()
	must(t, err)
	must(t, dev.Start())
	t.Cleanup(func() {
		stop()
		_ = dev.Wait() // It reports the signal.
	})
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "export ") {
			return line
		}
	}
	t.Fatal("make dev printed no export line")
	return ""
}
