package broker_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
)

func TestAnEmptySpecGivesABrokerAndThenNoWrites(t *testing.T) {
	s := newSite(t)
	s.Kubectl(`{apiVersion: messaging.warren.dev/v1alpha1, kind: Broker,
		metadata: {name: main, labels: {app.kubernetes.io/instance: shop}, annotations: {from: git}}}`, "apply", "--filename=-")
	if b := get[v1alpha1.Broker](s, "main"); b.Status.ObservedGeneration != -1 {
		t.Errorf("a Broker that no operator has seen has observedGeneration %d, and would pass for healthy", b.Status.ObservedGeneration)
	}
	op := s.startOperator(firstImage)
	b := s.awaitReady()
	s.awaitLogin()

	want := []v1alpha1.BrokerMember{{Name: "main-0", Role: v1alpha1.RoleLeader, Ready: true}}
	if !slices.Equal(b.Status.Members, want) || b.Status.Leader != "main-0" || !b.Available() || b.Status.Binding.Name != "main-default-user" {
		t.Errorf("status is %+v", b.Status)
	}
	if b.Generation != 1 || len(b.Finalizers) > 0 {
		t.Errorf("generation is %d and finalizers are %v", b.Generation, b.Finalizers)
	}
	for _, child := range []metav1.Object{
		get[appsv1.StatefulSet](s, "main"), get[corev1.Service](s, "main"), get[corev1.Service](s, "main-nodes"),
		get[corev1.Secret](s, "main-default-user"), get[corev1.Secret](s, "main-operator"), get[policyv1.PodDisruptionBudget](s, "main"),
		get[corev1.Pod](s, "main-0"), get[corev1.PersistentVolumeClaim](s, "warren-data-main-0"),
	} {
		if child.GetLabels()["app.kubernetes.io/instance"] != "" || child.GetAnnotations()["from"] != "" {
			t.Errorf("%T %s has the Broker's labels or annotations", child, child.GetName())
		}
	}

	s.Must(op.Stop())
	op = s.startOperator(firstImage)
	s.awaitSurveys(op, 3)
	if writes := op.writes.Load(); writes > 0 {
		t.Errorf("a restarted operator made %d writes at rest", writes)
	}
}

func TestEditedAndDeletedChildrenAreRestored(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply(`{service: {type: NodePort, annotations: {a: "1", b: "2"}}}`)
	s.awaitReady()
	pods, login := s.pods(), get[corev1.Secret](s, "main-default-user")

	s.Kubectl("", "patch", "service", "main", "--patch", `{"metadata": {"annotations": {"theirs": "x"}}, "spec": {"selector": {"app": "other"}}}`)
	s.Kubectl("", "patch", "service", "main-nodes", "--patch", `{"metadata": {"labels": null}}`)
	s.Kubectl("", "set", "image", "statefulset/main", "broker=other")
	s.Kubectl("", "patch", "secret", "main-default-user", "--patch", `{"stringData": {"uri": "wrong"}}`)
	await(s, "main", "to select the pods again", func(service *corev1.Service) bool {
		return maps.Equal(service.Spec.Selector, map[string]string{v1alpha1.LabelBroker: "main"})
	})
	await(s, "main-nodes", "to have its labels again", func(service *corev1.Service) bool { return len(service.Labels) > 0 })
	await(s, "main", "to have its image again", func(set *appsv1.StatefulSet) bool { return set.Spec.Template.Spec.Containers[0].Image == firstImage })
	s.awaitLogin()

	s.apply(`{service: {annotations: {a: "1"}}}`)
	await(s, "main", "to drop only what the spec dropped", func(service *corev1.Service) bool {
		a := service.Annotations
		return a["a"] == "1" && a["b"] == "" && a["theirs"] == "x" && service.Spec.Type == corev1.ServiceTypeClusterIP
	})

	s.Kubectl("", "delete", "service/main", "service/main-nodes", "pdb/main", "secret/main-default-user", "secret/main-operator", "--wait=false")
	get[corev1.Service](s, "main-nodes")
	get[policyv1.PodDisruptionBudget](s, "main")
	if restored := get[corev1.Secret](s, "main-default-user"); !maps.EqualFunc(restored.Data, login.Data, bytes.Equal) {
		t.Error("the default user's Secret came back with other values")
	}
	s.awaitLogin()

	t.Log("editing the password changes the login")
	s.Kubectl("", "patch", "secret", "main-default-user", "--patch", `{"stringData": {"password": "new p@ss/word"}}`)
	await(s, "main-default-user", "to have the password in its uri", func(secret *corev1.Secret) bool {
		return bytes.Contains(secret.Data["uri"], []byte("new%20p%40ss%2Fword"))
	})
	s.awaitLogin()
	s.awaitReady()
	if !maps.Equal(pods, s.pods()) {
		t.Error("the pod was restarted")
	}

	t.Log("a newline, as from echo, locks out nobody, nor does the operator's name")
	s.Kubectl("", "patch", "secret", "main-operator", "--patch", `{"stringData": {"operator-password": "echoed\n"}}`)
	s.Kubectl("", "patch", "secret", "main-default-user", "--patch", `{"stringData": {"username": "warren-operator", "password": "echoed\r\n"}}`)
	await(s, "main-operator", "to lose the newline", func(secret *corev1.Secret) bool { return string(secret.Data["operator-password"]) == "echoed" })
	await(s, "main-default-user", "to have a usable login", func(secret *corev1.Secret) bool {
		return bytes.Contains(secret.Data["uri"], []byte("//default-user:echoed@"))
	})
	s.awaitLogin()
	s.awaitReady()
}

