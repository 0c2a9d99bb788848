package load

import (
	"context"
	"crypto/rand"
	"encoding/binary"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/warren-mq/warren/hack/bench/light"
)

// DeclareOnNATS makes a JetStream work queue for a shape, with that many replicas, and returns how to delete it.
func DeclareOnNATS(ctx context.Context, url string, shape Shape, replicas int) (*Layout, func() error, error) {
	layout := newLayout(shape)
	js, err := dialNATS(url)
	if err != nil {
		return nil, nil, err
	}
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{
		Name: layout.Name, Subjects: []string{layout.Name + ".>"}, Retention: jetstream.WorkQueuePolicy, Replicas: replicas,
	})
	if err != nil {
		js.Conn().Close()
		return nil, nil, err
	}
	return layout, func() error {
		defer js.Conn().Close()
		return js.DeleteStream(ctx, layout.Name)
	}, nil
}

func dialNATS(url string) (jetstream.JetStream, error) {
	conn, err := nats.Connect(url)
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn)
}

// WithNATS is WithAMQP091 for a layout on NATS, with its own stock client.
func (s *Session) WithNATS(endpoint light.Endpoint) error {
	in, err := dialNATS(endpoint.URL)
	if err != nil {
		return err
	}
	context.AfterFunc(s.ctx, in.Conn().Close)
	consumer, err := in.CreateConsumer(s.ctx, s.Name, jetstream.ConsumerConfig{Durable: "bench", MaxAckPending: s.Prefetch})
	if err != nil {
		return err
	}
	deliveries, err := consumer.Messages(jetstream.PullMaxMessages(s.Prefetch))
	if err != nil {
		return err
	}
	context.AfterFunc(s.ctx, deliveries.Stop)
	s.goConsume(func() error { return s.natsConsume(deliveries) }, func() error { deliveries.Stop(); return nil })

	out, err := dialNATS(endpoint.URL)
	if err != nil {
		return err
	}
	context.AfterFunc(s.ctx, out.Conn().Close)
	s.goPublish(func() error { return s.natsPublish(out) })
	return nil
}

func (s *Session) natsConsume(deliveries jetstream.MessagesContext) error {
	for {
		message, err := deliveries.Next()
		if err != nil {
			return err
		}
		if err := message.Ack(); err != nil {
			return err
		}
		s.receivedBody(message.Data())
	}
}

func (s *Session) natsPublish(js jetstream.JetStream) error {
	body := make([]byte, s.Sizes[0])
	rand.Read(body)
	return s.publishInWindow(func(stamp uint64) (awaitConfirm func() error, err error) {
		binary.LittleEndian.PutUint64(body, stamp)
		message := &nats.Msg{Subject: s.Queue(0), Data: body}
		if s.Realistic {
			e := newEnvelope(stamp)
			message.Subject = s.Name + "." + e.key
			message.Header = nats.Header{"id": {e.id}, "correlation": {e.correlation}, "traceparent": {e.trace}, "tenant": {e.tenant}, "content-type": {contentType}}
		}
		future, err := js.PublishMsgAsync(message)
		return func() error {
			select {
			case <-future.Ok():
				return nil
			case err := <-future.Err():
				return err
			}
		}, err
	})
}
