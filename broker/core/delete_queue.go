package core

import (
	"strconv"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/topology"
)

// deleteQueue returns how many messages were ready. For the operator, "empty" means that none is held at all.
func (c *Change) deleteQueue(q *Queue, ifUnused, ifEmpty bool, agreed int64) (ready int64, err error) {
	if err := c.guard(&q.ownership, "delete", q); err != nil {
		return 0, err
	}
	if q.stream != nil && !q.ownership.keepsMessages() && !c.Operator {
		ifUnused, ifEmpty = false, false // as in RabbitMQ, where a stream that has been read to its end is no emptier
	}
	c.deleteQueueIf(q, func(q *Queue) bool {
		switch counts := q.heldCounts(); {
		case counts.Held() > agreed:
			err = q.errMoreThanAgreed(counts.Held(), agreed)
		case ifEmpty && (counts.Held() > counts.Unacked || c.Operator && counts.Unacked > 0):
			err = refuse("%s not empty", q)
		case ifUnused && counts.Consumers > 0:
			err = refuse("%s in use", q)
		default:
			ready, c.removed = counts.Ready, counts.Ready
		}
		return err == nil
	})
	return ready, err
}

func always(*Queue) bool { return true }

// deleteIf deletes, of the broker's own accord, the queues of one virtual host for which the condition holds while they are locked.
func (b *Broker) deleteIf(condition func(q *Queue) bool, queues ...*Queue) {
	if len(queues) > 0 {
		// It fails only once the broker has closed.
		_ = inSlices(queues[0].vhost, queues, func(c *Change, q *Queue) { c.deleteQueueIf(q, condition) })
	}
}

func (c *Change) deleteQueueIf(q *Queue, condition func(q *Queue) bool) {
	c.lock(q.vhost)
	q.mu.Lock()
	doomed := !q.ended && condition(q)
	if doomed {
		c.destroy(q)
	}
	q.mu.Unlock()
	if doomed {
		c.removeQueue(q)
	}
}

// destroy ends a locked queue's messages and consumers.
func (c *Change) destroy(q *Queue) {
	if q.ended {
		return
	}
	for consumer := range q.state.Consumers() {
		consumer.Outlet.(*outlet).sink.Cancelled()
	}
	c.operation.dropIDs(q)
	q.forgetProgress(c.operation)
	q.state.Destroy(&c.operation.step)
	if q.stream != nil {
		q.stream.Destroy(c.operation.records())
	}
	q.end()
	q.updateCounts()
	if q.role != holding {
		c.broker.totals.ofDeleted.Add(q.totals())
	}
}

// removeQueue takes a destroyed queue out of the topology.
func (c *Change) removeQueue(q *Queue) {
	delete(q.vhost.queues, q.name)
	c.removeInbound(&q.endpoint)
	c.setMatch(&q.match, topology.Match{}, control.Governed{Queues: 1})
	c.dismissQueue(q)
	c.broker.totals.deleted++
	if q.logged {
		c.erase(idKey(queuePrefix, q.id))
		c.erase(idKey(queue.HorizonPrefix, q.id))
	}
	if q.logged && c.broker.KeepsSessions() {
		c.operation.records().Set(lastIDKey, strconv.AppendUint(nil, c.broker.lastID, 10))
	}
	if q.owner != nil {
		delete(q.owner.exclusive, q)
	}
	c.noteQueue(q)
}

func (q *Queue) counts() queue.Counts {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.heldCounts()
}
