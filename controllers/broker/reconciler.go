// Package broker runs Brokers.
//
// A reconcile looks at the pods, the claims and the broker's own account of its
// group, and takes the next step of each procedure: bootstrap or restore, scaling, volume
// growth, rollout and feature level. The steps follow from what it sees, not from
// what it did last, so every procedure resumes after a restart of the operator.
package broker

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/secrets"
	"github.com/warren-mq/warren/controllers/status"
)

// +kubebuilder:rbac:groups=messaging.warren.dev,resources=brokers,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=messaging.warren.dev,resources=brokers/status,verbs=patch
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=services;secrets,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=pods;persistentvolumeclaims,verbs=list;watch;patch;delete

// No event announces that a member has caught up or fallen behind, so the group is polled.
const (
	busyPoll = 500 * time.Millisecond
	restPoll = 5 * time.Second
	// callTimeout bounds each question to a broker, so that a silent one holds a worker only briefly.
	callTimeout = 2 * time.Second
	workers     = 32
)

type reconciler struct {
	// image runs the Brokers that name none.
	image  string
	client client.Client
	// live reads past the cache, before a step that cannot be undone.
	live     client.Reader
	reporter *status.Reporter
	pool     *links.Pool
	secrets  *secrets.Watcher
	// storeSecrets follows the Secrets of spec.backup and spec.restoreFrom.
	storeSecrets *secrets.Watcher
	http         *http.Client

	credentials credentialMemory
	upgrades    upgradeTurn
	// missingSince has the time from which each Broker has lacked a pod.
	missingSince sync.Map
}

// Setup adds the Broker controller to mgr. It keeps pool linked to every Broker.
func Setup(mgr manager.Manager, pool *links.Pool, defaultImage string) error {
	watcher, err := secrets.NewWatcher(mgr)
	if err != nil {
		return err
	}
	storeSecrets, err := secrets.NewWatcher(mgr)
	if err != nil {
		return err
	}
	r := &reconciler{
		image:        defaultImage,
		client:       mgr.GetClient(),
		live:         mgr.GetAPIReader(),
		reporter:     &status.Reporter{Client: mgr.GetClient(), Events: mgr.GetEventRecorder(v1alpha1.ManagedByOperator)},
		pool:         pool,
		secrets:      watcher,
		storeSecrets: storeSecrets,
		http:         pool.PodClient(callTimeout),
	}
	// By label rather than by owner: pods and claims are not the Broker's directly.
	toBroker := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []reconcile.Request {
		name := child.GetLabels()[v1alpha1.LabelBroker]
		if name == "" {
			return nil
		}
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: child.GetNamespace(), Name: name}}}
	})
	build := builder.ControllerManagedBy(mgr).For(&v1alpha1.Broker{}).
		WatchesRawSource(watcher).
		WatchesRawSource(storeSecrets).
		WatchesRawSource(source.Func(r.watchLinks)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, restPoll),
		})
	for _, kind := range ChildKinds() {
		build.Watches(kind, toBroker)
	}
	return build.Complete(r)
}

// ChildKinds are the kinds that the controller reads from the cache. It needs
// only the objects that are labelled as the operator's.
func ChildKinds() []client.Object {
	return []client.Object{
		&appsv1.StatefulSet{}, &corev1.Pod{}, &corev1.PersistentVolumeClaim{},
		&corev1.Service{}, &corev1.Secret{}, &policyv1.PodDisruptionBudget{},
		&batchv1.CronJob{}, &batchv1.Job{},
	}
}

func (r *reconciler) watchLinks(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	r.pool.Subscribe(func(event links.Event) {
		if event.State || event.Alarms {
			queue.Add(reconcile.Request{NamespacedName: event.Broker})
		}
	})
	return nil
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	b := &v1alpha1.Broker{}
	switch err := r.reporter.Get(ctx, request.NamespacedName, b); {
	case apierrors.IsNotFound(err):
		r.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	case err != nil:
		return status.Result(err)
	}
	before := b.DeepCopy()

	var ready status.Ready
	var err error
	switch {
	case b.DeletionTimestamp != nil:
		r.forget(request.NamespacedName)
		err = r.finalize(ctx, b)
	case b.IsExternal():
		ready, err = r.linkExternal(ctx, b)
	default:
		ready, err = r.run(ctx, b)
		r.tendBackups(ctx, b)
	}
	recordAvailability(b)
	recordBackups(b)
	return r.reporter.Finish(ctx, before, b, ready, err)
}

