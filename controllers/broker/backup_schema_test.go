package broker_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

func TestABadStoreOrScheduleIsRefusedNamingTheField(t *testing.T) {
	s := newSite(t)
	scheduled := func(schedule string) string { return "{backup: {url: 's3://b', schedule: '" + schedule + "'}}" }
	for spec, refusal := range map[string]string{
		"{backup: {url: 's3://b/main?endpoint=http://minio:9000&use_path_style=true', secretName: b, keep: 1, timeout: 90m}}":  "",
		"{backup: {url: 'gs://my_bucket.example.com/备份/'}, restoreFrom: {url: 'azblob://c', name: 20270104T155109.123Z-k3xq}}": "",
		"{backup: {url: 'pvc://backups/a/b.c/', pod: {labels: {azure.workload.identity/use: 'true'}}}}":                        "",
		scheduled("@daily"): "", scheduled("*/15 0-6,22,23 1,15 JAN-jun mon-fri"): "", scheduled("05 00 ? * 0"): "",

		scheduled(""): "five", scheduled("hourly"): "five", scheduled("0 0 * * * *"): "five", scheduled("TZ=UTC 0 * * * *"): "five",
		scheduled("60 * * * *"): "minute must", scheduled("*/0 * * * *"): "minute must", scheduled("0 24 * * *"): "hour must",
		scheduled("0 0 0 * *"): "day must", scheduled("0 0 * 13 *"): "month must", scheduled("0 0 * * 7"): "weekday must",

		"{backup: {}}":                                                               "spec.backup.url",
		"{backup: {url: bucket/main}}":                                               "spec.backup.url",
		"{backup: {url: 'file:///backups'}}":                                         "spec.backup.url",
		"{backup: {url: 's3://key:secret@bucket'}}":                                  "spec.backup.url",
		"{backup: {url: 's3://bucket/a b'}}":                                         "spec.backup.url",
		"{backup: {url: 'pvc://Backups'}}":                                           "spec.backup.url",
		"{backup: {url: 'pvc://backups/../etc'}}":                                    "spec.backup.url",
		"{backup: {url: 'pvc://warren-data-main-0'}}":                                "spec.backup.url",
		"{backup: {url: 's3://b', keep: 0}}":                                         "spec.backup.keep",
		"{backup: {url: 's3://b', keep: 4294967296}}":                                "spec.backup.keep",
		"{backup: {url: 's3://b', timeout: 10ms}}":                                   "spec.backup.timeout",
		"{backup: {url: 's3://b', secretName: A}}":                                   "spec.backup.secretName",
		"{restoreFrom: {name: latest}}":                                              "spec.restoreFrom.url",
		"{restoreFrom: {url: 's3://b', name: ../other}}":                             "spec.restoreFrom.name",
		"{backup: {url: 's3://b'}, external: {secretName: r}}":                       "spec.backup",
		"{restoreFrom: {url: 's3://b'}, external: {secretName: r}}":                  "spec.restoreFrom",
		"{backup: {url: 's3://b', pod: {labels: {messaging.warren.dev/broker: a}}}}": "spec.backup.pod.labels",
	} {
		broker := &unstructured.Unstructured{}
		s.Must(yaml.Unmarshal([]byte(manifest("main", spec)), broker))
		broker.SetNamespace(s.Namespace)
		err := api.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(broker), client.FieldOwner("test"), client.DryRunAll)
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", spec, err, refusal)
		}
	}
}
