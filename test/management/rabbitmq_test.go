//go:build rabbitmq

package management

import (
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/rabbitmq"
)

func TestWithRabbitMQ(t *testing.T) {
	mq := rabbitmq.StartForTest(t, rabbitmq.Options{
		Plugins: []rabbitmq.Plugin{rabbitmq.Management, rabbitmq.ConsistentHash},
		Config:  "collect_statistics_interval = 200",
	})
	t.Run("the rabbit-hole tour expects what RabbitMQ does", func(t *testing.T) {
		rabbitHoleTour(t, client{t, mq.AMQP, mq.HTTP, "guest", "guest"})
	})
	t.Run("the script tour expects what RabbitMQ does", func(t *testing.T) {
		scriptTour(t, client{t, mq.AMQP, mq.HTTP, "guest", "guest"})
	})
	t.Run("the same requests get the same answers", func(t *testing.T) {
		compareAPIs(t, client{t, mq.AMQP, mq.HTTP, "guest", "guest"}, start(t).client)
	})
	t.Run("definitions move both ways", func(t *testing.T) {
		moveDefinitions(t, client{t, mq.AMQP, mq.HTTP, "guest", "guest"}, start(t).client)
	})
}

func moveDefinitions(t *testing.T, rabbit, warren client) {
	rabbit.do(`PUT vhosts/%2Fems {"default_queue_type": "quorum"}`,
		`PUT users/ems {"password": "123 密码", "tags": "management"}`, "PUT permissions/%2Fems/ems "+everything,
		`PUT user-limits/ems/max-connections {"value": 50}`,
		`PUT topic-permissions/%2Fems/ems {"exchange": "amq.topic", "write": "^a", "read": "^a"}`,
		`PUT vhost-limits/%2Fems/max-queues {"value": 50}`,
		`PUT exchanges/%2Fems/events {"type": "headers", "durable": true}`,
		`PUT exchanges/%2Fems/spread {"type": "x-consistent-hash", "durable": true}`,
		`PUT queues/%2Fems/orders {"durable": true, "arguments": {"x-queue-type": "classic", "x-max-length": 5}}`,
		`PUT queues/%2Fems/dead {"durable": true}`,
		`PUT queues/%2Fems/log {"durable": true, "arguments": {"x-queue-type": "stream"}}`,
		`POST bindings/%2Fems/e/events/q/orders {"arguments": {"x-match": "all", "tier": 2}}`,
		`POST bindings/%2Fems/e/events/q/log {}`,
		`POST bindings/%2Fems/e/spread/e/events {"routing_key": "3"}`,
		`PUT policies/%2Fems/orders {"pattern": "^ord", "apply-to": "queues", "definition":
			{"max-length": 3, "dead-letter-exchange": "", "dead-letter-routing-key": "dead"}}`,
		`PUT operator-policies/%2Fems/cap {"pattern": "^ord", "apply-to": "queues", "definition": {"max-length": 2}}`)

	// Of five messages, two stay and three are dead-lettered, if the hash, the bindings and both policies came over.
	exercise := func(c client) {
		channel := c.as("ems", "123 密码").channel("/ems")
		must(channel.QueueDeclare("orders", true, false, false, false, amqp.Table{"x-queue-type": "classic", "x-max-length": 5}))
		for range 5 {
			check(channel.Publish("spread", "k", false, false, amqp.Publishing{Headers: amqp.Table{"tier": 2}}))
		}
		depth := func(name string) int {
			return must(channel.QueueDeclarePassive(name, true, false, false, false, nil)).Messages
		}
		poll.Until(t, "the messages settle", func() bool { return depth("orders") == 2 && depth("dead") == 3 })
	}
	exercise(rabbit)

	report := warren.do("POST definitions " + rabbit.do("GET definitions"))
	t.Log(strings.ReplaceAll(report, "},{", "\n"))
	warren.expect("GET queues/%2Fems/log", 200, `"type":"stream"`)
	for _, path := range []string{"topic-permissions/%2Fems/ems", "user-limits/ems?columns=user,value", "vhost-limits/%2Fems?columns=vhost,value",
		"vhosts/%2Fems?columns=metadata", "policies/%2Fems?columns=name,pattern,definition", "operator-policies/%2Fems?columns=name,pattern,definition"} {
		equal(t, decode[any](warren.do("GET "+path)), decode[any](rabbit.do("GET "+path)))
	}
	exercise(warren)
	warren.expect("GET queues/%2Fems/dead", 200, `"type":"quorum"`)
	warren.as("ems", "123 密码").expect("GET whoami", 200)
	warren.as("ems", "124").expect("GET whoami", 401)

	// RabbitMQ ignores what only Warren has.
	warren.do(`PUT vhost-limits/%2Fems/max-storage-bytes {"value": 1000000}`, `POST calls/policy.put {"name": "all", "pattern": "^none", "definition": {"max-length": 1}}`)
	check(warren.channel("/ems").QueueBind("dead", "", "amq.headers", false, amqp.Table{"when": time.Unix(7, 0)}))
	rabbit.do("DELETE vhosts/%2Fems", "DELETE users/ems", "POST definitions "+warren.do("GET definitions"))
	exercise(rabbit)
	rabbit.do("POST definitions/%2Fems " + warren.do("GET definitions/%2Fems"))
}
