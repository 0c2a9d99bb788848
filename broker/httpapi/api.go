// Package httpapi serves the management API in RabbitMQ's paths and shapes. It only
// translates: the operations, and the checks of who may use them, are in package manage.
package httpapi

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/manage"
)

// Config says where the API runs.
type Config struct {
	Logger *slog.Logger
	// Node is this node's name, as lists show it.
	Node      string
	Listeners []Listener
	// Loopback reports whether a request comes from this machine.
	Loopback func(*http.Request) bool
}

// Listener is a port that the node serves.
type Listener struct {
	Protocol string `json:"protocol"`
	Address  string `json:"ip_address"`
	Port     int    `json:"port"`
}

// API lasts as long as its manager.
type API struct {
	manager  *manage.Manager
	config   Config
	sessions sessions
	origins  http.CrossOriginProtection
	// users admits a few requests for each, and large one large body in all.
	users, large admission
}

// New returns the handler of one leadership.
func New(manager *manage.Manager, config Config) *API {
	return &API{manager: manager, config: config}
}

// transferTimeout is how long a client has to send its body, and to take its answer.
const transferTimeout = time.Minute

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	req := &request{Request: r, api: a, writer: w}
	defer req.release()
	result, err := req.serve(strings.TrimPrefix(r.URL.EscapedPath(), "/api/"))
	if err != nil {
		result = req.refusal(err)
	}
	respond(w, result)
}

func (r *request) serve(path string) (result any, err error) {
	if err := r.api.origins.Check(r.Request); err != nil {
		return nil, &failure{http.StatusForbidden, "forbidden", "requests from other sites are refused"}
	}
	if path == "session" && r.Method == http.MethodPost {
		return r.logIn()
	}
	if r.caller, err = r.authenticate(); err != nil {
		return nil, err
	}
	handle, err := r.route(path)
	if err != nil {
		return nil, err
	}
	if err := r.api.users.admit(r, r.caller.Name(), maxRequests); err != nil {
		return nil, err
	}
	return handle(r)
}

// reply is a result whose status is not 200. Other results are just their body.
type reply struct {
	status int
	body   any
}

var noContent = reply{status: http.StatusNoContent}

// done is the result of an operation that has nothing to say.
func done(err error) (any, error) { return noContent, err }

// stored is the result of a PUT.
func stored(created bool, err error) (any, error) {
	if created {
		return reply{status: http.StatusCreated}, err
	}
	return noContent, err
}

// stream is a body that writes itself, so that a long list is never whole in memory.
type stream func(w http.ResponseWriter) error

func respond(w http.ResponseWriter, result any) {
	answer, hasStatus := result.(reply)
	if !hasStatus {
		answer = reply{http.StatusOK, result}
	}
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Type", "application/json")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	w.WriteHeader(answer.status)
	var err error
	if write, ok := answer.body.(stream); ok {
		err = write(w)
	} else if answer.body != nil {
		err = json.NewEncoder(w).Encode(answer.body)
	}
	if err != nil {
		panic(http.ErrAbortHandler) // so that a part of an answer cannot pass for the whole
	}
}
