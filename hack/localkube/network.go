package localkube

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// newPodIP picks a loopback address at random, so that clusters running side by side do not meet.
func newPodIP() string {
	return fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(250), rand.IntN(256), 1+rand.IntN(250))
}

// listenAddress keeps a container's port on the pod's own address. Where that cannot be had (macOS has one
// loopback address; a local RabbitMQ holds the same ports) it takes a free port, which Dial finds and peers do not.
func listenAddress(ip string, port int32) (string, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", ip, port))
	if err != nil {
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return "", err
		}
	}
	return listener.Addr().String(), listener.Close()
}

// Dial connects as a pod would: to a Service or a pod by its DNS name (main.shop.svc, main-0.main-nodes.shop.svc)
// or to a pod by its IP. Other loopback addresses are dialled as they are, and nothing else is reachable.
func (c *Cluster) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	local, err := c.localAddress(ctx, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: fmt.Errorf("%s: %w", address, err)}
	}
	return (&net.Dialer{}).DialContext(ctx, network, local)
}

func (c *Cluster) localAddress(ctx context.Context, address string) (string, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", err
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return "", err
	}
	port := intstr.FromInt32(int32(number))

	var pods []corev1.Pod
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		pods = c.podsAt(ctx, host)
		if len(pods) == 0 {
			return address, nil
		}
	} else {
		var service *corev1.Service
		service, pods = c.resolve(ctx, host)
		if service == nil {
			return "", &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
		}
		if service.Spec.ClusterIP != corev1.ClusterIPNone {
			i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port.IntVal })
			if i < 0 {
				return "", syscall.ECONNREFUSED
			}
			port = service.Spec.Ports[i].TargetPort
		}
	}
	if len(pods) > 0 {
		object := &pods[rand.IntN(len(pods))]
		if p := c.pod(client.ObjectKeyFromObject(object)); p != nil {
			if running := p.container.Load(); running != nil {
				if local, ok := running.address(&object.Spec.Containers[0], port); ok {
					return local, nil
				}
			}
		}
	}
	return "", syscall.ECONNREFUSED
}

func (c *Cluster) podsAt(ctx context.Context, ip string) []corev1.Pod {
	var pods corev1.PodList
	if c.cache == nil || c.cache.List(ctx, &pods) != nil {
		return nil
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Status.PodIP != ip })
}

// resolve finds the Service that a name of the form [pod.]service.namespace[.svc[.cluster.local]] belongs to,
// and the pods that answer to the name.
func (c *Cluster) resolve(ctx context.Context, name string) (*corev1.Service, []corev1.Pod) {
	for _, suffix := range []string{".", ".cluster.local", ".svc"} {
		name = strings.TrimSuffix(name, suffix)
	}
	parts := strings.Split(name, ".")
	hostname := ""
	if len(parts) == 3 {
		hostname, parts = parts[0], parts[1:]
	}
	var service corev1.Service
	var pods corev1.PodList
	if c.cache == nil || len(parts) != 2 ||
		c.cache.Get(ctx, client.ObjectKey{Name: parts[0], Namespace: parts[1]}, &service) != nil ||
		c.cache.List(ctx, &pods, client.InNamespace(service.Namespace), client.MatchingLabels(service.Spec.Selector)) != nil {
		return nil, nil
	}
	return &service, slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		published := service.Spec.PublishNotReadyAddresses || isReady(&pod) && pod.DeletionTimestamp == nil
		return !published || pod.Status.PodIP == "" || hostname != "" && hostname != pod.Spec.Hostname
	})
}
