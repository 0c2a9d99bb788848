package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/hack/localkube"
)

// perTenant is how many resources tenantResources returns.
const perTenant = 100

// tenantResources is what one team might have: a virtual host, users, policies, exchanges, and queues with their bindings.
func tenantResources(tenant string) []client.Object {
	ref, vhost := v1alpha1.BrokerRef{Name: "main", Namespace: namespace}, v1alpha1.ShortString(tenant)
	named := func(kind string, i int) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: tenant, Name: fmt.Sprint(tenant, "-", kind, "-", i)}
	}
	objects := []client.Object{&v1alpha1.VirtualHost{ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: tenant}, Spec: v1alpha1.VirtualHostSpec{BrokerRef: ref}}}
	for i := range 3 {
		objects = append(objects,
			&v1alpha1.User{ObjectMeta: named("user", i), Spec: v1alpha1.UserSpec{BrokerRef: ref, Permissions: []v1alpha1.Permission{{VHost: vhost, Read: ".*"}}}},
			&v1alpha1.Policy{ObjectMeta: named("policy", i), Spec: v1alpha1.PolicySpec{BrokerRef: ref, VHost: vhost, Pattern: fmt.Sprint(i, "$"), MaxLength: new(int64(1000))}},
			&v1alpha1.Exchange{ObjectMeta: named("exchange", i), Spec: v1alpha1.ExchangeSpec{BrokerRef: ref, VHost: vhost}},
		)
	}
	for i := 0; len(objects) < perTenant; i++ {
		route := v1alpha1.Route{Source: v1alpha1.ShortString(named("exchange", i%3).Name), Destination: v1alpha1.ShortString(named("queue", i).Name)}
		objects = append(objects,
			&v1alpha1.Queue{ObjectMeta: named("queue", i), Spec: v1alpha1.QueueSpec{BrokerRef: ref, VHost: vhost}},
			&v1alpha1.Binding{ObjectMeta: named("binding", i), Spec: v1alpha1.BindingSpec{BrokerRef: ref, VHost: vhost, Route: route}},
		)
	}
	return objects
}

// measureTenants times resources of every kind, spread over namespaces that share the Broker.
func measureTenants(ctx context.Context, r *rig, smallTook time.Duration) error {
	if err := r.startOperator(ctx, "-all-namespaces"); err != nil {
		return err
	}
	broker := &v1alpha1.Broker{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "main"}}
	if err := r.api.Patch(ctx, broker, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"allowedNamespaces": {}}}`))); err != nil {
		return err
	}
	tenants, start := *large/perTenant, time.Now()
	var objects []client.Object
	for i := range tenants {
		name := fmt.Sprint("team-", i)
		if err := r.api.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
			return err
		}
		objects = append(objects, tenantResources(name)...)
	}
	if err := r.createAllAndAwait(ctx, objects); err != nil {
		return err
	}
	took := time.Since(start)
	fmt.Printf("| %d resources of six kinds in %d namespaces are all Ready | %.1f s, %.1f times as long as %d Queues | 12 times |\n",
		len(objects), tenants, took.Seconds(), ratio(took, smallTook), *small)
	return r.printCost("meanwhile")
}

// createAllAndAwait returns when each of the objects has been seen Ready.
func (r *rig) createAllAndAwait(ctx context.Context, objects []client.Object) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ready := make(chan types.UID)
	for _, list := range []client.ObjectList{
		&v1alpha1.VirtualHostList{}, &v1alpha1.UserList{}, &v1alpha1.PolicyList{}, &v1alpha1.ExchangeList{}, &v1alpha1.QueueList{}, &v1alpha1.BindingList{},
	} {
		events, err := localkube.Watch(ctx, r.api, list)
		if err != nil {
			return err
		}
		defer events.Stop()
		go reportReady(ctx, events, ready)
	}
	var creating errgroup.Group
	creating.SetLimit(clients)
	failed := make(chan error, 1)
	go func() {
		for _, object := range objects {
			creating.Go(func() error { return r.api.Create(ctx, object) })
		}
		if err := creating.Wait(); err != nil {
			failed <- err
		}
	}()
	for seen := map[types.UID]bool{}; len(seen) < len(objects); {
		select {
		case uid := <-ready:
			seen[uid] = true
		case err := <-failed:
			return err
		case <-ctx.Done():
			return fmt.Errorf("%d of %d resources became Ready: %w", len(seen), len(objects), ctx.Err())
		}
	}
	return nil
}

func reportReady(ctx context.Context, events watch.Interface, ready chan<- types.UID) {
	for event := range events.ResultChan() {
		if object, ok := event.Object.(status.Object); ok && meta.IsStatusConditionTrue(object.CommonStatus().Conditions, v1alpha1.ConditionReady) {
			select {
			case ready <- object.GetUID():
			case <-ctx.Done():
			}
		}
	}
}
