package docs

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/warren-mq/warren/hack/localkube"
)

// foreignGroups belong to other projects, whose schemas are not here. Their manifests need only be YAML.
var foreignGroups = []string{
	"argoproj.io", "cert-manager.io", "keda.sh", "kustomize.config.k8s.io", "kustomize.toolkit.fluxcd.io",
	"helm.toolkit.fluxcd.io", "monitoring.coreos.com", "rabbitmq.com", "servicebinding.io",
}

var brokerRef = map[string]any{"name": "main"}

// requiredFields completes an excerpt, which shows only the part of a spec that its page is about.
var requiredFields = map[string]map[string]any{
	"Broker":      {},
	"Binding":     {"brokerRef": brokerRef, "source": "a", "destination": "b"},
	"Exchange":    {"brokerRef": brokerRef},
	"Shovel":      {"brokerRef": brokerRef},
	"Policy":      {"brokerRef": brokerRef},
	"Queue":       {"brokerRef": brokerRef},
	"User":        {"brokerRef": brokerRef},
	"VirtualHost": {"brokerRef": brokerRef},
}

func TestTheAPIServerAcceptsEveryManifest(t *testing.T) {
	log.SetLogger(logr.Discard())
	cluster, err := localkube.Start(localkube.Options{APIOnly: true})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Stop()) })
	api, err := client.New(cluster.Config, client.Options{})
	must(t, err)
	create := func(object *unstructured.Unstructured) error {
		object.SetNamespace("default")
		return api.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict"))
	}
	if create(completed("Queue", map[string]any{"misspelt": true})) == nil {
		t.Fatal("the API server accepts an unknown field")
	}

	checked := 0
	for _, b := range slices.Concat(blocks(t, "yaml"), heredocs(t)) {
		for _, object := range decode(t, b) {
			spec, hasSpec := object.Object["spec"].(map[string]any)
			switch {
			case slices.Contains(foreignGroups, object.GroupVersionKind().Group):
				continue
			case object.GetAPIVersion() != "":
				err = create(object)
			case hasSpec:
				err = anyKindAccepts(create, object.GetKind(), spec)
			default:
				continue // Helm values, a status or the like
			}
			checked++
			if err != nil {
				t.Errorf("%s: %v", b.place, err)
			}
		}
	}
	if checked == 0 {
		t.Error("found no manifest")
	}
}

func anyKindAccepts(create func(*unstructured.Unstructured) error, named string, spec map[string]any) error {
	refusals := errors.New("no kind of Warren's accepts this excerpt; another project's needs its apiVersion")
	for kind := range requiredFields {
		if named != "" && named != kind {
			continue
		}
		err := create(completed(kind, spec))
		if err == nil {
			return nil
		}
		refusals = fmt.Errorf("%w\n%w", refusals, err)
	}
	return refusals
}

func completed(kind string, excerpt map[string]any) *unstructured.Unstructured {
	spec := maps.Clone(requiredFields[kind])
	maps.Copy(spec, excerpt)
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "messaging.warren.dev/v1alpha1", "kind": kind, "metadata": map[string]any{"name": "excerpt"}, "spec": spec,
	}}
}

// heredocs returns the manifests that commands give to kubectl.
func heredocs(t *testing.T) []block {
	heredoc := regexp.MustCompile(`(?ms)kubectl [^\n]*<<-? ?'?EOF'?\n(.*?)^EOF$`)
	var all []block
	for _, b := range blocks(t, shells...) {
		for _, match := range heredoc.FindAllStringSubmatch(b.text, -1) {
			all = append(all, block{b.place, "yaml", match[1]})
		}
	}
	return all
}

func decode(t *testing.T, b block) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(b.text)); ; {
		var document any
		if err := decoder.Decode(&document); err != nil {
			if !errors.Is(err, io.EOF) {
				t.Errorf("%s: %v", b.place, err)
			}
			return objects
		}
		if fields, ok := document.(map[string]any); ok {
			objects = append(objects, &unstructured.Unstructured{Object: fields})
		}
	}
}
