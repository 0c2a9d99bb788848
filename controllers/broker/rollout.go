package broker

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

// rolloutStep is what a rollout does next. At most one field is set.
type rolloutStep struct {
	// repair is an outdated pod that serves nobody, and replace is one that does.
	repair, replace *slot
	// successor should take over from an outdated leader.
	successor *slot
	// blocker must become healthy first.
	blocker *slot
}

// nextRolloutStep replaces the followers first and the leader last, each only
// while all members are healthy. So a bad template stops at its first pod.
func (s *state) nextRolloutStep() rolloutStep {
	slots := s.active()
	if down := find(slots, s.needsRepair); down != nil && s.templateTrusted() {
		return rolloutStep{repair: down}
	}
	if len(slots) == 1 && s.outdated(slots[0]) {
		return rolloutStep{replace: slots[0]}
	}
	if blocker := find(slots, (*slot).unhealthy); blocker != nil {
		return rolloutStep{blocker: blocker}
	}
	if s.leavesFirstRelease() {
		// That release's leader counts a failed delivery for each message held through a follower that
		// stops. Its own handover counts none, so it goes first, and returns to lead the rest of the way.
		if updated := find(slots, func(slot *slot) bool { return !s.outdated(slot) }); updated != nil {
			return rolloutStep{successor: updated}
		}
		return rolloutStep{replace: s.leader()}
	}
	if follower := find(slots, func(slot *slot) bool { return s.outdated(slot) && !slot.leads() }); follower != nil {
		return rolloutStep{replace: follower}
	}
	if find(slots, s.outdated) != nil {
		// The first pods outlast any scaling down.
		if slots[0].leads() {
			return rolloutStep{successor: slots[1]}
		}
		return rolloutStep{successor: slots[0]}
	}
	return rolloutStep{}
}

// leavesFirstRelease says that the leader runs the first release, and that the wanted image is not known to.
func (s *state) leavesFirstRelease() bool {
	leader := s.leader()
	return s.group != nil && s.group.Level == 0 && leader != nil && s.outdated(leader) && !s.firstRelease()
}

// needsRepair says that an outdated pod serves nobody. A repair waits for no turn, so in
// an upgrade of the operator a pod that is merely starting on a good template needs none.
func (s *state) needsRepair(slot *slot) bool {
	if !s.outdated(slot) || slot.podReady() || slot.leads() {
		return false
	}
	return !s.onlyOperatorChanged() || revisionOf(slot.pod.ObjectMeta) != s.broker.Status.Revision || slot.failure() != ""
}

// templateTrusted says that the new template has worked before, or that no pod
// of it is in doubt. Otherwise a member that is down for a moment would be given
// a bad image, and stay down.
func (s *state) templateTrusted() bool {
	return s.revision() == s.broker.Status.Revision || find(s.active(), func(slot *slot) bool {
		// With no leader, answering is the most that a pod can do.
		return !s.outdated(slot) && (!slot.hasPod() || slot.node == nil || s.group != nil && !slot.healthy())
	}) == nil
}

// rollOut moves the pods to the wanted template. Until the membership is settled it only repairs.
func (r *reconciler) rollOut(ctx context.Context, s *state, settled bool) error {
	b, slots := s.broker, s.active()
	step := s.nextRolloutStep()
	outdated := find(slots, s.outdated)
	if outdated == nil && (step.blocker == nil || b.Status.Rollout == nil) {
		b.Status.Rollout = nil
		if step.blocker == nil {
			b.Status.Revision = s.revision()
		}
		return nil
	}

	if b.Status.Rollout == nil || b.Status.Rollout.Revision != s.revision() {
		b.Status.Rollout = &v1alpha1.BrokerRollout{Revision: s.revision()}
	}
	rollout := b.Status.Rollout
	rollout.Updated = 0
	for _, slot := range slots {
		if slot.hasPod() && !s.outdated(slot) {
			rollout.Updated++
		}
	}
	progress := func(format string, args ...any) error {
		return waiting("RollingOut", "%d of %d pods are updated; "+format, append([]any{rollout.Updated, len(slots)}, args...)...)
	}

	switch {
	case s.refusal != nil:
		return s.refusal
	case step.repair != nil:
		return gravest(r.replacePod(ctx, s, step.repair), progress("replacing pod %s, which is down", step.repair.name))
	case step.blocker != nil:
		return progress("%s", s.problem(step.blocker))
	case !settled:
		return nil
	case s.onlyOperatorChanged() && !rollout.OperatorUpgrade:
		// The turn is in the status before any pod goes, so that it outlives the operator.
		if err := r.takeUpgradeTurn(ctx, s); err != nil || !rollout.OperatorUpgrade {
			return err
		}
		return progress("it is this Broker's turn to follow the operator's upgrade")
	case step.successor != nil:
		r.handOver(ctx, s, step.successor)
		return progress("pod %s is taking over as leader", step.successor.name)
	default:
		return gravest(r.replacePod(ctx, s, step.replace), progress("replacing pod %s", step.replace.name))
	}
}

func (s *state) onlyOperatorChanged() bool {
	return find(s.active(), func(slot *slot) bool { return s.outdated(slot) && !s.sameSpec(slot.pod.ObjectMeta) }) == nil
}

// handOver ignores the answer, which the handover itself may cut off. The next reconcile sees who leads.
func (r *reconciler) handOver(ctx context.Context, s *state, successor *slot) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	r.announce(s.broker, successor.pod, "HandingOver", "Handing leadership to pod %s before the leader is replaced", successor.name)
	_, _ = links.Call(ctx, s.session, control.TransferLeadership, control.Transfer{To: successor.address})
}

// replacePod first checks that the cache is not hiding a pod that has just gone.
func (r *reconciler) replacePod(ctx context.Context, s *state, target *slot) error {
	if !s.templateInForce() {
		// The event of the StatefulSet's change follows at once.
		return status.Postponed(busyPoll)
	}
	pods, err := listPods(ctx, r.live, s.broker)
	if err != nil {
		return err
	}
	if find(s.active(), func(slot *slot) bool {
		pod := pods[slot.name]
		return slot.hasPod() && (pod == nil || pod.UID != slot.pod.UID || pod.DeletionTimestamp != nil)
	}) != nil {
		return status.Postponed(busyPoll)
	}
	err = r.client.Delete(ctx, target.pod, client.Preconditions{UID: &target.pod.UID})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	leader := "no pod"
	if slot := s.leader(); slot != nil {
		leader = slot.name
	}
	r.announce(s.broker, target.pod, "ReplacingPod", "Replacing pod %s with revision %s, while %s leads", target.name, s.revision(), leader)
	return nil
}
