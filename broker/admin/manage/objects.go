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
	vhosts, err := c.scope(vhost)
	if err != nil {
		return nil, err
	}
	return func(yield func(*Queue) bool) {
		rates := c.sampler.Rates()
		var q Queue
		for info := range c.broker.SortedQueues(vhosts...) {
			q = Queue{c.sampler.QueueSoFar(info), rates[stats.Queue(info.VHost, info.Name)]}
			if !yield(&q) {
				return
			}
		}
	}, nil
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
	return &Queue{c.sampler.QueueSoFar(&info), c.sampler.Rates()[stats.Queue(vhost, name)]}, nil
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
			x = Exchange{c.sampler.ExchangeSoFar(info), rates[stats.Exchange(info.VHost, info.Name)]}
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
	return &Exchange{c.sampler.ExchangeSoFar(&info), c.sampler.Rates()[stats.Exchange(vhost, name)]}, nil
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

// DeleteQueue deletes a queue that exists.
func (c *Caller) DeleteQueue(vhost, name string, ifUnused, ifEmpty bool) error {
	_, absent := c.Queue(vhost, name)
	return cmp.Or(c.inSession(vhost, func(s *core.Session) error {
		_, err := s.DeleteQueue(name, ifUnused, ifEmpty)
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
