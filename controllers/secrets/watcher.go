// Package secrets follows the Secrets that resources name, and no others.
//
// A user's Secret carries no label of ours to select it by, so each has a watch
// of its own, by name, as in the kubelet. The operator's memory then does not
// depend on how many other Secrets the cluster holds.
package secrets

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch

const syncTimeout = 10 * time.Second

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Watcher serves one controller, and is one of its sources: it wakes each
// resource whose Secret has come, changed or gone.
type Watcher struct {
	client corev1client.CoreV1Interface

	mu      sync.Mutex
	ctx     context.Context
	queue   queue
	watches map[types.NamespacedName]*watch
	// named lists the Secrets that each resource follows.
	named map[types.NamespacedName][]string
}

type watch struct {
	store    cache.Store
	informer cache.Controller
	stop     context.CancelFunc
	readers  map[types.NamespacedName]bool
}

// NewWatcher returns a Watcher to give to the builder's WatchesRawSource.
func NewWatcher(mgr manager.Manager) (*Watcher, error) {
	client, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	return &Watcher{client: client, watches: map[types.NamespacedName]*watch{}, named: map[types.NamespacedName][]string{}}, err
}

// Start is called by the controller before its first reconcile.
func (w *Watcher) Start(ctx context.Context, queue queue) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ctx, w.queue = ctx, queue
	return nil
}

func (w *Watcher) String() string { return "named Secrets" }

// Get reads a Secret in the namespace of the resource reader, and follows it
// from now on. The Secret is shared: do not change it.
func (w *Watcher) Get(ctx context.Context, reader types.NamespacedName, name string) (*corev1.Secret, error) {
	key := types.NamespacedName{Namespace: reader.Namespace, Name: name}
	watch := w.follow(reader, key)
	err := wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, syncTimeout, true, func(context.Context) (bool, error) {
		return watch.informer.HasSynced(), nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	secret, exists, err := watch.store.GetByKey(key.String())
	if err != nil || !exists {
		return nil, apierrors.NewNotFound(corev1.Resource("secrets"), name)
	}
	return secret.(*corev1.Secret), nil
}

// Keep stops following for reader all Secrets but those named. Call it with no
// names when the resource is gone.
func (w *Watcher) Keep(reader types.NamespacedName, names ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.named[reader] = slices.DeleteFunc(w.named[reader], func(name string) bool {
		if slices.Contains(names, name) {
			return false
		}
		key := types.NamespacedName{Namespace: reader.Namespace, Name: name}
		watch := w.watches[key]
		delete(watch.readers, reader)
		if len(watch.readers) == 0 {
			watch.stop()
			delete(w.watches, key)
		}
		return true
	})
	if len(w.named[reader]) == 0 {
		delete(w.named, reader)
	}
}

func (w *Watcher) follow(reader, key types.NamespacedName) *watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watches[key] == nil {
		w.watches[key] = w.startWatch(key)
	}
	watch := w.watches[key]
	if !watch.readers[reader] {
		watch.readers[reader] = true
		w.named[reader] = append(w.named[reader], key.Name)
	}
	return watch
}

func (w *Watcher) startWatch(key types.NamespacedName) *watch {
	ctx, stop := context.WithCancel(w.ctx)
	watch := &watch{stop: stop, readers: map[types.NamespacedName]bool{}}
	wake := func() {
		w.mu.Lock()
		readers := slices.Collect(maps.Keys(watch.readers))
		w.mu.Unlock()
		for _, reader := range readers {
			w.queue.Add(reconcile.Request{NamespacedName: reader})
		}
	}
	watch.store, watch.informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(w.client.RESTClient(), "secrets", key.Namespace,
			fields.OneTermEqualSelector(metav1.ObjectNameField, key.Name)),
		ObjectType: &corev1.Secret{},
		Handler: cache.ResourceEventHandlerDetailedFuncs{
			AddFunc: func(_ any, initial bool) {
				if !initial {
					wake()
				}
			},
			UpdateFunc: func(_, _ any) { wake() },
			DeleteFunc: func(any) { wake() },
		},
	})
	go watch.informer.RunWithContext(ctx)
	return watch
}
