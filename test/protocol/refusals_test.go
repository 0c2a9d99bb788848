package protocol

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

// action does something on a channel. Its error is not looked at: the close that follows says more.
type action func(ch *channel) error

type refusal struct {
	do   action
	code int
	text string
}

func declareQueue(name string, args table) action {
	return func(ch *channel) error { return ch.declare(name, args) }
}

func declareFlags(name string, durable, autoDelete, exclusive bool, args table) action {
	return func(ch *channel) error {
		return drop(ch.QueueDeclare(name, durable, autoDelete, exclusive, false, args))
	}
}

func declareExchange(name, kind string, args table) action {
	return func(ch *channel) error { return ch.ExchangeDeclare(name, kind, true, false, false, false, args) }
}

func inspectQueue(name string) action {
	return func(ch *channel) error { return drop(ch.QueueDeclarePassive(name, false, false, false, false, nil)) }
}

func bindQueue(queue, exchange, key string, args table) action {
	return func(ch *channel) error { return ch.QueueBind(queue, key, exchange, false, args) }
}

func unbindQueue(queue, exchange, key string) action {
	return func(ch *channel) error { return ch.QueueUnbind(queue, key, exchange, nil) }
}

func bindExchange(destination, source string) action {
	return func(ch *channel) error { return ch.ExchangeBind(destination, "", source, false, nil) }
}

func deleteQueue(name string, ifUnused, ifEmpty bool) action {
	return func(ch *channel) error { return drop(ch.QueueDelete(name, ifUnused, ifEmpty, false)) }
}

func deleteExchange(name string, ifUnused bool) action {
	return func(ch *channel) error { return ch.ExchangeDelete(name, ifUnused, false) }
}

func purge(name string) action {
	return func(ch *channel) error { return drop(ch.QueuePurge(name, false)) }
}

func get(name string) action {
	return func(ch *channel) error { _, _, err := ch.Get(name, false); return err }
}

func consume(name, tag string, autoAck, exclusive bool) action {
	return func(ch *channel) error { return drop(ch.Consume(name, tag, autoAck, exclusive, false, false, nil)) }
}

func publish(exchange string, m amqp.Publishing) action {
	return func(ch *channel) error { return ch.Publish(exchange, "", false, false, m) }
}

func confirm(ch *channel) error { return ch.Confirm(false) }

func both(first, second action) action {
	return func(ch *channel) error { check(ch.t, first(ch)); return second(ch) }
}

// checkRefusals tries each on a new connection.
func checkRefusals(b *broker, dial func(*broker) *connection, refusals []refusal) {
	for _, r := range refusals {
		b.t.Run(r.text, func(t *testing.T) {
			ch := dial(b.in(t)).plainChannel()
			_ = r.do(ch)
			ch.closedWith(r.code, r.text)
		})
	}
}

func TestExchangeRefusals(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.exchange("x", "direct", nil)
	ch.bound("q", "x", "k")
	ch.exchange("hash", "x-consistent-hash", nil)
	check(t, ch.ExchangeDeclare("inner", "fanout", true, false, true, false, nil))
	const onDefault, differs = "operation not permitted on the default exchange", " for exchange 'x' in vhost '/': received "
	flags := func(durable, autoDelete, internal bool) action {
		return func(ch *channel) error {
			return ch.ExchangeDeclare("x", "direct", durable, autoDelete, internal, false, nil)
		}
	}
	checkRefusals(b, (*broker).dial, []refusal{
		{declareExchange("", "direct", nil), 403, onDefault},
		{func(ch *channel) error {
			return ch.ExchangeDeclarePassive("", "direct", true, false, false, false, nil)
		}, 403, onDefault},
		{deleteExchange("", false), 403, onDefault},
		{bindQueue("q", "", "k", nil), 403, onDefault},
		{unbindQueue("q", "", "k"), 403, onDefault},
		{bindExchange("", "x"), 403, onDefault},
		{bindExchange("x", ""), 403, onDefault},
		{declareExchange("amq.x", "direct", nil), 403, "exchange name 'amq.x' contains reserved prefix 'amq.*'"},
		{deleteExchange("amq.topic", false), 403, "deletion of system exchange 'amq.topic' in vhost '/' not allowed"},
		{publish("inner", text("")), 403, "cannot publish to internal exchange 'inner' in vhost '/'"},
		{publish("missing", text("")), 404, "no exchange 'missing' in vhost '/'"},
		{bindQueue("q", "missing", "", nil), 404, "no exchange 'missing' in vhost '/'"},
		{bindExchange("missing", "x"), 404, "no exchange 'missing' in vhost '/'"},
		{bindQueue("missing", "x", "", nil), 404, "no queue 'missing' in vhost '/'"},
		{declareExchange("x", "no-such-type", nil), 406, "unknown exchange type 'no-such-type'"},
		{declareExchange("amq.topic", "direct", nil), 406, "inequivalent arg 'type' for exchange 'amq.topic' in vhost '/': received 'direct' but current is 'topic'"},
		{flags(false, true, true), 406, "inequivalent arg 'durable'" + differs + "'false' but current is 'true'"},
		{flags(true, true, true), 406, "inequivalent arg 'auto_delete'" + differs + "'true' but current is 'false'"},
		{flags(true, false, true), 406, "inequivalent arg 'internal'" + differs + "'true' but current is 'false'"},
		{declareExchange("x", "direct", table{"alternate-exchange": "y"}), 406,
			"inequivalent arg 'alternate-exchange'" + differs + "the value 'y' of type 'longstr' but current is none"},
		{declareExchange("y", "direct", table{"alternate-exchange": 1}), 406,
			"invalid type 'signedint' for arg 'alternate-exchange' in exchange 'y' in vhost '/'"},
		{deleteExchange("x", true), 406, "exchange 'x' in vhost '/' in use"},
		{bindQueue("q", "amq.headers", "", table{"x-match": "some"}), 406,
			`Invalid x-match field value <<"some">>; expected all, any, all-with-x, or any-with-x`},
		{bindQueue("q", "amq.headers", "", table{"x-match": 1}), 406, "Invalid x-match field type signedint (value 1); expected longstr"},
		{bindQueue("q", "hash", "one", nil), 406, `The binding key must be an integer: <<"one">>`},
		{bindQueue("q", "hash", "0", nil), 406, "The binding key must be greater than 0"},
		{declareExchange("h", "x-consistent-hash", table{"hash-header": "h", "hash-property": "timestamp"}), 406,
			"hash-header and hash-property are mutually exclusive"},
		{declareExchange("h", "x-consistent-hash", table{"hash-property": "colour"}), 406, "Unsupported property: colour"},
	})
}

