package v1alpha1

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// The ports of a Broker's pods and Services.
const (
	PortAMQP    = 5672
	PortAMQPS   = 5671
	PortHTTP    = 15672
	PortHTTPS   = 15671
	PortMetrics = 15692
	PortCluster = 25672
)

// The labels on what the operator creates.
const (
	// LabelManagedBy is ManagedByOperator on every child. Only such children are cached.
	LabelManagedBy    = "app.kubernetes.io/managed-by"
	ManagedByOperator = "warren-operator"
	// LabelBroker holds the name of the Broker that a child belongs to.
	LabelBroker = "messaging.warren.dev/broker"
)

// The keys of a Broker's operator Secret.
const (
	KeyOperatorPassword = "operator-password"
	KeyClusterSecret    = "cluster-secret"
)

// KeyCA is the key under which a Secret holds certificate authorities.
const KeyCA = "ca.crt"

// Keys of a User's Secret that the Service Binding specification lacks.
const (
	// KeyTLS is present if the Secret's addresses are those of the TLS ports.
	KeyTLS = "tls"
	// KeyHTTPURL holds the HTTPURL, for a User with tags.
	KeyHTTPURL = "http-url"
)

// BindingSecretType is the type of the Secrets that hold BindingData.
const BindingSecretType corev1.SecretType = "servicebinding.io/rabbitmq"

// DataVolume names the members' claim template. It is distinctive so that a
// Broker never mounts what another StatefulSet of its name left behind.
const DataVolume = "warren-data"

// ServiceName names the clients' Service.
func (b *Broker) ServiceName() string { return b.Name }

// ServiceHost is the host that clients inside the cluster connect to.
func (b *Broker) ServiceHost() string { return b.ServiceName() + "." + b.Namespace + ".svc" }

// NodesServiceName names the headless Service that gives each pod its address.
func (b *Broker) NodesServiceName() string { return b.Name + "-nodes" }

// NodesHost resolves to every pod, ready or not.
func (b *Broker) NodesHost() string { return b.NodesServiceName() + "." + b.Namespace + ".svc" }

// PodName names a member's pod.
func (b *Broker) PodName(ordinal int) string { return fmt.Sprintf("%s-%d", b.Name, ordinal) }

// ClaimName names a member's PersistentVolumeClaim.
func (b *Broker) ClaimName(ordinal int) string { return DataVolume + "-" + b.PodName(ordinal) }

// PeerAddress is the address by which the group knows a pod.
func (b *Broker) PeerAddress(pod string) string {
	return net.JoinHostPort(pod+"."+b.NodesHost(), strconv.Itoa(PortCluster))
}

// DefaultUserSecretName names the Secret with the first administrator's BindingData.
func (b *Broker) DefaultUserSecretName() string { return b.Name + "-default-user" }

// OperatorSecretName names the Secret with KeyOperatorPassword and KeyClusterSecret.
func (b *Broker) OperatorSecretName() string { return b.Name + "-operator" }

// BindingData is what a client needs to connect as a user, under the keys of the
// Service Binding specification. An empty transport is the Broker's default.
func (b *Broker) BindingData(username, password, vhost string, transport Transport) map[string][]byte {
	scheme, port := "amqp", strconv.Itoa(PortAMQP)
	if b.connectsByTLS(transport) {
		scheme, port = "amqps", strconv.Itoa(PortAMQPS)
	}
	address := net.JoinHostPort(b.ServiceHost(), port)
	uri := url.URL{
		Scheme: scheme, User: url.UserPassword(username, password), Host: address,
		Path: "/" + vhost, RawPath: "/" + url.PathEscape(vhost),
	}
	data := map[string][]byte{
		"type":         []byte("rabbitmq"),
		"provider":     []byte("warren"),
		"host":         []byte(b.ServiceHost()),
		"port":         []byte(port),
		"username":     []byte(username),
		"password":     []byte(password),
		"virtual-host": []byte(vhost),
		"uri":          []byte(uri.String()),
		// Spring learns of TLS only from the scheme of this one.
		"addresses": []byte(scheme + "://" + address),
	}
	if b.connectsByTLS(transport) {
		// KEDA takes this switch only from a Secret.
		data[KeyTLS] = []byte("enable")
	}
	// Not under "certificates", which the specification keeps for a client's own chain.
	// A plain client gets it too, so that it can be made ready for TLS.
	if b.Status.CACertificates != "" {
		data[KeyCA] = []byte(b.Status.CACertificates)
	}
	return data
}

// HTTPURL is where clients inside the cluster reach the HTTP API.
func (b *Broker) HTTPURL(transport Transport) string {
	if b.connectsByTLS(transport) {
		return "https://" + net.JoinHostPort(b.ServiceHost(), strconv.Itoa(PortHTTPS))
	}
	return "http://" + net.JoinHostPort(b.ServiceHost(), strconv.Itoa(PortHTTP))
}

// connectsByTLS gives a client the transport that it asks for, if the members serve that.
func (b *Broker) connectsByTLS(transport Transport) bool {
	plain := cmp.Or(transport, b.Spec.TLS.DefaultTransport) == TransportPlain && !b.Spec.TLS.Required
	return b.Status.TLSSecretName != "" && !plain
}
