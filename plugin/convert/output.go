package convert

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// YAML is a document for each object.
func (r *Result) YAML() (string, error) {
	documents := make([]string, len(r.Objects))
	for i, object := range r.Objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return "", err
		}
		documents[i] = string(document)
	}
	return strings.Join(documents, "---\n"), nil
}

// List is objects as kubectl takes them in JSON.
type List struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Items      []runtime.Object `json:"items"`
}

// List returns the objects as one.
func (r *Result) List() List { return List{"v1", "List", append([]runtime.Object{}, r.Objects...)} }
