package httpapi

import (
	"slices"

	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// origin says where an object's settings come from, other than its declaration.
type origin struct {
	Policy         string     `json:"policy,omitempty"`
	OperatorPolicy string     `json:"operator_policy,omitempty"`
	Definition     wire.Table `json:"effective_policy_definition"`
	// PolicyArguments are the settings in which a policy prevails, under the names of their arguments.
	PolicyArguments wire.Table `json:"policy_arguments,omitempty"`
	ManagedBy       string     `json:"managed_by,omitempty"`
	// Only the page of one object has these.
	Settings []settingValueJSON `json:"effective_settings,omitzero"`
	Fields   []control.Field    `json:"argument_fields,omitzero"`
	Rights   *manage.Rights     `json:"rights,omitempty"`
}

func originOf(g *core.Governance, managedBy string) origin {
	o := origin{ManagedBy: managedBy}
	if g.Match != (topology.Match{}) {
		o.Policy, o.OperatorPolicy = g.Match.Names()
		o.Definition = g.Match.Definition()
		o.PolicyArguments = slices.DeleteFunc(g.Effective(), func(v topology.Value) bool {
			return v.Source != topology.FromPolicy && v.Source != topology.FromOperatorPolicy
		}).Over(nil)
	}
	return o
}

// settingValueJSON is a setting that is in force. Policy names the policy that it comes from, if any.
type settingValueJSON struct {
	Key      string          `json:"key"`
	Argument string          `json:"argument"`
	Kind     topology.Kind   `json:"kind"`
	Value    wire.Value      `json:"value"`
	Source   topology.Source `json:"source"`
	Policy   string          `json:"policy,omitempty"`
}

// addCallerView adds what a page needs to show an object's arguments exactly, and to offer only what the caller may do.
func (o *origin) addCallerView(r *request, name string, arguments wire.Table) {
	o.Fields, o.Rights = control.FieldsOf(arguments), new(r.caller.RightsOn(r.vhost(), name))
}

func (o *origin) addSettings(g *core.Governance) {
	o.Settings = []settingValueJSON{}
	policies := map[topology.Source]string{topology.FromPolicy: o.Policy, topology.FromOperatorPolicy: o.OperatorPolicy}
	for _, v := range g.Effective() {
		o.Settings = append(o.Settings, settingValueJSON{v.Setting.Key, v.Setting.Argument, v.Setting.Kind, v.Value, v.Source, policies[v.Source]})
	}
}

// settingJSON is a row of the table of settings, from which the console builds its forms.
type settingJSON struct {
	Key      string        `json:"key"`
	Argument string        `json:"argument"`
	Kind     topology.Kind `json:"kind"`
	Choices  []string      `json:"choices,omitempty"`
	Help     string        `json:"help"`
	Min      int64         `json:"min"`
	Max      int64         `json:"max"`
	// Types are those of the queues and exchanges that have it. Exchanges that keep no messages are "exchange".
	Types []string `json:"types"`
	// These say where it may be used.
	Queues         bool `json:"queues"`
	Exchanges      bool `json:"exchanges"`
	Policy         bool `json:"policy"`
	OperatorPolicy bool `json:"operator_policy"`
}

func (*request) settings() (rows []settingJSON, _ error) {
	for _, s := range topology.Settings {
		if !s.Ignored {
			rows = append(rows, settingJSON{
				s.Key, s.Argument, s.Kind, s.Choices, s.Help, s.Min, s.Max, typesOf(s),
				s.For.Has(topology.AllQueues), s.For.Has(topology.Exchanges), s.Policy != topology.Refused, s.Operator != topology.Refused,
			})
		}
	}
	return rows, nil
}

func typesOf(s *topology.Setting) []string {
	types := []string{}
	for _, name := range topology.Type.Choices {
		q := topology.Queue{Arguments: wire.Table{{Name: topology.Type.Argument, Value: wire.String(name)}}}
		if s.For.Has(q.Class()) {
			types = append(types, name)
		}
	}
	for _, name := range []string{"exchange", topology.DelayedExchange, topology.DeduplicatingExchange} {
		if x := (topology.Exchange{Type: name}); s.For.Has(x.Class()) {
			types = append(types, name)
		}
	}
	return types
}
