package remote

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// FollowerAPIs returns the URLs of tunnels, which last until ctx ends, to the HTTP API of the followers that are ready.
// It leaves out those that it cannot reach, since the leader can do whatever they can.
func (c *Cluster) FollowerAPIs(ctx context.Context, broker *v1alpha1.Broker) (urls []string) {
	pods, err := c.core.Pods(broker.Namespace).List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelBroker + "=" + broker.Name})
	if err != nil {
		return nil
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if !serving(pod) || pod.Name == broker.Status.Leader {
			continue
		}
		if tunnel, err := c.forward(ctx, pod, "http", nil); err == nil {
			urls = append(urls, tunnel.httpURL())
		}
	}
	return urls
}
