package shovel

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/shovel"
)

const (
	reasonStarting = "Starting"
	// pollPeriod is how often a running pod is asked, and so the most often that its counts are written.
	pollPeriod = 5 * time.Second
	// askTimeout is how long the pod has to answer.
	askTimeout = 3 * time.Second
	// maxAnswer is above the status of the most queues that a Shovel can have.
	maxAnswer = 1 << 20
)

var completed = status.Ready{Reason: "Completed", Message: "The source was empty, and the pod has been stopped."}

// observe fills the status from the pod of that revision.
func (r *reconciler) observe(ctx context.Context, s *v1alpha1.Shovel, deployment *appsv1.Deployment, revision string) (status.Ready, error) {
	var pods corev1.PodList
	if err := r.client.List(ctx, &pods, client.InNamespace(s.Namespace), client.MatchingLabels{v1alpha1.LabelShovel: s.Name}); err != nil {
		return status.Ready{}, err
	}
	at := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Annotations[children.AnnotationRevision] == revision && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed
	})
	if at < 0 {
		return status.Ready{}, status.Waiting(reasonStarting, "Waiting for its pod.%s", whyNoPod(deployment))
	}
	pod := &pods.Items[at]
	if !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == "shovel" && c.Ready }) {
		return status.Ready{}, status.Waiting(reasonStarting, "Waiting for the pod %s.%s", pod.Name, whyNotReady(pod))
	}
	routes, err := r.ask(ctx, s, pod)
	if err != nil {
		return status.Ready{}, status.Waiting("Unreachable", "The operator cannot ask the pod %s, which may be at work all the same. A NetworkPolicy must admit it to port %d.",
			pod.Name, v1alpha1.PortMetrics).After(pollPeriod)
	}
	return summarize(s, shovel.Sum(routes))
}

func summarize(s *v1alpha1.Shovel, all shovel.Status) (status.Ready, error) {
	s.Status.Moved, s.Status.Rate = &all.Moved, new(int64(math.Ceil(all.Rate)))
	if all.Counted {
		s.Status.Left = &all.Left
	}
	switch all.State {
	case shovel.Done:
		s.Status.CompletedGeneration, s.Status.Rate = s.Generation, nil
		return status.Ready{Reason: completed.Reason, Message: completed.Message, Recheck: time.Millisecond}, nil
	case shovel.Running:
		return status.Ready{Reason: "Running", Message: "Messages move as they come.", Recheck: pollPeriod}, nil
	case shovel.Waiting, shovel.Reconnecting:
		return status.Ready{}, status.Waiting(string(all.State), "Queue %q: %s.", all.Queue, all.Reason).After(pollPeriod)
	default:
		return status.Ready{}, status.Waiting(reasonStarting, "It is connecting.").After(time.Second)
	}
}

func (r *reconciler) ask(ctx context.Context, s *v1alpha1.Shovel, pod *corev1.Pod) (routes []shovel.Status, err error) {
	address := net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(v1alpha1.PortMetrics))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/status", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+string(s.UID))
	response, err := r.pods.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&routes)
	return routes, err
}

func whyNoPod(deployment *appsv1.Deployment) string {
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return " " + condition.Message
		}
	}
	return ""
}

func whyNotReady(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			return fmt.Sprintf(" %s: %s", waiting.Reason, waiting.Message)
		}
	}
	if why := children.Unschedulable(pod); why != "" {
		return " " + why
	}
	return ""
}
