package topology

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
)

// An orphan bears the mark of a resource that went without its finalizer running,
// or while its Broker was gone. A namesake may have taken that resource's place.

// sweep settles, on every broker, the objects that bear a resource's mark and are not its own.
func (r *reconciler[R]) sweep(ctx context.Context, key types.NamespacedName, own func(broker types.NamespacedName, id control.ObjectID) bool) error {
	for broker, session := range r.pool.Sessions() {
		for _, object := range session.Owned(markOf(r.kind, key)) {
			if own(broker, object.ID) {
				continue
			}
			if err := r.settleOrphan(ctx, broker, session, object); err != nil {
				return interpret(ctx, site{Session: session}, err)
			}
		}
	}
	return nil
}

func ownsNothing(types.NamespacedName, control.ObjectID) bool { return false }

// mayHold says whether an object can be a resource's, now or before an edit. Only a Binding's route can be edited.
func (r *reconciler[R]) mayHold(resource R, id control.ObjectID) bool {
	named := r.adapter.identify(resource)
	return id == named || id.Kind == control.KindBinding && id.VHost == named.VHost
}

// settleOrphan releases whatever may hold or route messages, since its deletion
// policy went with the resource. A login holds none, and must stop working.
func (r *reconciler[R]) settleOrphan(ctx context.Context, broker types.NamespacedName, session *links.Session, object links.Object) error {
	if object.ID.Kind != control.KindUser {
		return release(ctx, session, object)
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
	return deleteLogin(ctx, session, object)
}
