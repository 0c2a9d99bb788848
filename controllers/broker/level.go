package broker

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

// An image's name does not say which release it holds. So the status remembers the
// feature level that each image has shown, and the next rollout to it is judged by that.

const (
	// environmentLevel is the level of the first release that reads settings from its environment.
	environmentLevel = 2
	// rememberedImages bounds status.featureLevel.images.
	rememberedImages = 8
	// newerData is in the last log line of every release that refuses data of a higher level.
	newerData = "written by a newer Warren"
)

// newField is a field of the spec that the first release cannot put into effect.
type newField struct {
	path string
	set  bool
	// stored says that the broker keeps it in its log, so that it also waits for the level to rise.
	stored bool
}

// newFields returns those that are set. All of them need level 2.
func newFields(spec *v1alpha1.BrokerSpec) []newField {
	return slices.DeleteFunc([]newField{
		{path: "spec.settings.consumerTimeout", set: spec.Settings.ConsumerTimeout != ""},
		{path: "spec.service.proxyProtocolFrom", set: len(spec.Service.ProxyProtocolFrom) > 0},
		{path: "spec.settings.queueMetrics", set: spec.Settings.QueueMetrics != 0},
		{path: "spec.settings.defaultQueueType", set: spec.Settings.DefaultQueueType == "quorum", stored: true},
		{path: "spec.backup", set: spec.Backup.URL != ""},
		{path: "spec.restoreFrom", set: spec.RestoreFrom.URL != ""},
		{path: "spec.tenantLimits", set: len(spec.TenantLimits) > 0, stored: true},
	}, func(field newField) bool { return !field.set })
}

// levelNumber reads a level that a broker reports. The first release reports none.
func levelNumber(reported uint32) int32 {
	return int32(min(max(reported, 1), 1<<30))
}

// learnLevels notes in the status the group's level, and that of each image that has a pod.
func (s *state) learnLevels() {
	level := &s.broker.Status.FeatureLevel
	if s.group != nil {
		level.Current, level.Reason = levelNumber(s.group.Level), s.group.LevelReason
	}
	for _, slot := range s.slots {
		switch image := s.imageOf(slot); {
		case image == "":
		case slot.node != nil:
			s.rememberImage(image, levelNumber(slot.node.MaxLevel))
		case slot.refusedNewerData() && level.Current > 1 && !s.tooOld(image):
			s.rememberImage(image, level.Current-1)
		}
	}
}

// imageOf goes by the pod's template, because admission may rewrite a pod's own image to that of a mirror.
func (s *state) imageOf(slot *slot) string {
	for _, template := range append(s.storedTemplates(), &s.template) {
		if slot.hasPod() && revisionOf(slot.pod.ObjectMeta) == revisionOf(template.ObjectMeta) {
			return children.ImageOf(template)
		}
	}
	return ""
}

func (s *slot) refusedNewerData() bool {
	container := s.container()
	return !container.Ready && slices.ContainsFunc([]corev1.ContainerState{container.State, container.LastTerminationState}, func(state corev1.ContainerState) bool {
		return state.Terminated != nil && strings.Contains(state.Terminated.Message, newerData)
	})
}

func (s *state) rememberImage(image string, level int32) {
	status := &s.broker.Status.FeatureLevel
	if i := slices.IndexFunc(status.Images, func(known v1alpha1.ImageLevel) bool { return known.Image == image }); i >= 0 {
		status.Images[i].Level = level
		return
	}
	status.Images = append(status.Images, v1alpha1.ImageLevel{Image: image, Level: level})
	status.Images = status.Images[max(0, len(status.Images)-rememberedImages):]
}

// levelOf is the highest level that an image supports, or 0 if that is not known.
func (s *state) levelOf(image string) int32 {
	for _, known := range s.broker.Status.FeatureLevel.Images {
		if known.Image == image {
			return known.Level
		}
	}
	return 0
}

// tooOld says that an image is known to be unable to read the Broker's data.
func (s *state) tooOld(image string) bool {
	level := s.levelOf(image)
	return level > 0 && level < s.broker.FeatureLevel()
}

// steerLevel tells the leader what spec.featureLevel asks. A leader of the first release has no level to steer.
func (r *reconciler) steerLevel(ctx context.Context, s *state) error {
	if s.group == nil || s.group.Level == 0 {
		return nil
	}
	var action control.LevelAction
	switch policy := s.broker.Spec.FeatureLevel; {
	case policy == v1alpha1.FeatureLevelHold && !s.group.LevelHeld:
		action = control.HoldLevel
	case policy != v1alpha1.FeatureLevelHold && s.group.LevelHeld:
		action = control.ReleaseLevel
	case policy == v1alpha1.FeatureLevelRaise && s.group.LevelReason != "" && find(s.active(), s.outdated) == nil:
		action = control.RaiseLevel
	default:
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := links.Call(ctx, s.session, control.SetLevel, control.LevelChange{Action: action})
	if refusal, ok := errors.AsType[*control.Error](err); ok {
		return status.Waiting("WaitingForFeatureLevel", "the broker cannot %s the feature level: %s", action, refusal.Reason).After(restPoll)
	}
	if err != nil {
		return waiting("WaitingForFeatureLevel", "the leader has not answered the call to %s the feature level: %v", action, plainly(err))
	}
	r.announce(s.broker, nil, "FeatureLevel", "Told the broker to %s its feature level, which was %d", action, s.broker.FeatureLevel())
	return waiting("WaitingForFeatureLevel", "the broker has been told to %s the feature level", action)
}

// firstRelease says that the pods are to run an image that is known to hold the first release.
func (s *state) firstRelease() bool { return s.levelOf(children.ImageOf(&s.template)) == 1 }

func (s *state) showsTenantsNames() bool {
	return s.firstRelease() && s.broker.Spec.AllowedNamespaces != nil
}

// needsNewerImage names the fields that the pods' image cannot put into effect.
func (s *state) needsNewerImage() (paths []string) {
	if s.firstRelease() {
		for _, field := range newFields(&s.broker.Spec) {
			paths = append(paths, field.path)
		}
	}
	return paths
}

// checkImage is nil unless a person must choose a newer image.
func (s *state) checkImage() error {
	if s.tooOld(s.image) {
		return stalled("ImageTooOld", "image %s supports feature level %d, and the data is at level %d, which cannot be lowered; "+
			"the pods keep image %s, and other changes to them wait, until spec.image names a newer one",
			s.image, s.levelOf(s.image), s.broker.FeatureLevel(), children.ImageOf(&s.template))
	}
	if paths := s.needsNewerImage(); len(paths) > 0 {
		return stalled("NeedsNewerImage", "image %s cannot put %s into effect: choose a newer spec.image, or remove that; all else is served",
			s.image, strings.Join(paths, " and "))
	}
	return nil
}

// awaitLevel is nil unless a field waits for the level to rise.
func (s *state) awaitLevel() error {
	level := s.broker.Status.FeatureLevel
	for _, field := range newFields(&s.broker.Spec) {
		if field.stored && level.Current == 1 && level.Reason != "" {
			return status.Waiting("WaitingForFeatureLevel", "%s needs feature level 2, and the broker is at level 1 because %s; spec.featureLevel: Raise does not wait",
				field.path, level.Reason).After(restPoll)
		}
	}
	return nil
}
