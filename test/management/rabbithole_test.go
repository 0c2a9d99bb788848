package management

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"testing"

	hole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
)

func (c client) hole() *hole.Client {
	return must(hole.NewClient("http://"+c.http, c.user, c.password))
}

func status(response *http.Response, err error) int {
	check(err)
	check(response.Body.Close())
	return response.StatusCode
}

func TestRabbitHole(t *testing.T) {
	t.Parallel()
	b := start(t)
	rabbitHoleTour(t, b.client)
	// These are not in the tour, since the library cannot read the empty cluster_state of a new RabbitMQ.
	equal(t, must(b.hole().GetVhost("/")).Name, "/")
	equal(t, len(must(b.hole().ListVhosts())), 1)
}

// rabbitHoleTour also runs against RabbitMQ, which keeps what it expects honest.
func rabbitHoleTour(t *testing.T, c client) {
	const vhost = "/shop"
	api := c.hole()
	equal(t, must(api.Whoami()).Tags, hole.UserTags{"administrator"})
	equal(t, status(api.PutVhost(vhost, hole.VhostSettings{})), 201)
	equal(t, status(api.PutVhost(vhost, hole.VhostSettings{})), 204)

	tourAccounts(t, c, vhost)
	tourTopology(t, api, vhost)
	tourClients(t, c, vhost)

	overview := must(api.Overview())
	equal(t, overview.RabbitMQVersion, "4.2.5")
	equal(t, slices.ContainsFunc(overview.Listeners, func(l hole.Listener) bool { return l.Protocol == "amqp" }), true)
	equal(t, must(api.ListNodes())[0].Name, overview.Node)
	equal(t, must(api.GetNode(overview.Node)).IsRunning, true)
	equal(t, must(api.GetClusterName()).Name != "", true)
	equal(t, must(api.HealthCheckAlarms()).Status, "ok")
	equal(t, must(api.HealthCheckVirtualHosts()).Status, "ok")
	equal(t, must(api.HealthCheckProtocolListener(hole.AMQP091)).Status, "ok")
	equal(t, must(api.HealthCheckPortListener(uint(netip.MustParseAddrPort(c.amqp).Port()))).Status, "ok")
	equal(t, must(api.HealthCheckPortListener(1)).Status, "failed")
	equal(t, len(must(api.ListPolicies())), 0)

	saved := must(api.ListVhostDefinitions(vhost))
	equal(t, status(api.DeleteQueue(vhost, "订单/new")), 204)
	_, err := api.GetQueue(vhost, "订单/new")
	refusal, _ := errors.AsType[hole.ErrorResponse](err)
	equal(t, refusal.StatusCode, 404)
	equal(t, status(api.UploadVhostDefinitions(saved, vhost))/100, 2)
	equal(t, must(api.GetQueue(vhost, "订单/new")).Name, "订单/new")
	equal(t, status(api.DeleteExchange(vhost, "events")), 204)
	equal(t, status(api.DeleteVhost(vhost)), 204)
	equal(t, status(api.DeleteVhost(vhost)), 404)
}

func tourAccounts(t *testing.T, c client, vhost string) {
	api := c.hole()
	equal(t, status(api.PutUser("ann", hole.UserSettings{Password: "first", Tags: hole.UserTags{"management", "policymaker"}})), 201)
	equal(t, must(api.GetUser("ann")).Tags, hole.UserTags{"management", "policymaker"})
	equal(t, len(must(api.ListUsersWithoutPermissions())), 1)
	rights := hole.Permissions{Configure: "^a", Write: ".*", Read: ""}
	equal(t, status(api.UpdatePermissionsIn(vhost, "ann", rights)), 201)
	equal(t, must(api.ListPermissionsOf("ann")), []hole.PermissionInfo{{User: "ann", Vhost: vhost, Configure: "^a", Write: ".*"}})
	equal(t, must(api.GetPermissionsIn(vhost, "ann")).Configure, "^a")
	equal(t, len(must(api.ListPermissions())), 3)

	hashed := hole.UserSettings{PasswordHash: hole.Base64EncodedSaltedPasswordHashSHA512("second"), HashingAlgorithm: hole.HashingAlgorithmSHA512}
	equal(t, status(api.PutUser("ann", hashed)), 204)
	check(must(c.as("ann", "second").dial(vhost)).Close())
	equal(t, status(api.ClearPermissionsIn(vhost, "ann")), 204)
	equal(t, status(api.DeleteUser("ann")), 204)
	equal(t, len(must(api.ListUsers())), 1)
}

