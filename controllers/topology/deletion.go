package topology

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

func hasFinalizer(resource resource) bool {
	return controllerutil.ContainsFinalizer(resource, Finalizer)
}

// finalize lets a deleted resource go. unreached is why there is no site, if there is none.
func (r *reconciler[R]) finalize(ctx context.Context, at site, resource R, unreached error) error {
	if !hasFinalizer(resource) {
		return nil
	}
	err := unreached
	if err == nil {
		err = interpret(ctx, at, r.retireAll(ctx, at, resource))
	}
	if err != nil && !r.mayAbandon(ctx, resource, err) {
		return err
	}
	return client.IgnoreNotFound(r.reporter.SetFinalizer(ctx, resource, Finalizer, false))
}

// mayAbandon says whether a deletion that failed should end anyway, because the
// broker may never answer. Should it return, sweep tidies up.
func (r *reconciler[R]) mayAbandon(ctx context.Context, resource R, err error) bool {
	var known *status.Error
	if !errors.As(err, &known) {
		return false
	}
	if known.Reason == ReasonBrokerNotFound {
		return true
	}
	// A namespace loses its pods first, and its Broker only later.
	return slices.ContainsFunc([]string{resource.GetNamespace(), brokerOf(resource).Namespace}, func(name string) bool {
		namespace := emptyNamespace()
		return r.client.Get(ctx, client.ObjectKey{Name: name}, namespace) == nil && namespace.DeletionTimestamp != nil
	})
}

func (r *reconciler[R]) retireAll(ctx context.Context, at site, resource R) error {
	// A handover to this resource that is under way must show in the refresh. A later one sees the deletion.
	unlock, err := r.lock(at.key(), r.adapter.identify(resource))
	if err != nil {
		return err
	}
	unlock()
	if err := at.Refresh(ctx); err != nil {
		return err
	}
	for _, object := range r.held(at, resource) {
		if err := r.retire(ctx, at, resource, object); err != nil {
			return err
		}
	}
	return nil
}

// retireFormer drops what a resource owns but no longer names: the old route of an edited Binding, or the old kind of a Policy.
func (r *reconciler[R]) retireFormer(ctx context.Context, at site, resource R) error {
	id := r.adapter.identify(resource)
	if edited := resource.GetGeneration() > 1; edited && r.adapter.heldBefore(id, id) {
		if err := at.Refresh(ctx); err != nil {
			return err
		}
	}
	for _, object := range r.held(at, resource) {
		if object.ID == id {
			continue
		}
		if err := r.retire(ctx, at, resource, object); err != nil {
			return err
		}
	}
	return nil
}

// retire ends a resource's hold on an object: it is handed over if another
// resource names it, and otherwise removed or released.
func (r *reconciler[R]) retire(ctx context.Context, at site, resource R, object links.Object) error {
	unlock, err := r.lock(at.key(), object.ID)
	if err != nil {
		return err
	}
	defer unlock()
	done, err := r.handOver(ctx, at, resource, object)
	if !done && err == nil {
		err = r.removeOrRelease(ctx, at, resource, object)
	}
	if err == nil {
		at.noteRetired(object.ID)
	}
	return err
}

func (r *reconciler[R]) removeOrRelease(ctx context.Context, at site, resource R, object links.Object) error {
	var why kept
	if err := r.adapter.remove(ctx, at, resource, object); !errors.As(err, &why) {
		return err
	}
	if err := at.release(ctx, object); err != nil {
		return err
	}
	if why != keptByPolicy {
		r.reporter.Warn(resource, ReasonReleased, fmt.Sprintf(
			"The %s %q stays on the broker, because %s. Apply the %s again to adopt it.", object.ID.Kind, object.ID.Name, why, r.kind))
	}
	return nil
}

// handOver gives an object to the next resource that names it, if there is one.
// The owner does so itself, so that the object is never without one.
func (r *reconciler[R]) handOver(ctx context.Context, at site, owner R, object links.Object) (done bool, err error) {
	heirs, err := r.rivals(ctx, at, owner, object.ID)
	if err == nil {
		heirs, err = r.entitled(ctx, at, heirs, object.ID)
	}
	if err != nil || len(heirs) == 0 {
		return false, err
	}
	heir := r.first(at, heirs, object.ID).DeepCopyObject().(R)
	if !at.keepsMarks() || heir.GetDeletionTimestamp() != nil {
		return true, nil
	}
	// An heir that could vanish without its finalizer running would leave the object behind, and the cache may be late.
	current := r.empty.DeepCopyObject().(R)
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(heir), current); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	if current.GetUID() != heir.GetUID() || current.GetGeneration() != heir.GetGeneration() || !hasFinalizer(current) {
		return false, status.Postponed(50 * time.Millisecond)
	}
	_, err = r.apply(ctx, at, heir)
	err = interpret(ctx, at, err)
	if !isVerdict(err) {
		return true, err
	}
	// The heir is not fit to take it. Messages wait for it; a login must not.
	if object.ID.Kind == control.KindUser {
		// A User that waits for one of its virtual hosts has taken the login all the same.
		err := at.Refresh(ctx)
		return r.holds(at, heir, object.ID), err
	}
	return true, at.release(ctx, object)
}

// removal reads a broker's answer to a delete. What it will not delete is kept, so that the deletion ends.
func removal(err error) error {
	switch code, text := refusal(err); code {
	case amqp.NotFound:
		return nil
	case amqp.PreconditionFailed, amqp.AccessRefused, amqp.ResourceLocked:
		return kept("the broker refused to delete it: " + text)
	default:
		return err
	}
}
