package httpapi

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

type policyJSON struct {
	definitions.Policy
	// Operator is shown only where both kinds are in one list.
	Operator  bool             `json:"operator,omitempty"`
	Governed  control.Governed `json:"governs"`
	ManagedBy string           `json:"managed_by,omitempty"`
}

var policyListing = listing[core.PolicyInfo, policyJSON]{
	name: func(p *core.PolicyInfo) string { return p.Name },
	show: func(_ *request, p *core.PolicyInfo) policyJSON {
		return policyJSON{definitions.NewPolicy(&p.Policy), p.Operator && p.VHost == "", p.Governed, p.ManagedBy}
	},
}

// policyKind has the operations on ordinary policies, or on operator policies.
type policyKind struct{ operator bool }

var ordinaryPolicies, operatorPolicies = policyKind{false}, policyKind{true}

func (kind policyKind) list(r *request) ([]core.PolicyInfo, error) {
	all, err := r.caller.Policies(r.vhost())
	return slices.DeleteFunc(all, func(p core.PolicyInfo) bool { return p.Operator != kind.operator }), err
}

func (r *request) allVHostPolicies() ([]core.PolicyInfo, error) { return r.caller.AllVHostPolicies() }

func (kind policyKind) get(r *request) (policyJSON, error) {
	p, err := r.caller.Policy(r.vhost(), r.name(), kind.operator)
	if err != nil {
		return policyJSON{}, err
	}
	return policyListing.show(r, p), nil
}

func (kind policyKind) put(r *request) (created bool, err error) {
	body, err := r.read(smallBody)
	if err != nil {
		return false, err
	}
	return kind.putJSON(r, body)
}

func (kind policyKind) putJSON(r *request, body json.RawMessage) (created bool, err error) {
	var p definitions.Policy
	if err := cmp.Or(r.caller.MayMakePolicy(r.vhost(), kind.operator), decodeJSON(body, &p, "pattern", "definition")); err != nil {
		return false, err
	}
	p.VHost, p.Name = r.vhost(), r.name()
	result, err := r.caller.PutPolicy(control.Policy{Policy: p.Spec(kind.operator), KeepMessages: r.flag("keep-messages")})
	return result.Created, err
}

func (kind policyKind) delete(r *request) error {
	if _, err := kind.get(r); err != nil {
		return err
	}
	return r.caller.DeletePolicy(control.PolicyDeletion{VHost: r.vhost(), Name: r.name(), Operator: kind.operator, KeepMessages: r.flag("keep-messages")})
}