func (r *reconciler) forget(broker types.NamespacedName) {
	r.pool.Drop(broker)
	r.secrets.Keep(broker)
	r.storeSecrets.Keep(broker)
	forgetBackups(broker)
	r.credentials.forget(broker)
	r.upgrades.release(broker)
	r.missingSince.Delete(broker)
	available.DeleteLabelValues(broker.Namespace, broker.Name)
}

// run takes one step towards a Broker's spec, and describes it in the status.
func (r *reconciler) run(ctx context.Context, b *v1alpha1.Broker) (status.Ready, error) {
	if err := r.guardVolumes(ctx, b); err != nil {
		return status.Ready{}, err
	}
	if !holdsUpgradeTurn(b) {
		r.upgrades.release(client.ObjectKeyFromObject(b))
	}
	if b.Spec.Pod.SecurityContext != nil {
		b.Status.AssignedIDs = false
	}
	s, err := r.observe(ctx, b)
	if err != nil {
		return status.Ready{}, err
	}
	supplied, tlsErr := r.readTLSSecrets(ctx, s)
	s.describeTLS(supplied, tlsErr == nil)
	generated, err := r.applySecrets(ctx, b)
	if err != nil {
		return status.Ready{}, err
	}
	serviceErr := r.applyServices(ctx, s)
	if restoreMark(s.slots[0].claim) != "" && !b.Spec.Suspended {
		return status.Ready{}, r.restore(ctx, s)
	}
	if err := r.dropRestores(ctx, s); err != nil {
		return status.Ready{}, err
	}
	if b.Spec.Suspended {
		return r.suspend(ctx, s, serviceErr)
	}
	r.link(s, generated.operator, supplied)
	if err := r.survey(ctx, s); err != nil {
		return status.Ready{}, cmp.Or(serviceErr, err)
	}
	s.learnLevels()
	s.template = s.chooseTemplate()

	// With a Secret or Service amiss, a new pod could not start or be reached, so the old ones stay.
	err = cmp.Or(serviceErr, tlsErr)
	if err == nil {
		err = r.advance(ctx, s)
	}
	err = gravest(err, r.refreshMounts(ctx, s, append(supplied, generated.operator, generated.defaultUser)))
	return r.describe(s, err)
}

// advance takes the next step of each procedure. One that waits holds up no other.
func (r *reconciler) advance(ctx context.Context, s *state) error {
	if s.set != nil && s.set.DeletionTimestamp != nil {
		return waiting("RecreatingStatefulSet", "StatefulSet %s is being deleted, and will be created again", s.set.Name)
	}
	scaling := r.steerRoster(ctx, s)
	s.refusal = r.checkReplacement(ctx, s)
	if err := r.applyStatefulSet(ctx, s); err != nil {
		return err
	}
	return gravest(
		r.steerLevel(ctx, s),
		r.bootstrap(ctx, s),
		r.rollOut(ctx, s, scaling == nil),
		scaling,
		r.checkMissingPod(ctx, s),
		r.tendClaims(ctx, s),
		r.growVolumes(ctx, s),
	)
}

func (r *reconciler) applyServices(ctx context.Context, s *state) error {
	b := s.broker
	return cmp.Or(
		applyChild(ctx, r, children.NodesService(b)),
		applyChild(ctx, r, s.clientService()),
		applyChild(ctx, r, children.DisruptionBudget(b)),
	)
}

// announce records a Normal event.
func (r *reconciler) announce(b *v1alpha1.Broker, about client.Object, reason, format string, args ...any) {
	r.reporter.Events.Eventf(b, about, corev1.EventTypeNormal, reason, reason, format, args...)
}
