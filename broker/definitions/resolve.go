package definitions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/access"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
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
	r := resolver{file: file, only: vhost, left: map[object]bool{}, defaultType: map[string]string{}}
	for _, step := range []func() error{r.accounts, r.loadPolicies, r.exchanges, r.queues, r.bindings} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	r.reportPolicies()
	r.reportParameters()
	return &r.Plan, nil
}

type resolver struct {
	Plan
	file        *File
	only        string
	defaultType map[string]string
	policies    []*policy
	left        map[object]bool // queues and exchanges that were left out
}

type object struct{ kind, vhost, name string }

func (r *resolver) vhost(named string) string { return cmp.Or(r.only, named, "/") }

func (r *resolver) omit(kind, vhost, name, reason string, args ...any) {
	r.Omissions = append(r.Omissions, Omission{kind, vhost, name, fmt.Sprintf(reason, args...)})
}

func (r *resolver) leaveOut(o object, reason string, args ...any) {
	r.left[o] = true
	r.omit(o.kind, o.vhost, o.name, reason, args...)
}

func missing(section string, index int, field string) error {
	return fmt.Errorf("%s[%d].%s: is required", section, index, field)
}

func (r *resolver) accounts() error {
	if r.only != "" {
		if n := len(r.file.Users) + len(r.file.VHosts) + len(r.file.Permissions); n > 0 {
			r.omit("section", "", "users, vhosts, permissions", "an import into one virtual host takes topology only (%d entries)", n)
		}
		return nil
	}
	for i, v := range r.file.VHosts {
		if v.Name == "" {
			return missing("vhosts", i, "name")
		}
		r.VHosts = append(r.VHosts, v.Name)
		if t := queueType(cmp.Or(v.DefaultQueueType, v.Metadata.DefaultQueueType)); t != "" && t != "classic" {
			r.defaultType[v.Name] = t
			r.omit("vhost", "", v.Name, "default queue type %s: new queues that name no type will be classic", t)
		}
		if hasEntries(v.Limits) {
			r.omit("vhost", "", v.Name, "its limits are not enforced")
		}
	}
	for i, u := range r.file.Users {
		if u.Name == "" {
			return missing("users", i, "name")
		}
		if hasEntries(u.Limits) {
			r.omit("user", "", u.Name, "its limits are not enforced")
		}
		if u.PasswordHash != "" && !slices.Contains([]string{"", access.SHA256, access.SHA512}, u.HashingAlgorithm) {
			r.omit("user", "", u.Name, "it needs a new password, since the old one is hashed with %s", u.HashingAlgorithm)
			u.PasswordHash, u.HashingAlgorithm = "", ""
		}
		r.Users = append(r.Users, u)
	}
	// Leaving out a topic permission must not widen anyone's rights, so its exchange is closed to the user.
	closed := map[[2]string][]string{}
	for _, p := range r.file.TopicPermissions {
		holder := [2]string{p.User, r.vhost(p.VHost)}
		closed[holder] = append(closed[holder], regexp.QuoteMeta(p.Exchange)+"$")
		r.omit("topic permission", p.VHost, p.User, "routing keys cannot be restricted, so the user may not use exchange %q at all", p.Exchange)
	}
	for i, p := range r.file.Permissions {
		if p.User == "" {
			return missing("permissions", i, "user")
		}
		p.VHost = r.vhost(p.VHost)
		if names := closed[[2]string{p.User, p.VHost}]; names != nil {
			p.Write, p.Read = except(names, p.Write), except(names, p.Read)
		}
		if err := checkPatterns(p.Configure, p.Write, p.Read); err != nil {
			r.omit("permission", p.VHost, p.User, "the user gets no access there: %v", err)
			continue
		}
		r.Permissions = append(r.Permissions, p)
	}
	return nil
}

// except narrows a pattern. One that is too intricate for that no longer compiles.
func except(names []string, pattern string) string {
	if pattern == "" {
		return ""
	}
	return "^(?!" + strings.Join(names, "|") + ").*" + pattern
}

func checkPatterns(patterns ...string) error {
	for _, pattern := range patterns {
		if _, err := access.CompilePattern(pattern); err != nil {
			return err
		}
	}
	return nil
}

