package convert

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/topology"
)

// remember keeps a resource's metadata for its object.
func (s *source) remember(id identity, d *manifest.Document, kept original) {
	annotations := d.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	kept.ObjectMeta = metav1.ObjectMeta{Name: d.GetName(), Namespace: d.GetNamespace(), Labels: d.GetLabels(), Annotations: annotations}
	s.originals[id] = kept
}

// deletion is never Delete, though RabbitMQ's default is. The new resource may stand beside the old
// one for the same queue, as on an external Broker, and removing it must not cost the backlog.
func (spec operatorSpec) deletion() original {
	switch {
	case spec.DeletionPolicy == "retain":
		return original{deletion: v1alpha1.DeletionRetain}
	case spec.DeleteIfEmpty || spec.DeleteIfUnused:
		return original{deletion: v1alpha1.DeletionIfEmpty}
	default:
		return original{}
	}
}

// limits are by the names that definitions have, such as max-queues.
func (spec operatorSpec) limits() definitions.Limits {
	limits := definitions.Limits{}
	for name, limit := range spec.Limits {
		if limit != nil {
			limits["max-"+name] = *limit
		}
	}
	return limits
}

func (r *operatorReader) vhost(s *source, d *manifest.Document, spec operatorSpec) error {
	vhost := definitions.VHost{Name: spec.Name, Limits: spec.limits()}
	vhost.Tags, vhost.DefaultQueueType = spec.Tags, spec.DefaultQueueType
	if spec.Tracing {
		vhost.Tracing = new(definitions.Flag(true))
	}
	s.file.VHosts = append(s.file.VHosts, vhost)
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
	policy := topology.Policy{
		VHost: spec.VHost, Name: spec.Name, Pattern: spec.Pattern, ApplyTo: spec.ApplyTo, Priority: spec.Priority,
		Definition: spec.Definition, Operator: d.GetKind() == "OperatorPolicy",
	}
	if policy.Operator {
		policy.ApplyTo = cmp.Or(policy.ApplyTo, topology.ToQueues)
		s.file.Parameters = append(s.file.Parameters, definitions.OperatorPolicyParameter(&policy))
	} else {
		s.file.Policies = append(s.file.Policies, definitions.NewPolicy(&policy))
	}
	s.remember(policyIdentity(spec.VHost, spec.Name, policy.Operator), d, original{})
	return nil
}

// user finds the user's name in its Secret, or in the status of an exported resource.
func (r *operatorReader) user(s *source, d *manifest.Document, spec operatorSpec) error {
	var kept original
	name, _, _ := unstructured.NestedString(d.Object, "status", "username")
	if secret := spec.Credentials.Name; secret != "" {
		imported, err := r.secrets.Value(d.GetNamespace(), secret, corev1.BasicAuthUsernameKey)
		name = cmp.Or(name, imported)
		if name == "" {
			r.note(resourceIdentity(d), "set spec.name to the user's name, which is unknown here: %v", err)
		}
		kept = r.passwordIn(types.NamespacedName{Namespace: d.GetNamespace(), Name: secret})
	}
	name = cmp.Or(name, d.GetName())
	r.logins[types.NamespacedName{Namespace: d.GetNamespace(), Name: d.GetName()}] = name
	s.file.Users = append(s.file.Users, definitions.User{Name: name, Tags: spec.Tags, Limits: spec.limits()})
	s.remember(identity{control.KindUser, "", name}, d, kept)
	return nil
}

// passwordIn follows RabbitMQ's operator, for which a passwordHash, even an empty one, makes the password beside it count for nothing.
func (r *operatorReader) passwordIn(secret types.NamespacedName) original {
	if hash, err := r.secrets.Value(secret.Namespace, secret.Name, "passwordHash"); err == nil {
		return original{passwordless: hash == ""}
	}
	if _, err := r.secrets.Value(secret.Namespace, secret.Name, corev1.BasicAuthPasswordKey); err != nil && r.secrets[secret] != nil {
		return original{}
	}
	return original{password: &v1alpha1.PasswordSecretRef{Name: secret.Name, Key: corev1.BasicAuthPasswordKey}}
}

func (r *operatorReader) permission(s *source, d *manifest.Document, spec operatorSpec) error {
	user := cmp.Or(spec.User, r.logins[types.NamespacedName{Namespace: d.GetNamespace(), Name: spec.UserReference.Name}], spec.UserReference.Name)
	rights := spec.Permissions
	switch {
	case user == "":
		return d.Problem(manifest.Invalid, "spec.user", "it or userReference is required")
	case d.GetKind() == "Permission" && rights.Exchange != "":
		return d.Problem(manifest.Invalid, "spec.permissions.exchange", "only a TopicPermission has it")
	case d.GetKind() == "Permission":
		s.file.Permissions = append(s.file.Permissions, definitions.Permission{
			User: user, VHost: spec.VHost, Configure: rights.Configure, Write: rights.Write, Read: rights.Read,
		})
	case rights.Exchange == "" || rights.Configure != "":
		return d.Problem(manifest.Invalid, "spec.permissions", "a TopicPermission needs exchange, and has no configure")
	default:
		s.file.TopicPermissions = append(s.file.TopicPermissions, definitions.TopicPermission{
			User: user, TopicPermission: control.TopicPermission{VHost: spec.VHost, Exchange: rights.Exchange, Write: rights.Write, Read: rights.Read},
		})
	}
	return nil
}
