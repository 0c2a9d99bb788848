package topology

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/warren-mq/warren/controllers/links"
)

const (
	countsRound = 2 * time.Second
	// writesPerRound is shared by all the resources of all brokers.
	writesPerRound = 40
)

// writeBudget decides when a status is written for a change that only the broker
// made: counts, use of limits and effective settings. Resources take turns, so that
// with more busy ones than the budget covers all grow older alike. The writing is
// left to each resource's reconciler, so that a status has one author.
type writeBudget struct {
	// unchecked are the marks of the resources whose status may be behind.
	unchecked *workqueue.Typed[string]
	// kinds holds a budgeted for each kind whose controller has started.
	kinds sync.Map
	// granted holds the marks of the resources that may write now.
	granted sync.Map
}

// budgeted is one kind, as the budget sees it.
type budgeted struct {
	outdated func(context.Context, types.NamespacedName) bool
	work     workQueue
}

func newWriteBudget(pool *links.Pool) *writeBudget {
	b := &writeBudget{unchecked: workqueue.NewTyped[string]()}
	pool.Subscribe(func(e links.Event) {
		for _, mark := range e.Reported {
			b.unchecked.Add(mark)
		}
	})
	return b
}

// Start hands out the budget, a round at a time, until ctx ends.
func (b *writeBudget) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, b.grant, countsRound)
	return nil
}

func (b *writeBudget) grant(ctx context.Context) {
	for left := writesPerRound; left > 0; {
		mark, ok := next(b.unchecked)
		if !ok {
			return
		}
		name, key := parseMark(mark)
		if kind, ok := b.kinds.Load(name); ok && kind.(budgeted).outdated(ctx, key) {
			b.granted.Store(mark, nil)
			kind.(budgeted).work.Add(reconcile.Request{NamespacedName: key})
			left--
		}
	}
}

// take says whether a resource has been granted a write, and uses the grant up.
func (b *writeBudget) take(mark string) bool {
	_, granted := b.granted.LoadAndDelete(mark)
	return granted
}

// next is a Get that does not wait, for the queue's only reader.
func next[T comparable](queue *workqueue.Typed[T]) (item T, ok bool) {
	if queue.Len() == 0 {
		return item, false
	}
	item, _ = queue.Get()
	queue.Done(item)
	return item, true
}

// joinBudget is the source by which the budget wakes this kind's resources.
func (r *reconciler[R]) joinBudget(_ context.Context, work workQueue) error {
	r.budget.kinds.Store(r.kind, budgeted{r.outdated, work})
	return nil
}

// outdated says whether the broker has something new for a resource's status.
func (r *reconciler[R]) outdated(ctx context.Context, key types.NamespacedName) bool {
	resource := r.empty.DeepCopyObject().(R)
	if r.reporting == nil || !r.serves(key.Namespace) || r.client.Get(ctx, key, resource) != nil {
		return false
	}
	at, err := r.reach(ctx, resource)
	if err != nil {
		return false
	}
	held := r.held(at, resource)
	if len(held) == 0 {
		return false
	}
	before := resource.DeepCopyObject()
	r.reporting.report(at, resource, held[0])
	return !equality.Semantic.DeepEqual(before, resource)
}

// report fills in what the broker says of a resource's object, if the status is
// being written anyway or the budget allows it. The site is empty if it was not reached.
func (r *reconciler[R]) report(at site, resource R, applied, writing bool) {
	if r.reporting == nil {
		return
	}
	granted := r.budget.take(r.mark(resource))
	var held []links.Object
	if at.Session != nil {
		held = r.held(at, resource)
	}
	switch {
	case len(held) == 0 && !applied:
		r.reporting.report(at, resource, links.Object{})
		return
	case len(held) > 0 && (granted || writing):
		r.reporting.report(at, resource, held[0])
	}
	r.budget.unchecked.Add(r.mark(resource))
}
