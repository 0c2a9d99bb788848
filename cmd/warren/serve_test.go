package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/warren-mq/warren/hack/toolbox"
)

func TestBadArgumentsAreRefusedWithTheCause(t *testing.T) {
	for arguments, want := range map[string]string{
		"serve":                                               "--data-dir is required",
		"serve --memory-limit 512":                            "from 32 MiB",
		"serve --max-message-size 1GiB":                       "to 512 MiB",
		"serve --disk-reserve plenty":                         "--disk-reserve",
		"serve --log-format xml":                              "text or json",
		"serve --log-level loud":                              "--log-level",
		"recover --data-dir somewhere":                        "--others-are-lost",
		"recover --others-are-lost --data-dir " + t.TempDir(): "no data to recover",
	} {
		command := newRootCommand()
		command.SetArgs(strings.Fields(arguments))
		if err := command.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("warren %s: got %v, want %q", arguments, err, want)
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
