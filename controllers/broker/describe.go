package broker

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/status"
)

// describe fills in the status, and weighs what the procedures said against the members' health.
func (r *reconciler) describe(s *state, procedures error) (status.Ready, error) {
	b := s.broker
	r.describeGroup(s)
	r.describeAlarms(s)
	s.describeMembers()
	b.Status.FeatureLevel.NeedsNewerImage = s.needsNewerImage()

	ready := status.Ready{Reason: "Running", Message: fmt.Sprintf("%d of %d members are in sync", b.Status.ReadyReplicas, b.Spec.Replicas), Recheck: restPoll}
	if s.showsTenantsNames() {
		ready.Message += "; the metrics port shows tenants' names with no login until the image is a newer one"
	}
	switch {
	case len(b.Status.Alarms) > 0:
		ready.Reason, ready.Message = "PublishersBlocked", blockedMessage(b.Status.Alarms)
	case s.queued:
		ready.Reason, ready.Recheck = "UpgradePending", 2*busyPoll
		ready.Message += "; Brokers follow the operator's upgrade one at a time, and another has the turn"
	}
	return ready, gravest(s.checkImage(), procedures, s.health(), s.awaitLevel())
}

func (r *reconciler) describeGroup(s *state) {
	b, leader := s.broker, s.leader()
	setAvailable(b, leader != nil, "LeaderElected", "NoLeader")
	b.Status.Leader = ""
	if leader != nil {
		b.Status.Leader = leader.name
		if leader.node != nil {
			b.Status.Version = leader.node.Version
		}
	}
	if s.group != nil {
		if b.Status.Group != "" && b.Status.Group != s.group.ID {
			r.reporter.Warn(b, "GroupReplaced", fmt.Sprintf(
				"The volumes no longer hold group %s but %s. Unless they were restored or recovered, its messages are lost. Topology is declared again.", b.Status.Group, s.group.ID))
		}
		b.Status.Group = s.group.ID
	}
}

func setAvailable(b *v1alpha1.Broker, available bool, reasonIfSo, reasonIfNot string) {
	condition := metav1.Condition{Type: v1alpha1.ConditionAvailable, Status: metav1.ConditionTrue, Reason: reasonIfSo, ObservedGeneration: b.Generation}
	if !available {
		condition.Status, condition.Reason = metav1.ConditionFalse, reasonIfNot
	}
	meta.SetStatusCondition(&b.Status.Conditions, condition)
}

func (r *reconciler) describeAlarms(s *state) {
	b := s.broker
	var alarms []string
	if s.session != nil {
		alarms = s.session.Alarms()
	}
	switch {
	case slices.Equal(alarms, b.Status.Alarms):
	case len(alarms) > 0:
		r.reporter.Warn(b, "PublishersBlocked", blockedMessage(alarms))
	case s.session != nil:
		r.announce(b, nil, "PublishersResumed", "The alarms have cleared")
	}
	b.Status.Alarms = slices.Clone(alarms)
}

func blockedMessage(alarms []string) string {
	return "publishers are blocked, as the broker is " + strings.Join(alarms, " and ") +
		": consume or purge messages, or raise spec.storage.size or spec.resources.limits.memory"
}

func (s *state) describeMembers() {
	st := &s.broker.Status
	st.Selector = labels.FormatLabels(children.Selector(s.broker))
	st.Replicas, st.ReadyReplicas, st.Members, st.StorageSize = 0, 0, nil, nil
	for _, slot := range s.slots {
		if slot.pod != nil {
			st.Replicas++
		}
	}
	for _, slot := range s.active() {
		member := v1alpha1.BrokerMember{Name: slot.name, Role: slot.role(), Ready: slot.healthy()}
		if member.Ready {
			st.ReadyReplicas++
		} else {
			member.Problem = s.problem(slot)
		}
		// A member in sync trails by a few entries under load, which is not worth a write.
		if slot.member != nil && !slot.member.CaughtUp {
			member.Lag = int64(slot.member.Lag) //nolint:gosec // a count of log entries
		}
		st.Members = append(st.Members, member)
		if slot.hasClaim() {
			if size := expectedSize(slot.claim); st.StorageSize == nil || size.Cmp(*st.StorageSize) > 0 {
				st.StorageSize = size
			}
		}
	}
}

func (s *slot) role() v1alpha1.MemberRole {
	switch {
	case s.member == nil:
		return ""
	case s.member.Leader:
		return v1alpha1.RoleLeader
	case s.member.Voter:
		return v1alpha1.RoleFollower
	default:
		return v1alpha1.RoleLearner
	}
}
