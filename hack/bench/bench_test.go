package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/testbroker"
)

func bench(t *testing.T, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	command := runCommand()
	command.SetArgs(append(args, "--duration=200ms", "--repeats=1"))
	command.SetOut(&out)
	command.SetErr(&out)
	if err := command.ExecuteContext(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	return out.String()
}

// Each row checks that its messages arrive. These are one of each way to send or receive.
func TestRowsRunOnWarren(t *testing.T) {
	bench(t, "synced-100q", "fanout", "topic", "latency-synced", "stock", "get", "transactions", "rpc", "size-0", "tls", "backlog", "hot-key", "stream-100", "quiet",
		"--brokers=warren", "--warren", testbroker.Program(t), "--shrink=1000", "--out", filepath.Join(t.TempDir(), "unused.json"))
}

func TestResultsFromAnAddressReachThePage(t *testing.T) {
	docs := t.TempDir()
	saved, page := filepath.Join(docs, "run.json"), filepath.Join(docs, "performance.md")
	bench(t, "transient", "start", "--brokers=staging="+testbroker.Start(t).URL(), "--out", saved)

	original, err := os.ReadFile(toolbox.Root("docs", "performance.md"))
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(page, original, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := writeReport(docs, []string{saved}); err != nil {
		t.Fatal(err)
	}
	written, err := os.ReadFile(page)
	if text := string(written); err != nil || !strings.Contains(text, "| staging |") || !strings.Contains(text, "| transient, auto-ack |") {
		t.Errorf("the page (%v) is:\n%s", err, text)
	}
	for _, file := range []string{saved, page} {
		if text, _ := os.ReadFile(file); bytes.Contains(text, []byte("guest:guest@127")) {
			t.Errorf("%s has the broker's password", file)
		}
	}
}
