package topology

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/status"
)

// A broker may bear the marks of resources in a namespace that the operator served once and
// cannot read now. They count as present for as long as their namespace, which it can read.

// tendUnserved leaves such a resource's objects alone, unless its namespace is gone or shut out.
func (r *reconciler[R]) tendUnserved(ctx context.Context, key types.NamespacedName) error {
	switch err := r.client.Get(ctx, client.ObjectKey{Name: key.Namespace}, emptyNamespace()); {
	case apierrors.IsNotFound(err):
		return r.sweep(ctx, key, ownsNothing)
	case err != nil:
		return err
	}
	for broker, session := range r.pool.Sessions() {
		at := r.site(session, &v1alpha1.Broker{})
		err := r.client.Get(ctx, broker, at.broker)
		if err == nil {
			err = r.admit(ctx, at, key.Namespace, session.Owned(markOf(r.kind, key)), false)
		}
		if client.IgnoreNotFound(err) != nil && !isVerdict(err) {
			return interpret(ctx, at, err)
		}
	}
	return nil
}

// checkUnservedOwner keeps an object for such a resource, whose claim no list of rivals shows.
func (r *reconciler[R]) checkUnservedOwner(ctx context.Context, at site, id control.ObjectID) error {
	object, _ := at.Lookup(id)
	_, owner := parseMark(object.ManagedBy)
	if owner.Namespace == "" || r.serves(owner.Namespace) {
		return nil
	}
	switch err := at.checkNamespace(ctx, owner.Namespace); {
	case isVerdict(err):
		return nil
	case err != nil:
		return client.IgnoreNotFound(err)
	}
	return status.Stalled(ReasonConflict,
		"%s %s owns the same %s, and the operator does not serve its namespace. Serve that again, or take it out of the Broker's spec.allowedNamespaces.",
		r.kind, owner, id.Kind).After(unannounced)
}

// unservedRequests finds, by their marks, those that a Broker or a namespace concerns.
func (r *reconciler[R]) unservedRequests(concern string) (requests []reconcile.Request) {
	if len(r.namespaces) == 0 {
		return nil
	}
	for broker, session := range r.pool.Sessions() {
		for _, mark := range session.Marks() {
			kind, key := parseMark(mark)
			if kind == r.kind && !r.serves(key.Namespace) &&
				(concern == concernBroker(broker) || concern == concernNamespace(client.ObjectKey{Name: key.Namespace})) {
				requests = append(requests, reconcile.Request{NamespacedName: key})
			}
		}
	}
	return requests
}
