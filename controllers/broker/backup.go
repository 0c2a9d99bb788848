package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/status"
)

// tendBackups keeps the CronJob as spec.backup asks, and describes its Jobs in the status. Trouble
// shows in the condition BackedUp alone: a bucket that is out of reach must not hold up a rollout.
func (r *reconciler) tendBackups(ctx context.Context, b *v1alpha1.Broker) {
	r.storeSecrets.Keep(client.ObjectKeyFromObject(b), b.Spec.Backup.SecretName, b.Spec.RestoreFrom.SecretName)
	if b.Spec.Backup.URL == "" {
		// If this fails, the status stays, and the next reconcile tries again.
		if r.stopBackups(ctx, b) == nil {
			b.Status.Backup = nil
			meta.RemoveStatusCondition(&b.Status.Conditions, v1alpha1.ConditionBackedUp)
		}
		return
	}
	if b.Status.Backup == nil {
		b.Status.Backup = &v1alpha1.BackupStatus{Since: metav1.Now().Rfc3339Copy()}
	}
	jobs, err := listJobs(ctx, r.client, b, children.BackupJob)
	r.recordOutcomes(b, jobs)
	err = cmp.Or(err, setDue(b))
	if err == nil {
		err = r.schedule(ctx, b, jobs)
	}
	if apierrors.IsConflict(err) || ctx.Err() != nil {
		return
	}
	condition := backupCondition(b, jobs, err)
	condition.Type, condition.ObservedGeneration = v1alpha1.ConditionBackedUp, b.Generation
	meta.SetStatusCondition(&b.Status.Conditions, condition)
}

// stopBackups leaves the backups themselves where they are.
func (r *reconciler) stopBackups(ctx context.Context, b *v1alpha1.Broker) error {
	var cronJob batchv1.CronJob
	err := r.client.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: children.CronJobName(b)}, &cronJob)
	if err == nil && belongsTo(&cronJob, b.Name) {
		err = r.client.Delete(ctx, &cronJob, client.Preconditions{UID: &cronJob.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	return client.IgnoreNotFound(err)
}

// recordOutcomes copies what is new into the status, which outlasts the Jobs.
func (r *reconciler) recordOutcomes(b *v1alpha1.Broker, jobs []job) {
	record := b.Status.Backup
	for _, j := range jobs {
		success := j.success()
		// A Job whose pod is gone has the same success, with no name and a later time.
		known := record.LastSuccess != nil && success != nil &&
			(!record.LastSuccess.Time.Before(&success.Time) || success.Name == "" && !record.LastSuccess.Time.Before(&j.CreationTimestamp))
		if success != nil && !known {
			record.LastSuccess = success
		}
		failure := j.failure()
		if failure != nil && (record.LastFailure == nil || record.LastFailure.Time.Before(&failure.Time)) {
			record.LastFailure = failure
			r.reporter.Warn(b, "BackupFailed", fmt.Sprintf("Job %s failed: %s", failure.Job, failure.Message))
		}
	}
}

// setDue reads the schedule with the library that Kubernetes uses.
func setDue(b *v1alpha1.Broker) error {
	record, text := b.Status.Backup, b.Spec.Backup.Schedule
	last := record.Since
	if record.LastSuccess != nil {
		last = record.LastSuccess.Time
	}
	// With a schedule that never comes, a backup is due at once, so that the alert fires.
	record.Due = &last
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return stalled("InvalidSchedule", "spec.backup.schedule %q: %v", text, err)
	}
	due := schedule.Next(last.UTC())
	if due.IsZero() {
		return stalled("InvalidSchedule", "spec.backup.schedule %q names a day that never comes", text)
	}
	record.Due = &metav1.Time{Time: due}
	return nil
}

func (r *reconciler) schedule(ctx context.Context, b *v1alpha1.Broker, jobs []job) error {
	current, err := readChild[batchv1.CronJob](ctx, r, b.Name, client.ObjectKey{Namespace: b.Namespace, Name: children.CronJobName(b)})
	if err != nil {
		return err
	}
	credentials, missing := r.readCredentials(ctx, b, b.Spec.Backup.BackupStore, "spec.backup")
	if missing != nil && !errors.As(missing, new(*status.Error)) {
		return missing
	}
	served := &corev1.Secret{}
	if name := b.Status.TLSSecretName; name != "" {
		if served, err = r.secrets.Get(ctx, client.ObjectKeyFromObject(b), name); err != nil {
			return err
		}
	}
	// Kubernetes makes up for a missed time as soon as the pause ends, so that waits until the broker can answer.
	wasPaused := current == nil || *current.Spec.Suspend
	tooOld := slices.Contains(b.Status.FeatureLevel.NeedsNewerImage, "spec.backup")
	paused := b.Spec.Suspended || missing != nil || tooOld || wasPaused && !b.Available()
	wanted := children.CronJob(b, cmp.Or(b.Spec.Image, r.image), cmp.Or(credentials, &corev1.Secret{}), served.Data[corev1.TLSCertKey], paused)
	if err := r.apply(ctx, wanted, orNil(current)); err != nil {
		return err
	}

	// A Job that cannot start would hold up those of a corrected spec until its timeout.
	revision := wanted.Spec.JobTemplate.Annotations[children.AnnotationRevision]
	for _, j := range jobs {
		if j.obstacle() != "" && j.Annotations[children.AnnotationRevision] != revision {
			if err := r.deleteJob(ctx, j); err != nil {
				return err
			}
		}
	}
	if tooOld {
		return stalled("NeedsNewerImage", "the broker's image cannot take backups: choose a newer spec.image")
	}
	return missing
}

func backupCondition(b *v1alpha1.Broker, jobs []job, err error) metav1.Condition {
	is := func(value metav1.ConditionStatus, reason, format string, args ...any) metav1.Condition {
		return metav1.Condition{Status: value, Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
	if known, ok := errors.AsType[*status.Error](err); ok {
		return is(metav1.ConditionFalse, known.Reason, "%s", known.Message)
	}
	success, failure := b.Status.Backup.LastSuccess, b.Status.Backup.LastFailure
	stuck := slices.IndexFunc(jobs, func(j job) bool { return j.obstacle() != "" })
	switch {
	case err != nil:
		return is(metav1.ConditionFalse, status.ReasonRetrying, "%v", err)
	case b.Spec.Suspended:
		return is(metav1.ConditionUnknown, "Suspended", "no backup is taken while the Broker is suspended")
	case stuck >= 0:
		return is(metav1.ConditionFalse, "BackupCannotStart", "Job %s cannot start: %s", jobs[stuck].Name, jobs[stuck].obstacle())
	case failure != nil && (success == nil || success.Time.Before(&failure.Time)):
		return is(metav1.ConditionFalse, "BackupFailed", "Job %s failed: %s", failure.Job, failure.Message)
	case success != nil && success.URL == b.Spec.Backup.URL && success.Warning != "":
		return is(metav1.ConditionTrue, "BackupSucceeded", "the last backup is %s, but %s", success.Name, success.Warning)
	case success != nil && success.URL == b.Spec.Backup.URL:
		return is(metav1.ConditionTrue, "BackupSucceeded", "the last backup is %s", cmp.Or(success.Name, "complete"))
	case slices.ContainsFunc(jobs, job.running):
		return is(metav1.ConditionUnknown, "NoBackupYet", "the first backup to this URL is being taken")
	default:
		return is(metav1.ConditionUnknown, "NoBackupYet", "the first backup to this URL waits for the schedule; `kubectl create job first-backup --from cronjob/%s` takes it now", children.CronJobName(b))
	}
}