func TestQueueRefusals(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.queue("q", table{"x-message-ttl": 600000})
	ch.send("q", "m")
	for _, name := range []string{"shared", "taken"} {
		ch.queue(name, nil)
		check(t, consume(name, "", false, name == "taken")(ch))
	}
	ch.queue("single", table{"x-single-active-consumer": true})
	check(t, declareFlags("mine", false, false, true, nil)(ch))
	ch.bind("mine", "amq.direct", "k")
	check(t, unbindQueue("mine", "amq.direct", "not bound")(b.channel()))
	const missing, differs = "no queue 'missing' in vhost '/'", " for queue 'q' in vhost '/': received "
	locked := func(name string) string {
		return "cannot obtain exclusive access to locked queue '" + name + "' in vhost '/'. It could be originally declared on " +
			"another connection or the exclusive property value does not match that of the original declaration."
	}
	quorum := table{"x-queue-type": "quorum"}
	checkRefusals(b, (*broker).dial, []refusal{
		{declareQueue("amq.x", nil), 403, "queue name 'amq.x' contains reserved prefix 'amq.*'"},
		{consume("shared", "", false, true), 403, "queue 'shared' in vhost '/' in exclusive use"},
		{consume("taken", "", false, false), 403, "queue 'taken' in vhost '/' in exclusive use"},
		{consume("single", "", false, true), 403, "queue 'single' in vhost '/' in exclusive use"},
		{inspectQueue("missing"), 404, missing},
		{get("missing"), 404, missing},
		{purge("missing"), 404, missing},
		{consume("missing", "", false, false), 404, missing},
		{get(""), 404, "no previously declared queue"},
		{inspectQueue(""), 404, "no queue '' in vhost '/'"},
		{declareFlags("mine", false, false, true, nil), 405, locked("mine")},
		{inspectQueue("mine"), 405, locked("mine")},
		{bindQueue("mine", "amq.direct", "", nil), 405, locked("mine")},
		{consume("mine", "", false, false), 405, locked("mine")},
		{unbindQueue("mine", "amq.direct", "k"), 405, locked("mine")},
		{get("mine"), 405, locked("mine")},
		{purge("mine"), 405, locked("mine")},
		{deleteQueue("mine", false, false), 405, locked("mine")},
		{declareFlags("q", true, false, true, nil), 405, locked("q")},
		{both(declareFlags("own", false, false, true, nil), declareFlags("own", false, false, false, nil)), 405, locked("own")},
		{declareFlags("q", false, true, false, nil), 406, "inequivalent arg 'durable'" + differs + "'false' but current is 'true'"},
		{declareFlags("q", true, true, false, nil), 406, "inequivalent arg 'auto_delete'" + differs + "'true' but current is 'false'"},
		{declareQueue("q", nil), 406, "inequivalent arg 'x-message-ttl'" + differs + "none but current is the value '600000' of type 'signedint'"},
		{declareQueue("q", table{"x-message-ttl": 1}), 406, "inequivalent arg 'x-message-ttl'" + differs + "'1' but current is '600000'"},
		{declareQueue("shared", quorum), 406,
			"inequivalent arg 'x-queue-type' for queue 'shared' in vhost '/': received 'quorum' but current is 'classic'"},
		{declareFlags("n", true, true, false, quorum), 406, "invalid property 'auto-delete' for queue 'n' in vhost '/'"},
		{declareFlags("n", true, false, true, quorum), 406, "invalid property 'exclusive-owner' for queue 'n' in vhost '/'"},
		{declareFlags("n", false, false, false, quorum), 406, "invalid property 'non-durable' for queue 'n' in vhost '/'"},
		{deleteQueue("q", false, true), 406, "queue 'q' in vhost '/' not empty"},
		{deleteQueue("shared", true, false), 406, "queue 'shared' in vhost '/' in use"},
	})
	ch.route("amq.direct", "", "k")
	ch.holds("mine", "k")
}

