package amqp

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// maxCalls is how many control calls of one connection run at once. Reading pauses beyond that.
const maxCalls = 64

// maxUnreadAnswers bounds what waits for a caller who does not read, since no alarm holds control calls back.
const maxUnreadAnswers = 64 << 20

// callControl starts the control call in a message, and takes over the reference.
func (ch *channel) callControl(request *message.Message) error {
	c := ch.c
	c.flush()
	caller := ch.replyConsumer()
	if caller == nil || ch.tx != nil {
		request.Release()
		return wire.Errorf(wire.PreconditionFailed, "a control call needs a consumer of %s on its channel, and no transaction", control.ReplyQueue)
	}
	const overhead = 256
	if unread, _ := c.session.CheckQueue(caller.core.Queue().Name()); unread.ReadyBytes+unread.Ready*overhead > maxUnreadAnswers {
		request.Release()
		return wire.Errorf(wire.PreconditionFailed, "more than %d bytes of answers to control calls are unread", maxUnreadAnswers)
	}
	if ch.confirming {
		ch.accepted++
		ch.ackAccepted(c.out.open(0))
		c.out.close()
	}
	if c.calls == nil {
		c.calls = make(chan struct{}, maxCalls)
	}
	c.calls <- struct{}{}
	go func() {
		defer func() { <-c.calls }()
		defer request.Release()
		body := c.server.controller.Call(c.session.Login(), string(request.Address().RoutingKey()), request.Body())
		properties := wire.NoProperties.
			With(wire.ContentType, []byte("application/json")).
			With(wire.CorrelationID, request.Properties().Get(wire.CorrelationID))
		caller.core.Reply(message.Of(message.Envelope{Address: wire.NewAddress("", caller.core.Queue().Name()), Properties: properties}, body))
	}()
	return nil
}
