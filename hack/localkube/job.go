package localkube

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// syncJobs acts as the Job controller does for one pod at a time, with no backoff and no deadline.
// Nothing runs a CronJob on its schedule: use `kubectl create job --from`.
func (c *Cluster) syncJobs(ctx context.Context) error {
	var jobs batchv1.JobList
	if err := c.cache.List(ctx, &jobs); err != nil {
		return err
	}
	for i := range jobs.Items {
		if job := &jobs.Items[i]; len(job.Status.Conditions) == 0 {
			report(ctx, c.syncJob(ctx, job))
		}
	}
	return nil
}

func (c *Cluster) syncJob(ctx context.Context, job *batchv1.Job) error {
	var pods corev1.PodList
	if err := c.cache.List(ctx, &pods, client.InNamespace(job.Namespace), client.MatchingLabels(job.Spec.Selector.MatchLabels)); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		switch {
		case pod.Status.Phase == corev1.PodSucceeded:
			return c.finishJob(ctx, job, batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
		case pod.Status.Phase != corev1.PodFailed:
			return nil
		case failsJob(job, pod.Status.ContainerStatuses[0].State.Terminated.ExitCode):
			return c.finishJob(ctx, job, batchv1.JobFailureTarget, batchv1.JobFailed)
		}
	}
	if len(pods.Items) > int(*job.Spec.BackoffLimit) {
		return c.finishJob(ctx, job, batchv1.JobFailureTarget, batchv1.JobFailed)
	}
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName = job.Namespace, fmt.Sprintf("%s-%02d", job.Name, len(pods.Items)), "local"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	return c.api.Create(ctx, pod)
}

func failsJob(job *batchv1.Job, exitCode int32) bool {
	return job.Spec.PodFailurePolicy != nil && slices.ContainsFunc(job.Spec.PodFailurePolicy.Rules, func(rule batchv1.PodFailurePolicyRule) bool {
		return rule.Action == batchv1.PodFailurePolicyActionFailJob && rule.OnExitCodes != nil && slices.Contains(rule.OnExitCodes.Values, exitCode)
	})
}

// finishJob sets both conditions, as the API server requires.
func (c *Cluster) finishJob(ctx context.Context, job *batchv1.Job, interim, final batchv1.JobConditionType) error {
	now := metav1.Now()
	job.Status.StartTime = &job.CreationTimestamp
	if final == batchv1.JobComplete {
		job.Status.CompletionTime = &now
	}
	for _, kind := range []batchv1.JobConditionType{interim, final} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	return c.api.Status().Update(ctx, job)
}
