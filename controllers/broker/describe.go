package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/status"
)

const (
	// maxLastWords bounds what is quoted of a broker's log.
	maxLastWords = 600
	// crashLoop is the number of restarts from which a container that is down counts as failing.
	crashLoop = 2
)

// imageFailures are the reasons for which a container waits for its image.
var imageFailures = []string{"ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull", "InvalidImageName"}

// describe fills in the status, and weighs what the procedures said against the members' health.
func (r *reconciler) describe(s *state, procedures error) (status.Ready, error) {
	b := s.broker
	r.describeGroup(s)
	r.describeAlarms(s)
	s.describeMembers()

	ready := status.Ready{Reason: "Running", Message: fmt.Sprintf("%d of %d members are in sync", b.Status.ReadyReplicas, b.Spec.Replicas), Recheck: restPoll}
	switch {
	case len(b.Status.Alarms) > 0:
		ready.Reason, ready.Message = "PublishersBlocked", blockedMessage(b.Status.Alarms)
	case s.queued:
		ready.Reason, ready.Recheck = "UpgradePending", 2*busyPoll
		ready.Message += "; Brokers follow the operator's upgrade one at a time, and another has the turn"
	}
	return ready, gravest(procedures, s.health())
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
			if size := slot.claim.Spec.Resources.Requests.Storage(); st.StorageSize == nil || size.Cmp(*st.StorageSize) > 0 {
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

// health is nil when every member is in sync.
func (s *state) health() error {
	slots := s.active()
	if stranger := find(slots, s.stranger); stranger != nil {
		return stalled("ForeignVolume", "%s", s.problem(stranger))
	}
	if doomed := find(slots, func(slot *slot) bool { return slot.podReady() && slot.claim != nil && !slot.hasClaim() }); doomed != nil {
		return stalled("VolumeDeleting", "claim %s has been deleted, and its data goes when pod %s next stops; delete the pod once nothing is only there",
			doomed.claim.Name, doomed.name)
	}
	if damaged := find(slots, func(slot *slot) bool { return slot.member != nil && slot.member.Damaged }); damaged != nil {
		return stalled("VolumeDamaged", "pod %s has found damage in its data, and its log names the file; a group with a sound member replaces it once the others are in sync",
			damaged.name)
	}
	if failing := find(slots, func(slot *slot) bool { return slot.failure() != "" }); failing != nil {
		if s.broker.Status.Rollout == nil {
			return stalled("PodFailing", "%s", s.problem(failing))
		}
		if !s.outdated(failing) {
			return stalled("RolloutStalled", "the rollout has stopped; undo or correct the change: %s", s.problem(failing))
		}
	}
	weak := cmp.Or(find(slots, func(slot *slot) bool { return slot.node == nil }), find(slots, (*slot).unhealthy))
	switch {
	case weak == nil:
		return nil
	case s.group != nil:
		return waiting("MemberMissing", "%s", s.problem(weak))
	case s.leader() != nil && s.leader().podReady():
		return waiting("Connecting", "pod %s leads, but the operator cannot reach it through Service %s: %v", s.leader().name, s.broker.ServiceName(), plainly(s.linkErr))
	case s.broker.Status.Group == "" && len(slots) == 1 && weak.node != nil && weak.node.Group != "" && weak.node.Leader == "":
		return waiting("Starting", "%s; if that lasts, its volume is from a group of several and needs `warren recover`", s.problem(weak))
	case s.broker.Status.Group == "":
		return waiting("Starting", "%s", s.problem(weak))
	default:
		return waiting("NoLeader", "there is no leader, which takes a majority of the members: %s", s.problem(weak))
	}
}

func plainly(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("it does not answer")
	}
	return err
}

// stranger says that the pod holds another group's data.
func (s *state) stranger(slot *slot) bool {
	return s.group != nil && slot.node != nil && slot.node.Group != "" && slot.node.Group != s.group.ID
}

// problem says why a slot is not healthy.
func (s *state) problem(slot *slot) string {
	var problem string
	switch {
	case slot.pod == nil:
		problem = "does not exist yet; if that lasts, the StatefulSet's events say why"
	case slot.pod.DeletionTimestamp != nil:
		problem = "is terminating"
	case slot.failure() != "":
		problem = "cannot run: " + slot.failure()
	case slot.unschedulable() != "":
		problem = "cannot be scheduled: " + slot.unschedulable()
	case slot.container().State.Running == nil:
		problem = "is starting"
	case slot.node == nil:
		problem = fmt.Sprintf("does not answer the operator on port %d", v1alpha1.PortMetrics)
	case s.stranger(slot):
		problem = fmt.Sprintf("holds the data of group %s, not %s; if that is not needed, delete claim %s and the pod",
			slot.node.Group, s.group.ID, s.broker.ClaimName(slot.ordinal))
	case s.group == nil && slot.node.Leader == "":
		problem = "knows no leader"
	case s.group == nil || !slot.podReady() && slot.member != nil && slot.member.CaughtUp:
		problem = "is not ready yet"
	case slot.member == nil:
		problem = "has not joined the group yet"
	case !slot.member.Reachable:
		problem = "is out of the leader's reach"
	default:
		problem = "is catching up"
	}
	return "pod " + slot.name + " " + problem
}

// failure says why the broker's container cannot run, with its last words if it left any.
// It stays the same through a crash loop, in which the container runs for a moment now and then.
func (s *slot) failure() string {
	container := s.container()
	if !s.hasPod() || s.node != nil || container.Ready {
		return ""
	}
	if waiting := container.State.Waiting; waiting != nil && slices.Contains(imageFailures, waiting.Reason) {
		return "its image " + container.Image + " cannot be pulled"
	}
	ended := container.LastTerminationState.Terminated
	if ended == nil || container.RestartCount < crashLoop {
		return ""
	}
	log := strings.TrimSpace(ended.Message)
	line := log[strings.LastIndexByte(log, '\n')+1:]
	line = strings.ToValidUTF8(line[:min(len(line), maxLastWords)], "")
	return strings.TrimSuffix(fmt.Sprintf("it keeps stopping (%s, exit code %d): %s", ended.Reason, ended.ExitCode, line), ": ")
}

func (s *slot) unschedulable() string {
	for _, condition := range s.pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return cmp.Or(condition.Message, condition.Reason)
		}
	}
	return ""
}
