package httpapi

import "net/http"

// routes are the paths under /api/. The first that matches is taken.
var routes = []struct {
	pattern string
	handle  handler
}{
	{"GET overview", shows((*request).overview)},
	{"GET whoami", shows((*request).whoami)},
	{"GET cluster-name", shows((*request).clusterName)},
	{"GET nodes", shows((*request).nodes)},
	{"GET nodes/:name", shows((*request).getNode)},
	{"DELETE session", does((*request).logOut)},
	{"POST calls/:name", shows((*request).call)},

	{"GET queues", queueListing.walk((*request).queues)},
	{"GET queues/detailed", queueListing.walk((*request).queues)},
	{"GET queues/:vhost", queueListing.walk((*request).queues)},
	{"GET queues/:vhost/:name", shows((*request).getQueue)},
	{"PUT queues/:vhost/:name", stores((*request).putQueue)},
	{"DELETE queues/:vhost/:name", does((*request).deleteQueue)},
	{"DELETE queues/:vhost/:name/contents", does((*request).purge)},
	{"POST queues/:vhost/:name/get", shows((*request).getMessages)},
	{"GET queues/:vhost/:name/bindings", bindingListing.stream((*request).bindingsToQueue)},

	{"GET exchanges", exchangeListing.walk((*request).exchanges)},
	{"GET exchanges/:vhost", exchangeListing.walk((*request).exchanges)},
	{"GET exchanges/:vhost/:name", shows((*request).getExchange)},
	{"PUT exchanges/:vhost/:name", stores((*request).putExchange)},
	{"DELETE exchanges/:vhost/:name", does((*request).deleteExchange)},
	{"POST exchanges/:vhost/:name/publish", shows((*request).publish)},
	{"POST exchanges/:vhost//publish", shows((*request).publish)},
	{"GET exchanges/:vhost/:name/bindings/source", bindingListing.walk((*request).bindingsFrom)},
	{"GET exchanges/:vhost/:name/bindings/destination", bindingListing.stream((*request).bindingsToExchange)},

	{"GET bindings", bindingListing.walk((*request).bindings)},
	{"GET bindings/:vhost", bindingListing.walk((*request).bindings)},
	{"GET bindings/:vhost/e/:source/:kind/:name", bindingListing.stream((*request).bindingsBetween)},
	{"POST bindings/:vhost/e/:source/:kind/:name", stores((*request).postBinding)},
	{"GET bindings/:vhost/e/:source/:kind/:name/:key", shows((*request).getBinding)},
	{"DELETE bindings/:vhost/e/:source/:kind/:name/:key", does((*request).deleteBinding)},

	{"GET connections", connectionListing.stream((*request).connectionInfos)},
	{"GET vhosts/:vhost/connections", connectionListing.stream((*request).connectionInfos)},
	{"GET connections/username/:user", connectionListing.stream((*request).connectionInfos)},
	{"DELETE connections/username/:user", does((*request).closeConnections)},
	{"GET connections/:name", shows((*request).getConnection)},
	{"DELETE connections/:name", does((*request).closeConnections)},
	{"GET channels", channelListing.stream((*request).channels)},
	{"GET vhosts/:vhost/channels", channelListing.stream((*request).channels)},
	{"GET connections/:name/channels", channelListing.stream((*request).channels)},
	{"GET channels/:name", shows((*request).getChannel)},
	{"GET consumers", consumerListing.walk((*request).consumers)},
	{"GET consumers/:vhost", consumerListing.walk((*request).consumers)},
	{"GET connections/:name/consumers", consumerListing.stream((*request).consumersOfConnection)},

	{"GET vhosts", vhostListing.of((*request).vhosts)},
	{"GET vhosts/:vhost", shows((*request).getVHost)},
	{"PUT vhosts/:vhost", stores((*request).putVHost)},
	{"DELETE vhosts/:vhost", does((*request).deleteVHost)},
	{"GET users", userListing.of((*request).users)},
	{"GET users/without-permissions", userListing.of((*request).usersWithoutPermissions)},
	{"GET users/:user", shows((*request).getUser)},
	{"PUT users/:user", stores((*request).putUser)},
	{"DELETE users/:user", does((*request).deleteUser)},
	{"GET permissions", shows((*request).permissions)},
	{"GET users/:user/permissions", shows((*request).permissions)},
	{"GET vhosts/:vhost/permissions", shows((*request).permissions)},
	{"GET permissions/:vhost/:user", shows((*request).getPermission)},
	{"PUT permissions/:vhost/:user", stores((*request).putPermission)},
	{"DELETE permissions/:vhost/:user", does((*request).deletePermission)},

	{"GET definitions", shows((*request).exportDefinitions)},
	{"GET definitions/:vhost", shows((*request).exportDefinitions)},
	{"POST definitions", shows((*request).importDefinitions)},
	{"POST definitions/:vhost", shows((*request).importDefinitions)},

	{"GET health/checks/alarms", checks((*request).checkAlarms)},
	{"GET health/checks/local-alarms", checks((*request).checkAlarms)},
	{"GET health/checks/port-listener/:name", checks((*request).checkPort)},
	{"GET health/checks/protocol-listener/:name", checks((*request).checkProtocol)},
	{"GET health/checks/node-is-quorum-critical", checks((*request).checkQuorum)},
	{"GET health/checks/virtual-hosts", checks((*request).checkServing)},
	{"GET health/checks/ready-to-serve-clients", checks((*request).checkServing)},
	{"GET health/checks/is-in-service", checks((*request).checkServing)},
	{"GET healthchecks/node", checks((*request).checkAlarms)},
	{"GET aliveness-test/:vhost", checks((*request).checkServing)},

	// There are none of these, nor of the kinds in absent.
	{"GET feature-flags", none},
	{"GET deprecated-features/used", none},
	{"GET users/:user/topic-permissions", none},
	{"GET vhosts/:vhost/topic-permissions", none},
}

func none(*request) (reply, error) { return jsonReply(http.StatusOK, []struct{}{}), nil }
