package management

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/hack/toolbox"
)

// fill gives each of the queue "deep", the grouped queue "grouped" and the stream "events" that many messages of 256 bytes.
func (b *broker) fill(messages int) {
	channel := b.channel("/")
	for name, arguments := range map[string]amqp.Table{"deep": nil, "grouped": {"x-group-by": "header:key"}, "events": {"x-queue-type": "stream"}} {
		must(channel.QueueDeclare(name, true, false, false, false, arguments))
		check(channel.QueueBind(name, "", "amq.fanout", false, nil))
	}
	for i := range messages {
		check(channel.Publish("amq.fanout", "", false, false, amqp.Publishing{
			DeliveryMode: amqp.Persistent, MessageId: strconv.Itoa(i), Headers: amqp.Table{"key": strconv.Itoa(i % (messages / 100))}, Body: make([]byte, 256),
		}))
	}
	check(channel.Publish("amq.direct", "nowhere", false, false, amqp.Publishing{}))
	check(channel.Close())
}

// BenchmarkFeatures times requests and commands under the default memory limit, at a usual size and at ten times that.
func BenchmarkFeatures(b *testing.B) {
	plugin := must(toolbox.Build(b.TempDir(), "kubectl-warren"))
	for _, queues := range []int{2000, 20_000} {
		b.Run(fmt.Sprint(queues, "-queues"), func(b *testing.B) { benchmarkFeatures(b, plugin, queues, 50*queues) })
	}
}

func benchmarkFeatures(b *testing.B, plugin string, queues, messages int) {
	broker, dir := start(b, "--memory-limit", "512MiB"), b.TempDir()
	broker.addQueues(queues)
	broker.fill(messages)
	definitions, manifests := filepath.Join(dir, "definitions.json"), filepath.Join(dir, "manifests.yaml")
	check(os.WriteFile(definitions, []byte(broker.do("GET definitions")), 0o600))
	run := func(b *testing.B, line string) []byte {
		command := exec.Command(plugin, strings.Fields(line)...)
		command.Env = append(os.Environ(), "WARREN_URI=amqp://guest:guest@"+broker.amqp)
		output, err := command.Output()
		if failed, ok := err.(*exec.ExitError); ok && failed.ExitCode() != 1 { //nolint:errorlint // Output does not wrap it
			b.Fatalf("%s: %v: %s", line, err, failed.Stderr)
		}
		return output
	}
	check(os.WriteFile(manifests, run(b, "import -f "+definitions), 0o600))

	// A # is replaced by a number that differs each time.
	for _, step := range [][2]string{
		{"http-policy", `PUT policies/%2F/all {"pattern": "^q", "definition": {"max-length": 100#}}`},
		{"http-limit", `PUT vhost-limits/%2F/max-connections {"value": 100#}`},
		{"http-export", "GET definitions"},
		{"http-import", "POST definitions " + string(must(os.ReadFile(definitions)))},
		{"http-groups", "GET queues/%2F/grouped/groups"},
		{"http-position", `PUT queues/%2F/events/positions/billing {"offset": "1#s"}`},
		{"http-diagnose", `POST calls/diagnose {"limit": 10}`},
		{"http-metrics", "GET /metrics"},
		{"kubectl-status", "status"},
		{"kubectl-find", "find deep --id " + strconv.Itoa(messages-1)},
		{"kubectl-groups", "groups grouped"},
		{"kubectl-position", "position events"},
		{"kubectl-unroutable", "unroutable amq.direct"},
		{"kubectl-lint", "lint"},
		{"kubectl-import", "import -f " + definitions},
		{"kubectl-lint-files", "lint -f " + manifests},
	} {
		b.Run(step[0], func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if line := strings.Replace(step[1], "#", strconv.Itoa(i), 1); strings.HasPrefix(step[0], "http") {
					broker.do(line)
				} else {
					run(b, line)
				}
			}
		})
	}
}
