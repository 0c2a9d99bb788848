package broker

import (
	"context"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/controllers/broker/children"
)

// A pod that is evicted or deleted comes back with the StatefulSet's template. So
// while the wanted one is in doubt, the StatefulSet is given the last good one.

// annotationLastGood holds, on the StatefulSet, the template that all members last ran in good health.
const annotationLastGood = "messaging.warren.dev/last-good-template"

func revisionOf(pod metav1.ObjectMeta) string { return pod.Annotations[children.AnnotationRevision] }

// lastGoodTemplate is nil if there is none.
func lastGoodTemplate(set *appsv1.StatefulSet) *corev1.PodTemplateSpec {
	var template corev1.PodTemplateSpec
	if set == nil || json.Unmarshal([]byte(set.Annotations[annotationLastGood]), &template) != nil {
		return nil
	}
	return &template
}

// storedTemplates are those that the StatefulSet holds, the last good one first.
func (s *state) storedTemplates() (stored []*corev1.PodTemplateSpec) {
	if s.lastGood != nil {
		stored = append(stored, s.lastGood)
	}
	if s.set != nil {
		stored = append(stored, &s.set.Spec.Template)
	}
	return stored
}

// chooseTemplate returns the template that the spec asks for, with two exceptions. An image that cannot
// read the data gives way to one that can. And pods are not restarted for settings that their image ignores.
func (s *state) chooseTemplate() corev1.PodTemplateSpec {
	for _, stored := range s.storedTemplates() {
		switch image := children.ImageOf(stored); {
		case s.tooOld(s.image) && !s.tooOld(image):
			return *stored.DeepCopy()
		case image == s.image && s.levelOf(image) < environmentLevel:
			return children.PodTemplate(s.broker, s.image, children.EnvironmentOf(stored))
		}
	}
	return children.PodTemplate(s.broker, s.image, children.Environment(s.broker))
}

func (r *reconciler) applyStatefulSet(ctx context.Context, s *state) error {
	if find(s.active(), s.outdated) == nil && find(s.active(), (*slot).unhealthy) == nil {
		s.lastGood = &s.template
	}
	s.offered = s.template
	if s.holdsBack() {
		s.offered = *s.lastGood
	}
	return r.applyPods(ctx, s, s.offered, s.size())
}

// applyPods makes the StatefulSet run that many pods of a template.
func (r *reconciler) applyPods(ctx context.Context, s *state, template corev1.PodTemplateSpec, size int) error {
	set := children.StatefulSet(s.broker, template, size)
	if s.lastGood != nil {
		encoded, err := json.Marshal(s.lastGood)
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, annotationLastGood, string(encoded))
	}
	if s.set != nil {
		// These cannot be edited: see growVolumes.
		set.Spec.VolumeClaimTemplates = s.set.DeepCopy().Spec.VolumeClaimTemplates
	}
	return r.apply(ctx, set, orNil(s.set))
}

// hasFallback says that there is a last good template, and that it is not the wanted one.
func (s *state) hasFallback() bool {
	return s.lastGood != nil && revisionOf(s.lastGood.ObjectMeta) != s.revision()
}

// holdsBack says that a pod created now should get the last good template.
func (s *state) holdsBack() bool {
	if !s.hasFallback() {
		return false
	}
	step, offered := s.nextRolloutStep(), s.templateOffered()
	rollout := s.broker.Status.Rollout
	begun := rollout != nil && rollout.Revision == s.revision()
	switch {
	case s.refusal != nil:
		return true
	case step.repair != nil:
		return false
	case !offered && s.sameSpec(s.lastGood.ObjectMeta) && (!begun || !rollout.OperatorUpgrade):
		return true // The operator's upgrade waits for its turn.
	case step.replace != nil:
		return false
	default:
		// It stays held back until the next step, even if the pods that raised the doubt are deleted.
		return s.templateInDoubt() || begun && !offered
	}
}

// templateInDoubt says that the wanted template has pods, and that none of them works or one cannot run.
func (s *state) templateInDoubt() bool {
	tried, works := false, false
	for _, slot := range s.active() {
		if !slot.hasPod() || s.outdated(slot) {
			continue
		}
		if slot.failure() != "" || slot.unschedulable() != "" {
			return true
		}
		// With no leader, answering is the most that a pod can do.
		tried, works = true, works || slot.podReady() || s.group == nil && slot.node != nil
	}
	return tried && !works
}

// templateOffered says that the StatefulSet has the wanted template.
func (s *state) templateOffered() bool {
	return s.set != nil && revisionOf(s.set.Spec.Template.ObjectMeta) == s.revision()
}

// templateInForce says that a pod deleted now comes back with the wanted template.
func (s *state) templateInForce() bool {
	return s.templateOffered() && s.set.Status.ObservedGeneration >= s.set.Generation
}

// sameSpec says that a pod or a template came from the present spec, if perhaps by another operator.
func (s *state) sameSpec(pod metav1.ObjectMeta) bool {
	return pod.Annotations[children.AnnotationSpec] == s.template.Annotations[children.AnnotationSpec] && !s.environmentChanged()
}

// environmentChanged says that a setting in the environment was edited. The digest of the spec cannot
// tell, because the environment also changes when a new image is the first to read a setting.
func (s *state) environmentChanged() bool {
	return s.lastGood != nil && children.ImageOf(s.lastGood) == children.ImageOf(&s.template) &&
		!slices.Equal(children.EnvironmentOf(s.lastGood), children.EnvironmentOf(&s.template))
}