func hasEntries(raw json.RawMessage) bool {
	return strings.Trim(string(raw), "{}[] \t\r\n") != "" && string(raw) != "null"
}

func (r *resolver) exchanges() error {
	for i, e := range r.file.Exchanges {
		e.VHost = r.vhost(e.VHost)
		switch {
		case e.Type == "":
			return missing("exchanges", i, "type")
		case e.Name == "" || strings.HasPrefix(e.Name, "amq."):
			// Built in, as in RabbitMQ.
		case !slices.Contains(routing.Types, e.Type):
			r.leaveOut(object{"exchange", e.VHost, e.Name}, "there is no exchange type %q", e.Type)
		default:
			e.Folded = r.fold(e.VHost, e.Name, "exchange", e.Arguments)
			r.Exchanges = append(r.Exchanges, e)
		}
	}
	return nil
}

func (r *resolver) queues() error {
	unlimited := map[string]int{}
	for i, q := range r.file.Queues {
		if q.Name == "" {
			return missing("queues", i, "name")
		}
		q.VHost = r.vhost(q.VHost)
		argument, _ := q.Arguments.Get("x-queue-type")
		declared := string(argument.Data)
		q.Type = cmp.Or(queueType(declared), queueType(q.Type), r.defaultType[q.VHost], "classic")
		id := object{"queue", q.VHost, q.Name}
		if q.Type != "classic" && q.Type != "quorum" {
			r.leaveOut(id, "there is no queue type %q", q.Type)
			continue
		}
		if strings.HasPrefix(q.Name, "amq.") {
			r.leaveOut(id, "the server named it for a client, which will ask for a new one")
			continue
		}
		if q.Type == "quorum" && declared != "quorum" {
			q.Arguments = q.Arguments.With("x-queue-type", wire.String("quorum"))
		}
		q.Folded = r.fold(q.VHost, q.Name, q.Type, q.Arguments)
		if settings := q.Settings(); r.limitsDeliveries(q) && !has(settings, "x-delivery-limit") {
			if !has(settings, "x-dead-letter-exchange") {
				unlimited[q.VHost]++
			} else {
				q.Overrides = q.Overrides.With("x-delivery-limit", wire.Int(rabbitDeliveryLimit))
			}
		}
		r.Queues = append(r.Queues, q)
	}
	for _, vhost := range sortedKeys(unlimited) {
		r.omit("default", vhost, "delivery-limit",
			"quorum queues with no dead-letter exchange (%d) keep a message that RabbitMQ would drop after %d redeliveries",
			unlimited[vhost], rabbitDeliveryLimit)
	}
	return nil
}

// rabbitDeliveryLimit is what RabbitMQ 4 gives a quorum queue that sets no limit.
const rabbitDeliveryLimit = 20

func (r *resolver) limitsDeliveries(q Queue) bool {
	version := cmp.Or(r.file.RabbitMQVersion, r.file.RabbitVersion)
	return q.Type == "quorum" && r.file.ProductName != Product && strings.HasPrefix(version, "4.")
}

// queueType shortens the names of Erlang modules that some releases export.
func queueType(name string) string {
	if name == "undefined" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, "rabbit_"), "_queue")
}

func (r *resolver) bindings() error {
	for i, b := range r.file.Bindings {
		b.VHost = r.vhost(b.VHost)
		switch {
		case b.Destination == "":
			return missing("bindings", i, "destination")
		case b.DestinationType != "queue" && b.DestinationType != "exchange":
			return fmt.Errorf("bindings[%d].destination_type: must be queue or exchange, not %q", i, b.DestinationType)
		case b.Source == "":
			// Every queue is bound to the default exchange already.
		case r.left[object{"exchange", b.VHost, b.Source}] || r.left[object{b.DestinationType, b.VHost, b.Destination}]:
			r.omit("binding", b.VHost, b.Source+" to "+b.Destination, "one of its ends is left out")
		case strings.HasPrefix(b.Source, "amq.rabbitmq."):
			r.omit("binding", b.VHost, b.Source+" to "+b.Destination, "there is no exchange %s", b.Source)
		default:
			r.Bindings = append(r.Bindings, b)
		}
	}
	return nil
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
