// Package importexport moves definitions between a running broker and RabbitMQ's file format.
// It owns the one piece of code that applies a file's topology. It checks no permission.
package importexport

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// Export writes a broker's definitions an entry at a time, so they are never whole in memory.
// It leaves out what the broker makes by itself, and what belongs to one connection.
type Export struct {
	Broker *core.Broker
	// VHost is empty for the whole broker.
	VHost                string
	Version, ClusterName string

	vhosts []core.VHostInfo
}

// Write writes the file. The topology may change meanwhile, but no entry refers to one that the file lacks.
func (e *Export) Write(out io.Writer) error {
	// The ends of a binding outlast it. So if it is older than the export and still there at the end, both have been written.
	lastID := e.Broker.LastID()
	e.vhosts = slices.DeleteFunc(e.Broker.VHosts(), func(v core.VHostInfo) bool { return e.VHost != "" && v.Name != e.VHost })
	w := definitions.NewWriter(out, e.header())
	if e.VHost == "" {
		e.writeAccounts(w)
	}
	definitions.WriteList(w, "parameters", inEachVHost(e, e.parameters))
	definitions.WriteList(w, "policies", inEachVHost(e, e.policies))
	definitions.WriteList(w, "queues", inEachVHost(e, e.queues))
	definitions.WriteList(w, "exchanges", inEachVHost(e, e.exchanges))
	definitions.WriteList(w, "bindings", inEachVHost(e, func(v *core.VHostInfo, label string, yield func(definitions.Binding) bool) bool {
		for b := range e.Broker.Bindings(v.Name) {
			if b.ID <= lastID && e.hasEnd(b) && !yield(definitions.NewBinding(label, &b.BindingSpec)) {
				return false
			}
		}
		return true
	}))
	return w.Close()
}

func (e *Export) header() *definitions.Header {
	header := &definitions.Header{
		RabbitVersion: amqp.CompatibleVersion, RabbitMQVersion: amqp.CompatibleVersion, ProductName: definitions.Product, ProductVersion: e.Version,
	}
	if e.VHost == "" {
		header.Format, header.OriginalCluster = "cluster", e.ClusterName
		header.Explanation = fmt.Sprintf("Definitions of cluster '%s'", e.ClusterName)
		return header
	}
	header.Format, header.OriginalVHost = "single_virtual_host", e.VHost
	header.Explanation = fmt.Sprintf("Definitions of virtual host '%s'", e.VHost)
	for _, v := range e.vhosts {
		entry := definitions.NewVHost(v.Name, &v.Settings)
		header.Description, header.Metadata, header.Limits = entry.Description, entry.Metadata, definitions.VHostLimits.Named(v.Settings.Limits)
	}
	return header
}

// inEachVHost yields the entries of every virtual host. Their label is empty in the export of one.
func inEachVHost[T any](e *Export, entries func(v *core.VHostInfo, label string, yield func(T) bool) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := range e.vhosts {
			v, label := &e.vhosts[i], ""
			if e.VHost == "" {
				label = v.Name
			}
			if !entries(v, label, yield) {
				return
			}
		}
	}
}

func (e *Export) writeAccounts(w *definitions.Writer) {
	users := e.Broker.Users()
	definitions.WriteList(w, "users", ofEach(users, func(u *auth.User) []definitions.User { return []definitions.User{definitions.NewUser(u)} }))
	definitions.WriteList(w, "vhosts", ofEach(e.vhosts, func(v *core.VHostInfo) []definitions.VHost {
		return []definitions.VHost{definitions.NewVHost(v.Name, &v.Settings)}
	}))
	definitions.WriteList(w, "permissions", ofEach(users, func(u *auth.User) (entries []definitions.Permission) {
		for _, p := range u.Permissions {
			// A file cannot confine a permission to a subscriber's queues, and without that it would allow far more.
			if e.hasVHost(p.VHost) && p.Subscriber == "" {
				entries = append(entries, definitions.NewPermission(u.Name, p))
			}
		}
		return entries
	}))
	definitions.WriteList(w, "topic_permissions", ofEach(users, func(u *auth.User) (entries []definitions.TopicPermission) {
		for _, p := range u.TopicPermissions {
			if e.hasVHost(p.VHost) {
				entries = append(entries, definitions.TopicPermission{User: u.Name, TopicPermission: p})
			}
		}
		return entries
	}))
	definitions.WriteList(w, "global_parameters", slices.Values(e.Broker.Parameters()))
	if policies := e.Broker.Policies(""); policies != nil {
		definitions.WriteList(w, definitions.AllVHostPolicies, ofEach(policies, func(p *core.PolicyInfo) []topology.Policy { return []topology.Policy{p.Policy} }))
	}
}

