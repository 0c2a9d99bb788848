//go:build monitoring

package management

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"sigs.k8s.io/yaml"

	"github.com/warren-mq/warren/hack/localkube"
	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/poll"
)

func read(path ...string) string { return string(must(os.ReadFile(toolbox.Root(path...)))) }

func promtool(t *testing.T, dir, input string, args ...string) {
	t.Helper()
	command := exec.Command(toolbox.Path(t, "promtool"), args...)
	command.Dir, command.Stdin = dir, strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, output)
	}
}

type alert struct {
	Alert, Expr string
	Annotations struct{ Summary, Description string }
}

func alerts() []alert {
	var resource struct {
		Spec struct{ Groups []struct{ Rules []alert } }
	}
	check(yaml.Unmarshal([]byte(read("config/prometheus/rules.yaml")), &resource))
	return resource.Spec.Groups[0].Rules
}

func TestPromtoolAcceptsTheRules(t *testing.T) {
	dir := t.TempDir()
	var resource struct{ Spec any }
	check(yaml.Unmarshal([]byte(read("config/prometheus/rules.yaml")), &resource))
	for name, content := range map[string][]byte{
		"rules.yaml":  must(yaml.Marshal(resource.Spec)),
		"alerts.yaml": []byte(read("test/management/testdata/alerts.yaml")),
	} {
		check(os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	promtool(t, dir, "", "check", "rules", "--lint=none", "rules.yaml")
	promtool(t, dir, "", "test", "rules", "alerts.yaml")
	for _, alert := range alerts() {
		contains(t, read("test/management/testdata/alerts.yaml"), alert.Alert)
		contains(t, read("docs/monitoring.md"), "`"+alert.Alert+"`")
	}
}

// startOperator runs the real operator against a real API server, and returns the address of its metrics.
func startOperator(t *testing.T) string {
	cluster := must(localkube.Start(localkube.Options{APIOnly: true}))
	t.Cleanup(func() { check(cluster.Stop()) })
	dir, address := t.TempDir(), daemon.Loopback(daemon.FreePort())
	operator := daemon.Daemon{
		Args: []string{must(toolbox.Build(dir, "warren-operator")), "--broker-image=warren", "--health-probe-bind-address=0", "--metrics-bind-address=" + address},
		Env:  []string{"KUBECONFIG=" + cluster.Kubeconfig}, Log: filepath.Join(dir, "log"),
	}
	check(operator.Start())
	t.Cleanup(operator.Kill)
	check(operator.Await(t.Context(), func() error { return daemon.Listening(address) }))
	// A controller has a work queue's series once it has had work.
	if output, err := cluster.Kubectl(t.Context(), "apply", "-f", toolbox.Root("test/management/testdata/broker.yaml")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return address
}

// The broker is a shared one, so every series that names a queue comes through the shipped login.
func TestSeriesInARealPrometheus(t *testing.T) {
	b, operator := start(t, "--private-metrics"), startOperator(t)
	// Each message expires at once, so that the panel of dead ones has something to show.
	ch := b.channel("/")
	must(ch.QueueDeclare(oddName, true, false, false, false, amqp.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "growing"}))
	// The alerts ask for these states, and for a stream.
	b.do(`PUT queues/%2F/growing {"durable": true}`, `PUT queues/%2F/retrying {"durable": true}`,
		`PUT queues/%2F/stream {"durable": true, "arguments": {"x-queue-type": "stream"}}`)
	b.put("retrying", "body")
	retries := must(ch.Consume("retrying", "", false, false, false, false, nil))
	b.do(`PUT /api/vhost-limits/%2F/max-queues {"value": 10}`)
	p := startPrometheus(t, b, operator)
	await := func(query string) (found []series) {
		t.Helper()
		poll.Until(t, "there is a result of "+query, func() bool {
			b.put(oddName, "body")
			check((<-retries).Nack(false, true))
			found = p.query(query)
			return len(found) > 0
		})
		return found
	}

	checkDashboard(t, await)
	for _, a := range alerts() {
		// A healthy broker sets off no alert, so this looks at what each is made from.
		p.query(a.Expr)
		for _, selector := range selectors(a.Expr) {
			requireLabels(t, a.Alert, await(selector), labelsIn(a.Expr+a.Annotations.Summary+a.Annotations.Description))
		}
	}

	// This cluster runs no pods.
	await(`warren_resource_ready{kind="Broker", reason="Starting"} == 0`)
	equal(t, len(await("warren_queues")), 1)
	equal(t, len(await("warren_queue_consumers")), 4)
	equal(t, len(p.query(`{job="warren", vhost!=""} or {job="warren", name!=""}`)), 0)
	// WarrenQueuesUnmonitored relies on this to tell that series are withheld.
	await(`warren_queues{job="warren"} > warren_queues_unreported`)
	if _, err := b.as("warren-prometheus", "watching").dial("/"); err == nil {
		t.Error("Prometheus's login can open a virtual host")
	}

	fromBroker := b.do("GET /metrics")
	promtool(t, "", fromBroker, "check", "metrics")
	promtool(t, "", client{tb: t, http: operator}.do("GET /metrics"), "check", "metrics")
	for _, match := range regexp.MustCompile(`(?m)^# TYPE warren_(\w+)`).FindAllStringSubmatch(fromBroker, -1) {
		contains(t, read("docs/monitoring.md"), "`"+match[1])
	}
}

// checkDashboard fills in the variables and asks the panels' queries, as Grafana would.
func checkDashboard(t *testing.T, await func(query string) []series) {
	dashboard := decode[struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Title, Type string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}](read("config/grafana/warren.json"))

	variables := map[string]string{"__rate_interval": "5m"}
	expand := func(query string) string {
		return os.Expand(query, func(name string) string { return variables[name] })
	}
	for _, v := range dashboard.Templating.List {
		if v.Type == "query" {
			parts := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(expand(v.Query))
			found := await(parts[1])
			requireLabels(t, "the variable "+v.Name, found, parts[2:])
			variables[v.Name] = found[0].Labels[parts[2]]
		}
	}
	for _, panel := range dashboard.Panels {
		equal(t, len(panel.Targets) == 0, panel.Type == "row")
		for _, target := range panel.Targets {
			requireLabels(t, "the panel "+panel.Title, await(expand(target.Expr)), labelsIn(target.Expr+target.LegendFormat))
		}
	}
}

// selectors are the series that a query names. A function's name has a parenthesis after it.
func selectors(query string) (found []string) {
	query = regexp.MustCompile(`by \([^)]+\)`).ReplaceAllString(query, "")
	for _, match := range regexp.MustCompile(`(\b(?:up|\w+_\w+)\b(?:\{[^}]*\})?)(\(?)`).FindAllStringSubmatch(query, -1) {
		if match[2] == "" {
			found = append(found, match[1])
		}
	}
	return found
}

// labelsIn finds the labels that a query groups by, and that an alert's text or a legend shows.
func labelsIn(text string) (labels []string) {
	for _, match := range regexp.MustCompile(`by \(([^)]+)\)|\$labels\.(\w+)|\{\{(\w+)\}\}`).FindAllStringSubmatch(text, -1) {
		labels = append(labels, strings.Split(strings.Join(match[1:], ""), ", ")...)
	}
	return labels
}

func requireLabels(t *testing.T, user string, found []series, labels []string) {
	t.Helper()
	for _, s := range found {
		for _, label := range labels {
			if s.Labels[label] == "" {
				t.Errorf("%s needs the label %s, which %v lacks", user, label, s.Labels)
			}
		}
	}
}
