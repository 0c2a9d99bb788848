package topology

import (
	"context"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/topology"
	"github.com/warren-mq/warren/topology/declare"
)

// A tenant is any namespace but the Broker's own. This file holds the walls between
// tenants and their limits, and sharing.go what an owner may open to another.

func (s site) isTenant(namespace string) bool { return namespace != s.broker.Namespace }

// checkNamespace says whether a namespace may use the broker at all.
func (s site) checkNamespace(ctx context.Context, name string) error {
	if !s.isTenant(name) {
		return nil
	}
	namespace, err := s.cluster.labelsOf(ctx, name)
	if err != nil {
		return err
	}
	selector, err := s.broker.Spec.AllowedNamespaces.Selector()
	if err != nil {
		return status.Stalled(ReasonNamespaceNotAllowed, "The spec.allowedNamespaces of Broker %s is invalid: %v.", s.key(), err)
	}
	if !selector.Matches(namespace) {
		return status.Stalled(ReasonNamespaceNotAllowed, "Broker %s does not admit the namespace %s. Its spec.allowedNamespaces must select it.", s.key(), name)
	}
	if !s.keepsTenantsApart() {
		return status.Stalled(ReasonUnsupported, "Broker %s is external and cannot keep namespaces apart. Give this namespace an external Broker of its own.", s.key())
	}
	return nil
}

// admit is checkNamespace for a resource that holds objects. It first takes away what they give the
// namespace and it may no longer have, and puts its limits in force. Neither depends
// on the resource's spec, so a tenant cannot escape them by writing a bad one.
func (r *reconciler[R]) admit(ctx context.Context, at site, namespace string, held []links.Object, shared bool) error {
	if !at.isTenant(namespace) || !at.keepsTenantsApart() {
		return at.checkNamespace(ctx, namespace)
	}
	for _, object := range held {
		if err := r.adapter.revoke(ctx, at, namespace, object, shared); err != nil {
			return err
		}
	}
	if err := at.checkNamespace(ctx, namespace); err != nil {
		return err
	}
	return at.limitTenant(ctx, namespace)
}

// tenant is a namespace with its entry of the Broker's tenantLimits.
func (s site) tenant(ctx context.Context, name string) (control.Tenant, error) {
	namespace, err := s.cluster.labelsOf(ctx, name)
	if err != nil {
		return control.Tenant{}, err
	}
	limit, err := s.broker.TenantLimit(namespace)
	if err != nil {
		return control.Tenant{}, status.Stalled(ReasonNamespaceNotAllowed, "Broker %s is invalid: %v.", s.key(), err)
	}
	return declare.ForTenant(name, limit)
}

func (s site) limitTenant(ctx context.Context, namespace string) error {
	wanted, err := s.tenant(ctx, namespace)
	if err != nil || s.Level() < declare.NewerLevel {
		return err
	}
	var current topology.Limits
	if tenant, _ := s.Lookup(tenantID(namespace)); tenant.Quota != nil {
		current = tenant.Quota.Limits
	}
	if current.Equal(wanted.Limits) {
		return nil
	}
	if _, err := links.Call(ctx, s.Session, control.PutTenant, wanted); err != nil {
		return err
	}
	// The next comparison must see this change, or it could miss one that undoes it.
	return s.Refresh(ctx)
}

// checkClaim says whether a resource's namespace may have the object that it names, as far as the View knows.
func (r *reconciler[R]) checkClaim(ctx context.Context, at site, resource R) (given access, err error) {
	id, namespace := r.adapter.identify(resource), resource.GetNamespace()
	if id.VHost != "" {
		if given, err = at.access(ctx, namespace, id.VHost); err != nil {
			return given, err
		}
	}
	return given, r.adapter.permits(at, resource, given)
}

// checkName is for virtual hosts and users. All namespaces share one set of their
// names, in which a tenant takes only what is free, or what it had before.
func (s site) checkName(namespace string, id control.ObjectID) error {
	if object, exists := s.Lookup(id); exists && s.isTenant(namespace) &&
		namespaceOf(object.ManagedBy) != namespace && namespaceOf(object.ReleasedBy) != namespace {
		return nameTaken(id)
	}
	return nil
}

func nameTaken(id control.ObjectID) error {
	return status.Stalled(ReasonConflict, "The broker already has the %s %q, and it is not this namespace's. Choose another name.", id.Kind, id.Name)
}

// checkTags keeps from tenants the tags that see past a virtual host.
func (s site) checkTags(user *v1alpha1.User) error {
	for _, tag := range user.Spec.Tags {
		if tag != v1alpha1.TagManagement && tag != v1alpha1.TagPolicymaker && s.isTenant(user.Namespace) {
			return status.Stalled(ReasonForbidden, "Only the Broker's own namespace may give the tag %s. Remove it from spec.tags.", tag)
		}
	}
	return nil
}

func vhostID(name string) control.ObjectID {
	return control.ObjectID{Kind: control.KindVirtualHost, Name: name}
}

func tenantID(namespace string) control.ObjectID {
	return control.ObjectID{Kind: control.KindTenant, Name: namespace}
}
