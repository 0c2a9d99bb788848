package remote

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// Tunnel is a loopback port that leads, through the API server, to a port of a broker's pod or a tunnel pod.
type Tunnel struct {
	Pod     string
	Address string
	// TLS says that the pod serves this protocol only over TLS.
	TLS bool
	// Trust is how a client then checks the broker.
	Trust *tls.Config
	// Ended gets the reason when the tunnel closes: nil if its context ended.
	Ended <-chan error

	port int
}

func (t *Tunnel) httpURL() string {
	if t.TLS {
		return "https://" + t.Address
	}
	return "http://" + t.Address
}

// forward opens a tunnel to the pod's port for a protocol, amqp or http, until ctx ends.
func (c *Cluster) forward(ctx context.Context, pod *corev1.Pod, protocol string, trust *tls.Config) (*Tunnel, error) {
	ended := make(chan error, 1)
	tunnel := &Tunnel{Pod: pod.Name, Trust: trust, Ended: ended}
	port := portNamed(pod, protocol)
	if port == 0 {
		port, tunnel.TLS = portNamed(pod, protocol+"s"), true
	}
	if port == 0 {
		return nil, fmt.Errorf("pod %s has no port named %s or %[2]ss", pod.Name, protocol)
	}
	dialer, err := c.dialer(pod)
	if err != nil {
		return nil, err
	}
	ready := make(chan struct{})
	// The forwarder would log each broken connection to the terminal, and its users report those themselves.
	silent := logr.NewContext(ctx, logr.Discard())
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(silent, dialer, []string{"127.0.0.1"},
		[]string{fmt.Sprintf("%d:%d", c.LocalPort, port)}, ready, io.Discard, io.Discard)
	if err != nil {
		return nil, err
	}
	go func() { ended <- forwarder.ForwardPorts() }()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-ended:
		return nil, fmt.Errorf("forwarding a port to pod %s: %w", pod.Name, err)
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return nil, err
	}
	tunnel.port = int(ports[0].Local)
	tunnel.Address = net.JoinHostPort("127.0.0.1", strconv.Itoa(tunnel.port))
	return tunnel, nil
}

// dialer is kubectl's: WebSockets, or SPDY where a proxy or an older API server refuses them.
func (c *Cluster) dialer(pod *corev1.Pod) (httpstream.Dialer, error) {
	url := c.core.RESTClient().Post().Resource("pods").Namespace(pod.Namespace).Name(pod.Name).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	overSPDY := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, c.config)
	if err != nil {
		return nil, err
	}
	return portforward.NewFallbackDialerForStreaming(overWebSocket, overSPDY, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}

func portNamed(pod *corev1.Pod, name string) int32 {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == name {
				return port.ContainerPort
			}
		}
	}
	return 0
}
