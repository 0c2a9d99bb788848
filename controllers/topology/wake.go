package topology

import (
	"context"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
)

// concernsIndex finds resources by what they depend on: a Broker, a namespace,
// or an object on a broker, their own included.
const concernsIndex = "concerns"

type workQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

func concernBroker(broker types.NamespacedName) string { return "broker " + broker.String() }

func concernNamespace(namespace types.NamespacedName) string { return "namespace " + namespace.Name }

func concernObject(broker types.NamespacedName, id control.ObjectID) string {
	return fmt.Sprintf("%s %s %q %s", id.Kind, broker, id.VHost, id.Name)
}

// concernDeclared finds a resource by the object that its status says it last declared.
func concernDeclared(broker types.NamespacedName, id control.ObjectID) string {
	return "declared " + concernObject(broker, id)
}

func (r *reconciler[R]) concerns(object client.Object) []string {
	resource := object.(R)
	broker, id := brokerOf(resource), r.adapter.identify(resource)
	concerns := []string{concernBroker(broker), concernNamespace(client.ObjectKey{Name: resource.GetNamespace()}), concernObject(broker, id)}
	if broker.Namespace != resource.GetNamespace() {
		concerns = append(concerns, concernNamespace(client.ObjectKey{Name: broker.Namespace}))
	}
	if id.VHost != "" {
		concerns = append(concerns, concernObject(broker, vhostID(id.VHost)))
	}
	if last, ok := r.adapter.previous(resource); ok {
		concerns = append(concerns, concernDeclared(broker, last))
	}
	for _, needed := range r.adapter.needs(resource) {
		concerns = append(concerns, concernObject(broker, needed))
	}
	return concerns
}

// concerned lists the resources with a concern. They are the cache's own: do not change them.
func (r *reconciler[R]) concerned(ctx context.Context, concern string) ([]R, error) {
	list := r.emptyList.DeepCopyObject().(client.ObjectList)
	if err := r.client.List(ctx, list, client.MatchingFields{concernsIndex: concern}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var resources []R
	err := meta.EachListItem(list, func(item runtime.Object) error {
		resources = append(resources, item.(R))
		return nil
	})
	return resources, err
}

func (r *reconciler[R]) requests(ctx context.Context, concern string) []reconcile.Request {
	resources, err := r.concerned(ctx, concern)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot list the resources to wake", "kind", r.kind)
	}
	requests := make([]reconcile.Request, len(resources))
	for i, resource := range resources {
		requests[i].NamespacedName = client.ObjectKeyFromObject(resource)
	}
	return requests
}

// intentChanged passes over the operator's own writes. A deletion raises the generation too.
var intentChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld.(resource), e.ObjectNew.(resource)
	return old.GetGeneration() != now.GetGeneration() || old.GetUID() != now.GetUID() || hasFinalizer(old) && !hasFinalizer(now)
}}

// brokerChanged passes what a resource reads of its Broker. Whether it answers is the link's news.
var brokerChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld.(*v1alpha1.Broker), e.ObjectNew.(*v1alpha1.Broker)
	return old.Generation != now.Generation || old.UID != now.UID ||
		old.Status.TLSSecretName != now.Status.TLSSecretName || old.Status.CACertificates != now.Status.CACertificates
}}

// withRivals wakes a resource and the others that name its object.
func (r *reconciler[R]) withRivals(ctx context.Context, object client.Object) []reconcile.Request {
	rivals := r.requests(ctx, concernObject(brokerOf(object.(R)), r.adapter.identify(object.(R))))
	return append(rivals, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)})
}

