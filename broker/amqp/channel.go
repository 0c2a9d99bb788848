package amqp

import (
	"sync/atomic"

	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

// channel is guarded by its connection's lock, except where it says. It is a session.ChannelClient.
type channel struct {
	c       *connection
	id      uint16
	session *session.Channel
	// closing says that channel.close has been sent, or soon will be.
	closing   bool
	lastQueue string
	incoming  incoming
	// prefetch is for consumers that start later.
	prefetch             int
	published, emptyGets int64

	// confirmed is the last tag that has had its answer, and returned counts the messages that went back. The outbox's lock guards them.
	confirmed uint64
	returned  int64
	// failure is the first reason that there has been to close it.
	failure atomic.Pointer[wire.ChannelClose]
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
	if len(c.channels)%8 == 7 {
		c.awaitCollector()
	}
	ch := &channel{c: c, id: id}
	var err error
	if ch.session, err = c.session.OpenChannel(int(id), ch, ch.replyWith(method, false, &wire.ChannelOpenOk{})); err != nil {
		return err
	}
	c.channels[id], c.urgent = ch, true
	c.channelCount.Add(1)
	return nil
}

func (c *connection) forget(ch *channel) {
	delete(c.channels, ch.id)
	c.recent = nil
	c.channelCount.Add(-1)
}

func (ch *channel) handle(frame wire.Frame, id wire.MethodID) {
	if !ch.closing && ch.failure.Load() != nil {
		ch.closeFailed()
	}
	var err error
	switch {
	case ch.closing:
		if id == wire.IDChannelClose {
			ch.answerCrossedClose()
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
	ch.c.applySettlements()
	ch.c.urgent = true
	if !ch.serving() {
		if id == wire.IDChannelClose && ch.c.phase == serving {
			ch.answerCrossedClose()
		}
		return nil
	}
	if ch.c.leaving && (id == wire.IDBasicConsume || id == wire.IDBasicGet) {
		return nil // The client would never see the messages.
	}
	switch m := method.(type) {
	case *wire.ChannelOpen:
		return wire.Errorf(wire.ChannelError, "second 'channel.open' seen")
	case *wire.ChannelClose:
		ch.closeOnRequest()
	case *wire.ChannelCloseOk:
	case *wire.ChannelFlow:
		if !m.Active {
			return wire.Errorf(wire.NotImplemented, "active=false")
		}
		ch.reply(id, false, &wire.ChannelFlowOk{Active: true})
	case *wire.AccessRequest:
		ch.reply(id, false, &wire.AccessRequestOk{Ticket: 1})
	case *wire.ConfirmSelect:
		if ch.session.Transactional() {
			return wire.Errorf(wire.PreconditionFailed, "cannot switch from tx to confirm mode")
		}
		ch.session.Confirming = true
		ch.reply(id, m.NoWait, &wire.ConfirmSelectOk{})
	case *wire.TxSelect, *wire.TxCommit, *wire.TxRollback:
		return ch.transact(id)
	case *wire.BasicQos:
		return ch.qos(m)
	case *wire.BasicConsume:
		return ch.consume(m)
	case *wire.BasicCancel:
		ch.session.Cancel(m.ConsumerTag, ch.replyWith(id, m.NoWait, &wire.BasicCancelOk{ConsumerTag: m.ConsumerTag}))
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

func (ch *channel) transact(id wire.MethodID) error {
	switch {
	case id == wire.IDTxSelect && ch.session.Confirming:
		return wire.Errorf(wire.PreconditionFailed, "cannot switch from confirm to tx mode")
	case id == wire.IDTxSelect:
		ch.session.SelectTransactions()
		ch.reply(id, false, &wire.TxSelectOk{})
	case !ch.session.Transactional():
		return wire.Errorf(wire.PreconditionFailed, "channel is not transactional")
	case id == wire.IDTxCommit:
		ch.session.Commit(ch.replyWith(id, false, &wire.TxCommitOk{}))
	default:
		ch.session.Rollback(ch.replyWith(id, false, &wire.TxRollbackOk{}))
	}
	return nil
}

// onResult returns the callback for a method's request. It sends the reply that is made of the result, or closes the channel.
func (ch *channel) onResult(cause wire.MethodID, noWait bool, reply func(session.Result) wire.Method) func(session.Result) {
	return func(result session.Result) {
		if result.Err != nil {
			ch.Failed(result.Err, cause)
		} else if !noWait {
			ch.c.out.send(ch.id, reply(result))
		}
	}
}

// replyWith is onResult for a reply that does not depend on the result.
func (ch *channel) replyWith(cause wire.MethodID, noWait bool, reply wire.Method) func(session.Result) {
	return ch.onResult(cause, noWait, func(session.Result) wire.Method { return reply })
}

// reply answers a method that needs nothing of the leader, after those that came before it.
func (ch *channel) reply(cause wire.MethodID, noWait bool, method wire.Method) {
	if !noWait {
		ch.session.Call(&session.Call{Verb: session.Sync}, ch.replyWith(cause, false, method))
	}
}

// wait makes a request and waits for its result. It reports false if the request failed, or the channel has closed meanwhile.
func (ch *channel) wait(cause wire.MethodID, request func(done func(session.Result))) (session.Result, bool) {
	var result session.Result
	answered := make(chan struct{})
	request(func(r session.Result) {
		if r.Err != nil {
			ch.Failed(r.Err, cause)
		}
		result = r
		close(answered)
	})
	if !ch.c.await(answered) {
		return session.Result{}, false
	}
	if result.Err != nil {
		ch.closeFailed()
	}
	return result, ch.serving()
}

// Failed implements session.ChannelClient.
func (ch *channel) Failed(err error, cause wire.MethodID) {
	reason := wire.AsError(err)
	if !reason.Code.ClosesChannel() && ch.c.failure == nil {
		ch.c.failure = closeMethod(err, cause)
	}
	if ch.failure.CompareAndSwap(nil, &wire.ChannelClose{Code: reason.Code, Text: reason.ReplyText(), Cause: cause}) {
		go ch.c.act(ch.closeFailed)
	}
}

// closeFailed acts on a failure that has been noted.
func (ch *channel) closeFailed() {
	if reason := ch.failure.Load(); reason.Code.ClosesChannel() {
		ch.closeWith(reason)
	} else {
		ch.c.closeWith((*wire.ConnectionClose)(reason), session.ByClient)
	}
}

// fail closes the channel, or the connection if the error is that grave.
func (ch *channel) fail(err error, cause wire.MethodID) {
	if reason := wire.AsError(err); reason.Code.ClosesChannel() {
		ch.closeWith(&wire.ChannelClose{Code: reason.Code, Text: reason.ReplyText(), Cause: cause})
	} else {
		ch.c.fail(err, cause)
	}
}

// closeWith sends channel.close once the channel has given back all that it holds.
func (ch *channel) closeWith(reason *wire.ChannelClose) {
	ch.c.applySettlements()
	if ch.serving() {
		ch.release(reason, nil)
	}
}

func (ch *channel) closeOnRequest() {
	ch.release(nil, &wire.ChannelCloseOk{})
	ch.c.forget(ch)
}

// release closes the session's channel. The client is then sent the reason and the reply, unless they are nil.
func (ch *channel) release(reason *wire.ChannelClose, reply wire.Method) {
	ch.closing, ch.c.urgent = true, true
	ch.endIncoming()
	ch.session.Close(ch.c.cause(), func(session.Result) {
		// An earlier request may have failed meanwhile.
		if failure := ch.failure.Load(); failure != nil {
			reason = failure
		}
		if reason != nil && !reason.Code.ClosesChannel() {
			return // the connection is closing
		}
		if reason != nil {
			ch.c.logger().Info("closing a channel", "channel", ch.id, "code", int(reason.Code), "reason", reason.Text)
			ch.c.out.send(ch.id, reason)
		}
		if reply != nil {
			ch.c.out.send(ch.id, reply)
		}
	})
}

// answerCrossedClose answers a channel.close that the client sent before it had the server's.
func (ch *channel) answerCrossedClose() {
	ch.session.Call(&session.Call{Verb: session.Sync}, func(session.Result) { ch.c.out.send(ch.id, &wire.ChannelCloseOk{}) })
}
