package core

import (
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/stream"
	"github.com/warren-mq/warren/broker/wire"
)

// Sink is the client's side of a consumer. Its methods must not block or call
// back into this package, and all but Send are called with the queue locked.
type Sink interface {
	// Started comes before any delivery.
	Started(c *Consumer)
	// Reserve asks for room for one message. After refusing, the sink calls
	// Consumer.Resume when there is room.
	Reserve(size int) bool
	// Deliver takes reserved messages, to go once the fence is committed. The entries are only lent.
	Deliver(entries *queue.Entries, fence journal.Ticket)
	// Send follows Deliver, with no queue locked. The flag says that no other sink has deliveries to send, so this one may take its time.
	Send(alone bool)
	// Cancelled says that the queue has been deleted.
	Cancelled()
}

// ConsumerSpec is what basic.consume asks for.
type ConsumerSpec struct {
	Queue            string
	NoAck, Exclusive bool
	Prefetch         int
	// SharesPrefetch says that the channel has a limit for all its consumers together.
	SharesPrefetch bool
	Arguments      wire.Table
	// ReplyAddress, from NewReplyAddress, is for a consumer of control.ReplyQueue.
	ReplyAddress string
	// Position is the consumer's last Position under an earlier leader, or 0.
	Position uint64
	// login is set by the session.
	login *Login
}

// Consumer receives a queue's messages, or has got one with Session.Get.
type Consumer struct {
	queue *Queue
	state *queue.Consumer // nil for a get
	// reader is nil unless it consumes a stream.
	reader *stream.Reader
	sink   Sink
	login  *Login // nil for a get
}

// getter stands for everyone who uses basic.get.
func (q *Queue) getter() *Consumer {
	if q.gets.Load() == nil {
		q.gets.CompareAndSwap(nil, &Consumer{queue: q})
	}
	return q.gets.Load()
}

// Delivery is a message that awaits its outcome, which goes to Batch.Settle.
type Delivery struct {
	Consumer *Consumer
	Entry    queue.Entry
}

// Queue is the queue that is consumed.
func (c *Consumer) Queue() *Queue { return c.queue }

// Position is what a consumer of this queue needs in order to go on under the next leader
// from where it is now, or 0 if it needs nothing. Only a Sink's methods may ask.
func (c *Consumer) Position() uint64 {
	if c.reader == nil {
		return 0
	}
	return c.reader.Position()
}

// Timeout is how many milliseconds a delivery may stay unacknowledged. Only a Sink's methods may ask.
func (c *Consumer) Timeout() int64 { return c.queue.state.Settings().ConsumerTimeout }

// Properties are those to deliver an entry with. Only a Sink's methods may ask.
func (c *Consumer) Properties(e *queue.Entry) wire.Properties {
	properties := e.Message.Properties()
	if e.Attempts == 0 {
		return properties
	}
	var buffer [256]byte
	return properties.With(wire.Headers, properties.Headers().AppendWith(buffer[:0], "x-delivery-count", wire.Int(int64(e.Attempts))))
}

// outlet is a Consumer as its queue sees it.
type outlet Consumer

func (o *outlet) Reserve(size int) bool { return o.sink.Reserve(size) }

func (o *outlet) Deliver(entries *queue.Entries) {
	fence := o.queue.groupFence()
	for i := range entries.Len() {
		fence = max(fence, o.queue.fence(entries.At(i)))
	}
	(*Consumer)(o).trace(entries)
	o.sink.Deliver(entries, fence)
	o.queue.operation.served = append(o.queue.operation.served, o.sink)
}

