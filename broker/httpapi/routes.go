package httpapi

// routes are the paths under /api/. The first that matches is taken.
var routes = []struct {
	pattern string
	handle  handler
}{
	{"GET overview", (*request).overview},
	{"GET whoami", (*request).whoami},
	{"GET cluster-name", (*request).clusterName},
	{"GET nodes", (*request).listNodes},
	{"GET nodes/:name", (*request).getNode},
	{"DELETE session", (*request).logOut},
	{"POST calls/:name", (*request).call},

	{"GET queues", (*request).listQueues},
	{"GET queues/:vhost", (*request).listQueues},
	{"GET queues/:vhost/:name", (*request).getQueue},
	{"PUT queues/:vhost/:name", (*request).putQueue},
	{"DELETE queues/:vhost/:name", (*request).deleteQueue},
	{"DELETE queues/:vhost/:name/contents", (*request).purge},
	{"POST queues/:vhost/:name/get", (*request).getMessages},
	{"GET queues/:vhost/:name/bindings", bindingsTo(false)},

	{"GET exchanges", (*request).listExchanges},
	{"GET exchanges/:vhost", (*request).listExchanges},
	{"GET exchanges/:vhost/:name", (*request).getExchange},
	{"PUT exchanges/:vhost/:name", (*request).putExchange},
	{"DELETE exchanges/:vhost/:name", (*request).deleteExchange},
	{"POST exchanges/:vhost/:name/publish", (*request).publish},
	{"GET exchanges/:vhost/:name/bindings/source", (*request).bindingsFrom},
	{"GET exchanges/:vhost/:name/bindings/destination", bindingsTo(true)},

	{"GET bindings", (*request).listBindings},
	{"GET bindings/:vhost", (*request).listBindings},
	{"GET bindings/:vhost/e/:source/:kind/:name", (*request).bindingsBetween},
	{"POST bindings/:vhost/e/:source/:kind/:name", (*request).postBinding},
	{"GET bindings/:vhost/e/:source/:kind/:name/:key", (*request).getBinding},
	{"DELETE bindings/:vhost/e/:source/:kind/:name/:key", (*request).deleteBinding},

	{"GET connections", (*request).listConnections},
	{"GET vhosts/:vhost/connections", (*request).listConnections},
	{"GET connections/username/:user", (*request).listConnections},
	{"DELETE connections/username/:user", (*request).closeConnections},
	{"GET connections/:name", (*request).getConnection},
	{"DELETE connections/:name", (*request).closeConnections},
	{"GET channels", (*request).listChannels},
	{"GET vhosts/:vhost/channels", (*request).listChannels},
	{"GET connections/:name/channels", (*request).listChannels},
	{"GET channels/:name", (*request).getChannel},
	{"GET consumers", (*request).listConsumers},
	{"GET consumers/:vhost", (*request).listConsumers},
	{"GET connections/:name/consumers", (*request).consumersOfConnection},

	{"GET vhosts", (*request).listVHosts},
	{"GET vhosts/:vhost", (*request).getVHost},
	{"PUT vhosts/:vhost", (*request).putVHost},
	{"DELETE vhosts/:vhost", (*request).deleteVHost},
	{"GET users", (*request).listUsers},
	{"GET users/without-permissions", (*request).listUsersWithoutPermissions},
	{"GET users/:user", (*request).getUser},
	{"PUT users/:user", (*request).putUser},
	{"DELETE users/:user", (*request).deleteUser},
	{"GET permissions", (*request).listPermissions},
	{"GET users/:user/permissions", (*request).listPermissions},
	{"GET vhosts/:vhost/permissions", (*request).listPermissions},
	{"GET permissions/:vhost/:user", (*request).getPermission},
	{"PUT permissions/:vhost/:user", (*request).putPermission},
	{"DELETE permissions/:vhost/:user", (*request).deletePermission},

	{"GET definitions", (*request).exportDefinitions},
	{"GET definitions/:vhost", (*request).exportDefinitions},
	{"POST definitions", (*request).importDefinitions},
	{"POST definitions/:vhost", (*request).importDefinitions},

	{"GET health/checks/alarms", (*request).checkAlarms},
	{"GET health/checks/local-alarms", (*request).checkAlarms},
	{"GET health/checks/port-listener/:name", (*request).checkPort},
	{"GET health/checks/protocol-listener/:name", (*request).checkProtocol},
	{"GET health/checks/node-is-quorum-critical", (*request).checkQuorum},
	{"GET health/checks/virtual-hosts", (*request).checkServing},
	{"GET health/checks/ready-to-serve-clients", (*request).checkServing},
	{"GET health/checks/is-in-service", (*request).checkServing},
	{"GET aliveness-test/:vhost", (*request).checkServing},

	// Tools that take stock of a broker ask for these, of which there are none.
	{"GET policies", none},
	{"GET policies/:vhost", none},
	{"GET operator-policies", none},
	{"GET operator-policies/:vhost", none},
	{"GET parameters", none},
	{"GET parameters/:name", none},
	{"GET global-parameters", none},
	{"GET topic-permissions", none},
	{"GET vhost-limits", none},
	{"GET user-limits", none},
	{"GET feature-flags", none},
	{"PUT policies/:vhost/:name", noPolicies},
	{"PUT operator-policies/:vhost/:name", noPolicies},
}

func none(*request) (any, error) { return []struct{}{}, nil }

func noPolicies(*request) (any, error) {
	return nil, badRequest("there are no pattern policies: set the queue's arguments, or import definitions, which applies their policies to their queues")
}
