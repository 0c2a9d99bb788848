package load

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"time"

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
		s.receivedBody(d.Body)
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
	exchange, key := "", s.Queue(0)
	return s.publishInWindow(func(stamp uint64) (awaitConfirm func() error, err error) {
		binary.LittleEndian.PutUint64(message.Body, stamp)
		if s.Realistic {
			e := newEnvelope(stamp)
			exchange, key = s.Name, e.key
			message.MessageId, message.CorrelationId, message.ContentType, message.Timestamp = e.id, e.correlation, contentType, time.Now()
			message.Headers = amqp.Table{"traceparent": e.trace, "tenant": e.tenant}
		}
		confirmation, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, message)
		return func() error {
			if !confirmation.Wait() {
				return errors.New("a message was not confirmed")
			}
			return nil
		}, err
	})
}
