package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/status"
)

// +kubebuilder:rbac:groups=batch,resources=cronjobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=list;watch;create;delete

// startPatience is how long a Job may take to start before that is reported.
const startPatience = time.Minute

// job is a backup or a restore, with its pods from the oldest to the newest.
type job struct {
	*batchv1.Job
	pods []*corev1.Pod
}

// listJobs returns a Broker's Jobs of one kind, from the oldest to the newest. Those that a person made from the CronJob are among them.
func listJobs(ctx context.Context, from client.Reader, b *v1alpha1.Broker, kind string) ([]job, error) {
	var list batchv1.JobList
	err := from.List(ctx, &list, client.InNamespace(b.Namespace), client.MatchingLabels(children.JobLabels(b, kind)))
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	var pods corev1.PodList
	if err := from.List(ctx, &pods, client.InNamespace(b.Namespace), client.MatchingLabels(children.JobPodLabels(b, kind))); err != nil {
		return nil, err
	}
	var jobs []job
	for i := range list.Items {
		j := job{Job: &list.Items[i]}
		for k := range pods.Items {
			if metav1.IsControlledBy(&pods.Items[k], j.Job) {
				j.pods = append(j.pods, &pods.Items[k])
			}
		}
		slices.SortFunc(j.pods, byAge)
		jobs = append(jobs, j)
	}
	slices.SortFunc(jobs, byAge)
	return jobs, nil
}

func byAge[T metav1.Object](a, b T) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), strings.Compare(a.GetName(), b.GetName()))
}

// deleteJob deletes its pods too, which the API's default for Jobs would leave running.
func (r *reconciler) deleteJob(ctx context.Context, j job) error {
	return client.IgnoreNotFound(r.client.Delete(ctx, j.Job, client.Preconditions{UID: &j.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// readCredentials returns a store's Secret, or an empty one if it names none.
func (r *reconciler) readCredentials(ctx context.Context, b *v1alpha1.Broker, store v1alpha1.BackupStore, field string) (*corev1.Secret, error) {
	if store.SecretName == "" {
		return &corev1.Secret{}, nil
	}
	secret, err := r.storeSecrets.Get(ctx, client.ObjectKeyFromObject(b), store.SecretName)
	if apierrors.IsNotFound(err) {
		return nil, status.Waiting("SecretNotFound", "Secret %s, which %s names, does not exist", store.SecretName, field).After(restPoll)
	}
	return secret, err
}

// condition is nil unless the Job has that one and it is true.
func (j job) condition(kind batchv1.JobConditionType) *batchv1.JobCondition {
	for i, condition := range j.Status.Conditions {
		if condition.Type == kind && condition.Status == corev1.ConditionTrue {
			return &j.Status.Conditions[i]
		}
	}
	return nil
}

func (j job) failed() bool { return j.condition(batchv1.JobFailed) != nil }

func (j job) finished() bool { return j.failed() || j.condition(batchv1.JobComplete) != nil }

// containerState is that of warren-backup. A service mesh may have added other containers.
func (j job) containerState(pod *corev1.Pod) corev1.ContainerState {
	for _, container := range pod.Status.ContainerStatuses {
		if container.Name == j.Labels[children.LabelComponent] {
			return container.State
		}
	}
	return corev1.ContainerState{}
}

// resultOf reads a termination message. One that is no result is the end of a log, or the runtime's reason for not starting the program.
func resultOf(ended *corev1.ContainerStateTerminated) (r control.BackupResult) {
	if json.Unmarshal([]byte(ended.Message), &r) != nil {
		r.Error = lastLine(ended.Message)
	}
	return r
}

// excerpt puts a text on one line of bounded length.
func excerpt(text string) string { return lastLine(strings.Join(strings.Fields(text), " ")) }

// success is nil unless the Job has done its work. The backup's name is lost if its pod was deleted unseen.
func (j job) success() *v1alpha1.BackupRecord {
	record := &v1alpha1.BackupRecord{URL: j.Annotations[children.AnnotationURL]}
	for _, pod := range j.pods {
		if ended := j.containerState(pod).Terminated; ended != nil && ended.ExitCode == 0 {
			result := resultOf(ended)
			record.Name, record.Time, record.Messages, record.Warning = excerpt(result.Name), ended.FinishedAt, result.Messages, excerpt(result.Warning)
			return record
		}
	}
	if complete := j.condition(batchv1.JobComplete); complete != nil && len(j.pods) == 0 {
		record.Time = complete.LastTransitionTime
		return record
	}
	return nil
}

// failure is the newest attempt that failed, or nil.
func (j job) failure() *v1alpha1.BackupFailure {
	failed := j.condition(batchv1.JobFailed)
	if failed != nil && failed.Reason == batchv1.JobReasonDeadlineExceeded {
		return &v1alpha1.BackupFailure{Job: j.Name, Time: failed.LastTransitionTime, Message: "it did not finish within spec.backup.timeout"}
	}
	for _, pod := range slices.Backward(j.pods) {
		if ended := j.containerState(pod).Terminated; ended != nil && ended.ExitCode != 0 {
			message := excerpt(resultOf(ended).Error)
			if ended.Reason == "OOMKilled" {
				message = "it ran out of memory: raise its pod.resources.limits.memory"
			}
			return &v1alpha1.BackupFailure{Job: j.Name, Time: ended.FinishedAt, Message: cmp.Or(message, fmt.Sprintf("it stopped with exit code %d", ended.ExitCode))}
		}
	}
	if failed != nil {
		return &v1alpha1.BackupFailure{Job: j.Name, Time: failed.LastTransitionTime, Message: failed.Message}
	}
	return nil
}

// running says that warren-backup is at work.
func (j job) running() bool {
	return slices.ContainsFunc(j.pods, func(pod *corev1.Pod) bool { return j.containerState(pod).Running != nil })
}

// obstacle says what keeps an unfinished Job from starting, if anything does.
func (j job) obstacle() string {
	if j.finished() {
		return ""
	}
	if len(j.pods) == 0 {
		if time.Since(j.CreationTimestamp.Time) < startPatience {
			return ""
		}
		return "it has no pod, and its events say why; a missing service account or a quota would do that"
	}
	pod := j.pods[len(j.pods)-1]
	waiting := j.containerState(pod).Waiting
	switch unschedulable := children.Unschedulable(pod); {
	case unschedulable != "":
		return "its pod cannot be scheduled: " + unschedulable
	case waiting == nil:
		return ""
	case slices.Contains(imageFailures, waiting.Reason):
		return "its image " + pod.Spec.Containers[0].Image + " cannot be pulled"
	case waiting.Message != "":
		return waiting.Message
	case time.Since(pod.CreationTimestamp.Time) >= startPatience:
		return "pod " + pod.Name + " has not started, and its events say why"
	default:
		return ""
	}
}
