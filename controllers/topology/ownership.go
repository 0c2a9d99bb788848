package topology

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	last, differs := r.adapter.previous(resource)
	if !differs {
		last = r.adapter.identify(resource)
	}
	return slices.DeleteFunc(at.held(resource, r.mark(resource), last), func(object links.Object) bool { return !r.mayHold(resource, object.ID) })
}

func (r *reconciler[R]) holds(at site, resource R, id control.ObjectID) bool {
	return slices.ContainsFunc(r.held(at, resource), func(object links.Object) bool { return object.ID == id })
}

// checkOwner says whether a resource may have the object that it names.
func (r *reconciler[R]) checkOwner(ctx context.Context, at site, resource R) error {
	id := r.adapter.identify(resource)
	rivals, err := r.rivals(ctx, at, resource, id)
	if err != nil {
		return err
	}
	// The View may be a poll behind, which will do for a lone claim that it allows in the namespace's
	// own virtual host, unless the object may just have been declared by a resource that no longer names it.
	given, err := r.checkClaim(ctx, at, resource)
	maybeFormer := r.adapter.heldBefore(id, id) && !r.holds(at, resource, id)
	if len(rivals) > 0 || err != nil || id.VHost == "" || given.sharedBy != "" || maybeFormer {
		if err := at.Refresh(ctx); err != nil {
			return err
		}
	}
	if given, err = r.checkClaim(ctx, at, resource); err != nil {
		return err
	}
	resource.TopologyStatus().SharedBy = given.sharedBy
	if err := r.checkFormerOwner(ctx, at, resource, id); err != nil {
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

// checkFormerOwner leaves an object with the resource that was edited away from it, for as long as
// nobody has the object that it names now. Two that swap their objects so do not wait for each other.
func (r *reconciler[R]) checkFormerOwner(ctx context.Context, at site, resource R, id control.ObjectID) error {
	if !r.adapter.heldBefore(id, id) {
		return nil
	}
	holders, err := r.holders(ctx, at, id)
	if err != nil {
		return err
	}
	for _, holder := range holders {
		named := r.adapter.identify(holder)
		if named == id || r.mark(holder) == r.mark(resource) {
			continue
		}
		successors, err := r.holders(ctx, at, named)
		if err != nil {
			return err
		}
		if len(successors) == 0 {
			return status.Waiting(ReasonHandover, "Waiting for %s %s, which was edited and keeps this %s until its new one is in force.",
				r.kind, client.ObjectKeyFromObject(holder), id.Kind).After(unannounced)
		}
	}
	return nil
}

// holders lists the resources that own an object now, whether or not they still name it.
func (r *reconciler[R]) holders(ctx context.Context, at site, id control.ObjectID) ([]R, error) {
	candidates, err := r.concerned(ctx, concernDeclared(at.key(), id))
	if err != nil {
		return nil, err
	}
	object, _ := at.Lookup(id)
	if kind, key := parseMark(object.ManagedBy); kind == r.kind && r.serves(key.Namespace) {
		marked := r.empty.DeepCopyObject().(R)
		if err := r.client.Get(ctx, key, marked); err == nil {
			candidates = append(candidates, marked)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return slices.DeleteFunc(candidates, func(candidate R) bool { return !r.holds(at, candidate, id) }), nil
}

// rivals lists the other resources that name an object.
func (r *reconciler[R]) rivals(ctx context.Context, at site, resource R, id control.ObjectID) ([]R, error) {
	claimants, err := r.concerned(ctx, concernObject(at.key(), id))
	// The index also has those that only need the object, such as a queue whose dead letters go to it.
	return slices.DeleteFunc(claimants, func(other R) bool { return r.mark(other) == r.mark(resource) || r.adapter.identify(other) != id }), err
}

// entitled drops the claims that count for nothing, so that an outsider cannot block an object by naming it.
func (r *reconciler[R]) entitled(ctx context.Context, at site, claimants []R, id control.ObjectID) ([]R, error) {
	var entitled []R
	for _, claimant := range claimants {
		err := at.checkNamespace(ctx, claimant.GetNamespace())
		if err == nil {
			_, err = r.checkClaim(ctx, at, claimant)
		}
		if err != nil && !isVerdict(err) {
			return nil, err
		}
		present := claimant.GetDeletionTimestamp() == nil || r.holds(at, claimant, id) && hasFinalizer(claimant)
		if err == nil && present {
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
