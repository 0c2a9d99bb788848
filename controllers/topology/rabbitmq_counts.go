package topology

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
)

// readsPerRound bounds the passive declares sent to external brokers.
const readsPerRound = 200

// countReader asks external brokers for the counts of their queues, in turns, and puts
// the answers into the View, where Warren's own reports would be.
type countReader struct {
	pool   *links.Pool
	budget *writeBudget
	unread *workqueue.Typed[externalQueue]
}

type externalQueue struct {
	broker types.NamespacedName
	id     control.ObjectID
	mark   string
}

func newCountReader(pool *links.Pool, budget *writeBudget) *countReader {
	c := &countReader{pool: pool, budget: budget, unread: workqueue.NewTyped[externalQueue]()}
	pool.Subscribe(func(e links.Event) {
		for _, object := range e.Changed {
			if e.Announced && object.ID.Kind == control.KindQueue && object.ManagedBy != "" {
				c.unread.Add(externalQueue{e.Broker, object.ID, object.ManagedBy})
			}
		}
	})
	return c
}

// Start reads a round at a time until ctx ends.
func (c *countReader) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, c.round, countsRound)
	return nil
}

// round does not wait for the answers. A queue leaves the turns when the View no longer has it.
func (c *countReader) round(ctx context.Context) {
	for range min(readsPerRound, c.unread.Len()) {
		queue, _ := next(c.unread)
		session, err := c.pool.Session(queue.broker)
		if err != nil {
			continue
		}
		if _, known := session.Lookup(queue.id); known {
			go c.read(ctx, session, queue)
		}
	}
}

func (c *countReader) read(ctx context.Context, session *links.Session, queue externalQueue) {
	var found amqp.Queue
	err := session.OnChannel(ctx, queue.id.VHost, func(channel *amqp.Channel) (err error) {
		found, err = channel.QueueDeclarePassive(queue.id.Name, false, false, false, false, nil)
		return err
	})
	_, stillKnown := session.Lookup(queue.id)
	switch {
	case !stillKnown, errors.Is(err, links.ErrBusy):
	case err == nil:
		session.SetCounts(queue.id, declaredCounts(found))
	default:
		// The resource is woken to declare the queue again, which resumes the reading.
		session.SetCounts(queue.id, nil)
		session.Announce(queue.id, "")
	}
	c.unread.Add(queue)
	c.budget.unchecked.Add(queue.mark)
}

// declaredCounts are those that a declare-ok carries.
func declaredCounts(found amqp.Queue) *control.Counts {
	return &control.Counts{Ready: int64(found.Messages), Consumers: int64(found.Consumers)}
}
