package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/admin/calls"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
)

// request is an API request under way.
type request struct {
	*http.Request
	api    *API
	writer http.ResponseWriter
	caller *manage.Caller
	// members is set once the request has asked for them.
	members []control.Member
	// defaultUser is set if a list of users includes it.
	defaultUser string
	// cleanups give back the slots that it holds.
	cleanups []func()
}

func (r *request) vhost() string { return r.PathValue("vhost") }
func (r *request) name() string  { return r.PathValue("name") }

func (r *request) flag(name string) bool { return r.URL.Query().Get(name) == "true" }

// smallBody is the limit on a body that holds no message and no definitions.
const smallBody = calls.MaxRequestSize

// read returns the body, less any byte order mark.
func (r *request) read(limit int64) ([]byte, error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "bad_request", fmt.Sprintf("the request's body is larger than %d bytes", limit))
	if r.ContentLength > limit {
		return nil, tooLarge
	}
	if limit > smallBody && (r.ContentLength < 0 || r.ContentLength > smallBody) {
		if err := r.hold(r.api.largeBodies.Acquire(r.Context(), "")); err != nil {
			return nil, err
		}
	}
	_ = http.NewResponseController(r.writer).SetReadDeadline(time.Now().Add(transferTimeout))
	r.Body = http.MaxBytesReader(r.writer, r.Body, limit)
	source := io.Reader(r.Body)
	// RabbitMQ takes definitions as the first part of a form, too.
	if form, err := r.MultipartReader(); err == nil {
		if source, err = form.NextPart(); err != nil {
			return nil, badRequest("the form cannot be read: %v", err)
		}
	}
	body, err := io.ReadAll(source)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge
	} else if err != nil {
		return nil, badRequest("the request's body cannot be read: %v", err)
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), nil
}

// hold keeps a slot, if it was acquired, until the answer has been sent.
func (r *request) hold(release func(), err error) error {
	if err == nil {
		r.cleanups = append(r.cleanups, release)
	}
	return err
}

func (r *request) release() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

// messageLimit is the limit on a body that holds a message, which grows as JSON.
func (r *request) messageLimit() int64 {
	size, _ := r.api.manager.Limits()
	return size + size/2 + smallBody
}

// decode reads a JSON body, which must have the required fields. An empty one changes nothing.
func (r *request) decode(into any, limit int64, required ...string) error {
	body, err := r.read(limit)
	if err == nil {
		err = calls.CheckPublication(body) // No other body is large.
	}
	if err != nil {
		return err
	}
	return decodeJSON(body, into, required...)
}

func decodeJSON(body []byte, into any, required ...string) error {
	if len(body) == 0 {
		body = []byte("{}")
	}
	err := json.Unmarshal(body, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return badRequest("%s %s", definitions.FieldName(mismatch), definitions.Expected(mismatch))
	} else if ok {
		return badRequest("the request's body must be a JSON object")
	} else if errors.As(err, new(*json.SyntaxError)) {
		return &failure{status: http.StatusBadRequest, Kind: "bad_request", Reason: "not_json", Detail: fmt.Sprintf("the request's body is malformed: %v", err)}
	} else if typed, ok := errors.AsType[*wire.LiteralError](err); ok {
		return badRequest("%s", typed.Reason)
	} else if err != nil {
		return badRequest("the request's body is malformed: %v", err)
	}
	return requireFields(body, required)
}

func requireFields(body []byte, required []string) error {
	if required == nil {
		return nil
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(body, &fields) // It has been decoded as an object.
	absent := slices.DeleteFunc(slices.Clone(required), func(name string) bool { return fields[name] != nil && string(fields[name]) != "null" })
	if len(absent) == 0 {
		return nil
	}
	return &failure{
		status: http.StatusBadRequest, Kind: "bad_request",
		Reason: "[{key_missing," + strings.Join(absent, "},{key_missing,") + "}]", Detail: "the body lacks " + strings.Join(absent, ", "),
	}
}

func (r *request) log(level slog.Level, message string, attributes ...any) {
	path := r.URL.EscapedPath()
	if before, _, secret := strings.Cut(path, "/hash_password/"); secret {
		path = before + "/hash_password"
	}
	logger := r.api.config.Logger.With("client", r.RemoteAddr, "method", r.Method, "path", fmt.Sprintf("%.600s", path))
	if r.caller != nil {
		logger = logger.With("user", r.caller.Name())
	}
	logger.Log(r.Context(), level, message, attributes...)
}
