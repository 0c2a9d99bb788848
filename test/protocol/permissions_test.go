package protocol

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/rawclient"
)

// grant creates or changes a user whose password is its name.
func (b *broker) grant(name, configure, write, read string, tags ...string) (dial func(*broker) *connection) {
	b.putUser(control.User{
		Name: name, Password: &name, Tags: tags,
		Permissions: []control.Permission{{VHost: b.vhost, Configure: configure, Write: write, Read: read}},
	})
	return func(b *broker) *connection { return b.dialAs(name, name, b.vhost) }
}

func TestEachOperationNeedsItsRights(t *testing.T) {
	b := start(t)
	admin := b.channel()
	for _, name := range []string{"r", "w", "wr"} {
		admin.queue(name, nil)
		admin.exchange(name, "fanout", nil)
	}
	// A name's letters say what may be done with it.
	dial := b.grant("letters", "^c", "w", "r$")
	ch := dial(b).channel()
	for _, allowed := range []action{
		declareQueue("c", nil), declareExchange("c", "direct", nil), deleteQueue("c", false, false), deleteExchange("c", false),
		declareQueue("cr", table{"x-dead-letter-exchange": "w"}), declareExchange("cr", "direct", table{"alternate-exchange": "w"}),
		bindQueue("w", "r", "", nil), unbindQueue("w", "r", ""), bindExchange("w", "r"),
		get("r"), purge("r"), consume("r", "", false, false), inspectQueue("w"),
	} {
		check(t, allowed(ch))
	}
	ch.route("w", "m")

	refused := func(do action, right, object string) refusal {
		return refusal{do, 403, right + " access to " + object + " in vhost '/' refused for user 'letters'"}
	}
	checkRefusals(b, dial, []refusal{
		refused(declareQueue("wr", nil), "configure", "queue 'wr'"),
		refused(deleteQueue("wr", false, false), "configure", "queue 'wr'"),
		refused(declareExchange("wr", "fanout", nil), "configure", "exchange 'wr'"),
		refused(deleteExchange("wr", false), "configure", "exchange 'wr'"),
		refused(declareQueue("c", table{"x-dead-letter-exchange": "w"}), "read", "queue 'c'"),
		refused(declareQueue("c2r", table{"x-dead-letter-exchange": "r"}), "write", "exchange 'r'"),
		refused(declareExchange("c", "direct", table{"alternate-exchange": "w"}), "read", "exchange 'c'"),
		refused(declareExchange("c2r", "direct", table{"alternate-exchange": "r"}), "write", "exchange 'r'"),
		refused(bindQueue("r", "r", "", nil), "write", "queue 'r'"),
		refused(bindQueue("w", "w", "", nil), "read", "exchange 'w'"),
		refused(unbindQueue("r", "r", ""), "write", "queue 'r'"),
		refused(bindExchange("r", "wr"), "write", "exchange 'r'"),
		refused(publish("r", text("")), "write", "exchange 'r'"),
		refused(publish("", text("")), "write", "exchange 'amq.default'"),
		refused(publish("missing", text("")), "write", "exchange 'missing'"),
		refused(get("w"), "read", "queue 'w'"),
		refused(purge("w"), "read", "queue 'w'"),
		refused(consume("missing", "", false, false), "read", "queue 'missing'"),
		{declareFlags("", false, true, true, nil), 403, "configure access to queue 'amq.gen-…"},
	})
}

func TestAUserEntersOnlyItsOwnVirtualHosts(t *testing.T) {
	b := start(t)
	b.putUser(control.User{Name: "homeless", Password: new("p")})
	c, options := b.connect(), rawclient.Guest(b.vhost)
	options.Login.Response = "\x00homeless\x00p"
	c.Handshake(options)
	b.hungUpWith(c, 530, "access to vhost '/' refused for user 'homeless'")
}

func TestAnImpersonatorSetsAnyUserID(t *testing.T) {
	b := start(t)
	ch := b.grant("actor", ".*", ".*", ".*", "impersonator")(b).channel()
	ch.queue("q", nil)
	ch.publish("", "q", amqp.Publishing{UserId: "hamlet"})
	equal(t, "user id", ch.get("q").UserId, "hamlet")
}
