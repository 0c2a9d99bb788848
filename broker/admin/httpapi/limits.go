package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/topology"
)

// limitsJSON is the limits of one virtual host, user or tenant. Used has the same keys as Value can.
type limitsJSON struct {
	VHost  string             `json:"vhost,omitempty"`
	User   string             `json:"user,omitempty"`
	Tenant string             `json:"tenant,omitempty"`
	Value  definitions.Limits `json:"value"`
	Used   definitions.Limits `json:"used"`
}

func (r *request) vhostLimits() ([]limitsJSON, error) {
	vhosts, err := r.caller.Quotas(r.vhost())
	shown := []limitsJSON{}
	for _, v := range vhosts {
		if limits := definitions.VHostLimits.Named(v.Settings.Limits); len(limits) > 0 {
			shown = append(shown, limitsJSON{VHost: v.Name, Value: limits, Used: definitions.VHostLimits.Used(v.Used)})
		}
	}
	return shown, err
}

func (r *request) userLimits() ([]limitsJSON, error) {
	quotas, err := r.caller.UserQuotas()
	if r.user() != "" && r.caller.MayAdminister() == nil {
		_, err = r.caller.User(r.user())
	}
	shown := []limitsJSON{}
	for _, q := range quotas {
		if r.user() == "" || r.user() == q.Name {
			shown = append(shown, limitsJSON{User: q.Name, Value: definitions.UserLimits.Named(q.Limits), Used: definitions.UserLimits.Used(q.Used)})
		}
	}
	return shown, err
}

func (r *request) tenantLimits() ([]limitsJSON, error) {
	tenants, err := r.caller.Tenants()
	shown := []limitsJSON{}
	for _, t := range tenants {
		if limits := definitions.TenantLimits.Named(t.Limits); len(limits) > 0 {
			shown = append(shown, limitsJSON{Tenant: t.Name, Value: limits, Used: definitions.TenantLimits.Used(t.Used)})
		}
	}
	return shown, err
}

// limit is the one that the path names, with the value in the body. A deletion sets it to -1, which is none.
func (r *request) limit() (definitions.Limits, error) {
	if r.Method == http.MethodDelete {
		return definitions.Limits{r.name(): -1}, r.caller.MayAdminister()
	}
	var body struct {
		Value json.Number `json:"value"`
	}
	if err := cmp.Or(r.caller.MayAdminister(), r.decode(&body, smallBody, "value")); err != nil {
		return nil, err
	}
	value, err := body.Value.Int64()
	if err != nil {
		return nil, badRequest("value must be a whole number")
	}
	return definitions.Limits{r.name(): value}, nil
}

// unknownLimit is RabbitMQ's complaint about the first limit that is not in a set, or "".
func unknownLimit(set definitions.LimitSet, limits definitions.Limits) string {
	if keys := set.Unknown(limits); len(keys) > 0 {
		return fmt.Sprintf("Unrecognised terms [{<<%.80q>>,%d}]", keys[0], limits[keys[0]])
	}
	return ""
}

func (r *request) setVHostLimit() error {
	limits, err := r.limit()
	if err != nil {
		return err
	}
	return r.setVHostLimits(limits)
}

func (r *request) setVHostLimits(limits definitions.Limits) error {
	if complaint := unknownLimit(definitions.VHostLimits, limits); complaint != "" {
		return validationFailed(complaint + " in limits")
	}
	return r.caller.EditVirtualHost(r.vhost(), func(settings *topology.VHostSettings) {
		definitions.VHostLimits.Apply(limits, &settings.Limits)
	})
}

func (r *request) setUserLimit() error {
	limits, err := r.limit()
	if err != nil {
		return err
	}
	if complaint := unknownLimit(definitions.UserLimits, limits); complaint != "" {
		return badRequest("%s in user-limits", complaint)
	}
	return r.caller.EditUser(r.user(), "", func(user *auth.User) error {
		definitions.UserLimits.Apply(limits, &user.Limits)
		return nil
	})
}
