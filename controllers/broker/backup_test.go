package broker_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/warren-mq/warren/api/v1alpha1"
)

const backupClaim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: backups}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`

// awaitBackedUp waits until that condition has the reason, and the text in its message.
func (s *site) awaitBackedUp(reason, text string) *v1alpha1.Broker {
	s.Helper()
	return await(s, "main", "to have BackedUp with "+reason+": "+text, func(b *v1alpha1.Broker) bool {
		condition := meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionBackedUp)
		return condition != nil && condition.ObservedGeneration == b.Generation && condition.Reason == reason && strings.Contains(condition.Message, text)
	})
}

func (s *site) awaitCronJob(paused bool) *batchv1.CronJob {
	s.Helper()
	return await(s, "main-backup", "to have suspend "+strconv.FormatBool(paused), func(job *batchv1.CronJob) bool { return *job.Spec.Suspend == paused })
}

func (s *site) backUpNow(job string) {
	s.Helper()
	s.Kubectl("", "create", "job", job, "--from=cronjob/main-backup")
}

// enqueue has that many more messages confirmed in the queue orders.
func (s *site) enqueue(channel *amqp.Channel, count int) {
	s.Helper()
	_, err := channel.QueueDeclare("orders", true, false, false, false, nil)
	s.Must(err)
	s.Must(channel.Confirm(false))
	for range count {
		confirm, err := channel.PublishWithDeferredConfirm("", "orders", true, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
		s.Must(err)
		if !confirm.Wait() {
			s.Fatal("a message was not confirmed")
		}
	}
}

func (s *site) expectOrders(want int) {
	s.Helper()
	s.awaitLogin()
	queue, err := s.channel().QueueDeclarePassive("orders", true, false, false, false, nil)
	s.Must(err)
	if queue.Messages != want {
		s.Fatalf("the queue holds %d messages, want %d", queue.Messages, want)
	}
}

// gauge is the value of the site's series of a metric of the operator, or 0 if it has none.
func (s *site) gauge(name string) float64 {
	s.Helper()
	families, err := metrics.Registry.Gather()
	s.Must(err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == name && strings.Contains(series.String(), `"`+s.Namespace+`"`) {
				return series.GetGauge().GetValue()
			}
		}
	}
	return 0
}

func TestBackupsFollowTheSpecAndSayWhyTheyFail(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	const secured = "tls: {secretName: tls, required: true}, "
	s.Kubectl("", "create", "secret", "generic", "tls")
	trust := s.issue()
	s.apply("{" + secured + "backup: {url: pvc://absent, secretName: store}}")
	s.awaitBackedUp("SecretNotFound", "Secret store")
	s.awaitReady()
	s.awaitCronJob(true)
	s.Kubectl("", "create", "secret", "generic", "store", "--from-literal=AWS_REGION=nowhere")
	s.awaitBackedUp("NoBackupYet", "--from cronjob/main-backup")
	s.awaitCronJob(false)

	t.Log("a Job that cannot start says why, and gives way to a corrected spec")
	s.backUpNow("stuck")
	s.awaitBackedUp("BackupCannotStart", `"absent" not found`)
	s.Kubectl(backupClaim, "apply", "--filename=-")
	s.apply("{" + secured + "backup: {url: pvc://backups/main, schedule: '0 0 30 2 *'}}")
	s.awaitBackedUp("InvalidSchedule", "never comes")
	s.apply("{" + secured + "backup: {url: pvc://backups/main}}")
	awaitGone[batchv1.Job](s, "stuck")

	t.Log("a file is in the folder's place")
	claim := await(s, "backups", "to be bound", func(claim *corev1.PersistentVolumeClaim) bool { return claim.Status.Phase == corev1.ClaimBound })
	obstacle := filepath.Join(cluster.ClaimDir(claim), "main")
	s.Must(os.WriteFile(obstacle, nil, 0o600))
	s.backUpNow("failing")
	s.awaitBackedUp("BackupFailed", "directory")
	s.AwaitWarning("Broker/main", "BackupFailed")
	s.Kubectl("", "wait", "job/failing", "--for=condition=Failed", "--timeout=2m")
	s.awaitReady()

	s.Must(os.Remove(obstacle))
	s.awaitTLSLogin(trust)
	s.backUpNow("sound")
	record := s.awaitBackedUp("BackupSucceeded", "").Status.Backup
	success := record.LastSuccess
	if success.Name == "" || record.LastFailure.Job != "failing" || !record.Due.Time.Equal(success.Time.Truncate(time.Hour).Add(time.Hour)) {
		t.Errorf("the status is %+v, with the success %+v", record, success)
	}
	if s.gauge("warren_backup_last_success_timestamp_seconds") != float64(success.Time.Unix()) || s.gauge("warren_backup_due_timestamp_seconds") != float64(record.Due.Unix()) {
		t.Error("the metrics differ from the status")
	}

	t.Log("the status outlasts the Jobs, and a suspended Broker is not overdue")
	s.Kubectl("", "delete", "jobs", "--all")
	s.apply("{" + secured + "suspended: true, backup: {url: pvc://backups/main}}")
	if kept := s.awaitBackedUp("Suspended", "").Status.Backup.LastSuccess; kept.Name != success.Name || s.gauge("warren_backup_due_timestamp_seconds") != 0 {
		t.Errorf("the last success is %+v, or a backup is still due", kept)
	}
	s.awaitCronJob(true)
	s.apply("{" + secured + "suspended: true}")
	awaitGone[batchv1.CronJob](s, "main-backup")
	await(s, "main", "to forget its backups", func(b *v1alpha1.Broker) bool { return b.Status.Backup == nil })
}

func TestARestoreFillsOnlyEmptyVolumesThoughTheOperatorKeepsDying(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.Kubectl(backupClaim, "apply", "--filename=-")
	s.apply("{backup: {url: pvc://backups}}")
	s.awaitReady()
	s.awaitLogin()
	s.enqueue(s.channel(), 5)
	s.backUpNow("five")
	name := s.awaitBackedUp("BackupSucceeded", "").Status.Backup.LastSuccess.Name

	t.Log("a Broker that has data ignores the field")
	s.enqueue(s.channel(), 1)
	s.apply("{restoreFrom: {url: pvc://backups, name: 20200101T000000.000Z-none}}")
	old := s.awaitReady().Status.Group
	s.replacePod("main-0")
	s.expectOrders(6)

	t.Log("its volume is lost, and the backup that it names is not there")
	s.Kubectl("", "delete", "pvc/warren-data-main-0", "pod/main-0", "--wait=false")
	if b := s.awaitCondition(v1alpha1.ConditionStalled, "RestoreFailed", "20200101T000000.000Z-none"); b.Available() {
		t.Error("it is available")
	}
	s.Must(op.Stop())
	stop := s.startCrashingOperator(firstImage)
	s.apply("{replicas: 3, restoreFrom: {url: pvc://backups}}")
	await(s, "main", "to be restored", func(b *v1alpha1.Broker) bool { return b.Status.Restored != nil && b.Available() })
	stop()
	s.startOperator(firstImage)
	b := s.awaitReady()
	if restored := b.Status.Restored; restored.Name != name || restored.Messages != 5 || b.Status.Group == old || b.Status.ReadyReplicas != 3 {
		t.Errorf("want three members of a new group from %s, got %+v from %+v", name, b.Status, restored)
	}
	s.expectOrders(5)

	t.Log("the first pod loses its volume, and catches up from the others")
	s.enqueue(s.channel(), 2)
	lost := get[corev1.PersistentVolumeClaim](s, "warren-data-main-0").UID
	s.Kubectl("", "delete", "pvc/warren-data-main-0", "pod/main-0", "--wait=false")
	await(s, "warren-data-main-0", "to hold the group again", func(claim *corev1.PersistentVolumeClaim) bool {
		return claim.UID != lost && claim.Annotations["messaging.warren.dev/group"] == b.Status.Group
	})
	s.awaitReady()
	s.expectOrders(7)
}

func TestGivingUpOnARestoreStartsAnEmptyBroker(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{restoreFrom: {url: pvc://absent}}")
	s.awaitCondition(v1alpha1.ConditionReconciling, "Restoring", `"absent" not found`)
	s.apply("{}")
	if restored := s.awaitReady().Status.Restored; restored != nil {
		t.Errorf("it says that it restored %+v", restored)
	}
}
