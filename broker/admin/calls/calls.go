// Package calls answers control calls, whether they come over AMQP or HTTP. It owns
// the table of calls, their JSON and their limits. The operations are in package manage.
package calls

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/internal/slots"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
)

// MaxRequestSize bounds a request, less any message body, since JSON takes many times its size to decode.
const MaxRequestSize = 256 << 10

// For those who are not administrators, maxCalls run at once in all, and maxUserCalls for each of them.
const maxCalls, maxUserCalls = 16, 8

// Server lasts as long as its manager.
type Server struct {
	manager *manage.Manager
	slots   *slots.Shared
}

// New returns the server of one leadership.
func New(manager *manage.Manager) *Server {
	return &Server{manager, slots.NewShared(maxCalls, maxUserCalls)}
}

// Call answers a control call that came over AMQP, with a control.Reply.
func (s *Server) Call(login *core.Login, name string, request []byte) []byte {
	result, err := s.Invoke(context.Background(), s.manager.As(login), name, request)
	reply := control.Reply[json.RawMessage]{Result: result}
	if err != nil {
		reply.Error = Refusal(name, err)
	}
	body, _ := json.Marshal(reply) // The result is JSON already.
	return body
}

// Refusal gives the failure of a call as its caller is told of it.
func Refusal(name string, err error) *control.Error {
	if errors.Is(err, journal.ErrClosed) && !control.OnlyReads(name) {
		return control.LeaderChanged()
	}
	reason := manage.Reason(err)
	return &control.Error{Code: int(reason.Code), Reason: reason.Detail}
}

// Invoke makes a control call, and returns its result.
func (s *Server) Invoke(ctx context.Context, caller *manage.Caller, name string, request []byte) (json.RawMessage, error) {
	if err := caller.MayManage(); err != nil {
		return nil, err
	}
	handle, known := handlers[name]
	if !known {
		return nil, wire.Errorf(wire.NotFound, "no control call '%s'", name)
	}
	limited := caller.MayAdminister() != nil
	if limited {
		release, err := s.slots.Acquire(ctx, caller.Name())
		if err != nil {
			return nil, err
		}
		defer release()
	}
	if name == control.Publish.Name {
		if err := CheckPublication(request); err != nil {
			return nil, err
		}
	} else if limited && len(request) > MaxRequestSize {
		return nil, invalid("the request is larger than %d bytes", MaxRequestSize)
	}
	return handle(caller, request)
}

// CheckPublication refuses JSON whose properties are too large to decode. Other faults are left for the decoding.
func CheckPublication(request []byte) error {
	var publication struct{ Properties largest }
	if len(request) > MaxRequestSize {
		_ = json.Unmarshal(request, &publication)
	}
	if publication.Properties > MaxRequestSize {
		return invalid("the properties are larger than %d bytes", MaxRequestSize)
	}
	return nil
}

// largest is the size of a JSON field, which may be given more than once.
type largest int

func (l *largest) UnmarshalJSON(data []byte) error {
	*l = max(*l, largest(len(data)))
	return nil
}

// handler is a control call with its types erased.
type handler func(c *manage.Caller, request []byte) (json.RawMessage, error)

// table holds the handlers by the names of their calls.
type table map[string]handler

// withResult adds a call that has a result.
func withResult[Request, Response any](t table, call control.Call[Request, Response], operation func(*manage.Caller, Request) (Response, error)) {
	t[call.Name] = func(c *manage.Caller, body []byte) (json.RawMessage, error) {
		var request Request
		err := json.Unmarshal(body, &request)
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, invalid("the request of '%s' is malformed: %s %s", call.Name, cmp.Or(definitions.FieldName(mismatch), "it"), definitions.Expected(mismatch))
		} else if typed, ok := errors.AsType[*wire.LiteralError](err); ok {
			return nil, invalid("%s", typed.Reason)
		} else if err != nil && len(body) > 0 {
			return nil, invalid("the request of '%s' is malformed: %v", call.Name, err)
		}
		response, err := operation(c, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(response)
	}
}

// withoutResult adds a call that has no result.
func withoutResult[Request any](t table, call control.Call[Request, control.None], operation func(*manage.Caller, Request) error) {
	withResult(t, call, func(c *manage.Caller, request Request) (control.None, error) {
		return control.None{}, operation(c, request)
	})
}

func invalid(format string, args ...any) error {
	return wire.Errorf(wire.PreconditionFailed, format, args...)
}
