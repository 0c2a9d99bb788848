package definitions

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// Policy is a policy as a file and the HTTP API have it. In a parameter's value it has no VHost or Name.
type Policy struct {
	VHost        string           `json:"vhost,omitempty"`
	Name         string           `json:"name,omitempty"`
	Pattern      string           `json:"pattern"`
	ApplyTo      topology.ApplyTo `json:"apply-to"`
	Definition   wire.Table       `json:"definition"`
	Priority     int64            `json:"priority"`
	AnyQueueType bool             `json:"any-queue-type,omitempty"`
}

// NewPolicy is a policy as a file has it.
func NewPolicy(p *topology.Policy) Policy {
	return Policy{p.VHost, p.Name, p.Pattern, cmp.Or(p.ApplyTo, topology.ToAll), p.Definition, p.Priority, p.AnyQueueType}
}

// Spec is the policy, or the operator policy, that the entry asks for.
func (p *Policy) Spec(operator bool) topology.Policy {
	return topology.Policy{
		VHost: p.VHost, Name: p.Name, Pattern: p.Pattern, ApplyTo: cmp.Or(p.ApplyTo, topology.ToAll),
		Definition: p.Definition, Priority: p.Priority, Operator: operator, AnyQueueType: p.AnyQueueType,
	}
}

// OperatorPolicyParameter is an operator policy as a file has it.
func OperatorPolicyParameter(p *topology.Policy) Parameter {
	entry := NewPolicy(p)
	entry.VHost, entry.Name = "", ""
	value, _ := json.Marshal(entry) //nolint:errchkjson // a stored definition has a JSON form
	return Parameter{VHost: p.VHost, Component: OperatorPolicyComponent, Name: p.Name, Value: value}
}

// VHostLimitsParameter is a virtual host's limits as a file has them.
func VHostLimitsParameter(vhost string, limits Limits) Parameter {
	value, _ := json.Marshal(limits) //nolint:errchkjson // it holds only numbers
	return Parameter{VHost: vhost, Component: VHostLimitsComponent, Name: "limits", Value: value}
}

func (r *resolver) policies() error {
	for i, p := range r.file.Policies {
		p.VHost = r.vhost(p.VHost)
		if err := r.addPolicy(p.Spec(false)); err != nil {
			return fmt.Errorf("policies[%d]: %w", i, err)
		}
	}
	for i := 0; r.only == "" && i < len(r.file.AllVHostPolicies); i++ {
		p := r.file.AllVHostPolicies[i]
		p.VHost = ""
		if err := r.addPolicy(p); err != nil {
			return fmt.Errorf("%s[%d]: %w", AllVHostPolicies, i, err)
		}
	}
	return nil
}

func (r *resolver) parameters() error {
	for i, p := range r.file.Parameters {
		p.VHost, p.Name = r.vhost(p.VHost), cmp.Or(p.Name, p.Key)
		if err := r.addParameter(p); err != nil {
			return fmt.Errorf("parameters[%d].value: %w", i, err)
		}
	}
	for _, p := range r.file.GlobalParameters {
		switch {
		case p.Name == "internal_cluster_id" || p.Name == "imported_definition_hash_value" || p.Name == "cluster_tags" && !hasEntries(p.Value):
			// RabbitMQ keeps these for itself.
		case r.only != "":
			r.omit("global parameter", "", p.Name, "an import into one virtual host takes topology only")
		default:
			r.GlobalParameters = append(r.GlobalParameters, p)
		}
	}
	return nil
}

func (r *resolver) addParameter(p Parameter) error {
	switch p.Component {
	case OperatorPolicyComponent, policyComponent:
		var policy Policy
		if err := json.Unmarshal(p.Value, &policy); err != nil {
			return err
		}
		policy.VHost, policy.Name = p.VHost, p.Name
		return r.addPolicy(policy.Spec(p.Component == OperatorPolicyComponent))
	case VHostLimitsComponent:
		var limits Limits
		if err := json.Unmarshal(p.Value, &limits); err != nil {
			return err
		}
		r.addVHostLimits(p.VHost, limits)
	default:
		r.omit("parameter", p.VHost, p.Name, "there is no component %q", p.Component)
	}
	return nil
}

func (r *resolver) addPolicy(p topology.Policy) error {
	if len(r.Policies) == topology.MaxPolicies {
		return fmt.Errorf("more than %d policies", topology.MaxPolicies)
	}
	if len(p.Definition) > 0 {
		r.dropForeignKeys(&p)
	}
	err := p.Validate()
	if bad, ok := errors.AsType[*topology.PolicyError](err); ok && bad.Field == "pattern" {
		r.omit(PolicyKind(&p), p.VHost, p.Name, "it is left out, so a policy of lower priority may take its place: %s", bad.Reason)
		return nil
	}
	r.Policies = append(r.Policies, p)
	return err
}

// dropForeignKeys takes the keys that Warren does not have out of a policy. The policy
// goes on matching the same objects, or one of lower priority would take them over.
func (r *resolver) dropForeignKeys(p *topology.Policy) {
	var kept wire.Table
	var lost []string
	mirrors := false
	for _, field := range p.Definition {
		setting := topology.ByKey(field.Name)
		switch err := topology.CheckKey(field.Name, field.Value, p.Operator); {
		case setting == nil:
			lost = append(lost, field.Name)
			mirrors = mirrors || strings.HasPrefix(field.Name, "ha-")
		case err != nil && r.isExport():
			r.omit(PolicyKind(p), p.VHost, p.Name, "it is imported without %v", err)
		case strings.HasPrefix(field.Name, "federation-") && !r.fromWarren():
			r.omit(PolicyKind(p), p.VHost, p.Name, "%s is stored, but there is no federation", field.Name)
			fallthrough
		default:
			kept = append(kept, field)
		}
	}
	// A policy that mirrors queues passes quorum queues by. So does one with queue-mode, which changes nothing.
	if _, hasMode := kept.Get("queue-mode"); mirrors && !p.Operator && !hasMode {
		kept = kept.With("queue-mode", wire.String("default"))
	} else if mirrors && p.Operator && p.Classes().Has(topology.ClassicQueues) {
		p.ApplyTo = topology.ToClassicQueues
	}
	if kept == nil {
		kept = kept.With("queue-version", wire.Int(2))
	}
	if lost != nil {
		r.omit(PolicyKind(p), p.VHost, p.Name, "it is imported without %s, which Warren has no setting for", strings.Join(lost, ", "))
	}
	p.Definition = kept
}

// PolicyKind is the Kind of an Omission about a policy.
func PolicyKind(p *topology.Policy) string {
	if p.Operator {
		return "operator policy"
	}
	return "policy"
}
