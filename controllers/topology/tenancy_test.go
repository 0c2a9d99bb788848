package topology_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/topology"
)

func (s *space) tenant() *space {
	tenant := newSpace(s.T)
	tenant.home = s.Namespace
	return tenant
}

func (s *space) label(label string) {
	s.Helper()
	s.Kubectl("", "label", "namespace", s.Namespace, label)
}

func TestNamespacesAreWalls(t *testing.T) {
	home := withBroker(t)
	red, blue := home.tenant(), home.tenant()
	red.apply("VirtualHost/red", "")
	red.apply("Queue/orders", "vhost: red")
	red.apply("User/red", "tags: [management], permissions: [{vhost: red, "+everything+"}]")
	red.awaitStalled("Queue/orders", topology.ReasonNamespaceNotAllowed)
	home.apply("Broker/main", "allowedNamespaces: {matchLabels: {messaging: shared}}")
	red.label("messaging=shared")
	blue.label("messaging=shared")
	red.awaitReady("VirtualHost/red", "Queue/orders", "User/red")
	red.login(red.uri("red-user"), "").publish("", "orders", "red's")

	home.putSecret("homes", "password", "not yours")
	for _, c := range []struct{ name, fields, reason string }{
		{"Queue/root", "", topology.ReasonForbidden},
		{"Queue/orders", "vhost: red, deletionPolicy: Delete", topology.ReasonForbidden},
		{"Binding/tap", "vhost: red, source: amq.topic, destination: orders", topology.ReasonForbidden},
		{"VirtualHost/root", "name: /", topology.ReasonConflict},
		{"VirtualHost/red", "deletionPolicy: Delete", topology.ReasonConflict},
		{"User/red", "", topology.ReasonConflict},
		{"User/boss", "tags: [administrator]", topology.ReasonForbidden},
		{"User/spy", "tags: [monitoring]", topology.ReasonForbidden},
		{"User/blue", "permissions: [{vhost: red, " + everything + "}]", topology.ReasonForbidden},
	} {
		blue.apply(c.name, c.fields)
		blue.awaitStalled(c.name, c.reason)
	}
	blueURI := blue.uri("blue-user")
	_, err := blue.connect(blueURI, "red")
	blue.refused(err, amqp.NotAllowed)
	blue.apply("User/thief", "passwordSecretRef: {name: homes}")
	blue.awaitWaiting("User/thief", topology.ReasonSecretNotFound)
	blue.delete("Queue/orders")

	// A virtual host that outlives its resource is not handed over the wall, and its own namespace may take it back.
	admin := home.admin("/")
	red.delete("VirtualHost/red")
	admin.awaitOwner(control.KindVirtualHost, "red", released)
	red.awaitWaiting("Queue/orders", topology.ReasonVirtualHostNotFound)
	blue.apply("VirtualHost/red", "deletionPolicy: IfEmpty")
	blue.awaitStalled("VirtualHost/red", topology.ReasonConflict)
	red.ready("VirtualHost/red", "")
	red.awaitReady("Queue/orders", "User/red")

	// A namespace that is shut out loses its logins, and no message.
	red.label("messaging-")
	red.awaitStalled("User/red", topology.ReasonNamespaceNotAllowed)
	_, err = red.connect(red.uri("red-user"), "")
	red.refused(err, amqp.NotAllowed)
	red.label("messaging=shared")
	red.awaitReady("User/red", "VirtualHost/red")
	red.login(red.uri("red-user"), "").expect("orders", "red's")

	// Once it is really gone the name is free, and the old permissions do not carry over.
	red.delete("VirtualHost/red")
	blue.awaitReady("VirtualHost/red", "User/blue")
	blue.login(blueURI, "red")
	_, err = red.connect(red.uri("red-user"), "")
	red.refused(err, amqp.NotAllowed)
}
