// Package topology applies Exchanges, Queues, Bindings, Policies, VirtualHosts and Users to brokers.
//
// One generic reconciler holds the rules that all kinds share: who may reach a
// broker (tenancy.go, sharing.go), who owns an object (ownership.go), what a deletion does
// (deletion.go, orphans.go, unserved.go), what wakes a resource (wake.go) and when its counts are
// written (budget.go). An adapter for each kind says it to the broker, through a backend for Warren
// or for an external RabbitMQ. The reconciler remembers nothing: it declares on every run, and
// the marks on the broker's objects are the record of what it owns.
package topology

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/secrets"
	"github.com/warren-mq/warren/controllers/status"
)

// +kubebuilder:rbac:groups=messaging.warren.dev,resources=exchanges;queues;bindings;policies;virtualhosts;users,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=messaging.warren.dev,resources=exchanges/status;queues/status;bindings/status;policies/status;virtualhosts/status;users/status,verbs=patch
// +kubebuilder:rbac:groups=messaging.warren.dev,resources=users/finalizers,verbs=update
// +kubebuilder:rbac:groups=messaging.warren.dev,resources=brokers,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update

// workers, for each kind, are enough that several silent brokers leave some for the rest.
const workers = 8 * links.Concurrency

// Setup adds a controller for each kind to the manager. The links are kept by the Broker controller.
// The namespaces are those that the manager's cache covers, and empty is all. The image is the operator's own.
func Setup(mgr manager.Manager, pool *links.Pool, namespaces []string, image string) error {
	watcher, err := secrets.NewWatcher(mgr)
	if err != nil {
		return err
	}
	logins := users{client: mgr.GetClient(), live: mgr.GetAPIReader(), secrets: watcher, image: image}
	all := shared{cluster: cluster{mgr.GetClient(), namespaces}, live: mgr.GetAPIReader(), pool: pool, budget: newWriteBudget(pool)}
	return errors.Join(
		mgr.Add(all.budget),
		mgr.Add(newCountReader(pool, all.budget)),
		add(mgr, all, "VirtualHost", &v1alpha1.VirtualHost{}, &v1alpha1.VirtualHostList{}, virtualHosts{}),
		add(mgr, all, "Exchange", &v1alpha1.Exchange{}, &v1alpha1.ExchangeList{}, exchanges{}),
		add(mgr, all, "Queue", &v1alpha1.Queue{}, &v1alpha1.QueueList{}, queues{}),
		add(mgr, all, "Binding", &v1alpha1.Binding{}, &v1alpha1.BindingList{}, bindings{}),
		add(mgr, all, "Policy", &v1alpha1.Policy{}, &v1alpha1.PolicyList{}, policies{}),
		add(mgr, all, userKind, &v1alpha1.User{}, &v1alpha1.UserList{}, logins, watcher, userSecrets(mgr)),
	)
}

func add[R resource](mgr manager.Manager, all shared, kind string, empty R, list client.ObjectList, adapter adapter[R], sources ...source.Source) error {
	r := &reconciler[R]{
		shared: all, kind: kind, empty: empty, emptyList: list, adapter: adapter,
		reporter: &status.Reporter{Client: mgr.GetClient(), Events: mgr.GetEventRecorder(v1alpha1.ManagedByOperator)},
	}
	r.reporting, _ = adapter.(reporting[R])
	if err := mgr.GetFieldIndexer().IndexField(context.Background(), empty, concernsIndex, r.concerns); err != nil {
		return err
	}
	b := builder.ControllerManagedBy(mgr).
		Named(strings.ToLower(kind)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 15*time.Second),
		}).
		Watches(empty, handler.EnqueueRequestsFromMapFunc(r.withRivals), builder.WithPredicates(intentChanged)).
		Watches(&v1alpha1.Broker{}, r.wakeAll(concernBroker), builder.WithPredicates(brokerChanged)).
		WatchesMetadata(emptyNamespace(), r.wakeAll(concernNamespace)).
		Watches(&v1alpha1.VirtualHost{}, handler.Funcs{UpdateFunc: r.wakeForSharing}).
		WatchesRawSource(source.Func(r.followLinks)).
		WatchesRawSource(source.Func(r.joinBudget))
	for _, s := range sources {
		b = b.WatchesRawSource(s)
	}
	return b.Complete(r)
}
