package manage

import (
	"encoding/json"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// handler is a control call with its types erased.
type handler struct {
	name string
	run  func(c *Caller, request []byte) []byte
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

// Call answers a control call.
func (m *Manager) Call(login *core.Login, name string, request []byte) []byte {
	c := m.As(login)
	if err := c.MayManage(); err != nil {
		return refusal(err)
	}
	if !c.is(administrator) {
		m.calls <- struct{}{}
		defer func() { <-m.calls }()
	}
	if name == control.Publish.Name {
		if err := CheckPublication(request); err != nil {
			return refusal(err)
		}
	} else if len(request) > MaxRequestSize && !c.is(administrator) {
		return refusal(invalid("the request is larger than %d bytes", MaxRequestSize))
	}
	for _, h := range handlers {
		if h.name == name {
			return h.run(c, request)
		}
	}
	return refusal(wire.Errorf(wire.NotFound, "no control call '%s'", name))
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
	return handler{call.Name, func(c *Caller, body []byte) []byte {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil && len(body) > 0 {
			return refusal(wire.Errorf(wire.PreconditionFailed, "the request of '%s' is malformed: %v", call.Name, err))
		}
		response, err := operation(c, request)
		if err == nil {
			body, err = json.Marshal(control.Reply[Response]{Result: response})
		}
		if err != nil {
			return refusal(err)
		}
		return body
	}}
}

// obey is answer for an operation with no result.
func obey[Request any](call control.Call[Request, control.None], operation func(*Caller, Request) error) handler {
	return answer(call, func(c *Caller, request Request) (control.None, error) { return control.None{}, operation(c, request) })
}

// refusal leaves out the result, so that it reads as the reply to any call.
func refusal(err error) []byte {
	reason := wire.AsError(err)
	body, _ := json.Marshal(control.Reply[*control.None]{Error: &control.Error{Code: int(reason.Code), Reason: reason.Detail}}) //nolint:errchkjson // a number and a string
	return body
}
