package load

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/hack/bench/light"
)

// WithAMQP091 starts one publisher and one consumer on the stock Go client, used as applications use it.
func (s *Session) WithAMQP091(endpoint light.Endpoint) error {
	in, hangup, err := s.stockChannel(endpoint)
	if err != nil {
		return err
	}
	if err := in.Qos(s.Prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := in.Consume(s.Queue(0), "", s.Prefetch == 0, false, false, false, nil)
	if err != nil {
		return err
	}
	s.goConsume(func() error { return s.stockConsume(deliveries) }, hangup)

	out, closeOut, err := s.stockChannel(endpoint)
	if err != nil {
		return err
	}
	s.goPublish(func() error { return errors.Join(s.stockPublish(out), out.Close(), closeOut()) })
	return nil
}

func (s *Session) stockChannel(endpoint light.Endpoint) (ch *amqp.Channel, closeConn func() error, err error) {
	conn, err := amqp.DialTLS(endpoint.URL, endpoint.TLS)
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(s.ctx, func() { conn.Close() })
	ch, err = conn.Channel()
	return ch, conn.Close, err
}

func (s *Session) stockConsume(deliveries <-chan amqp.Delivery) error {
	for d := range deliveries {
		if s.Prefetch > 0 {
			if err := d.Ack(false); err != nil {
				return err
			}
		}
		var got light.Tally
		got.Add(len(d.Body), binary.LittleEndian.Uint64(d.Body))
		s.ledger.received(got)
	}
	return amqp.ErrClosed
}

func (s *Session) stockPublish(ch *amqp.Channel) error {
	message := amqp.Publishing{Body: make([]byte, s.Sizes[0])}
	rand.Read(message.Body)
	if s.Persistent {
		message.DeliveryMode = amqp.Persistent
	}
	if s.Window > 0 {
		if err := ch.Confirm(false); err != nil {
			return err
		}
	}
	var unconfirmed []*amqp.DeferredConfirmation
	awaitConfirms := func(atMost int) error {
		for ; len(unconfirmed) > atMost; unconfirmed = unconfirmed[1:] {
			if !unconfirmed[0].Wait() {
				return errors.New("a message was not confirmed")
			}
		}
		return nil
	}
	var sent light.Tally
	for queue := s.Queue(0); s.ledger.reserve(1) > 0; {
		stamp := s.nextStamp(1)
		binary.LittleEndian.PutUint64(message.Body, stamp)
		sent.Add(len(message.Body), stamp)
		confirmation, err := ch.PublishWithDeferredConfirm("", queue, false, false, message)
		if err != nil {
			return err
		}
		if s.Window > 0 {
			unconfirmed = append(unconfirmed, confirmation)
			if err := awaitConfirms(s.Window - 1); err != nil {
				return err
			}
		}
	}
	s.ledger.published(sent)
	return awaitConfirms(0)
}