// wakeAll wakes every resource that a Broker or a namespace concerns.
func (r *reconciler[R]) wakeAll(concern func(types.NamespacedName) string) handler.EventHandler {
	wake := func(ctx context.Context, object client.Object, queue workQueue) {
		concern := concern(client.ObjectKeyFromObject(object))
		wakeInBulk(queue, append(r.requests(ctx, concern), r.unservedRequests(concern)...)...)
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, queue workQueue) {
			if !e.IsInInitialList {
				wake(ctx, e.Object, queue)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue workQueue) {
			_, isBroker := e.ObjectNew.(*v1alpha1.Broker)
			if isBroker || e.ObjectNew.GetDeletionTimestamp() != nil || !maps.Equal(e.ObjectOld.GetLabels(), e.ObjectNew.GetLabels()) {
				wake(ctx, e.ObjectNew, queue)
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue workQueue) { wake(ctx, e.Object, queue) },
	}
}

// wakeForSharing wakes the resources in a virtual host whose sharedWith has changed.
func (r *reconciler[R]) wakeForSharing(ctx context.Context, e event.UpdateEvent, queue workQueue) {
	old, now := e.ObjectOld.(*v1alpha1.VirtualHost), e.ObjectNew.(*v1alpha1.VirtualHost)
	if equality.Semantic.DeepEqual(old.Spec.SharedWith, now.Spec.SharedWith) {
		return
	}
	broker := brokerOf(now)
	requests := append(r.requests(ctx, concernObject(broker, vhostID(now.AMQPName()))), r.unservedRequests(concernBroker(broker))...)
	if session, err := r.pool.Session(broker); err == nil {
		r.wakeUsersOf(queue, session, now.AMQPName())
	}
	for _, request := range requests {
		if request.Namespace != now.Namespace {
			queue.Add(request)
		}
	}
}

// wakeUsersOf goes by the broker's permissions, for a User whose edit was refused may have one that its spec no longer names.
func (r *reconciler[R]) wakeUsersOf(queue workQueue, session *links.Session, vhost string) {
	if r.kind != userKind {
		return
	}
	for _, mark := range session.UsersOf(vhost) {
		if kind, key := parseMark(mark); kind == userKind {
			queue.Add(reconcile.Request{NamespacedName: key})
		}
	}
}

// wakeInBulk queues behind everything else, so that the thousands of resources
// of a broker that comes or goes do not delay an edit elsewhere.
func wakeInBulk(queue workQueue, requests ...reconcile.Request) {
	queue.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, requests...)
}

// followLinks wakes resources for what their brokers report.
func (r *reconciler[R]) followLinks(ctx context.Context, queue workQueue) error {
	r.pool.Subscribe(func(e links.Event) {
		if e.State {
			wakeInBulk(queue, r.requests(ctx, concernBroker(e.Broker))...)
		}
		session, err := r.pool.Session(e.Broker)
		if err != nil {
			return
		}
		if e.State {
			r.wakeOwners(queue, session)
		}
		for _, object := range e.Changed {
			r.wakeFor(ctx, queue, e.Broker, session, object)
		}
	})
	for _, session := range r.pool.Sessions() {
		r.wakeOwners(queue, session)
	}
	return nil
}

// wakeOwners goes by the broker's marks, and so finds the resources that no longer exist.
func (r *reconciler[R]) wakeOwners(queue workQueue, session *links.Session) {
	for _, mark := range session.Marks() {
		if kind, key := parseMark(mark); kind == r.kind {
			wakeInBulk(queue, reconcile.Request{NamespacedName: key})
		}
	}
}

func (r *reconciler[R]) wakeFor(ctx context.Context, queue workQueue, broker types.NamespacedName, session *links.Session, changed links.Object) {
	owner := backendFor(session).currentOwner(changed)
	if changed.ID.Kind == control.KindVirtualHost && changed.ManagedBy != "" && changed.ManagedBy != owner {
		r.wakeUsersOf(queue, session, changed.ID.Name)
	}
	claimed := false
	for _, request := range r.requests(ctx, concernObject(broker, changed.ID)) {
		mark := markOf(r.kind, request.NamespacedName)
		claimed = claimed || mark == changed.ManagedBy
		// It is no news to a resource that its own declare has worked, but it is that another has handed the object over.
		if mark != owner || changed.ManagedBy != owner {
			queue.Add(request)
		}
	}
	if kind, key := parseMark(changed.ManagedBy); kind == r.kind && !claimed && changed.ManagedBy == owner {
		queue.Add(reconcile.Request{NamespacedName: key})
	}
}
