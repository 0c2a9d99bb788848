package children

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/warren-mq/warren/api/v1alpha1"
)

func backedUp(name string, store v1alpha1.BackupStore) *v1alpha1.Broker {
	b := &v1alpha1.Broker{Spec: v1alpha1.BrokerSpec{
		Replicas: 3, Backup: v1alpha1.BrokerBackup{BackupStore: store, Timeout: "6h"}, RestoreFrom: v1alpha1.BrokerRestore{BackupStore: store},
	}}
	b.Namespace, b.Name = "shop", name
	return b
}

func TestAJobHasTheStoresIdentityAndNeverTheOperators(t *testing.T) {
	b := backedUp("main", v1alpha1.BackupStore{URL: "gs://bucket/$(WARREN_PASSWORD)", SecretName: "bucket", Pod: v1alpha1.BackupPod{
		ServiceAccountName: "archivist", Labels: v1alpha1.Labels{"azure.workload.identity/use": "true"},
	}})
	credentials := &corev1.Secret{Data: map[string][]byte{"credentials.json": []byte("{}"), "ca.crt": []byte("PEM")}}
	for _, pod := range []corev1.PodTemplateSpec{CronJob(b, "image", credentials, nil, false).Spec.JobTemplate.Spec.Template, Restore(b, "image", credentials, "").Spec.Template} {
		encoded, err := json.Marshal(pod)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{
			`"serviceAccountName":"archivist"`, `"automountServiceAccountToken":false`, `"azure.workload.identity/use":"true"`, `"secretRef":{"name":"bucket"}`,
			`"GOOGLE_APPLICATION_CREDENTIALS","value":"/etc/warren/store/credentials.json"`, `"SSL_CERT_FILE","value":"/etc/warren/store/ca.crt"`,
			`"mountPath":"/etc/warren/store"`, "gs://bucket/$$(WARREN_PASSWORD)",
		} {
			if !strings.Contains(string(encoded), want) {
				t.Errorf("the pod lacks %s: %s", want, encoded)
			}
		}
		if strings.Contains(string(encoded), b.OperatorSecretName()) {
			t.Errorf("the pod has the operator's Secret: %s", encoded)
		}
		if labels.SelectorFromSet(Selector(b)).Matches(labels.Set(pod.Labels)) {
			t.Error("the Broker's Services select the pod")
		}
	}
}

func TestTheLongestBrokerNamesGiveDistinctJobNamesThatFit(t *testing.T) {
	var names []string
	for _, last := range []string{"a", "b"} {
		b := backedUp(strings.Repeat("a-", 25)+"a"+last, v1alpha1.BackupStore{URL: "s3://bucket"})
		cronJob, job := CronJobName(b), Restore(b, "image", &corev1.Secret{}, "").Name
		if len(cronJob) > 52 || len(job) > 63 || slices.Contains(names, cronJob) {
			t.Errorf("the names are %s and %s", cronJob, job)
		}
		names = append(names, cronJob)
	}
}
