package convert

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// clusterFields gives the field of a Broker for each field of a RabbitmqCluster that means the same.
// Rules about other pods have none, since they select RabbitMQ's by their labels.
var clusterFields = map[string]string{
	"resources.requests":           "resources.requests",
	"resources.limits":             "resources.limits",
	"persistence.storage":          "storage.size",
	"persistence.storageClassName": "storage.storageClassName",
	"service.type":                 "service.type",
	"service.annotations":          "service.annotations",
	"tls.secretName":               "tls.secretName",
	"tls.caSecretName":             "tls.clientCASecretName",
	"tls.disableNonTLSListeners":   "tls.required",
	"affinity.nodeAffinity":        "pod.affinity.nodeAffinity",
	"tolerations":                  "pod.tolerations",
	"imagePullSecrets":             "pod.imagePullSecrets",
}

const allowedNamespacesAnnotation = "rabbitmq.com/topology-allowed-namespaces"

// defaultBrokerName differs from the RabbitmqCluster's, whose Services and default user's Secret have the names that a Broker's would.
func (s *source) defaultBrokerName() string {
	if s.cluster == nil {
		return s.broker.Name
	}
	const suffix, longest = "-warren", 52
	name := strings.ReplaceAll(s.broker.Name, ".", "-")
	return name[:min(len(name), longest-len(suffix))] + suffix
}

func (c *converter) addBroker() {
	id := resourceIdentity(c.cluster)
	broker := &v1alpha1.Broker{ObjectMeta: metav1.ObjectMeta{Name: c.broker.Name, Namespace: c.cluster.GetNamespace()}}
	if broker.Name == c.cluster.GetName() {
		c.note(id, "a Broker of the same name cannot run until it is gone; choose another with --broker")
	}
	spec, _, _ := unstructured.NestedMap(c.cluster.Object, "spec")
	fields := &extras{Result: c.Result, id: id}
	if replicas, ok := spec["replicas"].(int64); ok {
		delete(spec, "replicas")
		odd := min(max(replicas, 1)|1, 7)
		if odd != replicas {
			c.note(id, "a Broker has 1, 3, 5 or 7 replicas, so it gets %d and not %d", odd, replicas)
		}
		fields.add("replicas", odd)
	}
	c.carryOver(spec, "", fields)
	if _, hasTLS, _ := unstructured.NestedString(c.cluster.Object, "spec", "tls", "secretName"); hasTLS {
		c.note(id, "its certificate must also name the Broker's Service, %s.%s.svc", broker.Name, cmp.Or(broker.Namespace, "NAMESPACE"))
	}
	if allowed := c.cluster.GetAnnotations()[allowedNamespacesAnnotation]; allowed != "" {
		fields.add("allowedNamespaces", selectorOf(allowed))
	}
	c.add(id, "Broker", broker, fields)
}

// carryOver maps the fields under a path, and names those that a Broker does not have.
func (c *converter) carryOver(values map[string]any, prefix string, fields *extras) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		path := prefix + name
		inner, nested := values[name].(map[string]any)
		switch {
		case values[name] == nil || values[name] == "" || nested && len(inner) == 0:
		case clusterFields[path] != "":
			fields.add(clusterFields[path], values[name])
		case nested && prefix == "":
			c.carryOver(inner, path+".", fields)
		default:
			c.note(fields.id, "not carried over: spec.%s", path)
		}
	}
}

// selectorOf reads a list of namespaces with commas between, in which * is all.
func selectorOf(list string) v1alpha1.LabelSelector {
	requirement := v1alpha1.LabelRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name == "*" {
			return v1alpha1.LabelSelector{}
		}
		requirement.Values = append(requirement.Values, v1alpha1.LabelValue(name))
	}
	return v1alpha1.LabelSelector{MatchExpressions: []v1alpha1.LabelRequirement{requirement}}
}
