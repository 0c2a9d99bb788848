package load

import (
	"time"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/hack/bench/light"
)

// Consume starts the shape's consumers.
func (s *Session) Consume(endpoint light.Endpoint) error {
	for index := range s.Consumers {
		c, err := s.newConsumer(endpoint, index)
		if err != nil {
			return err
		}
		s.goConsume(c.run, c.conn.Hangup)
	}
	return nil
}

type consumer struct {
	*Session
	conn *light.Conn
	// got is what has arrived since the ledger was last told.
	got light.Tally
}

func (s *Session) newConsumer(endpoint light.Endpoint, index int) (*consumer, error) {
	conn, err := light.Dial(s.ctx, endpoint)
	if err != nil {
		return nil, err
	}
	c := &consumer{Session: s, conn: conn}
	conn.OnDelivery = c.receive
	if s.Get {
		return c, nil
	}
	for range s.Channels - 1 {
		if _, err := conn.OpenChannel(); err != nil {
			return nil, err
		}
	}
	methods := []wire.Method{&wire.BasicQos{PrefetchCount: uint16(s.Prefetch)}}
	var arguments wire.Table
	if s.Stream {
		arguments = wire.Table{text("x-stream-offset", "first")}
	}
	for _, queue := range share(s.Queues, index, s.Consumers) {
		methods = append(methods, &wire.BasicConsume{Queue: s.Queue(queue), ConsumerTag: s.Queue(queue), NoAck: s.Prefetch == 0, Arguments: arguments})
	}
	for channel := range uint16(s.Channels) {
		if err := conn.DoOn(channel+1, methods...); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *consumer) receive(d *light.Delivery) {
	c.got.Add(d.Size, d.Stamp)
	if c.Prefetch > 0 {
		c.conn.Ack(d)
	}
	if c.latencies != nil {
		c.latencies.Add(time.Since(c.began) - time.Duration(d.Stamp))
	}
}

func (c *consumer) run() error {
	defer c.conn.Abort()
	get := &wire.BasicGet{Queue: c.Queue(0), NoAck: c.Prefetch == 0}
	for {
		c.report()
		var err error
		if c.Get {
			err = c.conn.Do(get)
		} else {
			err = c.conn.Poll()
		}
		if err != nil {
			c.report()
			return err
		}
	}
}

func (c *consumer) report() {
	if c.got.Count > 0 {
		c.ledger.received(c.got)
		c.got = light.Tally{}
	}
}
