package load

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/hack/bench/light"
)

// Call starts one server that echoes requests by direct reply-to, and the shape's
// publishers as callers that each await their reply. A reply counts as the delivery.
func (s *Session) Call(endpoint light.Endpoint) error {
	if err := s.serve(endpoint); err != nil {
		return err
	}
	request := s.Messages(0)[0]
	request.Properties = request.Properties.With(wire.ReplyTo, []byte(control.ReplyQueue))
	for range s.Publishers {
		p, err := s.newPublisher(endpoint, light.NewRing(1, request))
		if err != nil {
			return err
		}
		replies := &consumer{Session: s, conn: p.conn}
		p.conn.OnDelivery = replies.receive
		if err := p.conn.Do(&wire.BasicConsume{Queue: control.ReplyQueue, NoAck: true}); err != nil {
			return err
		}
		s.goPublish(func() error {
			for {
				n, err := p.send(1, s.nextStamp(1))
				if err == nil && n == 0 {
					return p.close()
				}
				for err == nil && replies.got.Count == 0 {
					err = p.conn.Poll()
				}
				if err != nil {
					return err
				}
				replies.report()
			}
		})
	}
	return nil
}

func (s *Session) serve(endpoint light.Endpoint) error {
	conn, err := light.Dial(s.ctx, endpoint)
	if err != nil {
		return err
	}
	replies := map[string]*light.Ring{}
	var sent light.Tally
	conn.OnDelivery = func(d *light.Delivery) {
		reply := replies[string(d.ReplyTo)]
		if reply == nil {
			reply = light.NewRing(1, light.Message{Key: string(d.ReplyTo), Size: d.Size})
			replies[string(d.ReplyTo)] = reply
		}
		conn.Gather(reply, d.Stamp, &sent)
	}
	if err := conn.Do(&wire.BasicConsume{Queue: s.Queue(0), NoAck: true}); err != nil {
		return err
	}
	s.goConsume(func() error {
		defer conn.Abort()
		for {
			if err := conn.Poll(); err != nil {
				return err
			}
		}
	}, conn.Hangup)
	return nil
}