func TestWhatOthersCreatedIsNeitherTakenOverNorCached(t *testing.T) {
	s := newSite(t)
	for i := range 20 {
		s.Must(api.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: fmt.Sprint("unrelated-", i)}}))
	}
	s.Kubectl("", "create", "service", "clusterip", "main", "--tcp=80")
	theirs := get[corev1.Service](s, "main")
	op := s.startOperator(firstImage)
	s.apply("{}")
	s.awaitCondition(v1alpha1.ConditionStalled, "Conflict", "Service main")
	if get[corev1.Service](s, "main").ResourceVersion != theirs.ResourceVersion {
		t.Error("the operator changed a Service that was not its own")
	}

	s.Must(api.Delete(t.Context(), theirs))
	s.awaitReady()
	var cached corev1.SecretList
	if s.Must(op.GetCache().List(t.Context(), &cached)); len(cached.Items) != 2 {
		t.Errorf("%d Secrets are cached, want the Broker's 2", len(cached.Items))
	}
}

func TestPodSettingsThatKubernetesRefusesStall(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply(`{pod: {annotations: {"not a key": a}}}`)
	s.awaitCondition(v1alpha1.ConditionStalled, "InvalidSpec", "not a key")
	s.apply(`{pod: {labels: {team: shop}, tolerations: [{key: dedicated, operator: Exists}]}}`)
	s.awaitReady()
	if pod := get[corev1.Pod](s, "main-0"); pod.Labels["team"] != "shop" || pod.Spec.Tolerations[0].Key != "dedicated" {
		t.Errorf("the pod has labels %v and tolerations %v", pod.Labels, pod.Spec.Tolerations)
	}
}

func TestAnAlarmShowsInStatusAndEvents(t *testing.T) {
	s := newSite(t)
	op := s.startOperator(firstImage)
	s.apply("{}")
	s.awaitReady()

	// No disk has this much to spare. The pod's revision is unchanged, so the operator leaves it running.
	s.Must(op.Stop())
	s.Kubectl("", "patch", "statefulset", "main", "--type=json", "--patch",
		`[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--disk-reserve=1000000GiB"}]`)
	await(s, "main", "to be seen", func(set *appsv1.StatefulSet) bool { return set.Status.ObservedGeneration == set.Generation })
	s.replacePod("main-0")
	s.startOperator(firstImage)
	if b := s.awaitCondition(v1alpha1.ConditionReady, "PublishersBlocked", "low on disk"); !slices.Equal(b.Status.Alarms, []string{"low on disk"}) {
		t.Errorf("alarms are %q", b.Status.Alarms)
	}
	s.AwaitWarning("Broker/main", "PublishersBlocked")

	s.replacePod("main-0")
	if b := s.awaitReady(); len(b.Status.Alarms) > 0 {
		t.Errorf("alarms are still %q", b.Status.Alarms)
	}
}

func TestAnExternalBrokerRunsNothingAndFollowsItsSecret(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{external: {secretName: elsewhere-default-user}}")
	s.awaitCondition(v1alpha1.ConditionReconciling, "SecretNotFound", "elsewhere-default-user")
	s.Kubectl(manifest("elsewhere", "{}"), "apply", "--filename=-")
	s.awaitCondition(v1alpha1.ConditionReady, "Connected", "")
	if pods := s.pods(); len(pods) != 1 {
		t.Errorf("pods are %v", pods)
	}

	s.Kubectl("", "create", "secret", "generic", "wrong", "--from-literal=uri=amqp://nobody:hush@elsewhere."+s.Namespace+".svc")
	s.apply("{external: {secretName: wrong}}")
	if b := s.awaitCondition(v1alpha1.ConditionReconciling, "Unreachable", "refuses the login"); b.Available() {
		t.Error("it is still Available")
	}
}
