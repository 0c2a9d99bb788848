package localkube

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// syncDeployments acts as the Deployment controller does for at most one pod, under the Recreate strategy. It writes no status.
func (c *Cluster) syncDeployments(ctx context.Context) error {
	var deployments appsv1.DeploymentList
	if err := c.cache.List(ctx, &deployments); err != nil {
		return err
	}
	for i := range deployments.Items {
		report(ctx, c.syncDeployment(ctx, &deployments.Items[i]))
	}
	return nil
}

func (c *Cluster) syncDeployment(ctx context.Context, d *appsv1.Deployment) error {
	var pods corev1.PodList
	if err := c.cache.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabels(d.Spec.Selector.MatchLabels)); err != nil {
		return err
	}
	template, err := json.Marshal(d.Spec.Template)
	if err != nil {
		return err
	}
	name, wanted := fmt.Sprintf("%s-%08x", d.Name, crc32.ChecksumIEEE(template)), *d.Spec.Replicas > 0
	for _, pod := range pods.Items {
		if (pod.Name != name || !wanted) && pod.DeletionTimestamp == nil {
			return c.api.Delete(ctx, &pod, client.Preconditions{UID: &pod.UID})
		}
	}
	if len(pods.Items) > 0 || !wanted {
		return nil
	}
	pod := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName = d.Namespace, name, "local"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	return c.api.Create(ctx, pod)
}
