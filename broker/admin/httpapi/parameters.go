package httpapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/core"
)

// RabbitMQ keeps operator policies and the limits of virtual hosts as runtime
// parameters, so they can be reached by these paths too. Warren has no other component.

func (r *request) component() string { return r.PathValue("component") }

func (r *request) parameters() ([]definitions.Parameter, error) {
	policies, err1 := operatorPolicies.list(r)
	limits, err2 := r.vhostLimits()
	all := []definitions.Parameter{}
	for _, l := range limits {
		all = append(all, definitions.VHostLimitsParameter(l.VHost, l.Value))
	}
	for _, p := range policies {
		all = append(all, definitions.OperatorPolicyParameter(&p.Policy))
	}
	return slices.DeleteFunc(all, func(p definitions.Parameter) bool {
		return r.component() != "" && p.Component != r.component() || r.name() != "" && p.Name != r.name()
	}), cmp.Or(err1, err2)
}

func (r *request) getParameter() (*definitions.Parameter, error) {
	found, err := r.parameters()
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(err, notFound("no parameter '%s' of component '%s' in vhost '%s'", r.name(), r.component(), r.vhost()))
	}
	return &found[0], nil
}

func (r *request) putParameter() (created bool, err error) {
	var p definitions.Parameter
	if err := r.decode(&p, smallBody, "value"); err != nil {
		return false, err
	}
	switch r.component() {
	case definitions.OperatorPolicyComponent:
		return operatorPolicies.putJSON(r, p.Value)
	case definitions.VHostLimitsComponent:
		var given definitions.Limits
		if err := decodeJSON(p.Value, &given); err != nil {
			return false, err
		}
		_, absent := r.getParameter()
		limits := noVHostLimits()
		maps.Copy(limits, given)
		return absent != nil, r.setVHostLimits(limits)
	default:
		return false, validationFailed("component " + r.component() + " not found")
	}
}

func noVHostLimits() definitions.Limits {
	limits := definitions.Limits{}
	for _, limit := range definitions.VHostLimits {
		limits[limit.Key] = -1
	}
	return limits
}

func (r *request) deleteParameter() error {
	if _, err := r.getParameter(); err != nil {
		return err
	}
	if r.component() == definitions.OperatorPolicyComponent {
		return operatorPolicies.delete(r)
	}
	return r.setVHostLimits(noVHostLimits())
}

func (r *request) globalParameters() ([]core.Parameter, error) {
	return r.caller.GlobalParameters()
}

func (r *request) getGlobalParameter() (core.Parameter, error) {
	value, err := r.caller.GlobalParameter(r.name())
	return core.Parameter{Name: r.name(), Value: value}, err
}

func (r *request) putGlobalParameter() (created bool, err error) {
	var p core.Parameter
	if err := r.decode(&p, smallBody, "value"); err != nil {
		return false, err
	}
	return r.caller.SetGlobalParameter(core.Parameter{Name: r.name(), Value: p.Value})
}

func (r *request) deleteGlobalParameter() error {
	if _, err := r.caller.GlobalParameter(r.name()); err != nil {
		return err
	}
	return r.caller.DeleteGlobalParameter(r.name())
}

func (r *request) clusterName() (named, error) {
	_, name := r.api.manager.Identity()
	return named{name}, nil
}

func (r *request) putClusterName() error {
	var body named
	if err := r.decode(&body, smallBody, "name"); err != nil {
		return err
	}
	value, _ := json.Marshal(body.Name) //nolint:errchkjson // it is a string
	_, err := r.caller.SetGlobalParameter(core.Parameter{Name: manage.ClusterName, Value: value})
	return err
}
