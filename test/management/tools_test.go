//go:build clients

package management

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// holeMayFail matches the specs of rabbit-hole that need a plugin of RabbitMQ's. Every other must pass.
var holeMayFail = []string{
	"/api/parameters/federation-upstream",
	"/api/federation-links",
	"/parameters/shovel/",
	"GET /shovels/",
	// These two store a federation upstream and a shovel.
	"PUT /api/parameters/{component}/{vhost}/{name}",
	"GET /api/parameters when there are runtime parameters",
}

type holeSpec struct {
	ContainerHierarchyTexts           []string
	LeafNodeText, LeafNodeType, State string
	Failure                           struct {
		Message  string
		Location struct{ LineNumber int }
	}
}

// TestRabbitHolesOwnSuite runs the tests of the library behind Terraform's provider and RabbitMQ's topology operator.
func TestRabbitHolesOwnSuite(t *testing.T) {
	t.Parallel()
	b := start(t)
	// This is what the library's own CI prepares.
	b.do(`PUT users/policymaker {"password": "policymaker", "tags": "policymaker"}`, "PUT permissions/%2F/policymaker "+everything,
		"PUT vhosts/rabbit%2Fhole", `PUT cluster-name {"name": "rabbitmq@localhost"}`)
	dir := copyRabbitHole(t, b.client)
	report := filepath.Join(dir, "report.json")
	suite := exec.CommandContext(t.Context(), "go", "test", "-C", dir, "-vet", "off", "-count", "1", ".", "-ginkgo.seed", "1", "-ginkgo.json-report", report)
	output, _ := suite.CombinedOutput() // Failures are read from the report.
	text, err := os.ReadFile(report)
	if err != nil {
		t.Fatalf("the suite did not run: %v\n%s", err, output)
	}

	states, excused := map[string]int{}, map[string]bool{}
	for _, spec := range decode[[]struct{ SpecReports []holeSpec }](string(text))[0].SpecReports {
		if spec.LeafNodeType != "It" {
			continue
		}
		states[spec.State]++
		name := strings.Join(append(spec.ContainerHierarchyTexts, spec.LeafNodeText), " ")
		i := slices.IndexFunc(holeMayFail, func(part string) bool { return strings.Contains(name, part) })
		switch {
		case spec.State == "passed" || spec.State == "skipped" || spec.State == "pending":
		case i >= 0:
			excused[holeMayFail[i]] = true
		default:
			t.Errorf("%s: %s at line %d: %.600s", name, spec.State, spec.Failure.Location.LineNumber, spec.Failure.Message)
		}
	}
	t.Log(states)
	for _, part := range holeMayFail {
		if !excused[part] {
			t.Errorf("no spec that matches %q fails, so take it off the list", part)
		}
	}
	if states["passed"] < 150 {
		t.Errorf("too few specs ran: %v", states)
	}
}

// copyRabbitHole returns a copy of the library whose tests use a broker's ports, and wait longer on a slow machine.
func copyRabbitHole(t *testing.T, at client) string {
	dir := t.TempDir()
	source := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/michaelklishin/rabbit-hole/v3").Output())
	check(os.CopyFS(dir, os.DirFS(strings.TrimSpace(string(source)))))
	_, port, _ := net.SplitHostPort(at.amqp)
	edit := strings.NewReplacer("127.0.0.1:15672", at.http, "localhost:5672", at.amqp, "(5672)", "("+port+")", "Timeout(5 * time.Second)", "Timeout(30 * time.Second)")
	for _, name := range []string{"rabbithole_test.go", "health_checks_test.go", "rabbithole_suite_test.go"} {
		path := filepath.Join(dir, name)
		check(os.WriteFile(path, []byte(edit.Replace(string(must(os.ReadFile(path))))), 0o600))
	}
	return dir
}

// TestNagios runs Debian's nagios-plugins-rabbitmq. Two of its checks cannot pass: shovels needs that
// plugin, and server a count of Erlang processes. RabbitMQ 4 fails that one too, as it counts no sockets.
func TestNagios(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/q")
	b.put("q", "1", "2", "3")
	channel := b.channel("/")
	check(channel.Qos(1, 0, false))
	<-must(channel.Consume("q", "", false, false, false, false, amqp.Table{}))

	host, port, _ := net.SplitHostPort(b.http)
	for command, want := range map[string]string{
		"aliveness":                      "OK",
		"connections":                    `OK .*connections=1;`,
		"objects":                        `OK .*exchange=6;`, // It counts one too few of everything.
		"overview":                       `OK .*messages=3;.*messages_ready=2;.*messages_unacknowledged=1;`,
		"overview --critical 2,-1,-1":    "CRITICAL",
		"partition":                      "OK",
		"queue --queue q":                `OK .*messages=3;.*consumers=1;`,
		"queue --queue q -w 2,-1,-1,-1":  "WARNING",
		"watermark":                      "OK",
		"aliveness --password not-right": "UNKNOWN - Access refused",
	} {
		words := strings.Fields(command)
		// A check that is not OK says so in its exit status too.
		output, err := exec.Command("check_rabbitmq_"+words[0], append(words[1:], "-H", host, "--port", port)...).CombinedOutput()
		if !regexp.MustCompile(fmt.Sprintf("^RABBITMQ_%s %s", strings.ToUpper(words[0]), want)).Match(output) {
			t.Errorf("%s: %s (%v)", command, output, err)
		}
	}
}
