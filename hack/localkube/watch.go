package localkube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Watch fills list, and reports every change after that.
//
// A plain watch is not enough: the API server drops one that falls behind and, on an etcd that
// cannot report its progress, fails one that names no version when its kind has been quiet.
func Watch(ctx context.Context, api client.WithWatch, list client.ObjectList, filter ...client.ListOption) (watch.Interface, error) {
	if err := api.List(ctx, list, filter...); err != nil {
		return nil, err
	}
	return watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			return api.Watch(ctx, list, (&client.ListOptions{Raw: &from}).ApplyOptions(filter))
		},
	})
}
