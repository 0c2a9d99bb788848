package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
)

const (
	// maxLastWords bounds what is quoted of a broker's log.
	maxLastWords = 600
	// crashLoop is the number of restarts from which a container that is down counts as failing.
	crashLoop = 2
)

// imageFailures are the reasons for which a container waits for its image.
var imageFailures = []string{"ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull", "InvalidImageName"}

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
	return strings.TrimSuffix(fmt.Sprintf("it keeps stopping (%s, exit code %d): %s", ended.Reason, ended.ExitCode, lastLine(ended.Message)), ": ")
}

func lastLine(log string) string {
	log = strings.TrimSpace(log)
	line := log[strings.LastIndexByte(log, '\n')+1:]
	return strings.ToValidUTF8(line[:min(len(line), maxLastWords)], "")
}

func (s *slot) unschedulable() string { return children.Unschedulable(s.pod) }
