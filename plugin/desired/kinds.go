package desired

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/topology"
	"github.com/warren-mq/warren/topology/declare"
)

// add takes a resource that the schema has admitted.
func (s *State) add(d *manifest.Document) []manifest.Problem {
	var err error
	switch d.GetKind() {
	case "Broker":
		err = s.addBroker(d)
	case "VirtualHost":
		err = addAs(s, d, (*Broker).addVHost)
	case "User":
		err = addAs(s, d, (*Broker).addUser)
	case "Policy":
		err = addAs(s, d, (*Broker).addPolicy)
	case "Exchange":
		err = addAs(s, d, (*Broker).addExchange)
	case "Queue":
		err = addAs(s, d, (*Broker).addQueue)
	case "Shovel":
		err = addAs(s, d, (*Broker).addShovel)
	case "Binding":
		err = addAs(s, d, (*Broker).addBinding)
	}
	if err == nil {
		return nil
	}
	if problem, ok := errors.AsType[manifest.Problem](err); ok {
		return []manifest.Problem{problem}
	}
	// Errors of translation start with the field.
	if field, message, ok := strings.Cut(err.Error(), ": "); ok && strings.HasPrefix(field, "spec.") {
		return []manifest.Problem{d.Problem(manifest.Invalid, field, "%s", message)}
	}
	return []manifest.Problem{d.Problem(manifest.Invalid, "spec", "%v", err)}
}

func (s *State) addBroker(d *manifest.Document) error {
	var resource v1alpha1.Broker
	if err := manifest.Convert(d.Object, &resource); err != nil {
		return err
	}
	return cmp.Or(s.AddBroker(&resource), s.claimStore(&resource, d))
}

// claimStore refuses a second Broker the place of another's backups, where the latest could be either's.
func (s *State) claimStore(resource *v1alpha1.Broker, d *manifest.Document) error {
	store := resource.Spec.Backup.BackupStore
	if store.URL == "" {
		return nil
	}
	path, query, _ := strings.Cut(store.URL, "?")
	place := strings.TrimRight(path, "/") + "?" + query
	if claim, _ := store.Claim(); claim != "" {
		place += resource.Namespace
	}
	if first := s.stores[place]; first != nil {
		return d.Problem(Duplicate, "spec.backup.url", "%s backs up there too, so a restore of the latest could get either: add a folder to the URL", first)
	}
	s.stores[place] = d
	return nil
}

// AddBroker notes whom a Broker admits.
func (s *State) AddBroker(resource *v1alpha1.Broker) error {
	b := s.Broker(types.NamespacedName{Namespace: resource.Namespace, Name: resource.Name})
	selector, err := resource.Spec.AllowedNamespaces.Selector()
	if err != nil {
		return fmt.Errorf("spec.allowedNamespaces: %w", err)
	}
	b.Admission = &Admission{selector, resource.IsExternal()}
	return nil
}

func addAs[T any, Resource interface {
	*T
	BrokerRef() v1alpha1.BrokerRef
}](s *State, d *manifest.Document, add func(*Broker, Resource, *manifest.Document) error) error {
	resource := Resource(new(T))
	if err := manifest.Convert(d.Object, resource); err != nil {
		return err
	}
	b := s.Broker(resource.BrokerRef().From(d.GetNamespace()))
	b.owners[Owner(d)] = true
	return add(b, resource, d)
}

func (b *Broker) claim(d *manifest.Document, field, vhost, name string) error {
	key := claim{d.GetKind(), vhost, name}
	if first := b.claims[key]; first != nil {
		return d.Problem(Duplicate, field, "it declares the same object as %s", first)
	}
	b.claims[key] = d
	return nil
}

func (b *Broker) addVHost(resource *v1alpha1.VirtualHost, d *manifest.Document) error {
	spec, err := declare.ForVirtualHost(resource)
	if err != nil {
		return err
	}
	if err := b.claim(d, "spec.name", "", spec.Name); err != nil {
		return err
	}
	b.vhosts[spec.Name] = declared(VHost{spec, resource.Spec.SharedWith}, resource, d)
	b.VHosts = append(b.VHosts, b.vhosts[spec.Name])
	b.topology(spec.Name)
	return nil
}

func declared[T any](spec T, resource runtime.Object, d *manifest.Document) Declared[T] {
	return Declared[T]{spec, d, declare.NewerFields(resource)}
}

func (b *Broker) addPolicy(resource *v1alpha1.Policy, d *manifest.Document) error {
	spec, err := declare.ForPolicy(resource)
	if err != nil {
		return err
	}
	// Enforced policies have names of their own.
	if err := b.claim(d, "spec.name", spec.VHost, fmt.Sprint(spec.Operator, " ", spec.Name)); err != nil {
		return err
	}
	b.Policies = append(b.Policies, declared(spec, resource, d))
	if spec.VHost != "" {
		b.topology(spec.VHost)
	}
	return nil
}

