//go:build monitoring

package management

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/warren-mq/warren/hack/localkube"
	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/daemon"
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

type rule struct {
	Alert  string `json:"alert,omitempty"`
	Record string `json:"record,omitempty"`
	Expr   string `json:"expr"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

func alerts() []rule {
	var resource struct{ Spec ruleFile }
	check(yaml.Unmarshal([]byte(read("config/prometheus/rules.yaml")), &resource))
	return resource.Spec.Groups[0].Rules
}

// panels are the dashboard's queries, as rules so that promtool can parse them.
func panels() (rules []rule) {
	for _, panel := range decode[struct{ Panels []struct{ Targets []rule } }](read("config/grafana/warren.json")).Panels {
		for _, target := range panel.Targets {
			rules = append(rules, rule{Record: "panel", Expr: strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	return rules
}

func TestPromtoolAcceptsRulesAndDashboard(t *testing.T) {
	dir := t.TempDir()
	var resource struct{ Spec any }
	check(yaml.Unmarshal([]byte(read("config/prometheus/rules.yaml")), &resource))
	for name, content := range map[string][]byte{
		"rules.yaml":  must(yaml.Marshal(resource.Spec)),
		"panels.yaml": must(yaml.Marshal(ruleFile{[]ruleGroup{{"panels", panels()}}})),
		"alerts.yaml": []byte(read("test/management/testdata/alerts.yaml")),
	} {
		check(os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	promtool(t, dir, "", "check", "rules", "--lint=none", "rules.yaml", "panels.yaml")
	promtool(t, dir, "", "test", "rules", "alerts.yaml")
	for _, alert := range alerts() {
		contains(t, read("test/management/testdata/alerts.yaml"), alert.Alert)
		contains(t, read("docs/monitoring.md"), "`"+alert.Alert+"`")
	}
}

// startOperator runs the real operator against a real API server, and returns a way to scrape it.
func startOperator(t *testing.T) (scrape func() string) {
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
	return func() string { return client{tb: t, http: address}.do(http.MethodGet + " /metrics") }
}

func TestEverySeriesThatIsNamedExists(t *testing.T) {
	b := start(t)
	must(b.channel("/").QueueDeclare(oddName, true, false, false, false, nil))
	fromBroker, scrapeOperator := b.scrape(), startOperator(t)
	eventually(t, "the operator to work", func() bool { return strings.Contains(scrapeOperator(), "\nworkqueue_depth{") })
	promtool(t, "", fromBroker, "check", "metrics")
	promtool(t, "", scrapeOperator(), "check", "metrics")

	served := map[string]bool{}
	for _, match := range regexp.MustCompile(`(?m)^\w+`).FindAllString(fromBroker+scrapeOperator(), -1) {
		served[match] = true
	}
	// Without strings, label lists and functions, the words with an underscore are series.
	notSeries, word := regexp.MustCompile(`\{[^}]*\}|by \([^)]*\)|\w+\(`), regexp.MustCompile(`\w+_\w+`)
	for _, r := range slices.Concat(alerts(), panels()) {
		for _, name := range word.FindAllString(notSeries.ReplaceAllString(r.Expr, " "), -1) {
			if !served[name] {
				t.Errorf("nothing serves %s, of %s", name, r.Expr)
			}
		}
	}
	for name := range served {
		if own, ok := strings.CutPrefix(name, "warren_"); ok && strings.Contains(fromBroker, name) {
			contains(t, read("docs/monitoring.md"), "`"+own)
		}
	}
}
