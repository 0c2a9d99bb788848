package topology

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

// cluster is the part of Kubernetes that the operator sees.
type cluster struct {
	client client.Client
	// namespaces are those that the operator serves. Empty is all.
	namespaces []string
}

func (c cluster) serves(namespace string) bool {
	return len(c.namespaces) == 0 || slices.Contains(c.namespaces, namespace)
}

func (c cluster) labelsOf(ctx context.Context, name string) (labels.Set, error) {
	namespace := emptyNamespace()
	err := c.client.Get(ctx, client.ObjectKey{Name: name}, namespace)
	return namespace.Labels, err
}

func emptyNamespace() *metav1.PartialObjectMetadata {
	namespace := &metav1.PartialObjectMetadata{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	return namespace
}

// site is a Broker with a live session to it.
type site struct {
	*links.Session
	backend
	broker  *v1alpha1.Broker
	cluster cluster
}

func (c cluster) site(session *links.Session, broker *v1alpha1.Broker) site {
	return site{session, backendFor(session), broker, c}
}

func (s site) key() types.NamespacedName { return client.ObjectKeyFromObject(s.broker) }

func brokerOf(resource resource) types.NamespacedName {
	return resource.BrokerRef().From(resource.GetNamespace())
}

// reach finds a resource's broker, or says what it is waiting for.
func (r *reconciler[R]) reach(ctx context.Context, resource R) (site, error) {
	key, broker := brokerOf(resource), &v1alpha1.Broker{}
	switch err := r.client.Get(ctx, key, broker); {
	case !r.serves(key.Namespace):
		return site{}, status.Waiting(ReasonBrokerNotFound, "The operator does not serve the namespace of Broker %s. Check spec.brokerRef, or add that namespace to the operator's.", key)
	case apierrors.IsNotFound(err):
		return site{}, status.Waiting(ReasonBrokerNotFound, "Waiting for Broker %s. Create it, or check spec.brokerRef.", key)
	case err != nil:
		return site{}, err
	case broker.DeletionTimestamp != nil:
		return site{}, status.Waiting(ReasonBrokerNotFound, "Broker %s is being deleted.", key)
	}

	session, err := r.pool.Session(key)
	if err == nil && session.UID() == broker.UID {
		return r.site(session, broker), nil
	}
	// A suspended Broker is Ready and has no link, so no event is to come.
	if broker.Spec.Suspended {
		return site{}, status.Waiting(ReasonBrokerNotReady, "Broker %s is suspended, and serves again once its spec.suspended is false.", key)
	}
	// The operator has just started, or the broker is changing leader: the link's next event says more.
	justStarted := errors.Is(err, links.ErrNoLink) && (broker.Available() || meta.IsStatusConditionTrue(broker.Status.Conditions, v1alpha1.ConditionReady))
	if justStarted || errors.Is(err, links.ErrConnecting) {
		return site{}, status.Postponed(time.Second)
	}
	// The cause is left to the Broker's status, so that a new one does not rewrite every resource.
	return site{}, status.Waiting(ReasonBrokerNotReady, "Waiting for Broker %s to answer. Its own status says why it does not.", key)
}
