package children

import (
	"cmp"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/warren-mq/warren/api/v1alpha1"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func broker(t *testing.T, spec string) *v1alpha1.Broker {
	t.Helper()
	return &v1alpha1.Broker{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "main"}, Spec: decode[v1alpha1.BrokerSpec](t, spec)}
}

func podOf(b *v1alpha1.Broker, defaultImage string) corev1.PodTemplateSpec {
	return PodTemplate(b, cmp.Or(b.Spec.Image, defaultImage), Environment(b))
}

func TestOnlyWhatShapesThePodChangesItsRevision(t *testing.T) {
	base := podOf(broker(t, "{}"), "warren:1").Annotations
	for spec, restarts := range map[string]bool{
		"{replicas: 5}": false,
		"{storage: {size: 1Ti, deletionPolicy: Delete}}":        false,
		"{service: {type: NodePort}, featureLevel: Hold}":       false,
		"{tenantLimits: [{queues: 1}], suspended: true}":        false,
		"{settings: {logLevel: debug}}":                         true,
		"{settings: {maxMessageSize: 32Mi}}":                    true,
		"{image: 'warren:2'}":                                   true,
		"{resources: {limits: {memory: 1Gi}}}":                  true,
		"{tls: {secretName: tls}}":                              true,
		"{pod: {annotations: {restarted: today}}}":              true,
		"{pod: {tolerations: [{key: mine, operator: Exists}]}}": true,
	} {
		got := podOf(broker(t, spec), "warren:1").Annotations
		if (got[AnnotationRevision] != base[AnnotationRevision]) != restarts || (got[AnnotationSpec] != base[AnnotationSpec]) != restarts {
			t.Errorf("%s: annotations went from %v to %v", spec, base, got)
		}
	}
	upgraded := podOf(broker(t, "{}"), "warren:2").Annotations
	if upgraded[AnnotationRevision] == base[AnnotationRevision] || upgraded[AnnotationSpec] != base[AnnotationSpec] {
		t.Errorf("an operator upgrade took the annotations from %v to %v", base, upgraded)
	}
}

// The first release's operator gave this revision. Another would restart every Broker that has a pinned image.
func TestTheTemplateOfAPlainBrokerIsTheFirstReleases(t *testing.T) {
	if got := podOf(broker(t, "{image: 'warren:1'}"), "").Annotations[AnnotationRevision]; got != "cdb6c22b3ade" {
		t.Errorf("the revision is %s", got)
	}
}

func TestASecurityContextReplacesTheIdsAndStaysRestricted(t *testing.T) {
	const restricted = "runAsNonRoot: true, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}"
	for given, ids := range map[string]string{
		"":                                 "runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532, ",
		"securityContext: {}":              "",
		"securityContext: {fsGroup: 1000}": "fsGroup: 1000, ",
	} {
		got := podOf(broker(t, "{pod: {"+given+"}}"), "warren").Spec.SecurityContext
		if want := decode[*corev1.PodSecurityContext](t, "{"+ids+restricted+"}"); !equality.Semantic.DeepEqual(got, want) {
			t.Errorf("{%s} gave %v", given, got)
		}
	}
}

func TestDefaultResourcesGiveWayToWhatIsSet(t *testing.T) {
	for _, c := range []struct{ given, want, flag string }{
		{"{}", "{requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 512Mi}}", "512MiB"},
		{"{limits: {memory: 128Mi, cpu: 50m}}", "{requests: {cpu: 50m, memory: 128Mi}, limits: {cpu: 50m, memory: 128Mi}}", "128MiB"},
		{"{requests: {memory: 2Gi, cpu: 2}}", "{requests: {cpu: 2, memory: 2Gi}, limits: {memory: 2Gi}}", "2048MiB"},
	} {
		container := podOf(broker(t, "{resources: "+c.given+"}"), "warren").Spec.Containers[0]
		if !equality.Semantic.DeepEqual(container.Resources, decode[corev1.ResourceRequirements](t, c.want)) || !slices.Contains(container.Args, "--memory-limit="+c.flag) {
			t.Errorf("%s gave %v and %v", c.given, container.Resources, container.Args)
		}
	}
}

func TestMembersSpreadUnlessToldOtherwise(t *testing.T) {
	b := broker(t, "{pod: {labels: {messaging.warren.dev/broker: other}, affinity: {nodeAffinity: {}}}}")
	before := b.DeepCopy()
	pod := podOf(b, "warren")
	nodes := pod.Spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	zones := pod.Spec.TopologySpreadConstraints
	if nodes[0].PodAffinityTerm.TopologyKey != corev1.LabelHostname || zones[0].TopologyKey != corev1.LabelTopologyZone || pod.Spec.Affinity.NodeAffinity == nil {
		t.Errorf("placement is %v and %v", pod.Spec.Affinity, zones)
	}
	if pod.Labels[v1alpha1.LabelBroker] != "main" || !equality.Semantic.DeepEqual(b, before) {
		t.Errorf("labels are %v, or the Broker was changed", pod.Labels)
	}

	pod = podOf(broker(t, "{pod: {affinity: {podAntiAffinity: {}}, topologySpreadConstraints: [{topologyKey: rack}]}}"), "warren")
	racks := pod.Spec.TopologySpreadConstraints
	if len(racks) != 1 || racks[0].LabelSelector.MatchLabels[v1alpha1.LabelBroker] != "main" ||
		len(pod.Spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
		t.Errorf("placement is %v and %v", pod.Spec.Affinity, racks)
	}
}

func TestAPortLeavesTheServiceOnlyAfterItLeftThePods(t *testing.T) {
	for _, c := range []struct {
		spec, served string
		want         []int32
	}{
		{"{}", "", []int32{5672, 15672}},
		{"{}", "tls", []int32{5672, 15672, 5671, 15671}},
		{"{tls: {secretName: tls}}", "tls", []int32{5672, 15672, 5671, 15671}},
		{"{tls: {secretName: tls, required: true}}", "", []int32{5672, 15672, 5671, 15671}},
		{"{tls: {secretName: tls, required: true}}", "tls", []int32{5671, 15671}},
	} {
		b := broker(t, c.spec)
		b.Status.TLSSecretName = c.served
		var got []int32
		for _, port := range Service(b).Spec.Ports {
			got = append(got, port.Port)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s while serving %q: ports are %v", c.spec, c.served, got)
		}
	}
}

func TestSecretsKeepTheirValuesAndFillInTheRest(t *testing.T) {
	b := broker(t, "{}")
	first := OperatorSecret(b, nil).Data
	second := OperatorSecret(b, map[string][]byte{v1alpha1.KeyClusterSecret: first[v1alpha1.KeyClusterSecret]}).Data
	if !slices.Equal(first[v1alpha1.KeyClusterSecret], second[v1alpha1.KeyClusterSecret]) ||
		slices.Equal(first[v1alpha1.KeyOperatorPassword], second[v1alpha1.KeyOperatorPassword]) {
		t.Errorf("%s became %s", first, second)
	}

	b.Status.TLSSecretName = "tls"
	login := DefaultUserSecret(b, map[string][]byte{"username": []byte("订单"), "password": []byte("p@ss")}).Data
	if uri := string(login["uri"]); uri != "amqps://%E8%AE%A2%E5%8D%95:p%40ss@main.shop.svc:5671/%2F" {
		t.Errorf("uri is %s", uri)
	}
}
