// Package manifest reads Kubernetes manifests from files as kubectl does, and
// checks Warren's against their CRDs as the API server does.
package manifest

import (
	"fmt"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Document is one object, and where it came from.
type Document struct {
	unstructured.Unstructured
	// File is empty for an object from a cluster.
	File string

	// part is shared by the items of a list, each with its own prefix.
	part   *part
	prefix string
}

// Problem is a mistake in a manifest.
type Problem struct {
	Rule     string `json:"rule"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Resource string `json:"resource,omitempty"`
	Field    string `json:"field,omitempty"`
	Message  string `json:"message"`
}

// Invalid is the rule that a manifest breaks when the API server or the broker would refuse it.
const Invalid = "invalid"

func (p Problem) Error() string {
	text := p.Message
	for _, part := range []string{p.Field, p.Resource, place(p.File, p.Line)} {
		if part != "" {
			text = part + ": " + text
		}
	}
	return text
}

func place(file string, line int) string {
	if file == "" || line == 0 {
		return file
	}
	return file + ":" + strconv.Itoa(line)
}

// Problem blames a field, such as spec.permissions[0].read.
func (d *Document) Problem(rule, field, format string, args ...any) Problem {
	return Problem{rule, d.File, d.lineOf(field), d.GetKind() + "/" + d.GetName(), field, fmt.Sprintf(format, args...)}
}

// String names the object and its place.
func (d *Document) String() string {
	if d.File == "" {
		return fmt.Sprintf("%s/%s in namespace %s", d.GetKind(), d.GetName(), d.GetNamespace())
	}
	return fmt.Sprintf("%s/%s at %s", d.GetKind(), d.GetName(), place(d.File, d.lineOf("metadata.name")))
}

var pathStep = regexp.MustCompile(`[^.\[\]]+`)

// lineOf finds a field or, if it is absent, the closest thing around it.
func (d *Document) lineOf(field string) int {
	if d.part == nil {
		return 0
	}
	node := d.part.syntax()
	line := node.Line
	for _, step := range pathStep.FindAllString(d.prefix+field, -1) {
		key, value := child(node, step)
		if key == nil {
			break
		}
		line, node = key.Line, value
	}
	return d.part.line + line - 1
}

// syntax parses a part again, once, for the sake of its lines.
func (p *part) syntax() *yaml.Node {
	if p.root == nil {
		var document yaml.Node
		p.root = &yaml.Node{Line: 1}
		if yaml.Unmarshal(p.text, &document) == nil && len(document.Content) > 0 {
			p.root = document.Content[0]
		}
	}
	return p.root
}

func child(node *yaml.Node, step string) (key, value *yaml.Node) {
	if index, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && index >= 0 && index < len(node.Content) {
		return node.Content[index], node.Content[index]
	}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == step {
			return node.Content[i], node.Content[i+1]
		}
	}
	return nil, nil
}
