// Package convert turns a RabbitMQ definitions file, or the manifests of RabbitMQ's
// topology operator, into Warren's manifests. Where the defaults differ, it spells out RabbitMQ's.
package convert

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
)

// Options are all optional.
type Options struct {
	// Broker is the name for brokerRef. The default is the RabbitmqCluster's, or else "main".
	Broker string
	// Namespace is for resources that name none.
	Namespace string
	// VHost is for the objects of a single virtual host's export, which name none.
	VHost string
}

// Result is the manifests, and all that they do not carry over.
type Result struct {
	Objects []runtime.Object
	Notes   []definitions.Omission
}

// Files converts files of either sort.
func Files(files []manifest.File, options Options) (*Result, error) {
	result := &Result{}
	var sources []*source
	var manifests []*manifest.Document
	for _, file := range files {
		if !isDefinitions(file) {
			documents, problems := manifest.Parse([]manifest.File{file}, options.Namespace)
			if len(problems) > 0 {
				return nil, problems[0]
			}
			manifests = append(manifests, documents...)
			continue
		}
		parsed, err := definitions.Parse(file.Text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		sources = append(sources, &source{name: file.Name, file: parsed, vhost: options.VHost, broker: v1alpha1.BrokerRef{Name: "main"}})
	}
	clusters, err := readOperatorManifests(manifests, result)
	if err != nil {
		return nil, err
	}
	if sources = append(sources, clusters...); len(sources) == 0 {
		return nil, errors.New("found neither a definitions file nor topology resources of the group rabbitmq.com")
	}
	for _, source := range sources {
		source.broker.Name = cmp.Or(options.Broker, source.broker.Name)
		if err := (&converter{source: source, Result: result, namespace: options.Namespace}).convert(); err != nil {
			return nil, fmt.Errorf("%s: %w", source.name, err)
		}
	}
	return result, nil
}

// isDefinitions says whether a file is meant as JSON, and holds no Kubernetes object.
func isDefinitions(file manifest.File) bool {
	json := strings.HasSuffix(file.Name, ".json") || bytes.HasPrefix(bytes.TrimSpace(file.Text), []byte("{"))
	return json && !kubernetesObject.Match(file.Text)
}

var kubernetesObject = regexp.MustCompile(`apiVersion"?\s*:\s*"?(v1|[a-z0-9.-]+/v)`)

// source is one broker's definitions.
type source struct {
	name   string
	file   *definitions.File
	vhost  string
	broker v1alpha1.BrokerRef
	// originals are the resources that the definitions were made from, if any.
	originals map[identity]original
}

// identity is that of an object on a broker. A binding's name is all of its route.
type identity struct {
	kind        control.Kind
	vhost, name string
}

// original is what a resource says that a definition cannot.
type original struct {
	metav1.ObjectMeta
	deletion v1alpha1.DeletionPolicy
	password *v1alpha1.PasswordSecretRef
}

type converter struct {
	*source
	*Result
	namespace string
	left      map[identity]bool
}

func (r *Result) note(id identity, format string, args ...any) {
	r.Notes = append(r.Notes, definitions.Omission{Kind: string(id.kind), VHost: id.vhost, Name: id.name, Reason: fmt.Sprintf(format, args...)})
}

func (c *converter) leaveOut(id identity, reason string) {
	c.left[id] = true
	c.note(id, "left out: %s", reason)
}

func (c *converter) convert() error {
	plan, err := definitions.Resolve(c.file, c.vhost)
	if err != nil {
		return err
	}
	c.Notes, c.left = append(c.Notes, plan.Omissions...), map[identity]bool{}
	for _, vhost := range plan.VHosts {
		c.addVHost(vhost.Name)
	}
	c.addUsers(plan)
	for _, exchange := range plan.Exchanges {
		c.addExchange(exchange)
	}
	for _, queue := range plan.Queues {
		c.addQueue(queue)
	}
	for _, binding := range plan.Bindings {
		c.addBinding(binding)
	}
	return nil
}

// add keeps a resource if the API server and the broker would both take it.
func (c *converter) add(id identity, kind string, resource runtime.Object) bool {
	resource.GetObjectKind().SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	document := &manifest.Document{}
	var err error
	if document.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(resource); err == nil {
		document.SetNamespace(cmp.Or(document.GetNamespace(), metav1.NamespaceDefault))
		if problems := desired.Read([]*manifest.Document{document}).Problems; len(problems) > 0 {
			err = manifest.Problem{Field: problems[0].Field, Message: problems[0].Message}
		}
	}
	if err != nil {
		c.leaveOut(id, err.Error())
		return false
	}
	c.Objects = append(c.Objects, resource)
	return true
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
