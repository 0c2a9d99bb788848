package remote

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/plugin/manifest"
)

// Shovels returns those of a Broker that the user may list: every namespace's, or else this one's.
func (c *Cluster) Shovels(ctx context.Context, broker *v1alpha1.Broker) (shovels []v1alpha1.Shovel, err error) {
	resource := c.objects.Resource(v1alpha1.GroupVersion.WithResource("shovels"))
	list, err := resource.List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		list, err = resource.Namespace(c.Namespace).List(ctx, metav1.ListOptions{})
	}
	// The first release's operator has no such kind.
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		var shovel v1alpha1.Shovel
		if err := manifest.Convert(item.Object, &shovel); err != nil {
			return nil, err
		}
		if ref := shovel.BrokerRef().From(shovel.Namespace); ref.Namespace == broker.Namespace && ref.Name == broker.Name {
			shovels = append(shovels, shovel)
		}
	}
	return shovels, nil
}
