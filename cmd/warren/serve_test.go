package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/warren-mq/warren/hack/toolbox"
)

func TestBadArgumentsAreRefusedWithTheCause(t *testing.T) {
	for arguments, want := range map[string]string{
		"serve":                                        "--data-dir is required",
		"serve --memory-limit 512":                     "from 32 MiB",
		"serve --max-message-size 1GiB":                "to 512 MiB",
		"serve --disk-reserve plenty":                  "--disk-reserve",
		"serve --data-dir d --default-queue-type tree": "classic, quorum or stream",
		"serve --data-dir d --max-feature-level 3":     "at most 2",
		"serve --data-dir d --queue-metrics 10001":     "1 to 10000",
		"serve --log-format xml":                       "text or json",
		"serve --log-level loud":                       "--log-level",
		"recover --data-dir somewhere":                 "--others-are-lost",
		"serve somewhere":                              "warren serve --data-dir DIR",
		"check --data-dir nowhere":                     "open nowhere: no such file",
	} {
		command := newRootCommand()
		command.SetArgs(strings.Fields(arguments))
		// A broker that starts after all must not run for ever.
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		err := command.ExecuteContext(ctx)
		cancel()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("warren %s: got %v, want %q", arguments, err, want)
		}
	}
}

func TestAFolderWithNoStoreIsLeftAsItIs(t *testing.T) {
	empty, foreign := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(foreign, "checkpoint"), []byte("the checkpoint of another program"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, arguments := range []string{
		"recover --others-are-lost --data-dir " + empty,
		"check --salvage-to " + filepath.Join(empty, "new") + " --data-dir " + empty,
		"recover --others-are-lost --data-dir " + foreign,
		"check --data-dir " + foreign,
		"serve --amqp-listen= --http-listen= --data-dir " + foreign,
	} {
		command := newRootCommand()
		command.SetArgs(strings.Fields(arguments))
		if err := command.Execute(); err == nil || !strings.Contains(err.Error(), "holds no Warren data") {
			t.Errorf("warren %s: got %v", arguments, err)
		}
	}
	for folder, want := range map[string]int{empty: 0, foreign: 1} {
		if files, _ := os.ReadDir(folder); len(files) != want {
			t.Errorf("a folder of %d files now has %v", want, files)
		}
	}
}

func TestEveryFlagIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile(toolbox.Root("docs", "serve.md"))
	if err != nil {
		t.Fatal(err)
	}
	newServeCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		if !strings.Contains(string(manual), "`--"+flag.Name+"`") {
			t.Errorf("docs/serve.md lacks --%s", flag.Name)
		}
	})
}

func TestFlagsAreReadFromTheEnvironmentUnlessGiven(t *testing.T) {
	t.Setenv("WARREN_LOG_FORMAT", "xml")
	t.Setenv("WARREN_MEMORY_LIMIT", "plenty")
	for arguments, want := range map[string]string{
		"serve":                     "WARREN_MEMORY_LIMIT: ",
		"serve --memory-limit 1GiB": `text or json, not "xml"`,
	} {
		command := newRootCommand()
		command.SetArgs(strings.Fields(arguments))
		if err := command.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("warren %s: got %v, want %q", arguments, err, want)
		}
	}
}
