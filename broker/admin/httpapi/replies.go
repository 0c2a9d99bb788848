package httpapi

import (
	"encoding/json"
	"io"
	"net/http"
	"time"
)

// handler is an operation with the type of its result erased, by shows, does, stores or a listing.
type handler func(*request) (reply, error)

// reply is an answer. Its body, if any, writes itself, so that a long list is never whole in memory.
type reply struct {
	status int
	body   func(io.Writer) error
}

func jsonReply[T any](status int, body T) reply {
	return reply{status, func(w io.Writer) error { return json.NewEncoder(w).Encode(body) }}
}

// shows answers with an operation's result.
func shows[T any](operation func(*request) (T, error)) handler {
	return func(r *request) (reply, error) {
		result, err := operation(r)
		if wanted := r.columns(); wanted != nil && err == nil {
			trimmed, err := encode(result, wanted)
			return jsonReply(http.StatusOK, trimmed), err
		}
		return jsonReply(http.StatusOK, result), err
	}
}

// does is for an operation that has nothing to say.
func does(operation func(*request) error) handler {
	return func(r *request) (reply, error) { return reply{status: http.StatusNoContent}, operation(r) }
}

// stores is for one that creates an object or finds it there.
func stores(operation func(*request) (created bool, err error)) handler {
	return func(r *request) (reply, error) {
		created, err := operation(r)
		if created {
			return reply{status: http.StatusCreated}, err
		}
		return reply{status: http.StatusNoContent}, err
	}
}

// transferTimeout is how long a client has to send its body, and to take its answer.
const transferTimeout = time.Minute

func (answer reply) send(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Type", "application/json")
	w.WriteHeader(answer.status)
	body := &timedWriter{w, transferTimeout}
	if answer.body != nil && answer.body(body) != nil {
		panic(http.ErrAbortHandler) // so that a part of an answer cannot pass for the whole
	}
	body.setDeadline() // for what the server has yet to flush
}

// timedWriter bounds the time that an answer waits for its client. The time that a busy broker takes to make the answer does not count.
type timedWriter struct {
	to   http.ResponseWriter
	left time.Duration
}

func (w *timedWriter) setDeadline() {
	_ = http.NewResponseController(w.to).SetWriteDeadline(time.Now().Add(w.left)) // A failure shows in the next write.
}

func (w *timedWriter) Write(p []byte) (int, error) {
	began := time.Now()
	w.setDeadline()
	n, err := w.to.Write(p)
	w.left -= time.Since(began)
	return n, err
}
