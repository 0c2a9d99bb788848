package broker_test

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/test/traffic"
)

const firstRelease = "warren:first-release"

func (s *site) awaitLevel(level int32) *v1alpha1.Broker {
	s.Helper()
	return await(s, "main", "to be Ready at its level", func(b *v1alpha1.Broker) bool {
		return says(b, v1alpha1.ConditionReady, "Running", "") && b.FeatureLevel() == level
	})
}

func (s *site) expectPods(want map[string]string) {
	s.Helper()
	for name, image := range want {
		if got := imageOf(get[corev1.Pod](s, name)); got != image {
			s.Errorf("%s runs %s, want %s", name, got, image)
		}
	}
}

func TestALoneBrokerOfTheFirstReleaseIsServedUpgradedAndNotTakenBack(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.apply("{image: '" + firstRelease + "', settings: {logLevel: warn}}")
	s.awaitLevel(1)
	load, before := traffic.Start(t, s.connect), s.pods()

	t.Log("what the image cannot do is named, and restarts nothing")
	s.apply("{image: '" + firstRelease + "', settings: {logLevel: warn}, allowedNamespaces: {}, featureLevel: Hold}")
	s.awaitCondition(v1alpha1.ConditionReady, "Running", "the metrics port shows tenants' names")
	s.apply("{image: '" + firstRelease + "', settings: {logLevel: warn}, allowedNamespaces: {}, tenantLimits: [{queues: 5}]}")
	b := s.awaitCondition(v1alpha1.ConditionStalled, "NeedsNewerImage", "spec.tenantLimits")
	if !b.Available() || !slices.Equal(b.Status.FeatureLevel.NeedsNewerImage, []string{"spec.tenantLimits"}) || !maps.Equal(s.pods(), before) {
		t.Errorf("status is %+v, and the pods went from %v to %v", b.Status, before, s.pods())
	}

	t.Log("a held level lets the image go back")
	s.apply("{featureLevel: Hold, tenantLimits: [{queues: 5}]}")
	s.awaitCondition(v1alpha1.ConditionReconciling, "WaitingForFeatureLevel", "spec.tenantLimits needs feature level 2")
	s.apply("{featureLevel: Hold, image: '" + firstRelease + "'}")
	s.awaitLevel(1)
	s.expectPods(map[string]string{"main-0": firstRelease})

	t.Log("a raised one does not, and the pod stays")
	s.apply("{featureLevel: Raise}")
	s.awaitLevel(2)
	before = s.pods()
	s.apply("{image: '" + firstRelease + "'}")
	s.awaitCondition(v1alpha1.ConditionStalled, "ImageTooOld", "the pods keep image "+firstImage)
	s.awaitSurveys(op, 1)
	if !maps.Equal(s.pods(), before) {
		t.Error("the pod was replaced")
	}
	load.Verify()
}

func TestAnUnknownImageThatRefusesTheDataIsTakenOffAgain(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{}")
	s.awaitLevel(2)
	load := traffic.Start(t, s.connect)

	s.apply("{image: '" + firstRelease + "'}")
	await(s, "main", "to serve again", func(b *v1alpha1.Broker) bool {
		return says(b, v1alpha1.ConditionStalled, "ImageTooOld", "supports feature level 1") && b.Available() && b.Status.Rollout == nil
	})
	s.expectPods(map[string]string{"main-0": firstImage})
	load.Verify()
}

// scrape reads the metrics of pod 0, with no login.
func (s *site) scrape() string {
	s.Helper()
	client := http.Client{Transport: &http.Transport{DialContext: cluster.Dial, DisableKeepAlives: true}}
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, "http://"+get[corev1.Pod](s, "main-0").Status.PodIP+":15692/metrics", nil)
	s.Must(err)
	response, err := client.Do(request)
	s.Must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.Must(err)
	return string(text)
}

func TestASharedBrokersMetricsNameNoQueueWithoutALogin(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{}")
	s.Kubectl("{apiVersion: messaging.warren.dev/v1alpha1, kind: Queue, metadata: {name: payroll}, spec: {brokerRef: {name: main}}}", "apply", "--filename=-")
	await(s, "payroll", "to be Ready", func(q *v1alpha1.Queue) bool { return len(q.Status.Conditions) == 1 })
	s.awaitReady()
	if text := s.scrape(); !strings.Contains(text, "payroll") {
		t.Fatalf("a Broker of one namespace hides its queues:\n%s", text)
	}

	s.apply("{allowedNamespaces: {}}")
	s.awaitReady()
	if text := s.scrape(); strings.Contains(text, "payroll") || !strings.Contains(text, "warren_queues 1") {
		t.Errorf("with no login, a shared Broker shows:\n%s", text)
	}
}
