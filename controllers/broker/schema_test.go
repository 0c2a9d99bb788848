package broker_test

import (
	"cmp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

func TestBadInputIsRefusedNamingTheField(t *testing.T) {
	s := newSite(t)
	apply := func(name, spec string, options ...client.ApplyOption) error {
		broker := &unstructured.Unstructured{}
		s.Must(yaml.Unmarshal([]byte(manifest(name, spec)), broker))
		broker.SetNamespace(s.Namespace)
		return api.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(broker), append(options, client.FieldOwner("test"))...)
	}
	s.Must(apply("plain", "{}"))
	s.Must(apply("classy", "{storage: {storageClassName: fast, size: 2000000000}, resources: {limits: {cpu: 2, memory: 64Mi}, requests: {cpu: '0.5'}}}"))
	s.Must(apply("nulls", "{image: '', storage: {storageClassName: null}, tls: {secretName: null}, external: {secretName: null}, allowedNamespaces: null}"))
	s.Must(apply("choosy", "{allowedNamespaces: {matchLabels: {a: ''}, matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [shop, A_b.c]}]}}"))
	s.Must(apply("tuned", "{settings: {maxMessageSize: 512Mi}, resources: {limits: {memory: 1Gi}}, featureLevel: Hold, tenantLimits: [{namespaceSelector: {}, storage: 5Gi, queues: 0}]}"))

	const tooBig = "4294967296"
	for _, c := range []struct{ name, spec, field string }{
		{spec: "{replicas: 2}", field: "spec.replicas"},
		{spec: "{replicas: 0}", field: "spec.replicas"},
		{spec: "{image: 'a b'}", field: "spec.image"},
		{spec: "{storage: {size: lots}}", field: "spec.storage.size"},
		{spec: "{storage: {size: '1e1.5'}}", field: "spec.storage.size"},
		{spec: "{storage: {size: 10}}", field: "spec.storage.size"},
		{spec: "{storage: {deletionPolicy: Keep}}", field: "spec.storage.deletionPolicy"},
		{spec: "{resources: {limits: {memory: 512m}}}", field: "spec.resources.limits.memory"},
		{spec: "{resources: {limits: {memory: 1Mi}}}", field: "spec.resources.limits.memory"},
		{spec: "{resources: {limits: {memory: 1Gi}, requests: {memory: 2Gi}}}", field: "spec.resources.requests.memory"},
		{spec: "{resources: {limits: {cpu: 1}, requests: {cpu: 1500m}}}", field: "spec.resources.requests.cpu"},
		{spec: "{resources: {limits: {memory: 1GB}, requests: {memory: 1GB}}}", field: "spec.resources.limits.memory"},
		{spec: "{resources: {limits: {cpu: two}, requests: {cpu: 1}}}", field: "spec.resources.limits.cpu"},
		{spec: "{resources: {requests: {cpu: -1}}}", field: "spec.resources.requests.cpu"},
		{spec: "{resources: {requests: {ephemeral-storage: {a: 1}}}}", field: "spec.resources.requests.ephemeral-storage"},
		{spec: "{storage: {storageClassName: Fast}}", field: "spec.storage.storageClassName"},
		{name: "plain", spec: "{storage: {size: 20GB}}", field: "spec.storage.size"},
		{spec: "{featureLevel: 2}", field: "spec.featureLevel"},
		{spec: "{settings: {logLevel: trace}}", field: "spec.settings.logLevel"},
		{spec: "{settings: {defaultQueueType: stream}}", field: "spec.settings.defaultQueueType"},
		// Each of these would keep the broker from starting.
		{spec: "{settings: {maxMessageSize: 0}}", field: "spec.settings.maxMessageSize"},
		{spec: "{settings: {maxMessageSize: 1Gi}, resources: {limits: {memory: 8Gi}}}", field: "spec.settings.maxMessageSize"},
		{spec: "{settings: {maxMessageSize: 257Mi}}", field: "spec.settings.maxMessageSize"},
		{spec: "{settings: {maxMessageSize: 33Mi}, resources: {limits: {memory: 64Mi}}}", field: "spec.settings.maxMessageSize"},
		{spec: "{tenantLimits: [{queues: " + tooBig + "}]}", field: "spec.tenantLimits[0].queues"},
		{spec: "{tenantLimits: [{storage: 5GB}]}", field: "spec.tenantLimits[0].storage"},
		{spec: "{tenantLimits: [{namespaceSelector: {matchLabels: {team: '*'}}}]}", field: "spec.tenantLimits[0].namespaceSelector"},
		{spec: "{settings: {consumerTimeout: 0s}}", field: "spec.settings.consumerTimeout"},
		{spec: "{service: {loadBalancerSourceRanges: [10.0.0.0/8]}}", field: "spec.service.loadBalancerSourceRanges"},
		{spec: "{service: {type: LoadBalancer, loadBalancerSourceRanges: [10.0.0.1]}}", field: "spec.service.loadBalancerSourceRanges[0]"},
		{spec: "{pod: {securityContext: {runAsUser: 1.0e+30}}}", field: "spec.pod.securityContext.runAsUser"},
		{spec: "{service: {type: ExternalName}}", field: "spec.service.type"},
		{spec: "{tls: {required: true}}", field: "spec.tls.secretName"},
		{spec: "{tls: {secretName: Not/A/Name}}", field: "spec.tls.secretName"},
		{spec: "{pod: {labels: {team: 'not a label'}}}", field: "spec.pod.labels"},
		{spec: "{pod: {nodeSelector: {'not a key': a}}}", field: "spec.pod.nodeSelector"},
		{spec: "{pod: {imagePullSecrets: [{name: a}, {name: a}]}}", field: "spec.pod.imagePullSecrets"},
		// Each of these would shut every tenant out.
		{spec: "{allowedNamespaces: {matchLabels: {team: '*'}}}", field: "spec.allowedNamespaces.matchLabels"},
		{spec: "{allowedNamespaces: {matchLabels: {a/b/c: d}}}", field: "spec.allowedNamespaces.matchLabels"},
		{spec: "{allowedNamespaces: {matchExpressions: [{key: a, operator: in, values: [b]}]}}", field: "matchExpressions[0].operator"},
		{spec: "{allowedNamespaces: {matchExpressions: [{key: a, operator: In}]}}", field: "matchExpressions[0].values"},
		{spec: "{allowedNamespaces: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}}", field: "matchExpressions[0].values"},
		{spec: "{allowedNamespaces: {matchExpressions: [{key: a, operator: In, values: ['team-*']}]}}", field: "matchExpressions[0].values"},
		{spec: "{allowedNamespaces: {matchExpressions: [{key: '', operator: Exists}]}}", field: "matchExpressions[0].key"},
		// Each of these would fail to decode, and stop the operator's informer.
		{spec: "{pod: {topologySpreadConstraints: [{maxSkew: " + tooBig + ", topologyKey: a, whenUnsatisfiable: DoNotSchedule}]}}", field: "spec.pod.topologySpreadConstraints"},
		{spec: "{pod: {topologySpreadConstraints: [{maxSkew: 1, minDomains: -" + tooBig + ", topologyKey: a, whenUnsatisfiable: DoNotSchedule}]}}", field: "spec.pod.topologySpreadConstraints"},
		{spec: "{pod: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: " + tooBig + ", preference: {}}]}}}}", field: "spec.pod.affinity"},
		{spec: "{pod: {affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: " + tooBig + ", podAffinityTerm: {topologyKey: a}}]}}}}", field: "spec.pod.affinity"},
		{spec: "{pod: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: " + tooBig + ", podAffinityTerm: {topologyKey: a}}]}}}}", field: "spec.pod.affinity"},
		{spec: "{pod: {tolerations: [{tolerationSeconds: 1.0e+30}]}}", field: "spec.pod.tolerations"},
		{name: "a.b", spec: "{}", field: "metadata.name"},
		{name: "9lives", spec: "{}", field: "metadata.name"},
		{name: strings.Repeat("a", 53), spec: "{}", field: "metadata.name"},
		{name: "plain", spec: "{storage: {storageClassName: fast}}", field: "spec.storage.storageClassName"},
		{name: "classy", spec: "{storage: {storageClassName: slow}}", field: "spec.storage.storageClassName"},
		{name: "classy", spec: "{}", field: "spec.storage.storageClassName"},
		{name: "plain", spec: "{storage: {size: 9Gi}}", field: "spec.storage.size"},
		{name: "plain", spec: "{external: {secretName: rabbit}}", field: "spec.external"},
	} {
		if err := apply(cmp.Or(c.name, "new"), c.spec, client.DryRunAll); err == nil || !strings.Contains(err.Error(), c.field) || strings.Contains(err.Error(), "^") {
			t.Errorf("%s %s: got %v, want a refusal that names %s and quotes no regular expression", c.name, c.spec, err, c.field)
		}
	}
	if _, err := s.Try("", "scale", "broker/plain", "--replicas=4"); err == nil || !strings.Contains(err.Error(), "spec.replicas") {
		t.Errorf("kubectl scale to 4: %v", err)
	}
}
