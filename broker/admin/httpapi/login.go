package httpapi

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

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
		return r.check(credentials{name, password})
	}
	token := r.bearer()
	if token == "" {
		return nil, unauthorized("A login is needed.")
	}
	if c, ok := r.api.sessions.find(token); ok {
		if caller, err := r.api.manager.Resume(c.Username, c.Password, r.isLocal()); err == nil {
			return caller, nil
		}
		r.api.sessions.end(token)
	}
	return nil, refuse(http.StatusUnauthorized, "session_ended", "The session has ended.")
}

func (r *request) check(c credentials) (*manage.Caller, error) {
	caller, err := r.api.manager.Authenticate(r.RemoteAddr, c.Username, c.Password, r.isLocal())
	answer := "The username or password is wrong."
	if err == nil {
		answer, err = "This user needs the management tag, or monitoring or administrator.", caller.MayManage()
	}
	if err != nil {
		r.log(slog.LevelWarn, "login refused", "user", fmt.Sprintf("%.255s", c.Username), "reason", err.Error())
		if errors.Is(err, auth.ErrTooManyGuesses) {
			return nil, refuse(http.StatusTooManyRequests, "too_many_requests", "There have been too many wrong passwords. Try again in a few seconds.")
		}
		return nil, unauthorized(answer)
	}
	return caller, nil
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
	var c credentials
	if err := r.decode(&c, 8<<10); err != nil {
		return nil, err
	}
	if _, err := r.check(c); err != nil {
		return nil, err
	}
	return &sessionJSON{r.api.sessions.start(c)}, nil
}

func (r *request) logOut() error {
	r.api.sessions.end(r.bearer())
	return nil
}

type identityJSON struct {
	Name string           `json:"name"`
	Tags definitions.Tags `json:"tags"`
}

func (r *request) whoami() (identityJSON, error) {
	return identityJSON{r.caller.Name(), r.caller.Tags()}, nil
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