// Consume starts a consumer. Consuming control.ReplyQueue makes a private queue for direct replies.
func (s *Session) Consume(spec ConsumerSpec, sink Sink) (*Consumer, error) {
	spec.login = s.login
	value, set := spec.Arguments.Get("x-priority")
	_, ok := value.Int()
	var q *Queue
	var err error
	if spec.Queue != control.ReplyQueue {
		q, err = s.readableQueue(spec.Queue)
	}
	if err == nil && q != nil && q.stream != nil {
		return q.consumeStream(spec, sink)
	}
	if err == nil && q != nil {
		err = q.refuseStreamArguments(spec.Arguments)
	}
	if err == nil && set && !ok {
		err = wire.Errorf(wire.PreconditionFailed, `invalid arg 'x-priority' for %s: "expected integer, got %s"`, describe(queueKind, spec.Queue, s.vhost), value.Kind)
	}
	if err == nil && q == nil {
		q, err = s.declareReplyQueue(spec.ReplyAddress) // last, since only its consumer's end deletes it
	}
	if err != nil {
		return nil, err
	}
	c := newConsumer(q, spec, sink)
	q.with(func(*operation) {
		err = q.admitConsumer(spec.Exclusive)
		if err == nil {
			q.addConsumer(c, spec.Exclusive)
		}
	})
	if err != nil {
		return nil, err
	}
	q.noteConsumed()
	return c, nil
}

// admitConsumer says why the locked queue cannot have another consumer, if it cannot.
func (q *Queue) admitConsumer(exclusive bool) error {
	switch {
	case q.ended:
		return notFound(queueKind, q.name, q.vhost)
	case q.exclusiveConsumer || exclusive && (q.consumers > 0 || q.state.Settings().SingleActiveConsumer):
		return wire.Errorf(wire.AccessRefused, "%s in exclusive use", q)
	}
	return nil
}

func newConsumer(q *Queue, spec ConsumerSpec, sink Sink) *Consumer {
	value, _ := spec.Arguments.Get("x-priority")
	priority, _ := value.Int()
	c := &Consumer{queue: q, login: spec.login, sink: sink}
	c.state = &queue.Consumer{Outlet: (*outlet)(c), NoAck: spec.NoAck, Priority: priority}
	if !spec.NoAck {
		c.state.Prefetch = spec.Prefetch
	}
	return c
}

// addConsumer needs the queue's lock.
func (q *Queue) addConsumer(c *Consumer, exclusive bool) {
	q.exclusiveConsumer = exclusive
	q.consumers++
	c.sink.Started(c)
	q.state.AddConsumer(c.state)
}

// Resume undoes a refusal by the sink.
func (c *Consumer) Resume() {
	c.queue.with(func(*operation) {
		c.queue.state.Resume(c.state)
		if c.reader != nil && !c.queue.ended {
			c.queue.stream.Resume(c.reader)
		}
	})
}

// Status says whether messages may go to the consumer, and gives its Timeout and how many it has yet to settle.
func (c *Consumer) Status() (active bool, timeout int64, unacked int) {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	if c.reader != nil {
		return c.reader.Active(), c.Timeout(), c.reader.Unacked()
	}
	return c.queue.state.Active(c.state), c.Timeout(), c.state.Unacked()
}

// StuckFor is how many milliseconds the consumer has been stuck, or 0.
func (c *Consumer) StuckFor() int64 {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	if c.reader != nil {
		return c.reader.StuckFor(now())
	}
	return c.queue.state.StuckFor(c.state, now())
}

// Halt stops deliveries. Until Cancel no other consumer becomes the single active
// one, so what this one gives back meanwhile reaches its successor first.
func (c *Consumer) Halt() {
	c.queue.with(func(*operation) {
		c.queue.state.Halt(c.state)
		if c.reader != nil {
			c.reader.Halt()
		}
	})
}

// Cancel stops consumers. Their deliveries can still be settled.
func (b *Broker) Cancel(consumers ...*Consumer) {
	unused := removeConsumers(consumers)
	if !b.isStopping() {
		b.deleteIf((*Queue).abandoned, unused...)
	}
}

// Interrupt is Cancel for consumers that were cut off by their node. They are
// expected back, so an auto-delete queue that is durable stays, with its messages.
func (b *Broker) Interrupt(consumers ...*Consumer) {
	b.deleteIf(func(q *Queue) bool { return q.abandoned() && !q.spec.Durable }, removeConsumers(consumers)...)
}

