package topology

import (
	"context"
	"errors"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/links"
)

const (
	countsRound = 2 * time.Second
	// writesPerRound is the budget for counts, shared by all the queues of all brokers.
	writesPerRound = 40
	// readsPerRound bounds the passive declares sent to external brokers.
	readsPerRound = 200
)

// counter decides whose counts are written, and when. Queues take turns, so that
// with more busy ones than the budget covers all grow older alike. The writing is
// left to the Queue's reconciler, so that a status has one author.
type counter struct {
	client client.Reader
	pool   *links.Pool

	// unchecked are the Queues whose status may be behind, and unread those on external brokers.
	unchecked, unread line

	mu sync.Mutex
	// readings are what external brokers last said.
	readings map[types.NamespacedName]v1alpha1.QueueCounts
	granted  map[types.NamespacedName]v1alpha1.QueueCounts
}

func newCounter(client client.Reader, pool *links.Pool) *counter {
	return &counter{
		client: client, pool: pool,
		unchecked: workqueue.NewTyped[types.NamespacedName](), unread: workqueue.NewTyped[types.NamespacedName](),
		readings: map[types.NamespacedName]v1alpha1.QueueCounts{}, granted: map[types.NamespacedName]v1alpha1.QueueCounts{},
	}
}

func (c *counter) start(ctx context.Context, work workQueue) error {
	c.pool.Subscribe(func(e links.Event) {
		for _, mark := range e.Counted {
			if kind, key := parseMark(mark); kind == queueKind {
				c.follow(key, false)
			}
		}
	})
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		c.readExternal(ctx)
		c.grant(ctx, work)
	}, countsRound)
	return nil
}

// follow has a Queue's counts looked at in its turn.
func (c *counter) follow(key types.NamespacedName, external bool) {
	if external {
		c.unread.Add(key)
	} else {
		c.unchecked.Add(key)
	}
}

// take returns the counts that a Queue may write now.
func (c *counter) take(key types.NamespacedName) (v1alpha1.QueueCounts, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts, ok := c.granted[key]
	delete(c.granted, key)
	return counts, ok
}

func (c *counter) forget(key types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.granted, key)
	delete(c.readings, key)
}

func (c *counter) grant(ctx context.Context, work workQueue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for budget := writesPerRound; budget > 0; {
		key, ok := next(c.unchecked)
		if !ok {
			return
		}
		counts, read := c.readings[key]
		delete(c.readings, key)
		queue, session := c.find(ctx, key)
		if queue == nil {
			continue
		}
		if object, _ := session.Lookup(queueID(queue)); object.Counts != nil {
			n := *object.Counts
			counts, read = v1alpha1.QueueCounts{Messages: &n.Ready, Unacked: &n.Unacked, Delayed: &n.Delayed, Consumers: &n.Consumers}, true
		}
		if read && !equality.Semantic.DeepEqual(counts, queue.Status.QueueCounts) {
			c.granted[key] = counts
			work.Add(reconcile.Request{NamespacedName: key})
			budget--
		}
	}
}

// readExternal does not wait for the answers, which count from the next round.
func (c *counter) readExternal(ctx context.Context) {
	for range min(readsPerRound, c.unread.Len()) {
		key, ok := next(c.unread)
		if !ok {
			return
		}
		if queue, session := c.find(ctx, key); queue != nil && session.External() {
			go c.read(ctx, session, queue)
		}
	}
}

func (c *counter) read(ctx context.Context, session *links.Session, queue *v1alpha1.Queue) {
	var found amqp.Queue
	err := session.OnChannel(ctx, queue.VHost(), func(channel *amqp.Channel) (err error) {
		found, err = channel.QueueDeclarePassive(queue.AMQPName(), false, false, false, false, nil)
		return err
	})
	if refusedWith(err, amqp.NotFound) {
		session.Announce(queueID(queue), "")
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	key := client.ObjectKeyFromObject(queue)
	c.unread.Add(key)
	switch {
	case err == nil:
		c.readings[key] = declaredCounts(found)
	case !errors.Is(err, links.ErrBusy):
		c.readings[key] = v1alpha1.QueueCounts{}
	}
	c.unchecked.Add(key)
}

// find returns a Queue and its session, if it owns a queue that can be reached.
func (c *counter) find(ctx context.Context, key types.NamespacedName) (*v1alpha1.Queue, *links.Session) {
	queue := &v1alpha1.Queue{}
	if c.client.Get(ctx, key, queue, client.UnsafeDisableDeepCopy) != nil {
		return nil, nil
	}
	if session, _ := c.pool.Session(brokerOf(queue)); ownsQueue(session, queue) {
		return queue, session
	}
	return nil, nil
}

// declaredCounts are those that a declare-ok carries.
func declaredCounts(found amqp.Queue) v1alpha1.QueueCounts {
	return v1alpha1.QueueCounts{Messages: new(int64(found.Messages)), Consumers: new(int64(found.Consumers))}
}

// line is a queue in which each key stands once.
type line = *workqueue.Typed[types.NamespacedName]

// next is a Get that does not wait, for the line's only reader.
func next(l line) (key types.NamespacedName, ok bool) {
	if l.Len() == 0 {
		return key, false
	}
	key, _ = l.Get()
	l.Done(key)
	return key, true
}
