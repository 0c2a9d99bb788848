package amqp

import (
	"math"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// channel is guarded by its connection's lock, except where it says.
type channel struct {
	c  *connection
	id uint16
	// closing says that channel.close has been sent.
	closing   bool
	lastQueue string
	incoming  incoming
	tx        *transaction
	// prefetch is for consumers that start later.
	prefetch int

	confirming bool
	// confirmed is the last tag that has had its answer, and accepted how many after it await an ack.
	confirmed, accepted uint64
	published           int64

	// sharedPrefetch bounds inFlight, the unacknowledged deliveries of all the consumers.
	sharedPrefetch, inFlight atomic.Int64

	// These are guarded by the outbox's lock.
	consumers map[string]*consumer
	replies   *consumer
	stalled   []*consumer
	unacked   deliveries
	// deliveryMemory is what unacked has been charged as.
	deliveryMemory int64
	// deleting says that a queue.delete is under way, and cancelled lists the tags of the consumers that it has ended.
	deleting  bool
	cancelled []string
}

func (c *connection) openChannel(id uint16, method wire.MethodID) error {
	switch {
	case method == wire.IDChannelCloseOk:
		return nil // the answer to a close that crossed the client's own
	case method != wire.IDChannelOpen:
		return wire.Errorf(wire.ChannelError, "expected 'channel.open'")
	case len(c.channels) >= c.channelMax:
		return wire.Errorf(wire.NotAllowed, "number of channels opened (%d) has reached the negotiated channel_max (%d)", len(c.channels), c.channelMax)
	}
	if err := c.affordState("channel", channelMemory); err != nil {
		return err
	}
	if err := c.session.OpenChannel(); err != nil {
		return err
	}
	c.chargeState(channelMemory)
	c.channels[id] = &channel{c: c, id: id}
	c.channelCount.Add(1)
	c.server.counters.channelsOpened.Add(1)
	c.out.send(id, 0, &wire.ChannelOpenOk{})
	return nil
}

func (c *connection) forget(ch *channel) {
	delete(c.channels, ch.id)
	c.session.CloseChannel()
	c.recent = nil
	c.chargeState(-channelMemory)
	c.channelCount.Add(-1)
	c.server.counters.channelsClosed.Add(1)
}

func (ch *channel) handle(frame wire.Frame, id wire.MethodID) {
	var err error
	switch {
	case ch.closing:
		if id == wire.IDChannelClose {
			ch.c.out.send(ch.id, 0, &wire.ChannelCloseOk{})
		}
		if id == wire.IDChannelCloseOk {
			ch.c.forget(ch)
		}
	case ch.incoming.expected != 0:
		id, err = wire.IDBasicPublish, ch.content(frame)
	case frame.Type != wire.FrameMethod:
		err = wire.Errorf(wire.UnexpectedFrame, "expected method frame, got non method frame instead")
	case id == wire.IDBasicPublish:
		err = ch.publish(frame.Payload)
	case id == wire.IDBasicAck || id == wire.IDBasicNack || id == wire.IDBasicReject:
		err = ch.settleLater(id, frame.Payload)
	default:
		err = ch.call(id, frame.Payload)
	}
	if err != nil {
		ch.fail(err, id)
	}
}

// serving reports whether the channel has outlived whatever just happened.
func (ch *channel) serving() bool { return !ch.closing && ch.c.phase == serving }

// call handles any method that is not part of the flow of messages.
func (ch *channel) call(id wire.MethodID, arguments []byte) error {
	method := wire.NewMethod(id)
	if method != nil {
		if err := wire.Decode(arguments, method); err != nil {
			return err
		}
	}
	// What came before it must have taken effect.
	ch.c.flush()
	if !ch.c.awaitListener() {
		return nil
	}
	if !ch.serving() {
		if id == wire.IDChannelClose && ch.c.phase == serving {
			ch.reply(false, &wire.ChannelCloseOk{})
		}
		return nil
	}
	switch m := method.(type) {
	case *wire.ChannelOpen:
		return wire.Errorf(wire.ChannelError, "second 'channel.open' seen")
	case *wire.ChannelClose:
		ch.release()
		ch.c.forget(ch)
		ch.replyCommitted(false, &wire.ChannelCloseOk{})
	case *wire.ChannelCloseOk:
	case *wire.ChannelFlow:
		if !m.Active {
			return wire.Errorf(wire.NotImplemented, "active=false")
		}
		ch.reply(false, &wire.ChannelFlowOk{Active: true})
	case *wire.AccessRequest:
		ch.reply(false, &wire.AccessRequestOk{Ticket: 1})
	case *wire.ConfirmSelect:
		if ch.tx != nil {
			return wire.Errorf(wire.PreconditionFailed, "cannot switch from tx to confirm mode")
		}
		ch.confirming = true
		ch.reply(m.NoWait, &wire.ConfirmSelectOk{})
	case *wire.TxSelect:
		return ch.selectTx()
	case *wire.TxCommit:
		return ch.commit()
	case *wire.TxRollback:
		return ch.rollback()
	case *wire.BasicQos:
		return ch.qos(m)
	case *wire.BasicConsume:
		return ch.consume(m)
	case *wire.BasicCancel:
		ch.cancel(m)
	case *wire.BasicCancelOk: // some clients answer the server's basic.cancel
	case *wire.BasicGet:
		return ch.get(m)
	case *wire.BasicRecover:
		return ch.recover(m.Requeue, false)
	case *wire.BasicRecoverAsync:
		return ch.recover(m.Requeue, true)
	default:
		return ch.changeTopology(method)
	}
	return nil
}

func (ch *channel) reply(noWait bool, method wire.Method) {
	if !noWait {
		ch.c.out.send(ch.id, 0, method)
	}
}

// replyCommitted answers once all that the session has done is on disk.
func (ch *channel) replyCommitted(noWait bool, method wire.Method) {
	if !noWait {
		ch.c.out.send(ch.id, ch.c.session.Ticket(), method)
	}
}

// fail closes the channel, or the connection if the error is that grave.
func (ch *channel) fail(err error, cause wire.MethodID) {
	reason := wire.AsError(err)
	if !reason.Code.ClosesChannel() {
		ch.c.fail(err, cause)
		return
	}
	ch.c.flush()
	if !ch.serving() {
		return
	}
	ch.c.logger.Info("closing a channel", "channel", ch.id, "code", int(reason.Code), "reason", reason.ReplyText())
	ch.release()
	ch.closing = true
	ch.reply(false, &wire.ChannelClose{Code: reason.Code, Text: reason.ReplyText(), Cause: cause})
}

// release gives back all that the channel holds in the broker.
func (ch *channel) release() {
	ch.haltConsumers()
	defer ch.cancelConsumers()
	ch.endIncoming()
	if ch.tx != nil {
		ch.tx.discard()
		ch.endTransaction(nil)
	}
	ch.requeue(math.MaxUint64, true)
}

// requeue gives back the deliveries up to a tag, with or without those that a transaction has settled.
func (ch *channel) requeue(last uint64, held bool) {
	c, outcome := ch.c, queue.Failed
	if c.ending != byClient {
		outcome = queue.Interrupted
	}
	for progress := unfinished; progress == unfinished; {
		batch := c.server.broker.NewBatch()
		c.out.mu.Lock()
		progress = ch.unacked.settleUpTo(batch, last, outcome, held)
		ch.tidy()
		c.out.mu.Unlock()
		c.session.Wrote(batch.Commit())
		batch.Close()
		if progress == unfinished {
			c.server.broker.Log().Throttle()
		}
	}
}

// tidy follows settlements, with the outbox locked.
func (ch *channel) tidy() {
	if freed := ch.unacked.tidy(); freed > 0 {
		ch.inFlight.Add(-freed)
	}
	ch.chargeDeliveries()
}
