// Package desired works out what a set of manifests asks of each broker, with
// the operator's own translation and the broker's own checks.
package desired

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/topology/declare"
)

// The rules that reading can find broken, beside manifest.Invalid.
const (
	Duplicate     = "duplicate"
	MissingBroker = "missing-broker"
)

// State is what a set of manifests asks for.
type State struct {
	// Resources counts Warren's resources, sound or not.
	Resources int
	// Problems are those of the resources that were left out, and references to no Broker.
	Problems []manifest.Problem
	// Broken holds the AMQP names of invalid resources, so that one mistake need not be reported as many.
	Broken map[string]bool
	// Namespaces holds the labels of the Namespaces among the manifests.
	Namespaces map[string]labels.Set

	brokers map[types.NamespacedName]*Broker
	// documents has every resource, by Owner.
	documents map[string]*manifest.Document
	// stores has the Broker that backs up to each place.
	stores map[string]*manifest.Document
}

// Broker is what is asked of one broker.
type Broker struct {
	Ref types.NamespacedName
	// Admission is nil unless the Broker itself is among the manifests.
	Admission *Admission

	VHosts    []Declared[VHost]
	Policies  []Declared[control.Policy]
	Users     []Declared[User]
	Exchanges []Declared[declare.Exchange]
	Queues    []Declared[declare.Queue]
	Bindings  []Declared[declare.Binding]
	Shovels   []Declared[v1alpha1.ShovelSpec]

	claims map[claim]*manifest.Document
	vhosts map[string]Declared[VHost]
	// owners are all resources that refer to it.
	owners map[string]bool
	// topologies hold the objects as the broker would describe them with no policies, by virtual host.
	topologies map[string]*control.Topology
}

// Admission is what a Broker says of other namespaces.
type Admission struct {
	Namespaces labels.Selector
	// External brokers admit none, whatever they select.
	External bool
}

// Declared is a declaration and the manifest that it came from.
type Declared[T any] struct {
	Spec   T
	Source *manifest.Document
	// Newer are the paths of the fields that the first release does not have.
	Newer []string
}

// VHost is a virtual host, and the namespaces that it is open to.
type VHost struct {
	control.VirtualHost
	SharedWith []v1alpha1.Share
}

// User is a user, and where its password is if it is not to be generated.
type User struct {
	control.User
	Secret *v1alpha1.PasswordSecretRef
}

// claim is the identity of an object on a broker.
type claim struct{ kind, vhost, name string }

// Owner is the name by which the broker records that a resource manages an object.
func Owner(d *manifest.Document) string {
	return d.GetKind() + "/" + d.GetNamespace() + "/" + d.GetName()
}

// Read passes over documents of other kinds. Of two resources for the same object, the first counts.
func Read(documents []*manifest.Document) *State {
	s := &State{
		Broken: map[string]bool{}, Namespaces: map[string]labels.Set{},
		brokers: map[types.NamespacedName]*Broker{}, documents: map[string]*manifest.Document{}, stores: map[string]*manifest.Document{},
	}
	hasBrokers := map[string]bool{}
	for _, d := range documents {
		if d.GetAPIVersion() == "v1" && d.GetKind() == "Namespace" {
			s.Namespaces[d.GetName()] = d.GetLabels()
		}
		if !d.IsWarren() {
			continue
		}
		s.Resources++
		if first := s.documents[Owner(d)]; first != nil && d.GetName() != "" {
			s.Problems = append(s.Problems, d.Problem(Duplicate, "metadata.name", "it would overwrite %s", first))
			continue
		}
		s.documents[Owner(d)] = d
		hasBrokers[d.GetNamespace()] = hasBrokers[d.GetNamespace()] || d.GetKind() == "Broker"
		problems := d.Admit()
		if len(problems) == 0 {
			problems = s.add(d)
		}
		s.Problems = append(s.Problems, problems...)
		if len(problems) > 0 && problems[0].Rule == manifest.Invalid && slices.Contains([]string{"Broker", "VirtualHost", "Exchange", "Queue"}, d.GetKind()) {
			name, _, _ := unstructured.NestedString(d.Object, "spec", "name")
			s.Broken[cmp.Or(name, d.GetName())] = true
		}
	}
	// Where a namespace has no Broker at all, it is taken to be kept elsewhere.
	for _, b := range s.Brokers() {
		if hasBrokers[b.Ref.Namespace] && s.documents["Broker/"+b.Ref.String()] == nil {
			for _, owner := range slices.Sorted(maps.Keys(b.owners)) {
				s.Problems = append(s.Problems, s.documents[owner].Problem(MissingBroker, "spec.brokerRef.name", "there is no Broker %q in namespace %s", b.Ref.Name, b.Ref.Namespace))
			}
		}
	}
	return s
}

// Err is the problems as one error, or nil.
func (s *State) Err() error {
	errs := make([]error, len(s.Problems))
	for i, problem := range s.Problems {
		errs[i] = problem
	}
	return errors.Join(errs...)
}

// Document finds a resource by its Owner.
func (s *State) Document(owner string) *manifest.Document { return s.documents[owner] }

// Brokers are those that are declared or referred to, in order of name.
func (s *State) Brokers() []*Broker {
	return slices.SortedFunc(maps.Values(s.brokers), func(a, b *Broker) int { return strings.Compare(a.Ref.String(), b.Ref.String()) })
}

// Named returns the brokers called NAME or NAMESPACE/NAME, or all of them for "".
func (s *State) Named(name string) ([]*Broker, error) {
	named := slices.DeleteFunc(s.Brokers(), func(b *Broker) bool { return name != "" && name != b.Ref.Name && name != b.Ref.String() })
	if len(named) == 0 && name != "" {
		return nil, fmt.Errorf("the manifests are not for a Broker %q, but for %s", name, list(s.Brokers()))
	}
	return named, nil
}

// One is Named for a command that needs a single broker.
func (s *State) One(name string) (*Broker, error) {
	named, err := s.Named(name)
	if err != nil {
		return nil, err
	}
	if len(named) != 1 {
		return nil, fmt.Errorf("the manifests are for %s: choose one with --broker", list(named))
	}
	return named[0], nil
}

func list(brokers []*Broker) string {
	names := make([]string, len(brokers))
	for i, b := range brokers {
		names[i] = b.Ref.String()
	}
	return strings.Join(names, ", ")
}

// Broker returns what is asked of a broker, which may be nothing.
func (s *State) Broker(ref types.NamespacedName) *Broker {
	if s.brokers[ref] == nil {
		s.brokers[ref] = &Broker{
			Ref: ref, owners: map[string]bool{}, claims: map[claim]*manifest.Document{},
			vhosts: map[string]Declared[VHost]{}, topologies: map[string]*control.Topology{},
		}
	}
	return s.brokers[ref]
}