func ofEach[From, T any](items []From, entries func(*From) []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := range items {
			for _, entry := range entries(&items[i]) {
				if !yield(entry) {
					return
				}
			}
		}
	}
}

// hasVHost reports whether the file lists a virtual host. An import refuses a permission on one that is not there.
func (e *Export) hasVHost(name string) bool {
	_, found := slices.BinarySearchFunc(e.vhosts, name, func(v core.VHostInfo, name string) int { return strings.Compare(v.Name, name) })
	return found
}

func (e *Export) parameters(v *core.VHostInfo, label string, yield func(definitions.Parameter) bool) bool {
	limits := definitions.VHostLimits.Named(v.Settings.Limits)
	delete(limits, definitions.Storage.Key) // It is written with the virtual host, where RabbitMQ does not refuse it.
	if len(limits) > 0 && !yield(definitions.VHostLimitsParameter(label, limits)) {
		return false
	}
	for _, p := range e.Broker.Policies(v.Name) {
		p.VHost = label
		if p.Operator && !yield(definitions.OperatorPolicyParameter(&p.Policy)) {
			return false
		}
	}
	return true
}

func (e *Export) policies(v *core.VHostInfo, label string, yield func(definitions.Policy) bool) bool {
	for _, p := range e.Broker.Policies(v.Name) {
		p.VHost = label
		if !p.Operator && !yield(definitions.NewPolicy(&p.Policy)) {
			return false
		}
	}
	return true
}

// isExported leaves out a subscriber's queue too. It would come back as the owner's, and its dead letters could reach any queue.
func isExported(q *core.QueueInfo) bool {
	return !q.Exclusive && q.Subscriber == "" && !strings.HasPrefix(q.Name, "amq.")
}

// hasEnd reports whether the file lists the destination of a binding.
func (e *Export) hasEnd(b *core.BindingInfo) bool {
	if b.ToExchange {
		return true
	}
	q, found := e.Broker.Queue(b.VHost, b.Destination)
	return found && isExported(&q)
}

// TypedArguments are a queue's arguments with its type among them, as RabbitMQ shows them.
func TypedArguments(q *core.QueueInfo) wire.Table {
	return q.Arguments.With(topology.Type.Argument, wire.String(string(q.Type)))
}

func (e *Export) queues(v *core.VHostInfo, label string, yield func(definitions.Queue) bool) bool {
	for q := range e.Broker.SortedQueues(v.Name) {
		if isExported(q) && !yield(definitions.Queue{
			VHost: label, Name: q.Name, Type: string(q.Type), Durable: definitions.Durable{Transient: !q.Durable}, AutoDelete: definitions.Flag(q.AutoDelete),
			Arguments: TypedArguments(q), Exact: definitions.ExactOf(q.Arguments),
		}) {
			return false
		}
	}
	return true
}

func (e *Export) exchanges(v *core.VHostInfo, label string, yield func(definitions.Exchange) bool) bool {
	for x := range e.Broker.SortedExchanges(v.Name) {
		if x.Name != "" && !strings.HasPrefix(x.Name, "amq.") && !yield(definitions.Exchange{
			VHost: label, Name: x.Name, Type: x.Type, Durable: definitions.Durable{Transient: !x.Durable}, AutoDelete: definitions.Flag(x.AutoDelete),
			Internal: definitions.Flag(x.Internal), Arguments: x.Arguments, Exact: definitions.ExactOf(x.Arguments),
		}) {
			return false
		}
	}
	return true
}
