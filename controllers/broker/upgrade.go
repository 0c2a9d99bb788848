package broker

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// upgradeTurn lets one Broker at a time follow a new operator. A Broker keeps
// the turn until it is healthy again, so a bad release reaches only the first.
// The turn is recorded in the Broker's status; this covers the time until the
// cache shows that.
type upgradeTurn struct {
	mu     sync.Mutex
	holder types.NamespacedName
}

func holdsUpgradeTurn(b *v1alpha1.Broker) bool {
	return b.Status.Rollout != nil && b.Status.Rollout.OperatorUpgrade && b.DeletionTimestamp == nil
}

func (t *upgradeTurn) release(broker types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder == broker {
		t.holder = types.NamespacedName{}
	}
}

// takeUpgradeTurn marks the Broker's rollout as having the turn, unless another has it.
func (r *reconciler) takeUpgradeTurn(ctx context.Context, s *state) error {
	r.upgrades.mu.Lock()
	defer r.upgrades.mu.Unlock()
	var brokers v1alpha1.BrokerList
	if err := r.client.List(ctx, &brokers, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	own := client.ObjectKeyFromObject(s.broker)
	for i := range brokers.Items {
		other := client.ObjectKeyFromObject(&brokers.Items[i])
		if other != own && (other == r.upgrades.holder || holdsUpgradeTurn(&brokers.Items[i])) {
			s.queued = true
			return nil
		}
	}
	r.upgrades.holder = own
	s.broker.Status.Rollout.OperatorUpgrade = true
	return nil
}
