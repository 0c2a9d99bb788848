package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/hack/localkube"
)

const (
	// clients is how many requests are in flight, in the plain client and in the operator's user alike.
	clients    = 16
	batchLabel = "batch"
)

// create makes a batch of Queues, and gives each to then, if there is one.
func (r *rig) create(ctx context.Context, broker, batch string, count int, then func(*v1alpha1.Queue) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	for i := range count {
		group.Go(func() error {
			queue := &v1alpha1.Queue{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint(batch, "-", i), Labels: map[string]string{batchLabel: batch}},
				Spec:       v1alpha1.QueueSpec{BrokerRef: v1alpha1.BrokerRef{Name: broker}},
			}
			if batch == "plain" {
				queue.Namespace = metav1.NamespacePublic // The operator does not serve it.
			}
			if err := r.api.Create(ctx, queue); err != nil || then == nil {
				return err
			}
			return then(queue)
		})
	}
	return group.Wait()
}

func (r *rig) plainClient(ctx context.Context, count int) (time.Duration, error) {
	finalizer := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":["example.com/plain"]}}`))
	status := client.RawPatch(types.MergePatchType, []byte(`{"status":{"observedGeneration":1,"conditions":[
		{"type":"Ready","status":"True","reason":"Applied","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`))
	// The API server holds back the first writes to a CRD that is only seconds old.
	if err := r.api.Create(ctx, &v1alpha1.Queue{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: "warm-up"},
		Spec:       v1alpha1.QueueSpec{BrokerRef: v1alpha1.BrokerRef{Name: "main"}},
	}); err != nil {
		return 0, err
	}
	start := time.Now()
	err := r.create(ctx, "main", "plain", count, func(queue *v1alpha1.Queue) error {
		return errors.Join(r.api.Patch(ctx, queue, finalizer), r.api.Status().Patch(ctx, queue, status))
	})
	return time.Since(start), err
}

// untilReady is the time from the first create until the last Queue of a batch is seen Ready.
func (r *rig) untilReady(ctx context.Context, broker, batch string, count int) (time.Duration, error) {
	var start time.Time
	err := r.awaitReady(ctx, batch, count, func() error {
		start = time.Now()
		return r.create(ctx, broker, batch, count, nil)
	})
	return time.Since(start), err
}

func (r *rig) awaitReady(ctx context.Context, batch string, count int, begin func() error) error {
	events, err := r.watch(ctx, batch)
	if err != nil {
		return err
	}
	defer events.Stop()
	var group errgroup.Group
	group.Go(func() error {
		err := begin()
		if err != nil {
			events.Stop()
		}
		return err
	})
	ready := map[string]bool{}
	for event := range events.ResultChan() {
		if queue, ok := event.Object.(*v1alpha1.Queue); ok && meta.IsStatusConditionTrue(queue.Status.Conditions, v1alpha1.ConditionReady) {
			if ready[queue.Name] = true; len(ready) == count {
				return group.Wait()
			}
		}
	}
	return errors.Join(group.Wait(), fmt.Errorf("the watch ended with %d of %d Queues Ready", len(ready), count))
}

// writesDuring counts the changes to the bulk Queues while something runs.
func (r *rig) writesDuring(ctx context.Context, act func() error) (writes int, err error) {
	events, err := r.watch(ctx, "bulk")
	if err != nil {
		return 0, err
	}
	var group errgroup.Group
	group.Go(func() error {
		defer events.Stop()
		return act()
	})
	for event := range events.ResultChan() {
		if event.Type == watch.Modified {
			writes++
		}
	}
	return writes, group.Wait()
}

// watch follows a batch from now on.
func (r *rig) watch(ctx context.Context, batch string) (watch.Interface, error) {
	return localkube.Watch(ctx, r.api, &v1alpha1.QueueList{}, client.InNamespace(namespace), client.MatchingLabels{batchLabel: batch})
}