func invalidArgument(name string, value any, why string) refusal {
	return refusal{declareQueue("n", table{name: value}), 406, "invalid arg '" + name + "' for queue 'n' in vhost '/': " + why}
}

func TestQueueArgumentRefusals(t *testing.T) {
	b := start(t)
	checkRefusals(b, (*broker).dial, []refusal{
		invalidArgument("x-expires", 0, "{value_zero,0}"),
		invalidArgument("x-message-ttl", -1, "{value_negative,-1}"),
		invalidArgument("x-message-ttl", int64(315360000001), "{value_too_large,315360000001}"),
		invalidArgument("x-message-ttl", "1000", `"expected integer, got longstr"`),
		invalidArgument("x-message-ttl", 1.0, `"expected integer, got double"`),
		invalidArgument("x-max-length", -1, "{value_negative,-1}"),
		invalidArgument("x-max-length-bytes", -1, "{value_negative,-1}"),
		invalidArgument("x-max-priority", 256, "{max_value_exceeded,256}"),
		invalidArgument("x-overflow", "spill", "invalid_overflow"),
		{declareQueue("n", table{"x-dead-letter-exchange": 1}), 406, "invalid type 'signedint' for arg 'x-dead-letter-exchange' in queue 'n' in vhost '/'"},
		invalidArgument("x-dead-letter-routing-key", "k", "routing_key_but_no_dlx_defined"),
		invalidArgument("x-single-active-consumer", "yes", "{unacceptable_type,longstr}"),
		invalidArgument("x-queue-mode", "busy", "…"),
		invalidArgument("x-queue-type", "heap", `"unsupported queue type 'heap'"`),
	})
	equal(t, "a refused queue exists", b.dial().hasQueue("n"), false)
}

func TestChannelRefusals(t *testing.T) {
	b := start(t)
	b.channel().queue("q", nil)
	tx, replies := (*channel).Tx, consume(control.ReplyQueue, "", true, false)
	checkRefusals(b, (*broker).dial, []refusal{
		{func(ch *channel) error { return ch.Ack(82, false) }, 406, "unknown delivery tag 82"},
		{func(ch *channel) error { return ch.Nack(82, true, true) }, 406, "unknown delivery tag 82"},
		{func(ch *channel) error { return ch.Reject(0, true) }, 406, "unknown delivery tag 0"},
		{both(tx, func(ch *channel) error { return ch.Ack(1, false) }), 406, "unknown delivery tag 1"},
		{publish("", amqp.Publishing{UserId: "a"}), 406, "user_id property set to 'a' but authenticated user was 'guest'"},
		{publish("", amqp.Publishing{Expiration: "abc"}), 406, "invalid expiration 'abc': no_integer"},
		{publish("", amqp.Publishing{Expiration: "-1"}), 406, "invalid expiration '-1': {value_negative,-1}"},
		{publish("", amqp.Publishing{Expiration: "1.5"}), 406, `invalid expiration '1.5': {leftover_string,".5"}`},
		{publish("missing", amqp.Publishing{Expiration: "abc"}), 404, "no exchange 'missing' in vhost '/'"},
		{publish("", amqp.Publishing{Expiration: "315360000001"}), 406, "invalid expiration '315360000001': {value_too_large,315360000001}"},
		{publish("", withHeaders("", table{"CC": "q"})), 406, `invalid message: {unacceptable_type_in_header,"CC",longstr}`},
		{publish("", amqp.Publishing{Body: make([]byte, 16<<20+1)}), 406, "message size 16777217 is larger than configured max size 16777216"},
		{both(confirm, tx), 406, "cannot switch from confirm to tx mode"},
		{both(tx, confirm), 406, "cannot switch from tx to confirm mode"},
		{(*channel).TxCommit, 406, "channel is not transactional"},
		{(*channel).TxRollback, 406, "channel is not transactional"},
		{publish("", amqp.Publishing{ReplyTo: control.ReplyQueue}), 406, "fast reply consumer does not exist"},
		{consume(control.ReplyQueue, "", false, false), 406, "reply consumer cannot acknowledge"},
		{both(replies, replies), 406, "reply consumer already set"},
		{both(consume("q", "t", false, false), consume("q", "t", false, false)), 530, "attempt to reuse consumer tag 't'"},
		{func(ch *channel) error { return ch.Publish("", "q", false, true, text("")) }, 540, "immediate=true"},
		{func(ch *channel) error { return ch.Recover(false) }, 540, "requeue=false"}, //nolint:staticcheck // clients still send it
		{func(ch *channel) error { return ch.Flow(false) }, 540, "active=false"},
	})
}
