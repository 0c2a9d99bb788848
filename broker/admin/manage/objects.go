package manage

import (
	"cmp"
	"iter"

	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/topology"
)

// Queue is a queue with its rates.
type Queue struct {
	core.QueueInfo
	Rate stats.Rate
}

// Exchange is an exchange with its rates.
type Exchange struct {
	core.ExchangeInfo
	Rate stats.Rate
}

// Queues yields the queues of one virtual host or, for "", of all, in order of name. Each is only lent.
func (c *Caller) Queues(vhost string) (iter.Seq[*Queue], error) {
	return walkQueues(c, vhost, c.broker.SortedQueues, setInfo)
}

// UnsortedQueues is Queues for a caller that has an order of its own. It is quicker.
func (c *Caller) UnsortedQueues(vhost string) (iter.Seq[*Queue], error) {
	return walkQueues(c, vhost, c.broker.Queues, setInfo)
}

// QueueStatuses is quicker still, as it fills in only the status and the rate. It is for choosing a few of many queues.
func (c *Caller) QueueStatuses(vhost string) (iter.Seq[*Queue], error) {
	return walkQueues(c, vhost, c.broker.QueueStatuses, func(q *Queue, status *core.QueueStatus) { q.QueueStatus = *status })
}

func setInfo(q *Queue, info *core.QueueInfo) { q.QueueInfo = *info }

func walkQueues[T any](c *Caller, vhost string, walk func(vhosts ...string) iter.Seq[*T], set func(*Queue, *T)) (iter.Seq[*Queue], error) {
	vhosts, err := c.scope(vhost)
	if err != nil {
		return nil, err
	}
	return func(yield func(*Queue) bool) {
		rates := c.sampler.Rates()
		var q Queue
		for described := range walk(vhosts...) {
			set(&q, described)
			c.addFigures(&q, rates)
			if !yield(&q) {
				return
			}
		}
	}, nil
}

// addFigures adds what the sampler knows of a queue.
func (m *Manager) addFigures(q *Queue, rates stats.Rates) {
	q.Totals, q.Rate = m.sampler.QueueTotals(&q.QueueStatus), rates.OfQueue(q.ID)
}

// Queue describes one queue.
func (c *Caller) Queue(vhost, name string) (*Queue, error) {
	if err := c.maySee(vhost); err != nil {
		return nil, err
	}
	info, found := c.broker.Queue(vhost, name)
	if found && !info.OldestExact {
		c.broker.LearnOldest(vhost, name)
		info, found = c.broker.Queue(vhost, name)
	}
	if !found {
		return nil, missing("queue", name, vhost)
	}
	q := &Queue{QueueInfo: info}
	c.addFigures(q, c.sampler.Rates())
	return q, nil
}

// Exchanges is Queues for exchanges.
func (c *Caller) Exchanges(vhost string) (iter.Seq[*Exchange], error) {
	vhosts, err := c.scope(vhost)
	if err != nil {
		return nil, err
	}
	return func(yield func(*Exchange) bool) {
		rates := c.sampler.Rates()
		var x Exchange
		for info := range c.broker.SortedExchanges(vhosts...) {
			x = Exchange{c.sampler.ExchangeSoFar(info), rates.Of(stats.Exchange(info.VHost, info.Name))}
			if !yield(&x) {
				return
			}
		}
	}, nil
}

// Exchange describes one exchange.
func (c *Caller) Exchange(vhost, name string) (*Exchange, error) {
	if err := c.maySee(vhost); err != nil {
		return nil, err
	}
	info, found := c.broker.Exchange(vhost, name)
	if !found {
		return nil, missing("exchange", name, vhost)
	}
	return &Exchange{c.sampler.ExchangeSoFar(&info), c.sampler.Rates().Of(stats.Exchange(vhost, name))}, nil
}

// DeclareQueue declares a shared queue.
func (c *Caller) DeclareQueue(vhost string, spec topology.Queue) (created bool, err error) {
	err = c.inSession(vhost, func(s *core.Session) error {
		// Over AMQP this would succeed and change nothing, for the sake of applications. A person is told.
		if q, _ := c.broker.Queue(vhost, spec.Name); q.ManagedBy != "" {
			return errManaged("queue", spec.Name, q.ManagedBy)
		}
		declared, err := s.DeclareQueue(spec)
		created = declared.Created
		return err
	})
	return created, err
}

// DeleteQueue deletes a queue that exists, unless it holds more messages than agreed.
func (c *Caller) DeleteQueue(vhost, name string, ifUnused, ifEmpty bool, agreed int64) error {
	_, absent := c.Queue(vhost, name)
	return cmp.Or(c.inSession(vhost, func(s *core.Session) error {
		_, err := s.DeleteQueueAtMost(name, ifUnused, ifEmpty, agreed)
		return err
	}), absent)
}

// DeclareExchange declares an exchange.
func (c *Caller) DeclareExchange(vhost string, spec topology.Exchange) (created bool, err error) {
	err = c.inSession(vhost, func(s *core.Session) (err error) {
		if x, _ := c.broker.Exchange(vhost, spec.Name); x.ManagedBy != "" {
			return errManaged("exchange", spec.Name, x.ManagedBy)
		}
		created, err = s.DeclareExchange(spec)
		return err
	})
	return created, err
}

// DeleteExchange deletes an exchange that exists.
func (c *Caller) DeleteExchange(vhost, name string, ifUnused bool) error {
	_, absent := c.Exchange(vhost, name)
	return cmp.Or(c.inSession(vhost, func(s *core.Session) error { return s.DeleteExchange(name, ifUnused) }), absent)
}
