package manage

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// handler is a control call with its types erased.
type handler struct {
	name string
	run  func(c *Caller, request []byte) (json.RawMessage, error)
}

var handlers = []handler{
	answer(control.GetReport, (*Caller).Report),
	obey(control.Release, (*Caller).Release),
	obey(control.Unbind, (*Caller).Unbind),
	answer(control.PutVirtualHost, (*Caller).PutVirtualHost),
	obey(control.DeleteVirtualHost, (*Caller).DeleteVirtualHost),
	answer(control.PutUser, (*Caller).PutUser),
	obey(control.DeleteUser, (*Caller).DeleteUser),
	answer(control.GetGroup, (*Caller).Group),
	obey(control.SetRoster, (*Caller).SetRoster),
	obey(control.TransferLeadership, (*Caller).TransferLeadership),
	obey(control.SetLevel, (*Caller).SetLevel),
	answer(control.GetOverview, (*Caller).Overview),
	answer(control.GetHistory, (*Caller).History),
	answer(control.GetTopology, (*Caller).Topology),
	answer(control.TraceRoute, (*Caller).TraceRoute),
	answer(control.Publish, (*Caller).Publish),
	answer(control.Peek, (*Caller).Peek),
	answer(control.Purge, (*Caller).Purge),
	answer(control.Move, (*Caller).Move),
}

// MaxRequestSize bounds a request, less any message body, since JSON takes many times its size to decode.
const MaxRequestSize = 256 << 10

// maxCalls is how many calls run at once for all who are not administrators.
const maxCalls = 16

// Call answers a control call that came over AMQP, with a control.Reply.
func (m *Manager) Call(login *core.Login, name string, request []byte) []byte {
	result, err := m.As(login).Invoke(name, request)
	reply := control.Reply[json.RawMessage]{Result: result}
	if err != nil {
		reason := wire.AsError(err)
		reply.Error = &control.Error{Code: int(reason.Code), Reason: reason.Detail}
	}
	body, _ := json.Marshal(reply) // the result is JSON already
	return body
}

// Invoke makes a control call, and returns its result.
func (c *Caller) Invoke(name string, request []byte) (json.RawMessage, error) {
	if err := c.MayManage(); err != nil {
		return nil, err
	}
	if !c.is(administrator) {
		c.calls <- struct{}{}
		defer func() { <-c.calls }()
	}
	if name == control.Publish.Name {
		if err := CheckPublication(request); err != nil {
			return nil, err
		}
	} else if len(request) > MaxRequestSize && !c.is(administrator) {
		return nil, invalid("the request is larger than %d bytes", MaxRequestSize)
	}
	for _, h := range handlers {
		if h.name == name {
			return h.run(c, request)
		}
	}
	return nil, wire.Errorf(wire.NotFound, "no control call '%s'", name)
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

func answer[Request, Response any](call control.Call[Request, Response], operation func(*Caller, Request) (Response, error)) handler {
	return handler{call.Name, func(c *Caller, body []byte) (json.RawMessage, error) {
		var request Request
		err := json.Unmarshal(body, &request)
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, invalid("the request of '%s' is malformed: %s %s", call.Name, cmp.Or(mismatch.Field, "it"), definitions.Expected(mismatch))
		} else if err != nil && len(body) > 0 {
			return nil, invalid("the request of '%s' is malformed: %v", call.Name, err)
		}
		response, err := operation(c, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(response)
	}}
}

// obey is answer for an operation with no result.
func obey[Request any](call control.Call[Request, control.None], operation func(*Caller, Request) error) handler {
	return answer(call, func(c *Caller, request Request) (control.None, error) { return control.None{}, operation(c, request) })
}
