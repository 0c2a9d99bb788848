package topology

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

// markOf is what the broker keeps on an object to name its resource.
func markOf(kind string, key types.NamespacedName) string { return kind + "/" + key.String() }

func parseMark(mark string) (kind string, key types.NamespacedName) {
	kind, rest, _ := strings.Cut(mark, "/")
	key.Namespace, key.Name, _ = strings.Cut(rest, "/")
	return kind, key
}

func namespaceOf(mark string) string {
	_, key := parseMark(mark)
	return key.Namespace
}

func (r *reconciler[R]) mark(resource R) string {
	return markOf(r.kind, client.ObjectKeyFromObject(resource))
}

// lock keeps the resources that name one object from working on it at once. It
// does not wait, so that no worker queues behind a silent broker.
func (r *reconciler[R]) lock(broker types.NamespacedName, id control.ObjectID) (unlock func(), err error) {
	key := concernObject(broker, id)
	if _, taken := r.working.LoadOrStore(key, nil); taken {
		return nil, status.Postponed(50 * time.Millisecond)
	}
	return func() { r.working.Delete(key) }, nil
}

// held lists the objects that a resource owns now.
func (r *reconciler[R]) held(at site, resource R) []links.Object {
	if !at.External() {
		return slices.DeleteFunc(at.Owned(r.mark(resource)), func(object links.Object) bool { return !r.mayHold(resource, object.ID) })
	}
	if !resource.TopologyStatus().Declared {
		return nil
	}
	id, differs := r.adapter.previous(resource)
	if !differs {
		id = r.adapter.identify(resource)
	}
	return []links.Object{{ID: id}}
}

func (r *reconciler[R]) holds(at site, resource R, id control.ObjectID) bool {
	return slices.ContainsFunc(r.held(at, resource), func(object links.Object) bool { return object.ID == id })
}

// checkOwner says whether a resource may have the object that it names.
func (r *reconciler[R]) checkOwner(ctx context.Context, at site, resource R) error {
	id, namespace := r.adapter.identify(resource), resource.GetNamespace()
	rivals, err := r.rivals(ctx, at, resource, id)
	if err != nil {
		return err
	}
	// The View may be a poll behind, which will do for a lone claim that it allows.
	if len(rivals) > 0 || at.checkObject(namespace, id) != nil || id.VHost == "" {
		if err := at.Refresh(ctx); err != nil {
			return err
		}
	}
	if err := at.checkObject(namespace, id); err != nil {
		return err
	}
	if err := r.checkUnservedOwner(ctx, at, id); err != nil {
		return err
	}
	if rivals, err = r.entitled(ctx, at, rivals, id); err != nil {
		return err
	}

	owner := r.first(at, append(rivals, resource), id)
	if owner.GetUID() == resource.GetUID() {
		return nil
	}
	if r.holds(at, resource, id) {
		resource.TopologyStatus().Declared = false
	}
	if owner.GetDeletionTimestamp() != nil {
		return status.Waiting(ReasonHandover, "Waiting for %s %s, which is being deleted, to hand over the %s.", r.kind, client.ObjectKeyFromObject(owner), id.Kind)
	}
	return status.Stalled(ReasonConflict, "%s %s owns the same %s. Delete one of the two; the %[3]s stays as long as either does.", r.kind, client.ObjectKeyFromObject(owner), id.Kind)
}

// rivals lists the other resources that name an object.
func (r *reconciler[R]) rivals(ctx context.Context, at site, resource R, id control.ObjectID) ([]R, error) {
	claimants, err := r.concerned(ctx, concernObject(at.key(), id))
	return slices.DeleteFunc(claimants, func(other R) bool { return r.mark(other) == r.mark(resource) }), err
}

// entitled drops the claims that count for nothing, so that an outsider cannot block an object by naming it.
func (r *reconciler[R]) entitled(ctx context.Context, at site, claimants []R, id control.ObjectID) ([]R, error) {
	var entitled []R
	for _, claimant := range claimants {
		err := r.checkNamespace(ctx, at, claimant.GetNamespace())
		if err != nil && !errors.As(err, new(*status.Error)) {
			return nil, err
		}
		present := claimant.GetDeletionTimestamp() == nil || r.holds(at, claimant, id) && hasFinalizer(claimant)
		if err == nil && present && at.checkObject(claimant.GetNamespace(), id) == nil {
			entitled = append(entitled, claimant)
		}
	}
	return entitled, nil
}

// first is the claimant that has the object, or else the oldest. Having it comes
// first because creation times are only good to the second.
func (r *reconciler[R]) first(at site, claimants []R, id control.ObjectID) R {
	rank := func(claimant R) int {
		if r.holds(at, claimant, id) {
			return 0
		}
		return 1
	}
	return slices.MinFunc(claimants, func(a, b R) int {
		return cmp.Or(
			cmp.Compare(rank(a), rank(b)),
			a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
			cmp.Compare(r.mark(a), r.mark(b)),
		)
	})
}
