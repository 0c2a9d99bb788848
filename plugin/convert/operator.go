package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	strictjson "sigs.k8s.io/json"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/topology"
)

// operatorSpec has the fields of all the topology operator's kinds that can be carried over.
type operatorSpec struct {
	Cluster struct {
		v1alpha1.BrokerRef
		ConnectionSecret corev1.LocalObjectReference `json:"connectionSecret"`
	} `json:"rabbitmqClusterReference"`
	Name  string `json:"name"`
	VHost string `json:"vhost"`

	// Queues, exchanges and virtual hosts.
	Type             string     `json:"type"`
	Durable          bool       `json:"durable"`
	AutoDelete       bool       `json:"autoDelete"`
	Arguments        wire.Table `json:"arguments"`
	DeletionPolicy   string     `json:"deletionPolicy"`
	DeleteIfEmpty    bool       `json:"deleteIfEmpty"`
	DeleteIfUnused   bool       `json:"deleteIfUnused"`
	DefaultQueueType string     `json:"defaultQueueType"`

	// Bindings.
	Source          string       `json:"source"`
	Destination     string       `json:"destination"`
	DestinationType control.Kind `json:"destinationType"`
	RoutingKey      string       `json:"routingKey"`

	// Policies.
	Pattern    string     `json:"pattern"`
	ApplyTo    string     `json:"applyTo"`
	Priority   int        `json:"priority"`
	Definition wire.Table `json:"definition"`

	// Users and permissions.
	Tags          []string                    `json:"tags"`
	Credentials   corev1.LocalObjectReference `json:"importCredentialsSecret"`
	User          string                      `json:"user"`
	UserReference corev1.LocalObjectReference `json:"userReference"`
	Permissions   struct {
		Configure string `json:"configure"`
		Write     string `json:"write"`
		Read      string `json:"read"`
	} `json:"permissions"`
}

// operatorReader writes resources down as definitions, one set for each RabbitmqCluster.
type operatorReader struct {
	*Result
	secrets  manifest.Secrets
	sources  []*source
	clusters map[types.NamespacedName]*source
	// logins are the names of the Users' users.
	logins map[types.NamespacedName]string
}

func readOperatorManifests(documents []*manifest.Document, result *Result) ([]*source, error) {
	r := operatorReader{
		Result: result, secrets: manifest.IndexSecrets(documents),
		clusters: map[types.NamespacedName]*source{}, logins: map[types.NamespacedName]string{},
	}
	// Users go first, since Permissions refer to them.
	for _, users := range []bool{true, false} {
		for _, d := range documents {
			if strings.HasPrefix(d.GetAPIVersion(), "rabbitmq.com/") && users == (d.GetKind() == "User") {
				if err := r.read(d); err != nil {
					return nil, err
				}
			}
		}
	}
	return r.sources, nil
}

var operatorKinds = map[string]func(*operatorReader, *source, *manifest.Document, operatorSpec) error{
	"Vhost": (*operatorReader).vhost, "User": (*operatorReader).user, "Permission": (*operatorReader).permission,
	"Exchange": (*operatorReader).exchange, "Queue": (*operatorReader).queue, "Binding": (*operatorReader).binding,
	"Policy": (*operatorReader).policy, "OperatorPolicy": (*operatorReader).policy,
}

func resourceIdentity(d *manifest.Document) identity {
	return identity{control.Kind(d.GetKind()), "", d.GetName()}
}

