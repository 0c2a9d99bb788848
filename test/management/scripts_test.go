package management

import "testing"

func TestScripts(t *testing.T) {
	t.Parallel()
	scriptTour(t, start(t).client)
}

// scriptTour makes requests as rabbitmqadmin and shell scripts write them. RabbitMQ must pass it too.
func scriptTour(t *testing.T, c client) {
	c.tb = t
	c.do("PUT vhosts/s", `PUT permissions/s/guest {"configure": ".*", "write": ".*", "read": ".*"}`)
	const message = `{"routing_key": "a", "payload": "hi", "payload_encoding": "string", "properties": {}}`
	for _, step := range []struct {
		request string
		status  int
		answer  string
	}{
		{`PUT queues/s/a {"durable": "true", "auto_delete": "false", "arguments": {"x-max-length": 10}}`, 201, ""},
		{`PUT queues/s/b {"durable": "true", "auto_delete": "true", "arguments": {"x-max-length": 9}}`, 201, ""},
		{`PUT queues/s/c%2F%25+%20d {"durable": true, "arguments": {"x-max-length": 100}}`, 201, ""},
		{`PUT exchanges/s/x {"type": "topic", "durable": "false", "auto_delete": "false", "internal": "true"}`, 201, ""},
		{"GET exchanges/s/x?columns=durable,internal", 200, `{"durable":false,"internal":true}`},
		{"GET vhosts/s?columns=name", 200, `{"name":"s"}`},
		{"GET nodes?columns=running", 200, `[{"running":true}]`},
		{"GET queues/s/a?columns=arguments,arguments.other", 200, `"x-max-length":10`},
		{"HEAD queues/s/a", 200, ""},

		{"GET queues/s?columns=name&sort_reverse=true", 200, `[{"name":"c/%+ d"},{"name":"b"},{"name":"a"}]`},
		{"GET queues/s?columns=name&sort=auto_delete&sort_reverse=true", 200, `[{"name":"b"},`},
		{"GET queues/s?columns=name&sort=arguments.x-max-length&page=1&page_size=2", 200, `[{"name":"b"},{"name":"a"}]`},
		{"GET queues/s?sort=idle_since&page_size=1000", 200, ""},
		{"GET queues/s?page=2", 400, `"error":"page_out_of_range"`},
		{"GET queues/detailed?columns=name", 200, `{"name":"b"}`},

		{`POST bindings/s/e/x/q/a {"routing_key": "a b.#"}`, 201, ""},
		{"DELETE bindings/s/e/x/q/a/a%2520b.%2523", 204, ""},
		{"POST exchanges/s//publish " + message, 200, `{"routed":true}`},
		{`POST queues/s/a/get {"count": 1, "ackmode": "ack_requeue_false", "encoding": "hex"}`, 400, "auto or base64"},
		{`POST queues/s/a/get {"count": "1", "ackmode": "ack_requeue_false", "encoding": "auto"}`, 200, `"payload":"hi"`},

		{`PUT users/both {"password": "a", "password_hash": "YWJj", "tags": ""}`, 400, "password_hash"},
		{"GET vhosts/missing/permissions", 404, ""},
		{"GET users/guest/topic-permissions", 200, "[]"},
		{"GET parameters/shovel/s", 200, "[]"},
		{"GET vhost-limits/s", 200, "[]"},
		{"GET policies/s/ha", 404, ""},
		{"DELETE policies/s/ha", 404, ""},
		{`PUT parameters/shovel/s/out {"value": {}}`, 400, "shovel"},
		{"GET healthchecks/node", 200, `{"status":"ok"}`},
		{"GET health/checks/port-listener/amqp", 400, "port"},
		{"DELETE vhosts/s", 204, ""},
	} {
		c.expect(step.request, step.status, step.answer)
	}
}
