package protocol

import (
	"maps"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/topology"
)

// subscribing is the arguments of a queue with which the tenant billing subscribes.
func subscribing(name string, more table) table {
	args := managed("Queue/billing/"+name, table{control.Subscriber: "billing", "x-max-length-bytes": 2, "x-overflow": "drop-head"})
	maps.Copy(args, more)
	return args
}

// startShared has the queue "audit" of the tenant billing on the owner's exchange "orders", and the user billing.
func startShared(t *testing.T, arguments table) *process {
	w := startProcess(t)
	operator := asOperator(w.broker).channel()
	operator.bound("lost", "amq.fanout", "")
	operator.exchange("orders", "topic", managed("Exchange/shop/orders", table{"alternate-exchange": "amq.fanout"}))
	operator.queue("audit", subscribing("audit", arguments))
	operator.bind("audit", "orders", "#")
	rights := fullRights("/")
	rights.Subscriber = "billing"
	w.putUser(control.User{Name: "billing", Password: new("billing"), Permissions: []control.Permission{rights}})
	return w
}

func (w *process) subscriber() *channel { return w.dialAs("billing", "billing", "/").channel() }

func TestWarrenNeverLetsASubscriberRefuseOrDivertTheOwner(t *testing.T) {
	w := startShared(t, table{"x-queue-type": "quorum"})
	w.putPolicy(w.policy("refuse", `{"pattern": "audit", "definition": {"overflow": "reject-publish", "dead-letter-exchange": "amq.fanout"}}`))
	w.putPolicy(w.policy("refuse", `{"pattern": "audit", "definition": {"overflow": "reject-publish"}, "operator": true}`))
	w.killAndRestart()
	owner := w.channel()
	owner.route("orders", "1", "2", "3")
	owner.route("", "audit")
	owner.holds("lost", "1", "2", "3")
	equal(t, "what was dropped", reported(owner.conn, control.ObjectID{Kind: control.KindQueue, VHost: "/", Name: "audit"}).Counts.Dropped, 1)
	w.subscriber().holds("audit", "2", "3")
	dial := w.grant("app", ".*", ".*", ".*")
	for _, refused := range []action{declareQueue("audit", nil), bindQueue("audit", "amq.topic", "#", nil), get("audit"), purge("audit")} {
		ch := dial(w.broker).channel()
		_ = refused(ch)
		ch.closedWith(405, "queue 'audit' in vhost '/' belongs to another tenant")
	}
}

func TestWarrenBoundsWhatASubscriberLeavesUnacknowledged(t *testing.T) {
	w := startShared(t, nil)
	ch := w.subscriber()
	deliveries := ch.consume("audit", "", nil)
	w.channel().route("orders", "1", "2", "3", "4", "5", "6")
	last := delivered(t, deliveries, "1", "2")
	ch.awaitReady("audit", 2)
	if _, found, err := ch.Get("audit", false); found || err != nil {
		t.Errorf("basic.get: %t, %v", found, err)
	}
	check(t, last.Ack(true))
	delivered(t, deliveries, "5", "6")
}

