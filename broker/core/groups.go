package core

import (
	"sync"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
)

// A queue does not keep its deliveries: sessions do. So one that gets groups while messages are out has to ask which those are.

// DeliveryLister visits the deliveries that are out. It may miss those that are about to be settled.
// The entries' messages are not lent, and must not be touched.
type DeliveryLister func(visit func(from *Consumer, e queue.Entry))

// censuses is the queues that wait for a list of their deliveries.
type censuses struct {
	mu      sync.Mutex
	list    DeliveryLister
	waiting map[*Queue]*queue.Census
}

// ListDeliveriesWith says who knows the deliveries. With nobody, a queue that gets groups waits until they are all settled.
func (b *Broker) ListDeliveriesWith(list DeliveryLister) {
	b.censuses.mu.Lock()
	defer b.censuses.mu.Unlock()
	b.censuses.list = list
}

// startCensus has the locked queue told of its deliveries once the topology is unlocked, if it needs that.
func (c *Change) startCensus(q *Queue) {
	census, all := q.state.AwaitsDeliveries(), &c.broker.censuses
	if census == nil {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.waiting == nil {
		all.waiting = map[*Queue]*queue.Census{}
	}
	all.waiting[q] = census
	c.followUps = append(c.followUps, func() error {
		all.listDeliveries()
		return nil
	})
}

// listDeliveries serves all the queues that wait in one pass, since a policy can bring thousands.
func (all *censuses) listDeliveries() {
	all.mu.Lock()
	list, waiting := all.list, all.waiting
	all.waiting = nil
	all.mu.Unlock()
	out := map[*Queue][]queue.Entry{}
	if list != nil && len(waiting) > 0 {
		list(func(from *Consumer, e queue.Entry) {
			if waiting[from.queue] != nil {
				out[from.queue] = append(out[from.queue], e)
			}
		})
	}
	for q, census := range waiting {
		q.with(func(*operation) { q.state.ListDeliveries(census, out[q]) })
	}
}

// groupFence is the ticket that must be committed before consumers see what the locked queue has just handed out.
func (q *Queue) groupFence() journal.Ticket {
	return q.state.GroupFence(max(q.ticket, q.operation.ticket))
}

// Groups describes up to limit of a queue's deepest groups, and as many stuck ones. Keys are part of the messages, so it needs the right to read.
func (s *Session) Groups(name string, limit int) (queue.GroupReport, error) {
	q, err := s.readableQueue(name)
	if err != nil {
		return queue.GroupReport{}, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.state.GroupReport(limit, now()), nil
}