func (r *operatorReader) read(d *manifest.Document) error {
	read, known := operatorKinds[d.GetKind()]
	if d.GetKind() == "RabbitmqCluster" {
		r.note(resourceIdentity(d), "left out: write a Broker of this name, whose spec may be empty")
		return nil
	} else if !known {
		r.note(resourceIdentity(d), "left out: Warren has nothing like it")
		return nil
	}
	spec, err := r.decode(d)
	if err != nil {
		return err
	}
	spec.VHost = cmp.Or(spec.VHost, v1alpha1.DefaultVHost)
	broker := spec.Cluster.BrokerRef
	if broker.Name = cmp.Or(broker.Name, spec.Cluster.ConnectionSecret.Name); broker.Name == "" {
		return d.Problem(manifest.Invalid, "spec.rabbitmqClusterReference.name", "is required")
	}
	cluster := broker.From(d.GetNamespace())
	if r.clusters[cluster] == nil {
		// The manifests do not say which release they are for. Its defaults are taken from 4.
		r.clusters[cluster] = &source{name: cluster.Name, file: &definitions.File{Header: definitions.Header{RabbitMQVersion: "4."}}, broker: broker, originals: map[identity]original{}}
		r.sources = append(r.sources, r.clusters[cluster])
	}
	if broker.Namespace != "" {
		r.clusters[cluster].broker = broker
	}
	return read(r, r.clusters[cluster], d, spec)
}

func (r *operatorReader) decode(d *manifest.Document) (spec operatorSpec, err error) {
	data, err := json.Marshal(d.Object["spec"])
	if err != nil {
		return spec, err
	}
	unknown, err := strictjson.UnmarshalStrict(data, &spec, strictjson.DisallowUnknownFields)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return spec, d.Problem(manifest.Invalid, strings.TrimSuffix("spec."+wrong.Field, "."), "%s", definitions.Expected(wrong))
	} else if err != nil {
		return spec, d.Problem(manifest.Invalid, "spec", "%v", err)
	}
	for _, field := range unknown {
		r.note(resourceIdentity(d), "not carried over: %v", field)
	}
	if spec.Name == "" && !slices.Contains([]string{"Binding", "User", "Permission"}, d.GetKind()) {
		return spec, d.Problem(manifest.Invalid, "spec.name", "is required")
	}
	return spec, nil
}

// remember keeps a resource's metadata for its object.
func (s *source) remember(id identity, d *manifest.Document, kept original) {
	annotations := d.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	kept.ObjectMeta = metav1.ObjectMeta{Name: d.GetName(), Namespace: d.GetNamespace(), Labels: d.GetLabels(), Annotations: annotations}
	s.originals[id] = kept
}

// deletion is Delete unless the resource says otherwise, where Warren's default would be IfEmpty.
func (spec operatorSpec) deletion() original {
	switch {
	case spec.DeletionPolicy == "retain":
		return original{deletion: v1alpha1.DeletionRetain}
	case spec.DeleteIfEmpty || spec.DeleteIfUnused:
		return original{deletion: v1alpha1.DeletionIfEmpty}
	default:
		return original{deletion: v1alpha1.DeletionDelete}
	}
}

func (r *operatorReader) vhost(s *source, d *manifest.Document, spec operatorSpec) error {
	s.file.VHosts = append(s.file.VHosts, definitions.VHost{Name: spec.Name, Metadata: definitions.VHostMetadata{DefaultQueueType: spec.DefaultQueueType}})
	s.remember(identity{control.KindVirtualHost, "", spec.Name}, d, spec.deletion())
	return nil
}

func (r *operatorReader) exchange(s *source, d *manifest.Document, spec operatorSpec) error {
	s.file.Exchanges = append(s.file.Exchanges, definitions.Exchange{
		VHost: spec.VHost, Name: spec.Name, Type: cmp.Or(spec.Type, "direct"),
		Durable: definitions.Durable{Transient: !spec.Durable}, AutoDelete: definitions.Flag(spec.AutoDelete), Arguments: spec.Arguments,
	})
	s.remember(identity{control.KindExchange, spec.VHost, spec.Name}, d, original{})
	return nil
}