func (b *Broker) addUser(resource *v1alpha1.User, d *manifest.Document) error {
	user := declare.ForUser(resource)
	for index, p := range resource.Spec.Permissions {
		rights := [][2]string{{"configure", p.Configure}, {"write", p.Write}, {"read", p.Read}}
		for i, topic := range p.Topics {
			rights = append(rights, [2]string{fmt.Sprintf("topics[%d].write", i), topic.Write}, [2]string{fmt.Sprintf("topics[%d].read", i), topic.Read})
		}
		for _, right := range rights {
			if _, err := topology.CompilePattern(right[1]); err != nil {
				return fmt.Errorf("spec.permissions[%d].%s: %w", index, right[0], err)
			}
		}
	}
	if err := b.claim(d, "spec.name", "", user.Name); err != nil {
		return err
	}
	b.Users = append(b.Users, declared(User{user, resource.Spec.PasswordSecretRef}, resource, d))
	return nil
}

func (b *Broker) addExchange(resource *v1alpha1.Exchange, d *manifest.Document) error {
	spec, err := declare.ForExchange(resource)
	if err != nil {
		return err
	}
	arguments, err := onTheWire(spec.Arguments)
	if err == nil {
		_, _, err = core.Router[*manifest.Document](core.ExchangeSpec{Name: spec.Name, Type: spec.Type, Arguments: arguments})
	}
	if err != nil {
		return fmt.Errorf("spec.arguments: %s", wire.AsError(err).Detail)
	}
	if err := b.claim(d, "spec.name", spec.VHost, spec.Name); err != nil {
		return err
	}
	vhost := b.topology(spec.VHost)
	vhost.Exchanges = append(vhost.Exchanges, control.TopologyExchange{
		Name: spec.Name, Type: spec.Type, Internal: spec.Internal, Arguments: arguments, ManagedBy: Owner(d),
	})
	b.Exchanges = append(b.Exchanges, declared(spec, resource, d))
	return nil
}

func (b *Broker) addQueue(resource *v1alpha1.Queue, d *manifest.Document) error {
	spec, err := declare.ForQueue(resource)
	if err != nil {
		return err
	}
	arguments, err := onTheWire(spec.Arguments)
	if err != nil {
		return fmt.Errorf("spec.arguments: %w", err)
	}
	if err := topology.Check((&topology.Queue{Arguments: arguments}).Class(), arguments); err != nil {
		return fmt.Errorf("spec.arguments: %w", err)
	}
	if err := b.claim(d, "spec.name", spec.VHost, spec.Name); err != nil {
		return err
	}
	vhost := b.topology(spec.VHost)
	vhost.Queues = append(vhost.Queues, control.TopologyQueue{Name: spec.Name, Type: string(spec.Type), Arguments: arguments, ManagedBy: Owner(d)})
	b.Queues = append(b.Queues, declared(spec, resource, d))
	return nil
}

func (b *Broker) addBinding(resource *v1alpha1.Binding, d *manifest.Document) error {
	spec, err := declare.ForBinding(resource)
	if err != nil {
		return err
	}
	arguments, err := onTheWire(spec.Arguments)
	if err != nil {
		return fmt.Errorf("spec.arguments: %w", err)
	}
	identity := fmt.Sprintf("%q %q %t %q %q", spec.Source, spec.Destination, spec.ToExchange, spec.RoutingKey, arguments.Raw())
	if err := b.claim(d, "spec", spec.VHost, identity); err != nil {
		return err
	}
	described := control.TopologyBinding{Arguments: arguments, ManagedBy: Owner(d)}
	described.Source, described.Destination, described.ToExchange, described.RoutingKey = spec.Source, spec.Destination, spec.ToExchange, spec.RoutingKey
	vhost := b.topology(spec.VHost)
	vhost.Bindings = append(vhost.Bindings, described)
	b.Bindings = append(b.Bindings, declared(spec, resource, d))
	return nil
}

func (b *Broker) addShovel(resource *v1alpha1.Shovel, d *manifest.Document) error {
	b.topology(resource.Spec.VirtualHost())
	b.Shovels = append(b.Shovels, Declared[v1alpha1.ShovelSpec]{Spec: resource.Spec, Source: d})
	return nil
}

// onTheWire is a client's table as the broker would read it, in order of name.
func onTheWire(arguments amqp.Table) (wire.Table, error) {
	data, err := json.Marshal(arguments)
	if err != nil {
		return nil, err
	}
	var table wire.Table
	err = table.UnmarshalJSON(data)
	return table, err
}
