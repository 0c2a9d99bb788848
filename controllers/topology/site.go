package topology

import (
	"context"
	"errors"
	"maps"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

// site is a Broker with a live session to it.
type site struct {
	*links.Session
	broker *v1alpha1.Broker
}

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
		return site{session, broker}, nil
	}
	// The operator has just started, or the broker is changing leader: the link's next event says more.
	justStarted := errors.Is(err, links.ErrNoLink) && (broker.Available() || meta.IsStatusConditionTrue(broker.Status.Conditions, v1alpha1.ConditionReady))
	if justStarted || errors.Is(err, links.ErrConnecting) {
		return site{}, status.Postponed(time.Second)
	}
	// The cause is left to the Broker's status, so that a new one does not rewrite every resource.
	return site{}, status.Waiting(ReasonBrokerNotReady, "Waiting for Broker %s to answer. Its own status says why it does not.", key)
}

func (s site) key() types.NamespacedName { return client.ObjectKeyFromObject(s.broker) }

// marked adds the owner's mark to the arguments of a declare or bind.
func (s site) marked(arguments amqp.Table, mark string) amqp.Table {
	if !s.External() {
		arguments = maps.Clone(arguments)
		arguments[control.ManagedBy] = mark
	}
	return arguments
}

// release leaves an object on the broker with no owner.
func release(ctx context.Context, session *links.Session, object links.Object) error {
	if session.External() {
		return nil
	}
	_, err := links.Call(ctx, session, control.Release, control.OwnedObject{ObjectID: object.ObjectID, ManagedBy: object.ManagedBy})
	return err
}
