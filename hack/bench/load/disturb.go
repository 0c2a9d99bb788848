package load

import (
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/hack/bench/light"
)

// Requeue starts a publisher, and a consumer that sends every message back until the session finishes.
func (s *Session) Requeue(endpoint light.Endpoint) error {
	c, err := s.newConsumer(endpoint, 0)
	if err != nil {
		return err
	}
	c.conn.OnDelivery = func(d *light.Delivery) {
		if s.finishing.Load() {
			c.receive(d)
		} else {
			c.conn.Requeue(d)
		}
	}
	s.goConsume(c.run, c.conn.Hangup)
	return s.Publish(endpoint)
}

// Churn starts clients that declare, bind and delete queues until the session finishes.
func (s *Session) Churn(endpoint light.Endpoint) error {
	for range s.Publishers {
		conn, err := light.Dial(s.ctx, endpoint)
		if err != nil {
			return err
		}
		s.goPublish(func() error {
			defer conn.Abort()
			for !s.finishing.Load() {
				name := UniqueName()
				bind := &wire.QueueBind{Queue: name, Exchange: "amq.topic", RoutingKey: name + ".#"}
				if err := conn.Do(s.declareQueue(name), bind, &wire.QueueDelete{Queue: name}); err != nil {
					return err
				}
			}
			return conn.Close()
		})
	}
	return nil
}
