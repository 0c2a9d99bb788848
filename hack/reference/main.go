// Command reference writes the field reference of the CRDs in a folder, as Markdown.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

const header = `# Field reference

Every kind is namespaced and in ` + "`messaging.warren.dev/v1alpha1`" + `. This page is written by ` + "`make generate`" + `
from the CRDs, which ` + "`kubectl explain`" + ` reads too.
`

// kubernetesTypes are fields whose insides Kubernetes documents.
var kubernetesTypes = []string{
	"affinity", "tolerations", "topologySpreadConstraints", "imagePullSecrets", "allowedNamespaces", "namespaceSelector", "conditions", "binding",
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: reference FOLDER")
	}
	files, err := filepath.Glob(filepath.Join(os.Args[1], "*.yaml"))
	if err != nil || len(files) == 0 {
		log.Fatalf("no CRDs in %s", os.Args[1])
	}
	fmt.Print(header)
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			log.Fatal(err)
		}
		var crd apiextensions.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			log.Fatalf("%s: %v", file, err)
		}
		printKind(crd.Spec)
	}
}

func printKind(crd apiextensions.CustomResourceDefinitionSpec) {
	schema := crd.Versions[0].Schema.OpenAPIV3Schema
	fmt.Printf("\n## %s\n\n%s Short name: `%s`.\n", crd.Names.Kind, cell(schema.Description), strings.Join(crd.Names.ShortNames, "`, `"))
	for _, part := range []string{"spec", "status"} {
		fmt.Printf("\n| %s | type | default | meaning |\n|---|---|---|---|\n", part)
		printFields("", schema.Properties[part])
	}
}

func printFields(prefix string, object apiextensions.JSONSchemaProps) {
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field := object.Properties[name]
		fallback := ""
		switch {
		case field.Default != nil && string(field.Default.Raw) != "{}":
			fallback = literal(*field.Default)
		case slices.Contains(object.Required, name):
			fallback = "required"
		}
		fmt.Printf("| `%s%s` | %s | %s | %s |\n", prefix, name, typeName(field), fallback, cell(field.Description))
		switch {
		case slices.Contains(kubernetesTypes, name):
		case field.Items != nil:
			printFields(prefix+name+"[].", *field.Items.Schema)
		default:
			printFields(prefix+name+".", field)
		}
	}
}

func typeName(field apiextensions.JSONSchemaProps) string {
	switch {
	case len(field.Enum) > 0:
		var choices []string
		for _, choice := range field.Enum {
			choices = append(choices, literal(choice))
		}
		return strings.Join(choices, ", ")
	case field.XIntOrString:
		return "quantity"
	case field.Items != nil:
		return "list of " + typeName(*field.Items.Schema)
	case field.AdditionalProperties != nil:
		return "map"
	}
	return field.Type
}

func literal(value apiextensions.JSON) string {
	var text string
	if json.Unmarshal(value.Raw, &text) != nil || text == "" {
		text = string(value.Raw)
	}
	return "`" + text + "`"
}

var cellEscapes = strings.NewReplacer("|", `\|`, "<", "&lt;")

func cell(text string) string {
	return cellEscapes.Replace(strings.Join(strings.Fields(text), " "))
}
