package topology

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

// A tenant is any namespace but the Broker's own. This file holds the walls between them.

func (s site) isTenant(namespace string) bool { return namespace != s.broker.Namespace }

func emptyNamespace() *metav1.PartialObjectMetadata {
	namespace := &metav1.PartialObjectMetadata{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	return namespace
}

// checkNamespace says whether a namespace may use the broker at all.
func (r *reconciler[R]) checkNamespace(ctx context.Context, at site, name string) error {
	if !at.isTenant(name) {
		return nil
	}
	namespace := emptyNamespace()
	if err := r.client.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil {
		return err
	}
	selector, err := at.broker.Spec.AllowedNamespaces.Selector()
	if err != nil {
		return status.Stalled(ReasonNamespaceNotAllowed, "The spec.allowedNamespaces of Broker %s is invalid: %v.", at.key(), err)
	}
	if !selector.Matches(labels.Set(namespace.Labels)) {
		return status.Stalled(ReasonNamespaceNotAllowed, "Broker %s does not admit the namespace %s. Its spec.allowedNamespaces must select it.", at.key(), name)
	}
	if at.External() {
		return status.Stalled(ReasonUnsupported, "Broker %s is external and cannot keep namespaces apart. Give this namespace an external Broker of its own.", at.key())
	}
	return nil
}

// admit is checkNamespace for a resource that holds objects. One that is shut out loses what they gave it.
func (r *reconciler[R]) admit(ctx context.Context, at site, namespace string, held []links.Object) error {
	refusal := r.checkNamespace(ctx, at, namespace)
	if errors.As(refusal, new(*status.Error)) {
		for _, object := range held {
			if err := r.adapter.evict(ctx, at, object); err != nil {
				return err
			}
		}
	}
	return refusal
}

// checkObject says whether a namespace may claim an object, as far as the View knows.
func (s site) checkObject(namespace string, id control.ObjectID) error {
	if id.VHost != "" {
		return s.checkVHost(namespace, id.VHost)
	}
	// Virtual hosts and users share one set of names, in which a tenant takes
	// only what is free, or what it had before.
	if object, exists := s.Lookup(id); exists && s.isTenant(namespace) &&
		namespaceOf(object.ManagedBy) != namespace && namespaceOf(object.ReleasedBy) != namespace {
		return status.Stalled(ReasonConflict, "The broker already has the %s %q, and it is not this namespace's. Choose another name.", id.Kind, id.Name)
	}
	return nil
}

// checkVHost says whether a namespace may reach into a virtual host, as far as the View knows.
func (s site) checkVHost(namespace, name string) error {
	vhost, exists := s.Lookup(vhostID(name))
	switch {
	case s.External(), exists && !s.isTenant(namespace), namespaceOf(vhost.ManagedBy) == namespace:
		return nil
	case !exists, namespaceOf(vhost.ReleasedBy) == namespace:
		return status.Waiting(ReasonVirtualHostNotFound, "Waiting for the virtual host %q. Declare it with a VirtualHost in this namespace.", name)
	case name == v1alpha1.DefaultVHost:
		return status.Stalled(ReasonForbidden, "Only the Broker's own namespace may use the virtual host %q. Declare a VirtualHost in this namespace, and name that.", name)
	default:
		return status.Stalled(ReasonForbidden, "The virtual host %q was not declared by this namespace. Name one that was.", name)
	}
}

// checkTags keeps from tenants the tags that see past a virtual host.
func (s site) checkTags(user *v1alpha1.User) error {
	for _, tag := range user.Spec.Tags {
		if tag != v1alpha1.TagManagement && s.isTenant(user.Namespace) {
			return status.Stalled(ReasonForbidden, "Only the Broker's own namespace may give the tag %s. Remove it from spec.tags.", tag)
		}
	}
	return nil
}

func vhostID(name string) control.ObjectID {
	return control.ObjectID{Kind: control.KindVirtualHost, Name: name}
}
