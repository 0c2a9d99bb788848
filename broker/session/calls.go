package session

import (
	"encoding/json"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// call applies a request that has one number, and answers it.
func (s *hosted) call(ch *hostedChannel, r *request) {
	var remembered Result
	if r.number <= s.progress.inherited {
		remembered = s.progress.recall(r.number)
	}
	switch {
	case r.verb == logIn:
		s.conclude(nil, s.logIn(r.call.credentials), false)
	case r.verb == openSession:
		s.conclude(nil, s.open(r.call), false)
	case r.verb == haltSession:
		s.halt()
		s.conclude(nil, nil, false)
	case r.verb == closeSession:
		s.close()
		s.conclude(nil, nil, true)
	case r.verb == closeChannel && ch != nil:
		ch.close(r.call, r.held)
		s.conclude(ch, nil, true)
	case r.verb == commit && ch != nil:
		s.commit(ch, r, remembered)
	case r.verb == openChannel && !s.failed:
		s.conclude(nil, failure(s.openChannel(r)), false)
	case !s.accepts(ch):
		if r.verb == callControl {
			s.emit(event{notice: &notice{kind: replied, id: r.number}})
		}
		s.conclude(nil, nil, false)
	case remembered.Err != nil:
		s.conclude(ch, &remembered, true)
	default:
		s.callOn(ch, r, remembered)
	}
}

func (s *hosted) callOn(ch *hostedChannel, r *request, remembered Result) {
	switch r.verb {
	case Sync:
		s.conclude(ch, nil, false)
	case CheckPublish:
		s.conclude(ch, failure(s.core.CheckPublish([]byte(r.call.Name))), false)
	case sharePrefetch:
		ch.sharedPrefetch.Store(int64(r.call.count))
		s.conclude(ch, nil, false)
		s.resume(&ch.stalled, ch.hasRoom)
	case consume:
		ch.consume(r.consumer)
	case cancel:
		ch.cancel(uint32(r.call.count))
		s.conclude(ch, nil, false)
	case get:
		s.conclude(ch, ch.get(r.call), false)
	case rollback:
		ch.discardTransaction()
		s.conclude(ch, nil, false)
	case callControl:
		s.conclude(ch, failure(s.callControl(ch, r)), false)
	default:
		s.changeTopology(ch, r, remembered)
	}
}

func (s *hosted) changeTopology(ch *hostedChannel, r *request, remembered Result) {
	call := r.call
	if r.number <= s.progress.inherited {
		if call.Verb == DeclareQueue || call.Verb == CheckQueue {
			declared, _ := s.core.CheckQueue(call.Queue.Name) // a later request may have deleted it
			remembered.Messages, remembered.Consumers = declared.Ready, declared.Consumers
		}
		s.conclude(ch, &remembered, true)
		return
	}
	if call.Verb == DeleteQueue {
		defer ch.deferCancels()()
	}
	var (
		result   Result
		declared core.DeclaredQueue
	)
	switch call.Verb {
	case DeclareExchange:
		_, result.Err = s.core.DeclareExchange(call.Exchange)
	case CheckExchange:
		result.Err = s.core.CheckExchange(call.Name)
	case DeleteExchange:
		result.Err = s.core.DeleteExchange(call.Name, call.IfUnused)
	case DeclareQueue:
		declare := s.core.DeclareQueue
		if call.ServerNamed {
			declare = s.core.DeclareServerNamed
		}
		declared, result.Err = declare(call.Queue)
	case CheckQueue:
		declared, result.Err = s.core.CheckQueue(call.Queue.Name)
	case DeleteQueue:
		declared.Ready, result.Err = s.core.DeleteQueue(call.Name, call.IfUnused, call.IfEmpty)
	case PurgeQueue:
		declared.Ready, result.Err = s.core.Purge(call.Name)
	case Bind:
		result.Err = s.core.Bind(call.Binding)
	case Unbind:
		result.Err = s.core.Unbind(call.Binding)
	default:
		result.Err = wire.Errorf(wire.InternalError, "the leader knows no request of kind %d", call.Verb)
	}
	result.Messages, result.Consumers = declared.Ready, declared.Consumers
	s.conclude(ch, &result, true)
}

// maxCalls is how many control calls of one session run at once. Later requests wait beyond that.
const maxCalls = 64

// MaxUnreadReplies bounds what waits for a caller who does not read, since no alarm holds control calls back.
const MaxUnreadReplies = 64 << 20

// callControl starts the control call in a request.
func (s *hosted) callControl(ch *hostedChannel, r *request) error {
	number, caller := r.number, ch.replyOutlet()
	if caller == nil {
		s.emit(event{notice: &notice{kind: replied, id: number}}) // the caller has left since
		return nil
	}
	const overhead = 256
	if unread, _ := s.core.CheckQueue(caller.core.Queue().Name()); unread.ReadyBytes+unread.Ready*overhead > MaxUnreadReplies {
		return wire.Errorf(wire.PreconditionFailed, "more than %d bytes of answers to control calls are unread", MaxUnreadReplies)
	}
	if s.calls == nil {
		s.calls = make(chan struct{}, maxCalls)
	}
	s.calls <- struct{}{}
	request, doubtful := r.publications[0].message.Retain(), r.doubtful
	name := string(request.Address().RoutingKey())
	var changing int64
	if !control.OnlyReads(name) {
		changing = 1
	}
	s.host.changing.Add(changing)
	go func() {
		defer s.host.changing.Add(-changing)
		defer request.Release()
		var body []byte
		if doubtful && changing > 0 {
			body, _ = json.Marshal(control.Reply[json.RawMessage]{Error: control.LeaderChanged()}) //nolint:errchkjson // it has no result
		} else {
			body = s.host.config.Controller.Call(s.login, name, request.Body())
		}
		<-s.calls
		properties := wire.NoProperties.
			With(wire.ContentType, []byte("application/json")).
			With(wire.CorrelationID, request.Properties().Get(wire.CorrelationID))
		s.act(func() {
			caller.core.Reply(message.Of(message.Envelope{Address: wire.NewAddress("", caller.core.Queue().Name()), Properties: properties}, body))
			s.tell(notice{kind: replied, id: number})
		})
	}()
	return nil
}
