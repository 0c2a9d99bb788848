// Package httpapi serves the management API in RabbitMQ's paths and shapes. It only
// translates: the operations, and the checks of who may use them, are in package manage.
package httpapi

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/admin/calls"
	"github.com/warren-mq/warren/broker/admin/internal/slots"
	"github.com/warren-mq/warren/broker/admin/manage"
)

// Config says where the API runs.
type Config struct {
	Logger *slog.Logger
	// Node is this node's name, as lists show it.
	Node      string
	Listeners []Listener
	// CertificateExpiry says when the TLS certificate expires. It is nil if there is none.
	CertificateExpiry func() time.Time
	// Loopback reports whether a request comes from this machine.
	Loopback func(*http.Request) bool
}

// Listener is a port that the node serves.
type Listener struct {
	Protocol string `json:"protocol"`
	Address  string `json:"ip_address"`
	Port     int    `json:"port"`
}

// maxRequests is how many of one user's requests run at once. Lists and messages
// take memory, and a user who asks for many must not hold up the others.
const maxRequests = 8

// API lasts as long as its manager.
type API struct {
	manager *manage.Manager
	calls   *calls.Server
	config  Config
	origins http.CrossOriginProtection
	// Each user has a few requests at once. In all there is one large body, one sort of a long list and one import.
	requests, largeBodies, longSorts, imports *slots.Pool
}

// New returns the handler of one leadership.
func New(manager *manage.Manager, calls *calls.Server, config Config) *API {
	return &API{
		manager: manager, calls: calls, config: config,
		requests: slots.New(maxRequests), largeBodies: slots.New(1), longSorts: slots.New(1), imports: slots.New(1),
	}
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	req := &request{Request: r, api: a, writer: w}
	defer req.release()
	result, err := req.serve(strings.TrimPrefix(r.URL.EscapedPath(), "/api/"))
	if err != nil {
		result = req.refusal(err)
	}
	result.send(w)
}

func (r *request) serve(path string) (_ reply, err error) {
	if err := r.api.origins.Check(r.Request); err != nil {
		return reply{}, refuse(http.StatusForbidden, "forbidden", "requests from other sites are refused")
	}
	if path == "session" && r.Method == http.MethodPost {
		return shows((*request).logIn)(r)
	}
	if r.caller, err = r.authenticate(); err != nil {
		return reply{}, err
	}
	handle, err := r.route(path)
	if err != nil {
		return reply{}, err
	}
	if err := r.hold(r.api.requests.Acquire(r.Context(), r.caller.Name())); err != nil {
		return reply{}, err
	}
	return handle(r)
}
