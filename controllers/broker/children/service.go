package children

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// port is one of the broker's listeners. Its name is also that of its flag, --NAME-listen.
type port struct {
	name   string
	number int32
}

var (
	plainPorts  = []port{{"amqp", v1alpha1.PortAMQP}, {"http", v1alpha1.PortHTTP}}
	tlsPorts    = []port{{"amqps", v1alpha1.PortAMQPS}, {"https", v1alpha1.PortHTTPS}}
	metricsPort = port{"metrics", v1alpha1.PortMetrics}
	clusterPort = port{"cluster", v1alpha1.PortCluster}
)

func clientPorts(plain, tls bool) (ports []port) {
	if plain {
		ports = append(ports, plainPorts...)
	}
	if tls {
		ports = append(ports, tlsPorts...)
	}
	return ports
}

// Service leads clients to any member, since each serves clients whether or not it leads.
func Service(b *v1alpha1.Broker) *corev1.Service {
	// A port stays until the rollout that closes it is over. Targets are named,
	// so meanwhile each port leads only to the pods that have it.
	wanted, served := b.Spec.TLS.SecretName != "", b.Status.TLSSecretName != ""
	service := service(b, b.ServiceName(), clientPorts(!b.Spec.TLS.Required || !served, wanted || served))
	given := b.Spec.Service.DeepCopy()
	service.Labels, service.Annotations = labels.Merge(given.Labels.Set(), service.Labels), given.Annotations
	service.Spec.Type, service.Spec.LoadBalancerSourceRanges = given.Type, given.LoadBalancerSourceRanges
	if given.Type != corev1.ServiceTypeClusterIP {
		service.Spec.ExternalTrafficPolicy = given.ExternalTrafficPolicy
	}
	return service
}

// NodesService gives each pod a name. Pods need it before they are ready, to find each other.
func NodesService(b *v1alpha1.Broker) *corev1.Service {
	service := service(b, b.NodesServiceName(), []port{clusterPort, metricsPort})
	service.Spec.ClusterIP = corev1.ClusterIPNone
	service.Spec.PublishNotReadyAddresses = true
	return service
}

func service(b *v1alpha1.Broker, name string, ports []port) *corev1.Service {
	service := &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: objectMeta(b, name),
		Spec:       corev1.ServiceSpec{Selector: Selector(b)},
	}
	for _, p := range ports {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: p.name, Protocol: corev1.ProtocolTCP, Port: p.number, TargetPort: intstr.FromString(p.name),
		})
	}
	return service
}
