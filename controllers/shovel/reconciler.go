// Package shovel runs each Shovel as a Deployment in the Shovel's own namespace.
//
// The pod logs in to the Broker as a User that the Shovel owns. So the rules for Users decide
// what it may reach, and it never has a right that its namespace could not give itself.
// Kubernetes deletes both with the Shovel, which therefore needs no finalizer.
package shovel

import (
	"context"
	"encoding/json"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/secrets"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/shovel"
)

// +kubebuilder:rbac:groups=messaging.warren.dev,resources=shovels,verbs=get;list;watch
// +kubebuilder:rbac:groups=messaging.warren.dev,resources=shovels/status,verbs=patch
// +kubebuilder:rbac:groups=messaging.warren.dev,resources=users,verbs=create
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch

// workers are enough that many silent pods leave some for the rest.
const workers = 32

type reconciler struct {
	client   client.Client
	live     client.Reader
	reporter *status.Reporter
	secrets  *secrets.Watcher
	pods     *http.Client
	image    string
}

// Setup adds the controller to the manager. The image holds warren-shovel.
func Setup(mgr manager.Manager, pool *links.Pool, image string) error {
	watcher, err := secrets.NewWatcher(mgr)
	if err != nil {
		return err
	}
	r := &reconciler{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), secrets: watcher, pods: pool.PodClient(askTimeout), image: image,
		reporter: &status.Reporter{Client: mgr.GetClient(), Events: mgr.GetEventRecorder(v1alpha1.ManagedByOperator)},
	}
	return builder.ControllerManagedBy(mgr).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&v1alpha1.Shovel{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&appsv1.Deployment{}).
		Owns(&v1alpha1.User{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(shovelOfPod)).
		WatchesRawSource(watcher).
		Complete(r)
}

func shovelOfPod(_ context.Context, pod client.Object) []reconcile.Request {
	if name := pod.GetLabels()[v1alpha1.LabelShovel]; name != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: name}}}
	}
	return nil
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	s := &v1alpha1.Shovel{}
	err := r.reporter.Get(ctx, request.NamespacedName, s)
	if apierrors.IsNotFound(err) || err == nil && s.DeletionTimestamp != nil {
		r.secrets.Keep(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return status.Result(err)
	}
	before := s.DeepCopy()
	ready, err := r.run(ctx, s)
	return r.reporter.Finish(ctx, before, s, ready, err)
}

func (r *reconciler) run(ctx context.Context, s *v1alpha1.Shovel) (status.Ready, error) {
	deployment := &appsv1.Deployment{}
	if err := r.readChild(ctx, s, "Deployment", deployment); err != nil {
		return status.Ready{}, err
	}
	if s.Status.CompletedGeneration == s.Generation {
		return completed, r.stop(ctx, s, deployment)
	}
	var earlier []shovel.Route
	_ = json.Unmarshal([]byte(deployment.Spec.Template.Annotations[annotationRoutes]), &earlier) // At first there are none.
	routes := routesOf(s, earlier)
	s.Status.Moved, s.Status.Left, s.Status.Rate = nil, nil, nil

	from, to, err := r.prepareEnds(ctx, s, routes)
	if err != nil {
		// A pod that was started for an earlier spec must not go on moving what it is no longer asked to.
		if !equality.Semantic.DeepEqual(routes, earlier) {
			if err := r.stop(ctx, s, deployment); err != nil {
				return status.Ready{}, err
			}
		}
		return status.Ready{}, err
	}
	wanted := deploymentSpec(s, r.image, routes, from, to)
	err = r.writeChild(ctx, s, deployment, func() {
		// The API server fills in defaults, and the revision tells of what is no longer wanted.
		if !equality.Semantic.DeepDerivative(wanted, deployment.Spec) {
			deployment.Spec = wanted
		}
	})
	if err != nil {
		return status.Ready{}, err
	}
	return r.observe(ctx, s, deployment, wanted.Template.Annotations[children.AnnotationRevision])
}

func (r *reconciler) stop(ctx context.Context, s *v1alpha1.Shovel, deployment *appsv1.Deployment) error {
	if deployment.ResourceVersion == "" {
		return nil
	}
	return r.writeChild(ctx, s, deployment, func() { deployment.Spec.Replicas = new(int32(0)) })
}

