package topology

import (
	"context"
	"errors"
	"fmt"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/topology"
	"github.com/warren-mq/warren/topology/declare"
)

type policies struct{ plain[*v1alpha1.Policy] }

func (policies) identify(policy *v1alpha1.Policy) control.ObjectID {
	return control.PolicyID(policy.VHost(), policy.AMQPName(), policy.Spec.Enforce)
}

// heldBefore is for an edit of enforce: on the broker, the two kinds of policy are separate objects.
func (policies) heldBefore(named, other control.ObjectID) bool {
	return named.VHost == other.VHost && named.Name == other.Name
}

func (p policies) permits(at site, policy *v1alpha1.Policy, access access) error {
	switch tenant := at.isTenant(policy.Namespace); {
	case tenant && policy.Spec.Enforce:
		return status.Stalled(ReasonForbidden, "Only the Broker's own namespace may set spec.enforce.")
	case tenant && policy.Spec.AllVirtualHosts:
		return status.Stalled(ReasonForbidden, "Only the Broker's own namespace may set spec.allVirtualHosts. Name a virtual host of this namespace in a new Policy.")
	}
	return p.plain.permits(at, policy, access)
}

func (policies) apply(ctx context.Context, at site, policy *v1alpha1.Policy, mark string) (caveat string, err error) {
	d, err := declare.ForPolicy(policy)
	if err != nil {
		return "", status.Stalled(ReasonInvalidPolicy, "%v. Nothing was changed.", err)
	}
	d.ManagedBy = mark
	for _, entry := range d.Definition.Sorted() {
		if topology.ByKey(entry.Name).Ignored {
			caveat += fmt.Sprintf(" The key %s changes nothing on Warren.", entry.Name)
		}
	}
	_, err = links.Call(ctx, at.Session, control.PutPolicy, d)
	return caveat, err
}

func (policies) remove(ctx context.Context, at site, _ *v1alpha1.Policy, object links.Object) error {
	return deletePolicy(ctx, at, object.ID)
}

// deletePolicy returns kept if the policies that would take over would discard messages.
func deletePolicy(ctx context.Context, at site, id control.ObjectID) error {
	_, err := links.Call(ctx, at.Session, control.DeletePolicy, control.PolicyDeletion{
		VHost: id.VHost, Name: id.Name, Operator: id.Kind == control.KindOperatorPolicy, KeepMessages: true,
	})
	return removal(err)
}

// revoke ends a policy's hold over the queues of a virtual host that is no longer shared in full.
func (policies) revoke(ctx context.Context, at site, namespace string, object links.Object, shared bool) error {
	if !shared {
		return nil
	}
	lost, err := at.lostAccess(ctx, namespace, object.ID.VHost, func(now access) bool { return !now.subscribes() })
	if !lost {
		return err
	}
	err = deletePolicy(ctx, at, object.ID)
	if errors.As(err, new(kept)) {
		return at.release(ctx, object)
	}
	return err
}

func (policies) report(_ site, policy *v1alpha1.Policy, object links.Object) {
	policy.Status.PolicyCounts = v1alpha1.PolicyCounts{}
	if n := object.Governed; n != nil {
		policy.Status.PolicyCounts = v1alpha1.PolicyCounts{Queues: new(n.Queues), Exchanges: new(n.Exchanges)}
	}
}
