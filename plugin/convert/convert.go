// Package convert turns a RabbitMQ definitions file, or the manifests of RabbitMQ's
// operators, into Warren's manifests. Where the defaults differ, it spells out RabbitMQ's.
package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/topology"
)

// Options are all optional.
type Options struct {
	// Broker is the name for brokerRef, and for a Broker. The default follows the RabbitmqCluster's, or else is "main".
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
	sources = append(sources, clusters...)
	if len(sources) == 0 {
		return nil, errors.New("found neither a definitions file nor resources of the group rabbitmq.com")
	}
	for _, source := range sources {
		c := &converter{
			source: source, Result: result, namespace: options.Namespace,
			left: map[identity]bool{}, policies: map[string][]*topology.Matcher{}, policySets: map[string]topology.PolicySet{},
		}
		c.broker.Name = cmp.Or(options.Broker, c.defaultBrokerName())
		if err := c.convert(); err != nil {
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
	// cluster is the RabbitmqCluster, if it is in the input, and secrets are the Secrets that are.
	cluster *manifest.Document
	secrets manifest.Secrets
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
	// passwordless says that the user could not log in with any password.
	passwordless bool
}

type converter struct {
	*source
	*Result
	namespace string
	left      map[identity]bool
	// policies are those that were kept, with RabbitMQ's meaning, by virtual host. policySets holds them in order.
	policies   map[string][]*topology.Matcher
	policySets map[string]topology.PolicySet
}

func (r *Result) note(id identity, format string, args ...any) {
	r.Notes = append(r.Notes, definitions.Omission{Kind: string(id.kind), VHost: id.vhost, Name: id.name, Reason: fmt.Sprintf(format, args...)})
}

func (c *converter) leaveOut(id identity, reason string) {
	c.left[id] = true
	c.note(id, "left out: %s", reason)
}

func (c *converter) convert() error {
	shovels := c.takeShovels()
	plan, err := definitions.Resolve(c.file, c.vhost)
	if err != nil {
		return err
	}
	c.Notes = append(c.Notes, plan.Omissions...)
	for _, parameter := range plan.GlobalParameters {
		c.note(identity{"global parameter", "", parameter.Name}, "left out: no kind holds it")
	}
	if c.cluster != nil {
		c.addBroker()
	}
	for _, vhost := range plan.VHosts {
		c.addVHost(vhost)
	}
	c.addUsers(plan)
	for _, policy := range plan.Policies {
		c.addPolicy(policy)
	}
	for _, exchange := range plan.Exchanges {
		c.addExchange(exchange)
	}
	for _, queue := range plan.Queues {
		c.addQueue(queue)
	}
	for _, binding := range plan.Bindings {
		c.addBinding(binding)
	}
	for _, shovel := range shovels {
		c.addShovel(shovel)
	}
	return nil
}