// prepareEnds returns the Secrets of both ends, once they hold what the pod needs.
func (r *reconciler) prepareEnds(ctx context.Context, s *v1alpha1.Shovel, routes []shovel.Route) (from, to end, err error) {
	user, err := r.applyUser(ctx, s, permissionFor(s, routes))
	if err != nil {
		return from, to, err
	}
	own := v1alpha1.URISecretRef{Name: user.SecretName(), Key: "uri"}
	from.URISecretRef, to.URISecretRef = own, own
	if ref := s.Spec.From.URISecretRef; ref != nil {
		from.URISecretRef = *ref
	}
	if ref := s.Spec.To.URISecretRef; ref != nil {
		to.URISecretRef = *ref
	}
	r.secrets.Keep(client.ObjectKeyFromObject(s), from.Name, to.Name)
	if err := r.readEnd(ctx, s, &from); err != nil {
		return from, to, err
	}
	err = r.readEnd(ctx, s, &to)
	return from, to, err
}

func (r *reconciler) readEnd(ctx context.Context, s *v1alpha1.Shovel, e *end) error {
	secret, err := r.secrets.Get(ctx, client.ObjectKeyFromObject(s), e.Name)
	if apierrors.IsNotFound(err) || err == nil && secret.Data[e.Key] == nil {
		return status.Waiting("SecretNotFound", "Waiting for the key %s of the Secret %s in this namespace. Create it, or correct uriSecretRef.", e.Key, e.Name)
	} else if err != nil {
		return err
	}
	if _, err := shovel.ParseURI(control.TrimSecret(secret.Data[e.Key])); err != nil {
		return status.Stalled("InvalidSecret", "The key %s of the Secret %s holds no address: %v.", e.Key, e.Name, err)
	}
	e.version = secret.ResourceVersion
	return nil
}

// applyUser returns the Shovel's User once it is ready, and otherwise the User's own reason.
func (r *reconciler) applyUser(ctx context.Context, s *v1alpha1.Shovel, permission v1alpha1.Permission) (*v1alpha1.User, error) {
	user := &v1alpha1.User{}
	if err := r.readChild(ctx, s, "User", user); err != nil {
		return nil, err
	}
	err := r.writeChild(ctx, s, user, func() {
		name := user.Spec.Name
		if name == "" {
			// No other namespace can guess this name, and take it first.
			name = v1alpha1.ShortString(s.OwnQueue() + "." + string(s.UID[:8]))
		}
		user.Spec = v1alpha1.UserSpec{BrokerRef: s.Spec.BrokerRef, Name: name, Permissions: []v1alpha1.Permission{permission}}
	})
	if err != nil {
		return nil, err
	}
	ready := meta.FindStatusCondition(user.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil || user.Status.ObservedGeneration != user.Generation:
		return nil, status.Waiting(reasonStarting, "Waiting for its User %s.", user.Name)
	case ready.Status == metav1.ConditionTrue:
		return user, nil
	}
	trouble := status.Waiting(ready.Reason, "Its User %s is not ready. %s", user.Name, ready.Message)
	trouble.Stalled = meta.IsStatusConditionTrue(user.Status.Conditions, v1alpha1.ConditionStalled)
	return nil, trouble
}

// readChild leaves the child blank if there is none, and refuses one that is not the Shovel's.
func (r *reconciler) readChild(ctx context.Context, s *v1alpha1.Shovel, kind string, child client.Object) error {
	key := client.ObjectKey{Namespace: s.Namespace, Name: s.ChildName()}
	err := r.client.Get(ctx, key, child)
	if apierrors.IsNotFound(err) {
		// The cache may be behind, and holds only the Deployments that have our label.
		err = r.live.Get(ctx, key, child)
	}
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	// It goes by name, so that a Shovel takes back what an earlier one left, or a restore brought.
	if child.GetLabels()[v1alpha1.LabelShovel] != s.Name {
		return status.Stalled("Conflict", "The %s %s exists and is not this Shovel's. Give the Shovel another name.", kind, key.Name).After(pollPeriod)
	}
	return nil
}

// writeChild creates or patches a child that was read, if change leaves it different.
func (r *reconciler) writeChild(ctx context.Context, s *v1alpha1.Shovel, child client.Object, change func()) (err error) {
	before := child.DeepCopyObject().(client.Object)
	child.SetNamespace(s.Namespace)
	child.SetName(s.ChildName())
	child.SetLabels(labels.Merge(child.GetLabels(), labelsOf(s)))
	// BlockOwnerDeletion is left out: it would need the right to update finalizers.
	child.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Shovel", Name: s.Name, UID: s.UID, Controller: new(true)}})
	change()
	if child.GetResourceVersion() == "" {
		err = r.client.Create(ctx, child)
	} else if !equality.Semantic.DeepEqual(before, child) {
		err = r.client.Patch(ctx, child, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}
	if apierrors.IsInvalid(err) {
		return status.Stalled("InvalidSpec", "The API server refuses what the spec asks for: %v.", err)
	}
	return err
}
