package manifest

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/config/crd"
)

// IsWarren says whether a document is meant for Warren, even if its apiVersion is misspelt.
func (d *Document) IsWarren() bool {
	_, refersToBroker, _ := unstructured.NestedFieldNoCopy(d.Object, "spec", "brokerRef")
	version := d.GetAPIVersion()
	return strings.Contains(version, "warren") || refersToBroker && !strings.Contains(version, ".")
}

// Admit fills in the defaults of a Warren resource, and returns what the API server would refuse it for or misread.
func (d *Document) Admit() []Problem {
	if want := v1alpha1.GroupVersion.String(); d.GetAPIVersion() != want {
		return []Problem{d.Problem(Invalid, "apiVersion", "must be %s", want)}
	}
	load, known := schemas()[d.GetKind()]
	if !known {
		return []Problem{d.Problem(Invalid, "kind", "must be one of %s", strings.Join(slices.Sorted(maps.Keys(schemas())), ", "))}
	}
	var problems []Problem
	if d.losesKeyToComment() {
		problems = append(problems, d.Problem(Invalid, "spec.routingKey", "it is empty, because # starts a comment: put the key in quotes"))
	}
	unknown, errs := load().admit(d.Object)
	for _, path := range unknown {
		problems = append(problems, d.Problem(Invalid, path, "there is no such field"))
	}
	for _, err := range errs {
		problems = append(problems, d.Problem(Invalid, strings.TrimSuffix(err.Field, "<nil>"), "%s", describe(err)))
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return a.Line - b.Line })
	return problems
}

var commentedKey = regexp.MustCompile(`(?m)^[ \t]*routingKey:[ \t]+#(\.\S*)?([ \t]+#.*|[ \t]*)$`)

// losesKeyToComment finds a topic pattern that the API server would take, as no key at all.
func (d *Document) losesKeyToComment() bool {
	key, given, _ := unstructured.NestedFieldNoCopy(d.Object, "spec", "routingKey")
	return given && key == nil && d.part != nil && commentedKey.Match(d.part.text)
}

var wrongType = regexp.MustCompile(`must be of type (\w+): "(\w+)"$`)

// describe says the path and the value once, where the schema's messages repeat them.
func describe(err *field.Error) string {
	switch types := wrongType.FindStringSubmatch(err.Detail); {
	case types == nil:
		return strings.Replace(err.ErrorBody(), err.Field+" in body ", "", 1)
	case types[1] == "string" && types[2] != "object" && types[2] != "array":
		return fmt.Sprintf("must be of type string, not %s: put it in quotes", types[2])
	default:
		return fmt.Sprintf("must be of type %s, not %s", types[1], types[2])
	}
}

// kindSchema is one CRD, made ready for the API server's own algorithms.
type kindSchema struct {
	structure *schema.Structural
	values    validation.SchemaValidator
	rules     *cel.Validator
}

// admit takes the API server's steps for a new object, in its order.
func (k kindSchema) admit(object map[string]any) (unknown []string, errs field.ErrorList) {
	delete(object, "status")
	metadata, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil || metadata == nil {
		return nil, field.ErrorList{field.Invalid(field.NewPath("metadata"), field.OmitValueType{}, fmt.Sprint(err))}
	}
	unknown = append(unknown, pruning.PruneWithOptions(object, k.structure, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	defaulting.PruneNonNullableNullsWithoutDefaults(object, k.structure)
	defaulting.Default(object, k.structure)
	errs = slices.Concat(
		apivalidation.ValidateObjectMeta(metadata, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, object, k.values),
		listtype.ValidateListSetsAndMaps(nil, k.structure, object),
	)
	if len(errs) == 0 { // Rules take the types for granted.
		errs, _ = k.rules.Validate(context.Background(), nil, k.structure, object, nil, celconfig.RuntimeCELCostBudget)
	}
	return unknown, errs
}

// schemas are by kind, each compiled when it is first needed. They are built in, so an error is a bug.
var schemas = sync.OnceValue(func() map[string]func() kindSchema {
	byKind := map[string]func() kindSchema{}
	for _, name := range must(fs.Glob(crd.Bases, "bases/*.yaml")) {
		var definition apiextensionsv1.CustomResourceDefinition
		check(yaml.Unmarshal(must(crd.Bases.ReadFile(name)), &definition))
		byKind[definition.Spec.Names.Kind] = sync.OnceValue(func() kindSchema {
			var properties apiextensions.JSONSchemaProps
			check(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &properties, nil))
			values, _, err := validation.NewSchemaValidator(&properties)
			check(err)
			structure := must(schema.NewStructural(&properties))
			return kindSchema{structure, values, cel.NewValidator(structure, true, celconfig.PerCallLimit)}
		})
	}
	return byKind
})

func check(err error) {
	if err != nil {
		panic(fmt.Errorf("reading the built-in CRDs: %w", err))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
