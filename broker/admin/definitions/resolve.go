package definitions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/warren-mq/warren/broker/control"
)

// Plan is what a file means on Warren. Every object in it names its virtual host.
type Plan struct {
	VHosts      []string
	Users       []User
	Permissions []Permission
	Exchanges   []Exchange
	Queues      []Queue
	Bindings    []Binding
	// Omissions name all that is in the file and not in the plan.
	Omissions []Omission
}

// Omission is something that Warren cannot carry over, and what follows from that.
type Omission struct {
	Kind   string `json:"kind"`
	VHost  string `json:"vhost,omitempty"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func (o Omission) String() string {
	if o.VHost == "" {
		return fmt.Sprintf("%s %q: %s", o.Kind, o.Name, o.Reason)
	}
	return fmt.Sprintf("%s %q in vhost %q: %s", o.Kind, o.Name, o.VHost, o.Reason)
}

// Resolve works out the plan for a file. If vhost is not empty, the file's
// topology goes there whatever it names, and accounts are left out. Otherwise
// objects that name no virtual host go to "/".
func Resolve(file *File, vhost string) (*Plan, error) {
	r := resolver{file: file, only: vhost, left: map[object]bool{}, defaultType: map[string]string{}, candidates: map[scope][]*policy{}}
	for _, step := range []func() error{r.accounts, r.loadPolicies, r.exchanges, r.queues, r.bindings} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	r.reportPolicies()
	r.reportParameters()
	for _, name := range file.unknownLists {
		r.omit("section", "", name, "a definitions file has no such list")
	}
	return &r.Plan, nil
}

type resolver struct {
	Plan
	file        *File
	only        string
	defaultType map[string]string
	policies    []*policy
	candidates  map[scope][]*policy // in order of priority
	left        map[object]bool     // queues and exchanges that were left out
}

type object struct {
	kind        control.Kind
	vhost, name string
}

func (r *resolver) vhost(named string) string { return cmp.Or(r.only, named, "/") }

func (r *resolver) omit(kind, vhost, name, reason string, args ...any) {
	r.Omissions = append(r.Omissions, Omission{kind, vhost, name, fmt.Sprintf(reason, args...)})
}

func (r *resolver) leaveOut(o object, reason string, args ...any) {
	r.left[o] = true
	r.omit(string(o.kind), o.vhost, o.name, reason, args...)
}

func missing(section string, index int, field string) error {
	return fmt.Errorf("%s[%d].%s: is required", section, index, field)
}

func hasEntries(raw json.RawMessage) bool {
	return strings.Trim(string(raw), "{}[] \t\r\n") != "" && string(raw) != "null"
}

func (r *resolver) reportParameters() {
	for _, p := range r.file.Parameters {
		if p.Component != operatorPolicy {
			r.omit("parameter", r.vhost(p.VHost), p.Name, "there is no component %q", p.Component)
		}
	}
	for _, p := range r.file.GlobalParameters {
		if p.Name != "internal_cluster_id" && p.Name != "imported_definition_hash_value" && hasEntries(p.Value) {
			r.omit("global parameter", "", p.Name, "there are no global parameters")
		}
	}
}