func tourTopology(t *testing.T, api *hole.Client, vhost string) {
	const queue = "订单/new"
	equal(t, status(api.DeclareExchange(vhost, "events", hole.ExchangeSettings{Type: "topic", Durable: true})), 201)
	equal(t, must(api.GetExchange(vhost, "events")).Type, "topic")
	equal(t, len(must(api.ListExchangesIn(vhost))), 8)
	settings := hole.QueueSettings{Type: "quorum", Durable: true, Arguments: map[string]any{"x-max-length": 9}}
	equal(t, status(api.DeclareQueue(vhost, queue, settings)), 201)
	equal(t, status(api.DeclareQueue(vhost, queue, settings)), 204)
	equal(t, status(api.DeclareQueue(vhost, "other", hole.QueueSettings{Durable: true})), 201)
	equal(t, must(api.GetQueue(vhost, queue)).Arguments, map[string]any{"x-max-length": 9.0, "x-queue-type": "quorum"})
	page := must(api.PagedListQueuesWithParametersIn(vhost, url.Values{"page": {"2"}, "page_size": {"1"}}))
	equal(t, []any{page.PageCount, page.TotalCount, page.Items[0].Name}, []any{2, 2, queue})

	binding := hole.BindingInfo{Source: "events", Destination: queue, DestinationType: "queue"}
	for _, binding.RoutingKey = range []string{"order.#", "", "a b/c"} {
		for _, binding.Arguments = range []map[string]any{{}, {"n": 1}} {
			equal(t, status(api.DeclareBinding(vhost, binding)), 201)
		}
	}
	equal(t, len(must(api.ListQueueBindings(vhost, queue))), 7)
	equal(t, len(must(api.ListExchangeBindingsWithSource(vhost, "events"))), 6)
	message := hole.PublishOptions{RoutingKey: "order.new", Payload: "hi", PayloadEncoding: "string", Properties: map[string]any{"delivery_mode": 2}}
	equal(t, must(api.PublishToExchange(vhost, "events", message)).Routed, true)
	poll.Until(t, "the message is counted", func() bool { return must(api.GetQueue(vhost, queue)).MessagesReady == 1 })
	equal(t, status(api.PurgeQueue(vhost, queue)), 204)
	for _, listed := range must(api.ListQueueBindingsBetween(vhost, "events", queue)) {
		equal(t, status(api.DeleteBinding(vhost, listed)), 204)
	}
	equal(t, len(must(api.ListBindingsIn(vhost))), 2)
	equal(t, must(api.PublishToExchange(vhost, "events", message)).Routed, false)
}

func tourClients(t *testing.T, c client, vhost string) {
	api, connection := c.hole(), must(c.dial(vhost))
	closed := connection.NotifyClose(make(chan *amqp.Error, 1))
	channel := must(connection.Channel())
	check(channel.Qos(7, 0, false))
	must(channel.Consume("other", "worker", false, false, false, false, nil))
	poll.Until(t, "the consumer is listed", func() bool {
		connections, channels := must(api.ListConnections()), must(api.ListChannels())
		return len(must(api.ListConsumersIn(vhost))) == 1 && len(connections) == 1 && connections[0].Channels == 1 &&
			len(channels) == 1 && channels[0].ConsumerCount == 1
	})

	consumer := must(api.ListConsumers())[0]
	equal(t, []any{consumer.ConsumerTag, consumer.PrefetchCount, consumer.Queue.Name}, []any{"worker", 7, "other"})
	equal(t, must(api.GetChannel(must(api.ListChannels())[0].Name)).PrefetchCount, 7)
	listed := must(api.GetConnection(must(api.ListConnectionsOfUser("guest"))[0].Name))
	equal(t, listed.Name, connection.LocalAddr().String()+" -> "+c.amqp)
	equal(t, []any{listed.Vhost, listed.State, listed.PeerHost}, []any{vhost, "running", "127.0.0.1"})
	equal(t, status(api.CloseConnection(listed.Name)), 204)
	equal(t, (<-closed).Code, amqp.ConnectionForced)
}
