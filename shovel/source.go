package shovel

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

const (
	// prefetch is the most messages that a shovel holds. RabbitMQ's quorum queues allow no more.
	// It never varies, since they keep the order of returned messages only if all are taken again at once.
	prefetch = 2000
	// maxBatch leaves the source room to deliver while a batch waits for its confirms.
	maxBatch = prefetch / 2
	// ownQueueExpiry is how long the shovel's own queue collects with nobody to empty it.
	ownQueueExpiry = 7 * 24 * time.Hour
	consumerTag    = "shovel"
)

// parcel is a message in the shovel's hands.
type parcel struct {
	amqp.Delivery
	origin control.Origin
	size   int64
	// confirmed and refused are the destination's last answer.
	confirmed, refused bool
}

// source is one connection's consumer.
type source struct {
	Source
	conn      *connection
	channel   *amqp.Channel
	closed    chan *amqp.Error
	allowance *allowance
	parcels   chan *parcel
	// held counts the messages that have arrived and are not acknowledged.
	held       atomic.Int64
	cancelled  atomic.Bool
	cancelOnce sync.Once
	// Of a stream, end and retained are as they were at the start, and unread is the offset after the last that has arrived.
	end, retained int64
	unread        atomic.Int64
}

func openSource(ctx context.Context, from Source, options *Options) (*source, error) {
	s := &source{Source: from, allowance: newAllowance(options.Memory), parcels: make(chan *parcel, prefetch)}
	var err error
	s.conn, err = connect(ctx, "source", options.From, options.Name, func(socket net.Conn) net.Conn { return limit(socket, s.allowance) })
	if err != nil {
		return nil, err
	}
	deliveries, err := s.consume()
	if err != nil {
		s.conn.close()
		return nil, explain("cannot consume at the source", err)
	}
	go s.receive(deliveries)
	return s, nil
}

func (s *source) consume() (deliveries <-chan amqp.Delivery, err error) {
	if s.channel, err = s.conn.Channel(); err != nil {
		return nil, err
	}
	s.closed = s.channel.NotifyClose(make(chan *amqp.Error, 1))
	if err := s.declare(); err != nil {
		return nil, err
	}
	if err := s.channel.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	if s.Stream != nil {
		return s.consumeStream()
	}
	// The queue's other consumers come first.
	return s.channel.Consume(s.Queue, consumerTag, false, false, false, false, amqp.Table{"x-priority": int32(-1)})
}

// declare makes the shovel's own queue, if it has one. It is durable, so that it collects while the shovel is away.
func (s *source) declare() error {
	if len(s.Bindings) == 0 {
		return nil
	}
	if _, err := s.channel.QueueDeclare(s.Queue, true, false, false, false, amqp.Table{"x-expires": ownQueueExpiry.Milliseconds()}); err != nil {
		return err
	}
	for _, binding := range s.Bindings {
		if err := s.channel.QueueBind(s.Queue, binding.RoutingKey, binding.Exchange, false, nil); err != nil {
			return err
		}
	}
	for _, binding := range s.Unbind {
		if err := s.channel.QueueUnbind(s.Queue, binding.RoutingKey, binding.Exchange, nil); err != nil {
			return err
		}
	}
	return nil
}

// receive takes deliveries as they come, so that the allowance knows of them.
func (s *source) receive(deliveries <-chan amqp.Delivery) {
	defer close(s.parcels)
	ids := identifier{queue: s.Queue}
	for delivery := range deliveries {
		p := &parcel{Delivery: delivery, size: int64(cap(delivery.Body)) + sizeOf(delivery.Headers)}
		s.allowance.add(-p.size)
		s.held.Add(1)
		if s.Stream == nil {
			p.origin = ids.identify(&p.Delivery)
		} else {
			p.origin.FromStream = true
			s.unread.Store(offsetOf(&p.Delivery) + 1)
		}
		if p.Redelivered {
			p.Headers = without(p.Headers, countHeaders...)
		}
		s.parcels <- p
	}
}

// sizeOf is about the memory that a header's value takes.
func sizeOf(value any) int64 {
	size := int64(32)
	switch value := value.(type) {
	case string:
		size += int64(len(value))
	case []byte:
		size += int64(len(value))
	case []any:
		for _, item := range value {
			size += sizeOf(item)
		}
	case amqp.Table:
		for name, item := range value {
			size += int64(len(name)) + sizeOf(item)
		}
	}
	return size
}

// next waits for a message, and returns it with those that have come since. It returns none once the consumer has ended.
func (s *source) next() []*parcel {
	first, open := <-s.parcels
	if !open {
		return nil
	}
	batch := make([]*parcel, 1+min(len(s.parcels), maxBatch-1))
	batch[0] = first
	for i := 1; i < len(batch); i++ {
		batch[i] = <-s.parcels
	}
	return batch
}

// acknowledge ends the oldest messages in hand. If it fails, the channel has closed, and they will come again.
func (s *source) acknowledge(parcels []*parcel) {
	_ = s.channel.Ack(parcels[len(parcels)-1].DeliveryTag, true)
	if s.Stream != nil {
		s.Stream.Offset = offsetOf(&parcels[len(parcels)-1].Delivery) + 1
	}
	var size int64
	for _, p := range parcels {
		size += p.size
	}
	clear(parcels)
	s.held.Add(-int64(len(parcels)))
	s.allowance.add(size)
}

// watch reports what is left until the connection ends, and cancels the consumer of an empty queue if asked to.
func (s *source) watch(untilEmpty bool, report func(left int64)) {
	channel, err := s.conn.Channel()
	if err != nil {
		s.conn.cut()
		return
	}
	interval := 2 * time.Second
	if untilEmpty {
		interval = 100 * time.Millisecond
	}
	for ; !s.cancelled.Load(); time.Sleep(interval) {
		queue, err := channel.QueueDeclarePassive(s.Queue, false, false, false, false, nil)
		if err != nil {
			// If the queue has gone, its consumer hears of it too.
			if untilEmpty {
				s.cancel()
			}
			return
		}
		if !s.cancelled.Load() {
			report(s.ready(queue) + s.held.Load())
		}
		if untilEmpty && s.ready(queue) == 0 {
			s.cancel()
		}
	}
}

// cancel ends the deliveries. Those that are on their way still come.
func (s *source) cancel() {
	s.cancelOnce.Do(func() {
		s.cancelled.Store(true)
		_ = s.channel.Cancel(consumerTag, false) // A failure closes the channel, which finish reports.
	})
}

// finish is for when the deliveries have ended. It returns nil if they were cancelled, and the source has read every acknowledgement.
func (s *source) finish(report func(left int64)) error {
	if s.lost() {
		return s.failure()
	}
	if !s.cancelled.Load() {
		return errors.New("the source has cancelled the consumer")
	}
	queue, err := s.channel.QueueDeclarePassive(s.Queue, false, false, false, false, nil)
	if err != nil {
		return explain("cannot count at the source", err)
	}
	report(s.ready(queue))
	return nil
}

func (s *source) lost() bool { return s.channel.IsClosed() }

func (s *source) failure() error { return explain("lost the source", closeReason(s.closed)) }

func (s *source) close() {
	// The answer to a close would come behind all the messages that have not been read.
	if s.held.Load() > 0 {
		s.conn.cut()
	}
	s.conn.close()
}
