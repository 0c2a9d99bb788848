//go:build monitoring

package management

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/poll"
)

type prometheus struct{ client }

type series struct {
	Labels map[string]string `json:"metric"`
}

func (p prometheus) query(query string) []series {
	p.tb.Helper()
	return decode[struct{ Data struct{ Result []series } }](p.do("GET /api/v1/query?query=" + url.QueryEscape(query))).Data.Result
}

// shipped is a PodMonitor or a User in config/prometheus.
type shipped struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Tags                []string
		PodMetricsEndpoints []struct {
			Relabelings, MetricRelabelings json.RawMessage
			BasicAuth                      *struct{ Username, Password struct{ Name, Key string } }
		}
	}
}

func shippedResources(kind string) (found []shipped) {
	for document := range strings.SplitSeq(read("config/prometheus/monitors.yaml")+"---\n"+read("config/prometheus/shared/monitor.yaml"), "---\n") {
		var resource shipped
		check(yaml.Unmarshal([]byte(document), &resource))
		if resource.Kind == kind {
			found = append(found, resource)
		}
	}
	return found
}

// addMonitoringUser creates the shipped User, and returns the Secret that the operator would write for it, by name.
func addMonitoringUser(b *broker) map[string]map[string][]byte {
	user := shippedResources("User")[0]
	b.do(fmt.Sprintf(`PUT /api/users/%s {"password": "watching", "tags": %q}`, user.Metadata.Name, strings.Join(user.Spec.Tags, ",")))
	resource := v1alpha1.User{}
	resource.Name = user.Metadata.Name
	return map[string]map[string][]byte{resource.SecretName(): resource.BindingData(new(v1alpha1.Broker), "watching")}
}

// startPrometheus scrapes a broker and an operator as the PodMonitors say. The targets
// have the labels that discovery and the Prometheus operator would give their pods.
func startPrometheus(t *testing.T, b *broker, operator string) prometheus {
	brokerLabel := "__meta_kubernetes_pod_label_" + strings.NewReplacer(".", "_", "/", "_").Replace(v1alpha1.LabelBroker)
	pod := fmt.Sprintf("{targets: [%q], labels: {namespace: shop, pod: main-0, %s: main}}", b.process.Metrics, brokerLabel)
	targets := map[string]string{
		"warren-brokers": pod, "warren-tenants": pod,
		"warren-operator": fmt.Sprintf("{targets: [%q], labels: {namespace: warren-system, pod: operator}}", operator),
	}
	secrets, respell := addMonitoringUser(b), strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label")
	config := "global: {scrape_interval: 1s}\nscrape_configs:\n"
	for _, monitor := range shippedResources("PodMonitor") {
		name, endpoint := monitor.Metadata.Name, monitor.Spec.PodMetricsEndpoints[0]
		config += fmt.Sprintf("- job_name: podMonitor/%s\n  static_configs: [%s]\n  relabel_configs: %s\n  metric_relabel_configs: %s\n",
			name, targets[name], respell.Replace(string(endpoint.Relabelings)), respell.Replace(string(endpoint.MetricRelabelings)))
		if login := endpoint.BasicAuth; login != nil {
			config += fmt.Sprintf("  basic_auth: {username: %q, password: %q}\n",
				secrets[login.Username.Name][login.Username.Key], secrets[login.Password.Name][login.Password.Key])
		}
	}

	dir, address := t.TempDir(), daemon.Loopback(daemon.FreePort())
	file := filepath.Join(dir, "prometheus.yaml")
	check(os.WriteFile(file, []byte(config), 0o600))
	server := daemon.Daemon{
		Args: []string{toolbox.Path(t, "prometheus"), "--config.file", file, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address},
		Log:  filepath.Join(dir, "log"),
	}
	check(server.Start())
	t.Cleanup(server.Kill)
	check(server.Await(t.Context(), func() error { return daemon.Listening(address) }))
	p := prometheus{client{tb: t, http: address}}
	poll.Until(t, "Prometheus is ready", func() bool {
		status, _ := p.send("GET /-/ready")
		return status == http.StatusOK
	})
	return p
}
