package httpapi

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
)

// failure is a refusal, as a client gets it.
type failure struct {
	status int
	Kind   string `json:"error"`
	Reason string `json:"reason"`
}

func (f *failure) Error() string { return f.Reason }

func badRequest(format string, args ...any) error {
	return &failure{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return &failure{http.StatusNotFound, "Object Not Found", fmt.Sprintf(format, args...)}
}

func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	switch reason := wire.AsError(err); {
	case errors.Is(err, journal.ErrClosed):
		return &failure{http.StatusServiceUnavailable, "unavailable", "the leader has changed, and this may or may not have taken effect"}
	case reason.Code == wire.ResourceError:
		return &failure{http.StatusServiceUnavailable, "unavailable", reason.Detail}
	case reason.Code == wire.AccessRefused:
		return &failure{http.StatusForbidden, "not_authorised", reason.Detail}
	case reason.Code == wire.NotFound:
		return &failure{http.StatusNotFound, "Object Not Found", reason.Detail}
	case reason.Code == wire.InternalError:
		return &failure{http.StatusInternalServerError, "internal_error", reason.Detail}
	default:
		return &failure{http.StatusBadRequest, "bad_request", reason.Detail}
	}
}

func (r *request) refusal(err error) reply {
	f := failureOf(err)
	switch {
	case f.status == http.StatusForbidden || f.status == http.StatusInternalServerError:
		r.log(slog.LevelWarn, "request refused", "reason", f.Reason)
	case f.status == http.StatusUnauthorized && r.bearer() == "" && !strings.HasSuffix(r.URL.Path, "/session"):
		// The console has a login page of its own, and must not get the browser's.
		r.writer.Header().Set("WWW-Authenticate", `Basic realm="Warren", charset="UTF-8"`)
	}
	return jsonReply(f.status, f)
}

func unauthorized(reason string) error {
	return &failure{http.StatusUnauthorized, "not_authorised", reason}
}
