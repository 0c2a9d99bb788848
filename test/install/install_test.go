// Package install checks the kustomize bases and the Helm chart without a cluster.
package install

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/warren-mq/warren/hack/toolbox"
)

// manifests holds objects by "kind namespace/name".
type manifests map[string]*unstructured.Unstructured

func render(t *testing.T, tool string, args ...string) manifests {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), toolbox.Path(t, tool), args...)
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", tool, err, &complaint)
	}
	objects := manifests{}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(out)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		if object.Object != nil {
			objects[object.GetKind()+" "+object.GetNamespace()+"/"+object.GetName()] = object
		}
	}
}

func kustomize(t *testing.T, base string) manifests {
	t.Helper()
	return render(t, "kustomize", "build", toolbox.Root("config", base))
}

func helm(t *testing.T, namespace string, flags ...string) manifests {
	t.Helper()
	args := []string{"template", "warren", toolbox.Root("config", "chart"), "--kube-version=1.30.0", "--namespace", namespace, "--set=image=warren"}
	return render(t, "helm", append(args, flags...)...)
}

func TestTheChartInstallsWhatKustomizeDoes(t *testing.T) {
	for base, flags := range map[string][]string{"default": nil, "namespaced": {"--set=namespaces={default}"}} {
		want, got := kustomize(t, base), helm(t, "warren-system", flags...)
		delete(want, "Namespace /warren-system") // Helm makes the release's namespace itself.
		for key, object := range got {
			if object.GetKind() == "CustomResourceDefinition" {
				if object.GetAnnotations()["helm.sh/resource-policy"] != "keep" {
					t.Errorf("%s would go with an uninstall", key)
				}
				object.SetAnnotations(want[key].GetAnnotations())
			}
		}
		if !equality.Semantic.DeepEqual(want, got) {
			t.Errorf("config/%s and the chart differ (has `make generate` run?):\n%s", base, diff.Diff(want, got))
		}
	}
}

func TestTheChartTakesItsValues(t *testing.T) {
	// A namespace may be named like a number.
	got := helm(t, "123", "--set=namespaces={a,b},installCRDs=false,replicas=2,brokerImage=other,resources.limits.memory=1Gi,podLabels.team=mq,nodeSelector.pool=system")
	keys := strings.Join(slices.Sorted(maps.Keys(got)), "\n")
	if got["RoleBinding a/warren-operator"] == nil || got["RoleBinding b/warren-operator"] == nil || got["ServiceAccount 123/warren-operator"] == nil ||
		got["ClusterRoleBinding /warren-operator"] != nil || strings.Contains(keys, "CustomResourceDefinition") || strings.Contains(keys, "warren-system") {
		t.Fatalf("the chart made:\n%s", keys)
	}
	deployment, err := got["Deployment 123/warren-operator"].MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`"--namespaces=a,b"`, `"--broker-image=other"`, `"replicas":2`, `"limits":{"memory":"1Gi"}`, `"cpu":"50m"`, `"team":"mq"`, `"pool":"system"`,
	} {
		if !bytes.Contains(deployment, []byte(want)) {
			t.Errorf("no %s in %s", want, deployment)
		}
	}
}

// Client-side apply copies an object into an annotation, and those may total 256 KiB.
func TestEveryCRDLeavesRoomForClientSideApply(t *testing.T) {
	crds := kustomize(t, "crd")
	if len(crds) != 8 {
		t.Errorf("the CRDs are %v", slices.Sorted(maps.Keys(crds)))
	}
	for key, crd := range crds {
		if encoded, err := crd.MarshalJSON(); err != nil || len(encoded) > 128<<10 {
			t.Errorf("%s has %d bytes (%v)", key, len(encoded), err)
		}
	}
}
