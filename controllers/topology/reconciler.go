package topology

import (
	"cmp"
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

// Finalizer holds a resource until its object is deleted, released or handed over.
const Finalizer = "messaging.warren.dev/topology"

// shared is what the reconcilers of all kinds have in common.
type shared struct {
	cluster
	live   client.Reader
	pool   *links.Pool
	budget *writeBudget
}

type reconciler[R resource] struct {
	shared
	kind      string
	empty     R
	emptyList client.ObjectList
	adapter   adapter[R]
	// reporting is the adapter again, or nil if the kind shows nothing of its object.
	reporting reporting[R]
	reporter  *status.Reporter
	// working holds the objects that a reconcile is deciding on or changing.
	working sync.Map
}

func (r *reconciler[R]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key, resource := request.NamespacedName, r.empty.DeepCopyObject().(R)
	if !r.serves(key.Namespace) {
		return status.Result(r.tendUnserved(ctx, key))
	}
	switch err := r.reporter.Get(ctx, key, resource); {
	case apierrors.IsNotFound(err):
		r.adapter.forget(key)
		r.budget.take(markOf(r.kind, key))
		return status.Result(r.sweep(ctx, key, ownsNothing))
	case err != nil:
		return status.Result(err)
	}
	before := resource.DeepCopyObject().(R)
	sweepErr := r.sweep(ctx, key, r.ownedBy(resource))

	var ready status.Ready
	at, err := r.reach(ctx, resource)
	switch {
	case resource.GetDeletionTimestamp() != nil:
		err = r.finalize(ctx, at, resource, err)
	case err == nil:
		ready, err = r.converge(ctx, at, resource)
	}
	err = interpret(ctx, at, err)
	applied := err == nil && resource.GetDeletionTimestamp() == nil
	r.report(at, resource, applied, applied && !wasReady(before))
	return r.reporter.Finish(ctx, before, resource, ready, cmp.Or(sweepErr, err))
}

// wasReady says that a resource's status already tells of its generation being in force.
func wasReady(resource resource) bool {
	status := resource.CommonStatus()
	return status.ObservedGeneration == resource.GetGeneration() && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)
}

// converge makes the broker hold what the resource describes.
func (r *reconciler[R]) converge(ctx context.Context, at site, resource R) (status.Ready, error) {
	if err := r.admit(ctx, at, resource.GetNamespace(), r.held(at, resource), resource.TopologyStatus().SharedBy != ""); err != nil {
		return status.Ready{}, err
	}
	if err := r.reporter.SetFinalizer(ctx, resource, Finalizer, true); err != nil {
		return status.Ready{}, err
	}
	caveat, err := r.declareAsOwner(ctx, at, resource)
	if err != nil {
		return status.Ready{}, err
	}
	if err := r.retireFormer(ctx, at, resource); err != nil {
		return status.Ready{}, err
	}
	r.adapter.applied(at, resource)
	// The write that makes a resource Ready also says what is in force, so that the two agree.
	if r.reporting != nil && !wasReady(resource) {
		err = at.Refresh(ctx)
	}
	recheck, _ := at.rechecks()
	return status.Ready{Reason: ReasonApplied, Message: "The broker has committed this generation." + caveat, Recheck: recheck}, err
}

func (r *reconciler[R]) declareAsOwner(ctx context.Context, at site, resource R) (caveat string, err error) {
	id := r.adapter.identify(resource)
	unlock, err := r.lock(at.key(), id)
	if err != nil {
		return "", err
	}
	defer unlock()
	if err := r.checkOwner(ctx, at, resource); err != nil {
		return "", err
	}
	if caveat, err = r.apply(ctx, at, resource); err != nil {
		return "", err
	}
	at.noteDeclared(resource, id, r.mark(resource))
	return caveat, nil
}

// apply sends a resource to the broker whole, or not at all.
func (r *reconciler[R]) apply(ctx context.Context, at site, resource R) (caveat string, err error) {
	if err := at.supports(resource); err != nil {
		return "", err
	}
	return r.adapter.apply(ctx, at, resource, r.mark(resource))
}
