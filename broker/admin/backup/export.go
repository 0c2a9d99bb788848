// Package backup moves definitions between a running broker and RabbitMQ's file format.
// It owns the one piece of code that applies a file's topology. It checks no permission.
package backup

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// Export returns the broker's definitions or, if one is named, a virtual host's.
func Export(broker *core.Broker, version, vhost string) (*definitions.File, error) {
	var vhosts []string
	for _, v := range broker.VHosts() {
		if vhost == "" || vhost == v.Name {
			vhosts = append(vhosts, v.Name)
		}
	}
	file := &definitions.File{
		RabbitVersion: amqp.CompatibleVersion, RabbitMQVersion: amqp.CompatibleVersion,
		ProductName: definitions.Product, ProductVersion: version,
		Parameters: []definitions.Parameter{}, Exchanges: []definitions.Exchange{}, Queues: []definitions.Queue{}, Bindings: []definitions.Binding{},
	}
	for _, name := range vhosts {
		if vhost == "" {
			file.VHosts = append(file.VHosts, definitions.VHost{Name: name})
			exportTopology(broker, file, name, name)
		} else {
			exportTopology(broker, file, name, "")
		}
	}
	if vhost == "" {
		exportAccounts(broker, file)
	}
	return file, file.UnfoldPolicies()
}

// ExportedUser is a user as RabbitMQ writes it.
func ExportedUser(user *auth.User) definitions.User {
	return definitions.User{
		Name: user.Name, Tags: user.Tags,
		PasswordHash: base64.StdEncoding.EncodeToString(user.PasswordHash), HashingAlgorithm: cmp.Or(user.HashAlgorithm, auth.SHA256),
	}
}

// ExportedPermissions are a user's permissions as RabbitMQ writes them.
func ExportedPermissions(user *auth.User) []definitions.Permission {
	permissions := make([]definitions.Permission, len(user.Permissions))
	for i, p := range user.Permissions {
		permissions[i] = definitions.Permission{User: user.Name, VHost: p.VHost, Configure: p.Configure, Write: p.Write, Read: p.Read}
	}
	return permissions
}

// ExportedBinding is a binding as RabbitMQ writes it.
func ExportedBinding(b *core.BindingInfo) definitions.Binding {
	exported := definitions.Binding{VHost: b.VHost, Source: b.Source, Destination: b.Destination, DestinationType: control.KindQueue, RoutingKey: b.Key, Arguments: b.Arguments}
	if b.ToExchange {
		exported.DestinationType = control.KindExchange
	}
	return exported
}

func exportAccounts(broker *core.Broker, file *definitions.File) {
	file.Users, file.Permissions = []definitions.User{}, []definitions.Permission{}
	for _, user := range broker.Users() {
		file.Users = append(file.Users, ExportedUser(&user))
		// RabbitMQ refuses a permission on a virtual host that is not there.
		file.Permissions = append(file.Permissions,
			slices.DeleteFunc(ExportedPermissions(&user), func(p definitions.Permission) bool { return !broker.HasVHost(p.VHost) })...)
	}
}

// exportTopology leaves out what the broker makes by itself, and what belongs to one connection.
func exportTopology(broker *core.Broker, file *definitions.File, vhost, label string) {
	exported := map[vertex]bool{}
	firstExchange, firstQueue := len(file.Exchanges), len(file.Queues)
	for x := range broker.Exchanges(vhost) {
		if exported[vertex{x.Name, true}] = true; x.Name != "" && !strings.HasPrefix(x.Name, "amq.") {
			file.Exchanges = append(file.Exchanges, definitions.Exchange{
				VHost: label, Name: x.Name, Type: x.Type, Durable: definitions.Durable{Transient: !x.Durable}, AutoDelete: definitions.Flag(x.AutoDelete),
				Internal: definitions.Flag(x.Internal), Arguments: x.Arguments,
			})
		}
	}
	for q := range broker.Queues(vhost) {
		if !q.Exclusive && !strings.HasPrefix(q.Name, "amq.") {
			exported[vertex{q.Name, false}] = true
			file.Queues = append(file.Queues, definitions.Queue{
				VHost: label, Name: q.Name, Type: string(q.Type), Durable: definitions.Durable{Transient: !q.Durable}, AutoDelete: definitions.Flag(q.AutoDelete),
				Arguments: q.Arguments,
			})
		}
	}
	slices.SortFunc(file.Exchanges[firstExchange:], func(a, b definitions.Exchange) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(file.Queues[firstQueue:], func(a, b definitions.Queue) int { return cmp.Compare(a.Name, b.Name) })
	for b := range broker.Bindings(vhost) {
		if b.VHost = label; exported[vertex{b.Source, true}] && exported[vertex{b.Destination, b.ToExchange}] {
			file.Bindings = append(file.Bindings, ExportedBinding(b))
		}
	}
}

type vertex struct {
	name       string
	isExchange bool
}