func TestWarrenLetsASubscriberReachNothingElse(t *testing.T) {
	w := startShared(t, table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "lost"})
	for _, refused := range []action{
		get("lost"), inspectQueue("lost"), purge("lost"), consume("lost", "", true, false), consume(control.ReplyQueue, "", true, false),
		declareQueue("new", nil), declareQueue("lost", nil), declareExchange("new", "direct", nil), deleteQueue("lost", false, false),
		bindQueue("audit", "amq.topic", "#", nil), publish("orders", text("no")), publish("", text("no")),
	} {
		ch := w.subscriber()
		_ = refused(ch)
		ch.closedWith(403, "…")
	}
	ch, owner := w.subscriber(), w.channel()
	ch.exchange("orders", "topic", nil)
	ch.queue("audit", nil)
	owner.route("orders", "1")
	owner.holds("lost", "1")
	ch.reject("audit")
	poll.Until(t, "the dead letter to be dropped", func() bool {
		counts := reported(owner.conn, control.ObjectID{Kind: control.KindQueue, VHost: "/", Name: "audit"}).Counts
		return counts.Ready+counts.Unacked+counts.Delayed == 0
	})

	operator := asOperator(w.broker).channel()
	operator.queue("failed", subscribing("failed", nil))
	operator.queue("audit", subscribing("audit", table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed"}))
	owner.route("orders", "2")
	ch.reject("audit")
	ch.holds("failed", "2")
	owner.holds("lost", "2")

	operator.exchange("hash", "x-consistent-hash", nil)
	for _, refused := range []action{
		declareQueue("lost", subscribing("lost", nil)),
		declareQueue("bad", subscribing("bad", table{"x-overflow": "reject-publish"})),
		declareQueue("bad", subscribing("bad", table{"x-dead-letter-exchange": "orders"})),
		declareQueue("bad", managed("Queue/billing/bad", table{control.Subscriber: "billing"})),
		bindQueue("audit", "hash", "1", nil),
	} {
		ch := operator.conn.channel()
		_ = refused(ch)
		ch.closedWith(406, "…")
	}
}

func TestWarrenChargesASubscriberAndNotTheOwner(t *testing.T) {
	w := startShared(t, nil)
	operator := asOperator(w.broker)
	limits := topology.Limits{Storage: limit(10), Connections: limit(1)}
	check(t, drop(call(operator, control.PutTenant, control.Tenant{Name: "billing", Limits: limits})))
	settings := &topology.VHostSettings{Limits: topology.Limits{Queues: limit(1), Connections: limit(0)}}
	check(t, drop(call(operator, control.PutVirtualHost, control.VirtualHost{Name: "/", Settings: settings})))
	w.subscriber()
	w.refusesLogin("billing", "/", "access to vhost '/' refused for user 'billing': connection limit of tenant 'billing' (1) is reached")
	ch := operator.channel()
	ch.queue("second", subscribing("second", table{"x-max-length-bytes": 8}))
	equal(t, "the tenant's use", reported(operator, control.ObjectID{Kind: control.KindTenant, Name: "billing"}).Quota.Used, topology.Usage{Storage: 10, Queues: 2, Connections: 1})
	_ = ch.declare("audit", subscribing("audit", table{"x-max-length-bytes": 3}))
	ch.closedWith(int(control.LimitReached), "cannot declare queue 'audit': its 3 bytes would pass the storage limit of tenant 'billing' (10 bytes)")
}

func TestWarrenReturnsWhatReachesOnlyASubscriber(t *testing.T) {
	w := startShared(t, nil)
	operator, owner := asOperator(w.broker).channel(), w.channel()
	returns := owner.NotifyReturn(make(chan amqp.Return, 1))
	operator.exchange("unique", "x-message-deduplication", table{"x-cache-size": 10})
	m := withHeaders("1", table{"x-deduplication-header": "id"})
	for _, exchange := range []string{"amq.direct", "unique"} {
		operator.bind("audit", exchange, "k")
		check(t, owner.Publish(exchange, "k", true, false, m))
		equal(t, "the returned message's exchange", receive(t, returns).Exchange, exchange)
		w.subscriber().holds("audit", "1")
	}
	// The publisher sends it again, and it is no duplicate.
	operator.bound("mine", "unique", "k")
	operator.publish("unique", "k", m)
	owner.holds("mine", "1")
}

func TestWarrenKeepsADeadLetterThatOnlyASubscriberWouldGet(t *testing.T) {
	w := startShared(t, nil)
	operator, owner := asOperator(w.broker).channel(), w.channel()
	operator.bind("audit", "amq.direct", "dead")
	deadLetters := table{"x-dead-letter-exchange": "amq.direct", "x-dead-letter-routing-key": "dead"}
	owner.queue("careless", deadLetters)
	owner.send("careless", "0")
	owner.reject("careless")
	w.subscriber().holds("audit", "0")

	operator.queue("work", managed("Queue/shop/work", deadLetters))
	owner.send("work", "1")
	owner.reject("work")
	poll.Until(t, "the dead letter to wait", func() bool {
		return reported(owner.conn, control.ObjectID{Kind: control.KindQueue, VHost: "/", Name: "work"}).Counts.Waiting == 1
	})
	owner.bound("failed", "amq.direct", "dead")
	owner.holds("failed", "1")
	w.subscriber().holds("audit", "1")
}

func TestWarrenBoundsASubscribersHeadersToo(t *testing.T) {
	w := startShared(t, nil)
	owner := w.channel()
	for range 40 {
		owner.publish("orders", "k", withHeaders("", table{"large": strings.Repeat("x", 100_000)}))
	}
	// Ten of them make a mebibyte.
	w.subscriber().awaitReady("audit", 10)
}

func TestWarrenKeepsTheOwnersPoliciesFromASubscriber(t *testing.T) {
	w := startShared(t, nil)
	w.channel().route("orders", "1", "2")
	w.putPolicy(w.policy("owners", `{"pattern": "audit", "definition": {"message-ttl": 0, "max-length": 0}}`))
	w.killAndRestart()
	w.subscriber().awaitReady("audit", 2)
	w.putPolicy(w.policy("platforms", `{"pattern": "audit", "definition": {"max-length": 1}, "operator": true}`))
	w.subscriber().holds("audit", "2")
}

func TestWarrenKeepsASubscribersReleasedQueueFromTheOwnersClients(t *testing.T) {
	w := startShared(t, nil)
	asOperator(w.broker).channel().queue("audit", managed("", nil))
	ch := w.grant("app", ".*", ".*", ".*")(w.broker).channel()
	_ = deleteQueue("audit", false, false)(ch)
	ch.closedWith(405, "queue 'audit' in vhost '/' belongs to another tenant")
}

func TestWarrenKeepsAnAutoDeleteExchangeThatASubscriberLeaves(t *testing.T) {
	w := startShared(t, nil)
	operator, owner := asOperator(w.broker).channel(), w.channel()
	check(t, owner.ExchangeDeclare("events", "fanout", false, true, false, false, nil))
	operator.bind("audit", "events", "")
	check(t, operator.QueueUnbind("audit", "", "events", nil))
	equal(t, "the exchange exists", owner.conn.hasExchange("events"), true)
}
