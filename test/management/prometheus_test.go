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

// startPrometheus scrapes a broker and an operator through the PodMonitors' relabelings. The
// targets have the labels that discovery and the Prometheus operator would give their pods.
func startPrometheus(t *testing.T, broker, operator string) prometheus {
	brokerLabel := "__meta_kubernetes_pod_label_" + strings.NewReplacer(".", "_", "/", "_").Replace(v1alpha1.LabelBroker)
	targets := map[string]string{
		"warren-brokers":  fmt.Sprintf("{targets: [%q], labels: {namespace: shop, pod: main-0, %s: main}}", broker, brokerLabel),
		"warren-operator": fmt.Sprintf("{targets: [%q], labels: {namespace: warren-system, pod: operator}}", operator),
	}
	config := "global: {scrape_interval: 1s}\nscrape_configs:\n"
	for document := range strings.SplitSeq(read("config/prometheus/monitors.yaml"), "---\n") {
		var monitor struct {
			Metadata struct{ Name string }
			Spec     struct {
				PodMetricsEndpoints []struct{ Relabelings json.RawMessage }
			}
		}
		check(yaml.Unmarshal([]byte(document), &monitor))
		relabelings := strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label").
			Replace(string(monitor.Spec.PodMetricsEndpoints[0].Relabelings))
		name := monitor.Metadata.Name
		config += fmt.Sprintf("- {job_name: podMonitor/%s, static_configs: [%s], relabel_configs: %s}\n", name, targets[name], relabelings)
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
