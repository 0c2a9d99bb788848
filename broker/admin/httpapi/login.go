package httpapi

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/auth"
)

func (r *request) bearer() string {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return token
	}
	return ""
}

func (r *request) authenticate() (*manage.Caller, error) {
	if name, password, ok := r.BasicAuth(); ok {
		return r.check(name, password)
	}
	token := r.bearer()
	if token == "" {
		return nil, unauthorized("A login is needed.")
	}
	if caller := r.api.manager.Resume(token, r.isLocal()); caller != nil {
		return caller, nil
	}
	return nil, refuse(http.StatusUnauthorized, "session_ended", "The session has ended.")
}

func (r *request) check(name, password string) (*manage.Caller, error) {
	caller, err := r.api.manager.Authenticate(r.RemoteAddr, name, password, r.isLocal())
	if err == nil {
		err = caller.MayManage()
	}
	if err == nil {
		return caller, nil
	}
	r.log(slog.LevelWarn, "login refused", "user", fmt.Sprintf("%.255s", name), "reason", err.Error())
	if refusal, ok := errors.AsType[*manage.Refusal](err); ok {
		const advice = "This user needs the management tag, or monitoring or administrator."
		return nil, &failure{status: http.StatusUnauthorized, Kind: "not_authorised", Reason: refusal.Text, Detail: advice}
	}
	if errors.Is(err, auth.ErrTooManyGuesses) {
		return nil, refuse(http.StatusTooManyRequests, "too_many_requests", "There have been too many wrong passwords. Try again in a few seconds.")
	}
	return nil, unauthorized("The username or password is wrong.")
}

func (r *request) isLocal() bool { return r.api.config.Loopback(r.Request) && isLocalName(r.Host) }

// isLocalName keeps guest's well-known password from a site that has pointed its own name at this machine.
func isLocalName(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

type sessionJSON struct {
	Token string `json:"token"`
}

func (r *request) logIn() (*sessionJSON, error) {
	var body struct {
		Username string `json:"username"`
		Password string `json:"password"`
	}
	if err := r.decode(&body, 8<<10); err != nil {
		return nil, err
	}
	caller, err := r.check(body.Username, body.Password)
	if err != nil {
		return nil, err
	}
	return &sessionJSON{caller.StartSession(r.isLocal() && caller.Name() == auth.Guest)}, nil
}

func (r *request) logOut() error { return r.api.manager.EndSession(r.bearer()) }

type identityJSON struct {
	Name string           `json:"name"`
	Tags definitions.Tags `json:"tags"`
	// Internal says that the broker itself checked the password, as it always does.
	Internal bool `json:"is_internal_user"`
	// Leader is given on request. The console asks all the time, to learn whether the broker answers and who leads it.
	Leader leadershipJSON `json:"leader,omitzero"`
}

type leadershipJSON struct {
	Node string `json:"node"`
	// Since is in Unix milliseconds, as is Now, which the broker's other times are to be compared with.
	Since int64 `json:"since"`
	Now   int64 `json:"now"`
}

func (r *request) whoami() (identityJSON, error) {
	identity := identityJSON{Name: r.caller.Name(), Tags: r.caller.Tags(), Internal: true}
	if r.flag("with-leader") {
		identity.Leader = leadershipJSON{r.api.config.Node, r.api.manager.LeadingSince().UnixMilli(), time.Now().UnixMilli()}
	}
	return identity, nil
}

// ForMonitors lets only users with the monitoring tag through to a handler.
func (a *API) ForMonitors(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req := &request{Request: r, api: a, writer: w}
		var err error
		if req.caller, err = req.authenticate(); err == nil {
			err = req.caller.MayMonitor()
		}
		if err != nil {
			req.refusal(err).send(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}
