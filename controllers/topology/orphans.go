package topology

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

// An orphan bears the mark of a resource that went without its finalizer running,
// or while its Broker was gone. A namesake may have taken that resource's place.

// claim says whether an object on a broker can be a resource's.
type claim func(broker types.NamespacedName, id control.ObjectID) bool

// sweep settles, on every broker, the objects that bear a resource's mark and are not its own.
func (r *reconciler[R]) sweep(ctx context.Context, key types.NamespacedName, own claim) error {
	for broker, session := range r.pool.Sessions() {
		for _, object := range session.Owned(markOf(r.kind, key)) {
			if own(broker, object.ID) {
				continue
			}
			if err := r.settleOrphan(ctx, broker, session, object); err != nil {
				return interpret(ctx, r.site(session, nil), err)
			}
		}
	}
	return nil
}

func ownsNothing(types.NamespacedName, control.ObjectID) bool { return false }

func (r *reconciler[R]) ownedBy(resource R) claim {
	return func(broker types.NamespacedName, id control.ObjectID) bool {
		return broker == brokerOf(resource) && r.mayHold(resource, id)
	}
}

// mayHold says whether an object can be a resource's, now or before an edit.
func (r *reconciler[R]) mayHold(resource R, id control.ObjectID) bool {
	named := r.adapter.identify(resource)
	return id == named || r.adapter.heldBefore(named, id)
}

// settleOrphan releases whatever may hold or route messages, since its deletion
// policy went with the resource. A login holds none, and must stop working. So must
// a subscriber's binding, which its virtual host's owner could otherwise never revoke.
func (r *reconciler[R]) settleOrphan(ctx context.Context, broker types.NamespacedName, session *links.Session, object links.Object) error {
	if subscriberOf(session, object) != "" {
		if err := r.confirmOrphan(ctx, broker, object); err != nil {
			return err
		}
		_, err := links.Call(ctx, session, control.Unbind, owned(object))
		return err
	}
	if object.ID.Kind != control.KindUser {
		return backendFor(session).release(ctx, object)
	}
	// Unlike a release, a delete would also hit a login that another User has just taken over.
	unlock, err := r.lock(broker, object.ID)
	if err != nil {
		return err
	}
	defer unlock()
	if err := session.Refresh(ctx); err != nil {
		return err
	}
	if current, _ := session.Lookup(object.ID); current.ManagedBy != object.ManagedBy {
		return nil
	}
	if err := r.confirmOrphan(ctx, broker, object); err != nil {
		return err
	}
	return deleteLogin(ctx, session, object)
}

// confirmOrphan asks the API server itself, for the cache of an operator that has
// just taken over may lack a resource that the last one applied.
func (r *reconciler[R]) confirmOrphan(ctx context.Context, broker types.NamespacedName, object links.Object) error {
	_, key := parseMark(object.ManagedBy)
	if r.serves(key.Namespace) {
		resource := r.empty.DeepCopyObject().(R)
		if err := r.live.Get(ctx, key, resource); err != nil || !r.ownedBy(resource)(broker, object.ID) {
			return client.IgnoreNotFound(err)
		}
	} else if err := r.live.Get(ctx, client.ObjectKey{Name: key.Namespace}, emptyNamespace()); err != nil {
		return client.IgnoreNotFound(err)
	}
	return status.Postponed(time.Second)
}
