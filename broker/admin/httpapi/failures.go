package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// Outcome says what became of a request that got a 503.
type Outcome string

// The outcomes.
const (
	Unchanged Outcome = "unchanged"
	Unknown   Outcome = "unknown"
)

// failure is a refusal, as a client gets it.
type failure struct {
	status int
	Kind   string `json:"error"`
	Reason string `json:"reason"`
	// Detail says more, where Reason has to be a text of RabbitMQ's that tools compare.
	Detail  string  `json:"detail,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
}

func (f *failure) Error() string { return f.Reason }

func refuse(status int, kind, reason string) *failure {
	return &failure{status: status, Kind: kind, Reason: reason}
}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...))
}

func notFound(format string, args ...any) error {
	return objectNotFound(fmt.Sprintf(format, args...))
}

func objectNotFound(detail string) *failure {
	return &failure{status: http.StatusNotFound, Kind: "Object Not Found", Reason: "Not Found", Detail: detail}
}

// unauthorized has RabbitMQ's spelling, which differs from that of its other refusals.
func unauthorized(detail string) error {
	return &failure{status: http.StatusUnauthorized, Kind: "not_authorized", Reason: "Not_Authorized", Detail: detail}
}

func unavailable(kind, reason string, outcome Outcome) *failure {
	if outcome == Unknown {
		reason += ", and " + control.ErrOutcomeUnknown.Error()
	}
	return &failure{status: http.StatusServiceUnavailable, Kind: kind, Reason: reason, Outcome: outcome}
}

// Unavailable answers a request that found no leader, or lost the one that it was passed to.
func Unavailable(w http.ResponseWriter, reason error, outcome Outcome) {
	w.Header().Set("Retry-After", "1")
	jsonReply(http.StatusServiceUnavailable, unavailable("service_unavailable", reason.Error(), outcome)).send(w)
}

// OutcomeIfLost is the outcome of a request whose leader was lost before it answered.
func OutcomeIfLost(r *http.Request) Outcome {
	call, isCall := strings.CutPrefix(r.URL.Path, "/api/calls/")
	if r.Method == http.MethodGet || r.Method == http.MethodHead || isCall && control.OnlyReads(call) {
		return Unchanged
	}
	return Unknown
}

// validationFailed is how RabbitMQ refuses a policy or a parameter.
func validationFailed(complaint string) *failure {
	return refuse(http.StatusBadRequest, "bad_request", "Validation failed\n\n"+complaint+"\n")
}

// missingAs gives a failure to find an object, other than the virtual host, RabbitMQ's text for it.
func missingAs(text string, err error) error {
	if reason, ok := errors.AsType[*wire.Error](err); ok && reason.Code == wire.NotFound && !errors.As(err, new(*manage.Refusal)) {
		return &failure{status: http.StatusNotFound, Kind: "not_found", Reason: text, Detail: reason.Detail}
	}
	return err
}

func (r *request) failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if errors.Is(err, journal.ErrClosed) {
		return unavailable("unavailable", "the leader has changed", OutcomeIfLost(r.Request))
	}
	reason := manage.Reason(err)
	f := refuse(http.StatusBadRequest, "bad_request", reason.Detail)
	switch {
	case reason.Code == wire.ResourceError:
		return unavailable("unavailable", reason.Detail, Unchanged)
	case reason.Code == wire.AccessRefused:
		f.status, f.Kind = http.StatusForbidden, "not_authorised"
	case reason.Code == wire.NotFound:
		f.status, f.Kind = http.StatusNotFound, "not_found"
	case reason.Code == wire.InternalError:
		f.status, f.Kind = http.StatusInternalServerError, "internal_error"
	case errors.Is(err, manage.ErrProtected):
		f.status, f.Kind = http.StatusPreconditionFailed, "precondition_failed"
	}
	// Control calls are Warren's own, so no tool expects RabbitMQ's texts of them.
	if strings.HasPrefix(r.URL.Path, "/api/calls/") {
		return f
	}
	// RabbitMQ's status for a user who lacks a right is that of a failed login.
	if f.status == http.StatusForbidden && strings.HasPrefix(r.URL.Path, "/api/") && !errors.As(err, new(*core.ManagedError)) {
		f.status = http.StatusUnauthorized
	}
	if refusal, ok := errors.AsType[*manage.Refusal](err); ok {
		f.Reason, f.Detail = refusal.Text, reason.Detail
	}
	if bad, ok := errors.AsType[*topology.PolicyError](err); ok {
		f.Reason, f.Detail = validationFailed(bad.Reason).Reason, reason.Detail
	}
	if f.status == http.StatusNotFound && r.Method != http.MethodPut && r.Method != http.MethodPost {
		return objectNotFound(reason.Detail)
	}
	return f
}

func (r *request) refusal(err error) reply {
	f := r.failureOf(err)
	switch {
	case f.status == http.StatusForbidden || f.status == http.StatusInternalServerError || f.status == http.StatusUnauthorized && r.caller != nil:
		r.log(slog.LevelWarn, "request refused", "reason", cmp.Or(f.Detail, f.Reason))
	case f.status == http.StatusUnauthorized && r.bearer() == "" && !strings.HasSuffix(r.URL.Path, "/session"):
		// The console has a login page of its own, and must not get the browser's.
		// Some monitoring agents give their password only to RabbitMQ's realm.
		r.writer.Header().Set("WWW-Authenticate", `Basic realm="RabbitMQ Management"`)
	}
	return jsonReply(f.status, f)
}
