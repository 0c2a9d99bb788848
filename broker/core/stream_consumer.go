package core

import (
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/stream"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// streamOutlet is a Consumer as its stream sees it.
type streamOutlet Consumer

func (o *streamOutlet) Reserve(size int) bool { return o.sink.Reserve(size) }

func (o *streamOutlet) Deliver(entries *queue.Entries) {
	// The messages are in the log's order, so the last is the last to be committed.
	(*Consumer)(o).trace(entries)
	o.sink.Deliver(entries, entries.At(entries.Len()-1).Message.Ticket)
	o.queue.operation.served = append(o.queue.operation.served, o.sink)
}

// rabbitMQTypes are the names that RabbitMQ's refusals give the types of queue.
var rabbitMQTypes = map[topology.QueueType]string{
	topology.Classic: "rabbit_classic_queue", topology.Quorum: "rabbit_quorum_queue", topology.Stream: "rabbit_stream_queue",
}

func errOfAnotherType(argument, what string, queueType topology.QueueType) error {
	return refuse("invalid arg '%s' for %s of queue type %s", argument, what, rabbitMQTypes[queueType])
}

// refuseStreamArguments keeps a consumer from taking the messages out of a queue that it believes to be a stream.
func (q *Queue) refuseStreamArguments(arguments wire.Table) error {
	for _, name := range stream.Arguments {
		if _, set := arguments.Get(name); set {
			q.mu.Lock()
			defer q.mu.Unlock()
			return errOfAnotherType(name, q.String(), q.state.Settings().Type)
		}
	}
	return nil
}

// checkReader refuses what RabbitMQ refuses of a stream's consumer, in its order.
func (q *Queue) checkReader(spec *ConsumerSpec) (stream.Request, error) {
	request, err := stream.ParseRequest(spec.Arguments, now())
	_, hasPriority := spec.Arguments.Get("x-priority")
	switch {
	case hasPriority:
		err = errOfAnotherType("x-priority", q.String(), topology.Stream)
	case err != nil:
		err = argumentError(q.String(), err)
	case spec.Prefetch == 0:
		err = refuse("consumer prefetch count is not set for stream %s", q)
	case spec.NoAck:
		err = wire.Errorf(wire.NotImplemented, "automatic acknowledgement not supported by stream %s", q)
	case spec.SharesPrefetch:
		err = wire.Errorf(wire.NotImplemented, "%s does not support global qos", q)
	}
	return request, err
}

func newReader(q *Queue, spec ConsumerSpec, sink Sink, request stream.Request) *Consumer {
	c := newConsumer(q, spec, sink)
	c.reader = &stream.Reader{Outlet: (*streamOutlet)(c), Prefetch: spec.Prefetch, Filter: request.Filter, Name: request.Name}
	return c
}

// consumeStream is Consume for a stream.
func (q *Queue) consumeStream(spec ConsumerSpec, sink Sink) (*Consumer, error) {
	request, err := q.checkReader(&spec)
	if err != nil {
		return nil, err
	}
	if spec.Position != 0 {
		request.Start = stream.AtNumber(spec.Position)
	}
	start, err := q.locate(request.Start)
	if err != nil {
		return nil, err
	}
	c := newReader(q, spec, sink, request)
	q.with(func(op *operation) {
		err = q.admitConsumer(spec.Exclusive)
		if err == nil {
			err = q.admitName(request.Name)
		}
		if err != nil {
			return
		}
		q.stream.AddReader(c.reader, q.stream.Number(start))
		q.recordStream(op)
		op.flush(q)
		q.addConsumer(c, spec.Exclusive)
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// admitName says why the locked stream cannot keep a position under a name, if it cannot.
func (q *Queue) admitName(name string) error {
	if err := q.stream.CheckName(name); err != nil {
		return refuse("%s cannot keep a position for '%s': %v", q, name, err)
	}
	return nil
}

// locate turns a start at a time into one at an offset. No lock may be held.
func (q *Queue) locate(start stream.Start) (stream.Start, error) {
	since, isTime := start.Time()
	if !isTime {
		return start, nil
	}
	q.mu.Lock()
	from, to, ticket := q.stream.Number(stream.Oldest), q.stream.Number(stream.Start{}), q.ticket
	q.mu.Unlock()
	log := q.vhost.broker.log
	err := log.Wait(ticket)
	if err == nil {
		from, _, err = stream.Search(log, stream.Lane(q.id), from, to, since)
	}
	if err != nil {
		return start, wire.Errorf(wire.InternalError, "cannot read %s: %v", q, err)
	}
	return stream.AtNumber(from), nil
}

// reconsumeStream is Reconsume for a stream.
func (q *Queue) reconsumeStream(spec ConsumerSpec, sink Sink, held int) *Consumer {
	request, _ := stream.ParseRequest(spec.Arguments, now()) // An earlier leader has accepted them.
	c := newReader(q, spec, sink, request)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stream.ResumeReader(c.reader, spec.Position, held)
	q.addConsumer(c, spec.Exclusive)
	return c
}

// claimOfStream grants a claim at once, since any number of consumers may hold one message of a stream.
func (c *Consumer) claimOfStream(claim *queue.Claim) {
	if c.reader == nil {
		return
	}
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	c.queue.stream.Hold(c.reader, claim.Entry.Seq)
	claim.Granted = true
}

// settleStream returns credit to the locked stream's readers.
func (q *Queue) settleStream(op *operation, settlements []queue.Settlement) {
	for i := range settlements {
		if s := &settlements[i]; s.Consumer != nil {
			q.stream.Settle(s.Consumer.Outlet.(*outlet).reader, s.Entry.Seq, s.Outcome)
		}
	}
	// The positions must be in the same atomic unit as the session's progress.
	q.recordStream(op)
}

// Fence is the ticket that must be committed before the client learns that the consumer has started. The next leader needs
// the queue's definition in order to take it back, and in a stream all that lies before its Position. Only Sink.Started may ask.
func (c *Consumer) Fence() journal.Ticket {
	if c.reader != nil {
		return max(c.queue.Declared(), c.queue.ticket)
	}
	return c.queue.Declared()
}
