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
	"time"

	"github.com/warren-mq/warren/broker/admin/calls"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/manage"
)

// request is an API request under way.
type request struct {
	*http.Request
	api    *API
	writer http.ResponseWriter
	caller *manage.Caller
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

// decode reads a JSON body. An empty one changes nothing.
func (r *request) decode(into any, limit int64) error {
	body, err := r.read(limit)
	if err != nil || len(body) == 0 {
		return err
	}
	if err := calls.CheckPublication(body); err != nil { // no other body is large
		return err
	}
	err = json.Unmarshal(body, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return badRequest("%s %s", mismatch.Field, definitions.Expected(mismatch))
	} else if ok {
		return badRequest("the request's body must be a JSON object")
	} else if err != nil {
		return badRequest("the request's body is malformed: %v", err)
	}
	return nil
}

func (r *request) log(level slog.Level, message string, attributes ...any) {
	logger := r.api.config.Logger.With("client", r.RemoteAddr, "method", r.Method, "path", fmt.Sprintf("%.600s", r.URL.EscapedPath()))
	if r.caller != nil {
		logger = logger.With("user", r.caller.Name())
	}
	logger.Log(r.Context(), level, message, attributes...)
}
