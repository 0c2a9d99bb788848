package topology

import (
	"cmp"
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

const (
	// Finalizer holds a resource until its object is deleted, released or handed over.
	Finalizer = "messaging.warren.dev/topology"

	// driftRepair is how often each object is declared again on an external broker, which reports no changes.
	driftRepair = 30 * time.Second
)

type reconciler[R resource] struct {
	kind      string
	empty     R
	emptyList client.ObjectList
	adapter   adapter[R]
	client    client.Client
	live      client.Reader
	reporter  *status.Reporter
	pool      *links.Pool
	// namespaces are those that the operator serves. Empty is all.
	namespaces []string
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
	r.adapter.observe(at, resource, err == nil && resource.GetDeletionTimestamp() == nil)
	return r.reporter.Finish(ctx, before, resource, ready, cmp.Or(sweepErr, err))
}

// converge makes the broker hold what the resource describes.
func (r *reconciler[R]) converge(ctx context.Context, at site, resource R) (status.Ready, error) {
	if err := r.admit(ctx, at, resource.GetNamespace(), r.held(at, resource)); err != nil {
		return status.Ready{}, err
	}
	if err := r.reporter.SetFinalizer(ctx, resource, Finalizer, true); err != nil {
		return status.Ready{}, err
	}
	caveat, err := r.declareAsOwner(ctx, at, resource)
	if err == nil {
		err = r.retireFormer(ctx, at, resource)
	}

	ready := status.Ready{Reason: ReasonApplied, Message: "The broker has committed this generation." + caveat}
	if at.External() {
		ready.Recheck = driftRepair
	}
	return ready, err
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
	if caveat, err = r.adapter.apply(ctx, at, resource, r.mark(resource)); err != nil {
		return "", err
	}
	if at.External() {
		resource.TopologyStatus().Declared = true
		at.Announce(id, r.mark(resource))
	} else {
		at.Expect(id, r.mark(resource))
	}
	return caveat, nil
}
