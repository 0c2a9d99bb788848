package definitions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

// Plan is what a file means on Warren. Every object in it names its virtual host.
type Plan struct {
	// VHosts include the one that a file of one virtual host goes into.
	VHosts           []VHost
	Users            []User
	Permissions      []Permission
	TopicPermissions []TopicPermission
	GlobalParameters []Parameter
	// Policies include the operator policies.
	Policies  []topology.Policy
	Exchanges []Exchange
	Queues    []Queue
	Bindings  []Binding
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

// Resolve works out the plan for a file. If vhost is not empty, the file's topology goes there
// whatever it names, and accounts are left out. Otherwise the export of one virtual host goes
// into the one that it came from, and objects that name no virtual host go into "/".
//
// The plan takes over the file's lists of exchanges, queues and bindings, which may be long. Do not use the file afterwards.
func Resolve(file *File, vhost string) (*Plan, error) {
	r := resolver{
		file: file, only: cmp.Or(vhost, file.OriginalVHost),
		left: map[object]bool{}, defaultType: map[string]string{}, vhostIndex: map[string]int{},
	}
	for _, step := range []func() error{r.vhosts, r.accounts, r.policies, r.parameters, r.exchanges, r.queues, r.deliveryLimits, r.bindings} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	r.Omissions = append(r.Omissions, file.unknown...)
	return new(r.Plan), nil
}

type resolver struct {
	Plan
	file *File
	// only is the virtual host that everything goes into, if there is one.
	only string
	// defaultType and vhostIndex are by the names of the plan's virtual hosts.
	defaultType map[string]string
	vhostIndex  map[string]int
	// left holds the queues and exchanges that were left out.
	left map[object]bool
}

type object struct {
	kind        control.Kind
	vhost, name string
}

func (r *resolver) vhost(named string) string { return cmp.Or(r.only, named, "/") }

func (r *resolver) fromWarren() bool { return r.file.ProductName == Product }

// isExport reports whether a broker wrote the file. What Warren refuses in it is then no mistake
// of a person's, and is named and left out. In a file written by hand it fails the import.
func (r *resolver) isExport() bool { return r.file.RabbitVersion != "" || r.file.RabbitMQVersion != "" }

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
