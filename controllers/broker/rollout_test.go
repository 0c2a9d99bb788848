package broker_test

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/hack/localkube"
	"github.com/warren-mq/warren/test/traffic"
)

// watchRestarts fails the test if two of the site's pods, all ready now, are ever
// down at once. The function that it returns lists those that went down, in order.
func (s *site) watchRestarts() (finish func() []string) {
	s.Helper()
	pods, err := localkube.Watch(s.Context(), api, &corev1.PodList{}, client.InNamespace(s.Namespace))
	s.Must(err)
	before := s.pods()
	var order []string
	var seen sync.Map // of UIDs
	var watching sync.WaitGroup
	watching.Go(func() {
		down := map[string]bool{}
		for event := range pods.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			switch {
			case !ok:
				s.Errorf("the watch failed: %v", event.Object)
			case event.Type != watch.Deleted && pod.DeletionTimestamp == nil:
				if len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready {
					delete(down, pod.Name)
				}
				seen.Store(pod.UID, true)
			case !down[pod.Name]:
				order = append(order, pod.Name)
				down[pod.Name] = true
				if len(down) > 1 {
					s.Errorf("down at once: %v", down)
				}
			}
		}
	})
	s.Cleanup(watching.Wait)
	return func() []string {
		s.Eventually(func() error {
			for name, uid := range s.pods() {
				if _, ok := seen.Load(uid); !ok && uid != before[name] {
					return fmt.Errorf("the watch has not yet reported the new %s", name)
				}
			}
			return nil
		})
		pods.Stop()
		watching.Wait()
		return order
	}
}

func TestARolloutTakesOnePodAtATimeThoughTheOperatorKeepsDying(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.apply("{replicas: 3}")
	s.awaitReady()
	load := traffic.Start(t, s.connect)
	s.Must(op.Stop())

	restarts := s.watchRestarts()
	s.startCrashingOperator(firstImage)
	s.apply("{replicas: 3, image: 'warren:2'}")
	b := s.awaitReady()
	load.Verify()
	// Which pod leads at each step is checked by TestNextRolloutStep: here a slow machine may hold an election.
	if order := restarts(); !slices.Equal(slices.Sorted(slices.Values(order)), []string{"main-0", "main-1", "main-2"}) || b.Status.Rollout != nil {
		t.Errorf("restarted %v, and the rollout is %+v", order, b.Status.Rollout)
	}
	for name := range s.pods() {
		if image := imageOf(get[corev1.Pod](s, name)); image != "warren:2" {
			t.Errorf("%s runs %s", name, image)
		}
	}
}

func TestABadImageStopsAfterOnePodAndRollsBack(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.apply("{replicas: 3}")
	s.awaitReady()
	load, restarts := traffic.Start(t, s.connect), s.watchRestarts()

	s.apply("{replicas: 3, image: 'warren:bad'}")
	if b := s.awaitCondition(v1alpha1.ConditionStalled, "RolloutStalled", "warren:bad"); b.Status.Rollout.Updated != 1 || !b.Available() {
		t.Errorf("status is %+v", b.Status)
	}
	s.awaitSurveys(op, 2)
	load.AwaitConfirms()
	s.apply("{replicas: 3}")
	s.awaitReady()
	load.Verify()
	if order := restarts(); len(slices.Compact(order)) != 1 {
		t.Errorf("restarted %v, want one pod only", order)
	}
}

func TestAPodDeletedDuringAStalledRolloutComesBackOnTheLastGoodImage(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.apply("{replicas: 3}")
	s.awaitReady()
	load := traffic.Start(t, s.connect)
	s.apply("{replicas: 3, image: 'warren:bad'}")
	s.awaitCondition(v1alpha1.ConditionStalled, "RolloutStalled", "warren:bad")

	s.Must(op.Stop())
	s.startOperator(firstImage)
	good := slices.DeleteFunc(slices.Sorted(maps.Keys(s.pods())), func(name string) bool { return imageOf(get[corev1.Pod](s, name)) != firstImage })
	if len(good) != 2 {
		t.Fatalf("the good image is on %v", good)
	}
	for _, name := range good {
		if image := imageOf(s.replacePod(name)); image != firstImage {
			t.Fatalf("%s came back with %s", name, image)
		}
		load.AwaitConfirms()
	}

	t.Log("a corrected image rolls on from there")
	s.apply("{replicas: 3, image: 'warren:2'}")
	s.awaitReady()
	load.Verify()
	for name := range s.pods() {
		if image := imageOf(get[corev1.Pod](s, name)); image != "warren:2" {
			t.Errorf("%s runs %s", name, image)
		}
	}
}

func imageOf(pod *corev1.Pod) string { return pod.Spec.Containers[0].Image }

func TestBrokersFollowAnOperatorUpgradeInTurn(t *testing.T) {
	s := newSite(t)
	names := []string{"a", "b", "c"}
	op := s.startOperator(firstImage)
	for _, name := range names {
		s.Kubectl(manifest(name, "{}"), "apply", "--filename=-")
	}
	awaitAllRun := func(image string) {
		t.Helper()
		for _, name := range names {
			await(s, name+"-0", "to run "+image, func(pod *corev1.Pod) bool { return imageOf(pod) == image })
			await(s, name, "to be Ready", func(b *v1alpha1.Broker) bool {
				return says(b, v1alpha1.ConditionReady, "Running", "") && b.Status.Rollout == nil
			})
		}
	}
	awaitAllRun(firstImage)
	s.Must(op.Stop())

	restarts := s.watchRestarts()
	stop := s.startCrashingOperator("warren:2")
	awaitAllRun("warren:2")
	stop()
	if order := restarts(); len(order) != len(names) {
		t.Errorf("restarted %v", order)
	}

	t.Log("a bad release reaches one Broker, and going back repairs it")
	op = s.startOperator("warren:bad")
	var queued []string
	for _, name := range names {
		b := await(s, name, "to stall or wait", func(b *v1alpha1.Broker) bool {
			return says(b, v1alpha1.ConditionStalled, "RolloutStalled", "") || says(b, v1alpha1.ConditionReady, "UpgradePending", "")
		})
		if b.Available() {
			queued = append(queued, name+"-0")
		}
	}
	if len(queued) != len(names)-1 {
		t.Fatalf("only %v wait for their turn", queued)
	}
	if image := imageOf(s.replacePod(queued[0])); image != "warren:2" {
		t.Errorf("a pod that was deleted out of turn came back with %s", image)
	}
	before := s.pods()
	s.Must(op.Stop())
	s.startOperator("warren:2")
	awaitAllRun("warren:2")
	for _, name := range queued {
		if s.pods()[name] != before[name] {
			t.Errorf("%s was restarted", name)
		}
	}
}