// removeConsumers returns the auto-delete queues that are left with none.
func removeConsumers(consumers []*Consumer) (unused []*Queue) {
	for _, c := range consumers {
		q := c.queue
		q.with(func(op *operation) {
			if q.ended || !q.state.RemoveConsumer(c.state) {
				return
			}
			if c.reader != nil {
				q.stream.RemoveReader(c.reader)
			}
			q.exclusiveConsumer, q.lastUsed = false, op.step.Now
			q.consumers--
			if q.consumers == 0 {
				q.state.ShrinkHorizons(&op.step)
			}
			if q.abandoned() {
				unused = append(unused, q)
			}
		})
	}
	return unused
}

// abandoned reports, after a consumer has left the locked queue, whether it is to delete itself.
func (q *Queue) abandoned() bool { return q.autoDelete && q.consumers == 0 }

// Readable reports whether a session may still read the consumer's queue.
func (s *Session) Readable(c *Consumer) bool {
	return c.queue.role == replies || s.permit(auth.Read, queueKind, c.queue.name) == nil
}

// Getter receives the message of a Get, as Sink.Deliver does, and the number left.
type Getter func(c *Consumer, e *queue.Entry, left int64, fence journal.Ticket)

// Get takes a queue's next message, and reports whether there was one.
func (s *Session) Get(name string, noAck bool, receive Getter) (found bool, err error) {
	q, err := s.readableQueue(name)
	if err != nil {
		return false, err
	}
	if q.stream != nil {
		return false, wire.Errorf(wire.NotImplemented, "basic.get not supported by stream queues %s", q)
	}
	err = q.take(func(op *operation) bool {
		var e queue.Entry
		e, found = q.state.Get(&op.step, noAck)
		if found {
			op.flush(q)
			q.lastDelivery = op.step.Now
			if f := s.vhost.firehose.Load(); f != nil {
				q.traceDelivery(f, &e, s.login)
			}
			receive(q.getter(), &e, q.state.Counts().Ready, max(q.fence(&e), q.groupFence()))
			q.state.Lent(&e, noAck)
			s.Wrote(op.ticket)
		}
		return found || q.state.Saturated()
	})
	return found, err
}

// UsualSize is the mean size of a queue's ready messages, or 0 if it has none.
func (s *Session) UsualSize(name string) int64 {
	q, err := s.queue(name)
	if err != nil {
		return 0
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.reported.ReadyBytes / max(q.reported.Ready, 1)
}

// take calls try with the queue locked, reading from storage in between, until it succeeds or the queue is empty.
func (q *Queue) take(try func(op *operation) bool) error {
	for {
		op := q.vhost.broker.newOperation()
		op.lock(q)
		q.lastUsed = op.step.Now
		done := q.ended || try(op) || q.state.Counts().Ready == 0 || q.state.HeldBack()
		if !done {
			// What lies before the next message may have expired, and must leave first.
			op.own = q.state.Leaving()
		}
		op.unlock(q)
		var err error
		if !done {
			err = q.load(op, true)
		}
		op.finish()
		if err != nil {
			return wire.Errorf(wire.InternalError, "cannot read %s: %v", q, err)
		}
		if done {
			return nil
		}
	}
}

// Purge removes the messages that are not with a consumer, and returns their number.
func (s *Session) Purge(name string) (count int64, err error) {
	return s.PurgeAtMost(name, queue.Unlimited)
}

// PurgeAtMost is Purge for somebody who has agreed to lose so many messages. It refuses if there are more.
func (s *Session) PurgeAtMost(name string, agreed int64) (count int64, err error) {
	q, err := s.readableQueue(name)
	if err != nil {
		return 0, err
	}
	if q.stream != nil {
		return 0, wire.Errorf(wire.NotImplemented, "queue.purge not supported by stream queues %s", q)
	}
	op := s.broker.newOperation()
	count, err = q.purge(op, agreed)
	if s.recorder != nil && op.ticket > 0 {
		// If the leader is lost in between, the purge is done again, before anything that the session sent after it.
		s.recorder.Record(op.records(), count)
		op.store()
	}
	s.Wrote(op.finish())
	return count, err
}
