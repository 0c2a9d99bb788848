package httpapi

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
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
	return refuse(http.StatusNotFound, "Object Not Found", fmt.Sprintf(format, args...))
}

func unauthorized(reason string) error {
	return refuse(http.StatusUnauthorized, "not_authorised", reason)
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

func (r *request) failureOf(err error) error {
	switch reason := manage.Reason(err); {
	case errors.As(err, new(*failure)):
		return err
	case errors.Is(err, journal.ErrClosed):
		return unavailable("unavailable", "the leader has changed", OutcomeIfLost(r.Request))
	case reason.Code == wire.ResourceError:
		return unavailable("unavailable", reason.Detail, Unchanged)
	case reason.Code == wire.AccessRefused:
		return refuse(http.StatusForbidden, "not_authorised", reason.Detail)
	case reason.Code == wire.NotFound:
		return notFound("%s", reason.Detail)
	case reason.Code == wire.InternalError:
		return refuse(http.StatusInternalServerError, "internal_error", reason.Detail)
	default:
		return badRequest("%s", reason.Detail)
	}
}

func (r *request) refusal(err error) reply {
	f, _ := errors.AsType[*failure](r.failureOf(err))
	switch {
	case f.status == http.StatusForbidden || f.status == http.StatusInternalServerError:
		r.log(slog.LevelWarn, "request refused", "reason", f.Reason)
	case f.status == http.StatusUnauthorized && r.bearer() == "" && !strings.HasSuffix(r.URL.Path, "/session"):
		// The console has a login page of its own, and must not get the browser's.
		// Some monitoring agents give their password only to RabbitMQ's realm.
		r.writer.Header().Set("WWW-Authenticate", `Basic realm="RabbitMQ Management"`)
	}
	return jsonReply(f.status, f)
}