func (r *operatorReader) queue(s *source, d *manifest.Document, spec operatorSpec) error {
	if spec.DeleteIfUnused {
		r.note(resourceIdentity(d), "deleteIfUnused becomes deletionPolicy: IfEmpty")
	}
	s.file.Queues = append(s.file.Queues, definitions.Queue{
		VHost: spec.VHost, Name: spec.Name, Type: spec.Type,
		Durable: definitions.Durable{Transient: !spec.Durable}, AutoDelete: definitions.Flag(spec.AutoDelete), Arguments: spec.Arguments,
	})
	s.remember(identity{control.KindQueue, spec.VHost, spec.Name}, d, spec.deletion())
	return nil
}

func (r *operatorReader) binding(s *source, d *manifest.Document, spec operatorSpec) error {
	if spec.Destination == "" {
		return d.Problem(manifest.Invalid, "spec.destination", "is required")
	}
	if spec.DestinationType != control.KindQueue && spec.DestinationType != control.KindExchange {
		return d.Problem(manifest.Invalid, "spec.destinationType", "must be queue or exchange")
	}
	binding := definitions.Binding{
		VHost: spec.VHost, Source: spec.Source, Destination: spec.Destination, DestinationType: spec.DestinationType,
		RoutingKey: spec.RoutingKey, Arguments: spec.Arguments,
	}
	s.file.Bindings = append(s.file.Bindings, binding)
	s.remember(bindingIdentity(binding), d, original{})
	return nil
}

func (r *operatorReader) policy(s *source, d *manifest.Document, spec operatorSpec) error {
	policy := definitions.Policy{
		VHost: spec.VHost, Name: spec.Name, Pattern: spec.Pattern, ApplyTo: topology.ApplyTo(spec.ApplyTo), Priority: int64(spec.Priority), Definition: spec.Definition,
	}
	if d.GetKind() == "Policy" {
		s.file.Policies = append(s.file.Policies, policy)
		return nil
	}
	policy.ApplyTo = cmp.Or(policy.ApplyTo, "queues")
	value, err := json.Marshal(policy)
	s.file.Parameters = append(s.file.Parameters, definitions.Parameter{VHost: spec.VHost, Component: "operator_policy", Name: spec.Name, Value: value})
	return err
}

// user finds the user's name in its Secret, or in the status of an exported resource.
func (r *operatorReader) user(s *source, d *manifest.Document, spec operatorSpec) error {
	var kept original
	name, _, _ := unstructured.NestedString(d.Object, "status", "username")
	if secret := spec.Credentials.Name; secret != "" {
		kept.password = &v1alpha1.PasswordSecretRef{Name: secret, Key: corev1.BasicAuthPasswordKey}
		imported, err := r.secrets.Value(d.GetNamespace(), secret, corev1.BasicAuthUsernameKey)
		if name = cmp.Or(name, imported); name == "" {
			r.note(resourceIdentity(d), "set spec.name to the user's name, which is unknown here: %v", err)
		} else if _, missing := r.secrets.Value(d.GetNamespace(), secret, corev1.BasicAuthPasswordKey); err == nil && missing != nil {
			kept.password = nil // It holds a hash, or nothing.
		}
	}
	name = cmp.Or(name, d.GetName())
	r.logins[types.NamespacedName{Namespace: d.GetNamespace(), Name: d.GetName()}] = name
	s.file.Users = append(s.file.Users, definitions.User{Name: name, Tags: spec.Tags})
	s.remember(identity{control.KindUser, "", name}, d, kept)
	return nil
}

func (r *operatorReader) permission(s *source, d *manifest.Document, spec operatorSpec) error {
	user := cmp.Or(spec.User, r.logins[types.NamespacedName{Namespace: d.GetNamespace(), Name: spec.UserReference.Name}], spec.UserReference.Name)
	if user == "" {
		return d.Problem(manifest.Invalid, "spec.user", "it or userReference is required")
	}
	s.file.Permissions = append(s.file.Permissions, definitions.Permission{
		User: user, VHost: spec.VHost, Configure: spec.Permissions.Configure, Write: spec.Permissions.Write, Read: spec.Permissions.Read,
	})
	return nil
}
