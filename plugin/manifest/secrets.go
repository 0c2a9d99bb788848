package manifest

import (
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Secrets are the Secrets among some documents.
type Secrets map[types.NamespacedName]*Document

// IndexSecrets picks them out.
func IndexSecrets(documents []*Document) Secrets {
	secrets := Secrets{}
	for _, d := range documents {
		if d.GetAPIVersion() == "v1" && d.GetKind() == "Secret" {
			secrets[types.NamespacedName{Namespace: d.GetNamespace(), Name: d.GetName()}] = d
		}
	}
	return secrets
}

// Value is one key of a Secret, as the API server would store it. An error never quotes it.
func (s Secrets) Value(namespace, name, key string) (string, error) {
	secret := s[types.NamespacedName{Namespace: namespace, Name: name}]
	if secret == nil {
		return "", fmt.Errorf("the Secret %q is not among the files", name)
	}
	for _, section := range []string{"stringData", "data"} {
		if value, found, _ := unstructured.NestedFieldNoCopy(secret.Object, section, key); found && value == nil {
			return "", nil // A key with nothing after it is stored as empty.
		}
	}
	if text, found, err := unstructured.NestedString(secret.Object, "stringData", key); found {
		return text, nil
	} else if err != nil {
		return "", fmt.Errorf("%s: stringData.%s must be a string: put it in quotes", secret, key)
	}
	encoded, found, _ := unstructured.NestedString(secret.Object, "data", key)
	value, err := base64.StdEncoding.DecodeString(encoded)
	if !found || err != nil {
		return "", fmt.Errorf("%s has neither stringData.%s, nor data.%[2]s in base64", secret, key)
	}
	return string(value), nil
}
