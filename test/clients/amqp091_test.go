//go:build clients

package clients

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/rabbitmq"
	"github.com/warren-mq/warren/test/testbroker"
)

// TestAmqp091GoSuite runs the library's own tests that need a broker. Any that does not
// pass on Warren must fare the same on RabbitMQ.
func TestAmqp091GoSuite(t *testing.T) {
	dir := copyAmqp091Go(t)
	names := append(ungate(t, filepath.Join(dir, "integration_test.go"), 2), ungate(t, filepath.Join(dir, "connection_test.go"), 0)...)

	subject := runSuite(t, dir, names, testbroker.StartProcess(t).URL())
	others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return subject[name].verdict == "pass" })
	passed := len(names) - len(others)
	if t.Logf("%d of %d tests pass on Warren", passed, len(names)); passed < 75 {
		t.Error("that is too few")
	}
	if len(others) == 0 {
		return
	}
	reference := runSuite(t, dir, others, rabbitmq.StartForTest(t, rabbitmq.Options{}).URL())
	for _, name := range others {
		if got, want := subject[name], reference[name]; got.verdict != want.verdict {
			t.Errorf("%s: %q on Warren, %q on RabbitMQ\n%s", name, got.verdict, want.verdict, got.output)
		} else {
			t.Logf("%s: %s on both\n%s", name, got.verdict, got.output)
		}
	}
}

// copyAmqp091Go returns a copy of the library that may be edited.
func copyAmqp091Go(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	source := strings.TrimSpace(mustRun(t, nil, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/rabbitmq/amqp091-go"))
	if err := os.CopyFS(dir, os.DirFS(source)); err != nil {
		t.Fatal(err)
	}
	return dir
}

var testFunction = regexp.MustCompile(`(?m)^func (Test\w+)\(\w+ \*testing\.T\)`)

// fatalTimeout is a wait that fails its test when it runs out. Many are of 200 ms, which one slow fsync can take.
var fatalTimeout = regexp.MustCompile(`case <-time\.After\(.*\):(\s*(?:t\.Fatal|t\.Error|panic))`)

// ungate lists a file's tests, and opens the gates at which some of them would
// pass without doing anything unless the broker calls itself RabbitMQ. It also lengthens their timeouts.
func ungate(t *testing.T, path string, gates int) (names []string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	const gate = `== "RabbitMQ"`
	opened := strings.ReplaceAll(string(data), gate, `!= ""`)
	if strings.Count(string(data), gate) != gates || strings.Contains(opened, `"RabbitMQ"`) {
		t.Fatalf("%s no longer looks at the product name in just the %d known ways", path, gates)
	}
	opened = fatalTimeout.ReplaceAllString(opened, "case <-time.After(time.Minute):$1")
	if err := os.WriteFile(path, []byte(opened), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, match := range testFunction.FindAllStringSubmatch(opened, -1) {
		names = append(names, match[1])
	}
	return names
}

type result struct{ verdict, output string }

func runSuite(t *testing.T, dir string, names []string, url string) map[string]result {
	t.Helper()
	// Failures are read from the events.
	events, stderr, _ := run(t, []string{"AMQP_URL=" + url},
		"go", "test", "-C", dir, "-tags", "integration", "-vet", "off", "-count", "1", "-json", "-run", "^("+strings.Join(names, "|")+")$", ".")
	results := map[string]result{}
	for line := range strings.Lines(events) {
		var event struct{ Action, Test, Output string }
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatal(err)
		}
		test, _, isSubtest := strings.Cut(event.Test, "/")
		r := results[test]
		if r.output += event.Output; !isSubtest && slices.Contains([]string{"pass", "fail", "skip"}, event.Action) {
			r.verdict = event.Action
		}
		results[test] = r
	}
	if len(results) <= 1 {
		t.Fatalf("the suite did not run:\n%s%s", results[""].output, stderr)
	}
	return results
}
