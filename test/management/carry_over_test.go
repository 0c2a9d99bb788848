package management

import (
	"crypto/md5" //nolint:gosec // as RabbitMQ 3.0 did
	"encoding/base64"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

// md5User is the entry that RabbitMQ before 3.6 exports for a user "old" with the password "p".
func md5User() string {
	sum := md5.Sum([]byte("saltp")) //nolint:gosec // as RabbitMQ 3.0 did
	return `{"name": "old", "tags": "management", "password_hash": "` + base64.StdEncoding.EncodeToString(append([]byte("salt"), sum[:]...)) + `"}`
}

func TestAnMD5HashKeepsWorking(t *testing.T) {
	t.Parallel()
	b, other := start(t), start(t)
	b.expect(`POST definitions {"rabbit_version": "3.5.7", "users": [`+md5User()+`]}`, 200, `"omitted":[]`)
	b.restart()
	other.do("POST definitions " + b.do("GET definitions"))
	for _, at := range []*broker{b, other} {
		at.as("old", "p").expect("GET whoami", 200)
		at.as("old", "q").expect("GET whoami", 401)
	}
}

func TestAnImportAtLevel1NamesWhatWaitsAndTakesTheRest(t *testing.T) {
	t.Parallel()
	file := `POST definitions {"rabbit_version": "4.2.5", "vhosts": [{"name": "v", "description": "d", "default_queue_type": "quorum"}],
	"users": [` + md5User() + `, {"name": "app", "password": "p", "tags": [], "limits": {"max-channels": 1}}],
	"permissions": [{"user": "app", "vhost": "v", "configure": "", "write": ".*", "read": ""}, {"user": "app", "vhost": "/", "configure": "", "write": "", "read": ""}],
	"topic_permissions": [{"user": "app", "vhost": "v", "exchange": "amq.topic", "write": "^a$", "read": ""}],
	"global_parameters": [{"name": "internal_cluster_id", "value": "x"}, {"name": "cluster_name", "value": "x"}],
	"parameters": [{"component": "vhost-limits", "vhost": "v", "name": "limits", "value": {"max-queues": 9}}],
	"policies": [{"name": "p", "vhost": "v", "pattern": "", "definition": {"max-length": 1}}],
	"queues": [{"name": "plain", "vhost": "v"}, {"name": "new", "vhost": "v", "arguments": {"x-delayed-retry-multiplier": 2}}],
	"bindings": [{"vhost": "v", "source": "amq.topic", "destination": "new", "destination_type": "queue"}]}`
	b := start(t, "--max-feature-level", "1")
	b.expect(file, 200, `"kind":"policy"`, `"kind":"global parameter"`, "a description, tag", "a limit needs feature level 2", "MD5",
		`"kind":"topic permission"`, "the user gets no access there", "x-delayed-retry-multiplier needs", "one of its ends is left out")
	b.expect("GET queues/v/plain", 200, `"type":"quorum"`)
	b.expect("GET permissions/%2F/app", 200)
	b.expect("GET permissions/v/app", 404)

	start(t).expect(file, 200, `"policies":1`, `"queues":2`, `"permissions":2`)
}

func TestAnExportGivesASubscriberNothingMore(t *testing.T) {
	t.Parallel()
	b := start(t)
	channel := b.channel("/")
	must(channel.QueueDeclare("audit", true, false, false, false, amqp.Table{
		control.ManagedBy: "Queue/billing/audit", control.Subscriber: "billing", "x-max-length-bytes": 9, "x-overflow": "drop-head",
		"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders",
	}))
	check(channel.QueueBind("audit", "#", "amq.topic", false, nil))
	b.do(`POST calls/user.put {"name": "billing", "password": "p", "permissions": [{"vhost": "/", "read": ".*", "subscriber": "billing"}]}`)
	b.expect("GET queues/%2F/audit", 200, `"subscriber":"billing"`)
	export := b.do("GET definitions")
	equal(t, strings.Contains(export, "audit"), false)

	other := start(t)
	other.do("POST definitions " + export)
	other.expect("GET users/billing/permissions", 200, "[]")
}

func TestAFileThatTakesGuestForGrantedImportsWithoutThatUser(t *testing.T) {
	t.Parallel()
	b, _ := startOperated(t)
	b.expect(`POST definitions {"queues": [{"name": "q"}], "permissions": [{"user": "guest", "vhost": "/", "configure": "", "write": "", "read": ""}]}`,
		200, `"queues":1`, "this broker has no such user")
	b.expect("GET users/guest", 404)
}
