package convert

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
)

// field is a value for a path under spec, such as deadLetter.exchange.
type field struct {
	path  string
	value any
}

// optional is the fields that a resource can do without. The schema alone knows their bounds, so they are tried on it.
type optional interface {
	fields() []field
	// giveUp is told why the schema refuses a top-level field, and reports whether fields will now say otherwise.
	giveUp(top, reason string) bool
}

// add keeps a resource if the API server and the broker would both take it. extra may be nil.
func (c *converter) add(id identity, kind string, resource runtime.Object, extra optional) bool {
	resource.GetObjectKind().SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	for {
		object, err := build(resource, extra)
		if err != nil {
			c.leaveOut(id, err.Error())
			return false
		}
		// Checking fills in the defaults, which the output does without.
		document := &manifest.Document{Unstructured: *object.DeepCopy()}
		document.SetNamespace(cmp.Or(document.GetNamespace(), metav1.NamespaceDefault))
		problems := desired.Read([]*manifest.Document{document}).Problems
		if len(problems) == 0 {
			c.Objects = append(c.Objects, object)
			return true
		}
		problem := manifest.Problem{Field: problems[0].Field, Message: problems[0].Message}
		if extra == nil || !extra.giveUp(topField.FindString(strings.TrimPrefix(problem.Field, "spec.")), problem.Error()) {
			c.leaveOut(id, problem.Error())
			return false
		}
	}
}

var topField = regexp.MustCompile(`^\w*`)

func build(resource runtime.Object, extra optional) (*unstructured.Unstructured, error) {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(resource)
	if err != nil || extra == nil {
		return &unstructured.Unstructured{Object: object}, err
	}
	for _, f := range extra.fields() {
		text, err := json.Marshal(f.value)
		if err != nil {
			return nil, err
		}
		// Unlike the standard decoder, this one keeps integers as int64.
		var value any
		if err := kubejson.Unmarshal(text, &value); err != nil {
			return nil, err
		}
		if err := unstructured.SetNestedField(object, value, strings.Split("spec."+f.path, ".")...); err != nil {
			return nil, err
		}
	}
	return &unstructured.Unstructured{Object: object}, nil
}

// extras are fields that are left out, with a note, if the schema refuses them.
type extras struct {
	*Result
	id  identity
	set []field
}

func (e *extras) fields() []field { return e.set }

func (e *extras) add(path string, value any) { e.set = append(e.set, field{path, value}) }

func (e *extras) giveUp(top, reason string) bool {
	before := len(e.set)
	e.set = slices.DeleteFunc(e.set, func(f field) bool { return topField.FindString(f.path) == top })
	if len(e.set) < before {
		e.note(e.id, "its %s is left out: %s", top, reason)
	}
	return len(e.set) < before
}

var unfit = regexp.MustCompile(`[^a-z0-9]+`)

// metadata keeps an original's name. Otherwise the name depends only on the object, so that a
// second import gives the same: it is the AMQP name if that will do, and else readable and a digest.
func (c *converter) metadata(id identity, readable string) metav1.ObjectMeta {
	if original, ok := c.originals[id]; ok {
		return original.ObjectMeta
	}
	const longest = 63
	inDefault := slices.Contains([]string{"", v1alpha1.DefaultVHost}, id.vhost)
	if inDefault && len(id.name) <= longest && len(validation.IsDNS1123Subdomain(id.name)) == 0 {
		return metav1.ObjectMeta{Name: id.name, Namespace: c.namespace}
	}
	slug := strings.Trim(unfit.ReplaceAllString(strings.ToLower(id.vhost+" "+readable), "-"), "-")
	slug = strings.TrimRight(slug[:min(len(slug), longest-11)], "-")
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", id.vhost, id.name))
	return metav1.ObjectMeta{Name: fmt.Sprintf("%s-%x", cmp.Or(slug, string(id.kind)), digest[:5]), Namespace: c.namespace}
}

// unless is a value, or nothing where it goes without saying.
func unless(value, implied string) v1alpha1.ShortString {
	if value == implied {
		return ""
	}
	return v1alpha1.ShortString(value)
}
