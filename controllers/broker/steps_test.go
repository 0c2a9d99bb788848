package broker

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/broker/children"
)

func revised(revision string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Annotations: map[string]string{children.AnnotationRevision: revision}}
}

// sketch makes a state from a word for each pod: "old" or "new" for its template, then any of
// * (it leads), ~ (it lags), ? (it runs but is not ready), ! (it cannot run) and - (it is terminating).
func sketch(pods string) *state {
	b := &v1alpha1.Broker{ObjectMeta: metav1.ObjectMeta{Name: "main"}}
	words := strings.Fields(pods)
	s := &state{broker: b, template: corev1.PodTemplateSpec{ObjectMeta: revised("new")}}
	s.set = &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: new(int32(len(words)))}}
	if strings.Contains(pods, "*") {
		s.group = &control.Group{Level: 2}
	}
	for i := range s.slots {
		s.slots[i] = &slot{ordinal: i, name: b.PodName(i)}
	}
	for i, word := range words {
		has := func(marks string) bool { return strings.ContainsAny(word, marks) }
		slot := s.slots[i]
		slot.pod = &corev1.Pod{ObjectMeta: revised(word[:3])}
		if !has("?!") {
			slot.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		if has("-") {
			slot.pod.DeletionTimestamp = new(metav1.Now())
		}
		if !has("!") {
			slot.node = &control.Node{}
		}
		if s.group != nil {
			slot.member = &control.Member{Voter: true, Leader: has("*"), CaughtUp: !has("~?!")}
		}
	}
	return s
}

func (step rolloutStep) String() string {
	for verb, slot := range map[string]*slot{"repair": step.repair, "replace": step.replace, "hand over to": step.successor, "wait for": step.blocker} {
		if slot != nil {
			return verb + " " + slot.name
		}
	}
	return "done"
}

func TestNextRolloutStep(t *testing.T) {
	for pods, want := range map[string]string{
		"old* old old":  "replace main-2",
		"old old old*":  "replace main-1",
		"old* old old-": "wait for main-2",
		"old* old new~": "wait for main-2",
		"old* old~ old": "wait for main-1",
		"old* new new":  "hand over to main-1",
		"new new old*":  "hand over to main-0",
		"old new* new":  "replace main-0",
		"new new* new":  "done",
		"old*":          "replace main-0",
		// A bad template goes no further, even to a pod that is down anyway.
		"old* old new!":          "wait for main-2",
		"old* old old old? new!": "wait for main-4",
		"old? old? new!":         "wait for main-2",
		// What it broke is replaced first, with or without a leader.
		"new* new old!":  "repair main-2",
		"old* old! old":  "repair main-1",
		"old!":           "repair main-0",
		"old! old! new?": "repair main-1",
		// An election is no reason to restart anything.
		"old old old": "wait for main-2",
	} {
		if got := sketch(pods).nextRolloutStep().String(); got != want {
			t.Errorf("%s: got %q, want %q", pods, got, want)
		}
	}

	rollback := sketch("new* new new new! old!")
	rollback.broker.Status.Revision = "new"
	if got := rollback.nextRolloutStep().String(); got != "repair main-4" {
		t.Errorf("going back to a template that has worked, with another pod down: got %q", got)
	}
}

func TestALeaderOfTheFirstReleaseIsReplacedBeforeItsFollowers(t *testing.T) {
	for pods, want := range map[string]string{
		"old old* old":  "replace main-1",
		"old* new! old": "wait for main-1",
		"old* old new":  "hand over to main-2",
	} {
		s := sketch(pods)
		s.group.Level = 0
		if got := s.nextRolloutStep().String(); got != want {
			t.Errorf("%s: got %q, want %q", pods, got, want)
		}
	}
}

func TestWhichTemplateAPodComesBackWith(t *testing.T) {
	const spec, operator = "the spec changed", "the operator changed"
	for _, c := range []struct{ change, pods, before, want string }{
		{spec, "old* old old", "old", "new"},
		{spec, "old* old old-", "new", "new"},
		{spec, "old* old new!", "new", "old"},
		{spec, "old* old new?", "new", "old"},
		{spec, "old* old- new!", "old", "old"},
		{spec, "old* old- new-", "old", "old"},
		{spec, "old* old new", "old", "new"},
		{spec, "old* new? new", "new", "new"},
		// The old template is what fails here.
		{spec, "old! old! new?", "old", "new"},
		{spec, "old! old- new?", "new", "new"},
		{operator, "old*", "old", "old"},
		{operator, "old* old old?", "old", "old"},
	} {
		s := sketch(c.pods)
		s.broker.Status.Revision, s.broker.Status.Rollout = "old", &v1alpha1.BrokerRollout{Revision: "new"}
		s.lastGood = &corev1.PodTemplateSpec{ObjectMeta: revised("old")}
		s.set.Spec.Template.ObjectMeta = revised(c.before)
		if c.change == spec {
			s.template.Annotations[children.AnnotationSpec] = "edited"
		}
		if s.holdsBack() != (c.want == "old") {
			t.Errorf("%s, the pods are %q and the StatefulSet has %s: want %s", c.change, c.pods, c.before, c.want)
		}
	}
}

func TestDamageShowsInStatus(t *testing.T) {
	s := sketch("new*")
	s.slots[0].member.Damaged = true
	if err := s.health(); err == nil || !strings.Contains(err.Error(), s.slots[0].name+" has found damage") {
		t.Errorf("got %v", err)
	}
}

func TestACrashLoopIsReportedTheSameAtEachMoment(t *testing.T) {
	slot := sketch("new!").slots[0]
	ended := &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1, Message: "listening\nwarren: segment 7 is damaged\n"}
	for _, now := range []corev1.ContainerState{
		{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}, {Running: &corev1.ContainerStateRunning{}}, {Terminated: ended},
	} {
		slot.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: children.Container, RestartCount: 2, State: now, LastTerminationState: corev1.ContainerState{Terminated: ended},
		}}
		if got := slot.failure(); got != "it keeps stopping (Error, exit code 1): warren: segment 7 is damaged" {
			t.Errorf("%v: got %q", now, got)
		}
	}
	slot.node = new(control.Node)
	if slot.failure() != "" {
		t.Error("a pod that answers is said to fail, because of its past")
	}
}
