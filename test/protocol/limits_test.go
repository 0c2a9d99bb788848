package protocol

import (
	"errors"
	"fmt"
	"io"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/rawclient"
	"github.com/warren-mq/warren/topology"
)

func limit(n int64) *int64 { return &n }

// limited makes a user whose name is its password, and is not used by a test in another virtual host.
func (b *broker) limited(u control.User) string {
	u.Name = "app-" + b.vhost
	u.Password, u.Permissions = &u.Name, []control.Permission{fullRights(b.vhost)}
	b.putUser(u)
	return u.Name
}

// refusesLogin checks the reason too, which the stock client does not pass on.
func (b *broker) refusesLogin(user, vhost, want string) {
	b.t.Helper()
	c := b.connect()
	options := rawclient.Guest(vhost)
	options.Login.Response = "\x00" + user + "\x00" + user
	c.Handshake(options)
	b.hungUpWith(c, 530, want)
}

// awaitCounted opens and closes one thing too many until that is refused, on a broker that counts late.
func (b *broker) awaitCounted(open func() (io.Closer, error)) {
	poll.Until(b.t, "the broker has counted", func() bool {
		if !b.countsLate {
			return true
		}
		extra, err := open()
		return err != nil || extra.Close() != nil
	})
}

func TestAVirtualHostLimitsItsQueuesAndConnections(t *testing.T) {
	b := start(t)
	b.configureVHost(b.vhost, topology.VHostSettings{Limits: topology.Limits{Queues: limit(1)}})
	ch := b.channel()
	ch.queue("a", nil)
	ch.queue("a", nil)
	_ = ch.declare("b", nil)
	ch.closedWith(406, "cannot declare queue 'b': queue limit in vhost '/' (1) is reached")
	ch = ch.conn.channel()
	check(t, deleteQueue("a", false, false)(ch))
	ch.queue("b", nil)

	b.configureVHost(b.vhost, topology.VHostSettings{Limits: topology.Limits{Connections: limit(0)}})
	b.refusesLogin("guest", b.vhost, "access to vhost '/' refused for user 'guest': connection limit (0) is reached")
	ch.send("b", "an open connection stays")
}

func TestAUserHasLimitsOnConnectionsAndChannels(t *testing.T) {
	b := start(t)
	name := b.limited(control.User{Limits: topology.Limits{Connections: limit(1), Channels: limit(1)}})
	conn := b.dialAs(name, name, b.vhost)
	b.awaitCounted(func() (io.Closer, error) { return b.login(name, name, b.vhost) })
	b.refusesLogin(name, b.vhost, fmt.Sprintf("connection refused for user '%s': user connection limit (1) is reached", name))
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	conn.plainChannel()
	b.awaitCounted(func() (io.Closer, error) { return conn.Channel() })
	_, _ = conn.Channel()
	refusal := receive(t, closed)
	b.isRefusal(refusal.Code, refusal.Reason, 530, "number of channels opened for user '…")
	poll.UntilOK(t, "the connection and its channel to be given back", func() error {
		conn, err := b.login(name, name, b.vhost)
		if err != nil {
			return err
		}
		_, err = conn.Channel()
		return errors.Join(err, conn.Close())
	})
}

func TestTopicPermissionsNarrowKeys(t *testing.T) {
	b := start(t)
	name := b.limited(control.User{TopicPermissions: []control.TopicPermission{
		{VHost: b.vhost, Exchange: "amq.topic", Write: `^{username}\.`, Read: `^public\.`},
		{VHost: b.vhost, Exchange: "amq.direct"},
	}})
	dial := func() *channel { return b.dialAs(name, name, b.vhost).channel() }
	refusal := func(op, key string) string {
		return fmt.Sprintf("%s access to topic '%s' in exchange 'amq.topic' in vhost '/' refused for user '%s'", op, key, name)
	}
	ch := dial()
	ch.bound("q", "amq.topic", "public.#")
	ch.exchange("free", "topic", nil)
	ch.bind("q", "free", "#")
	ch.route("free", "any")
	ch.route("amq.direct", "not a topic")
	ch.route("amq.topic", name+".mine")
	ch.offer("amq.topic", "public.theirs", text("no"))
	ch.closedWith(403, refusal("write", "public.theirs"))

	ch = dial()
	ch.offer("amq.topic", name+".mine", withHeaders("no", table{"BCC": []any{"public.hidden"}}))
	ch.closedWith(403, refusal("write", "public.hidden"))
	for _, change := range []action{bindQueue("q", "amq.topic", "#", nil), unbindQueue("q", "amq.topic", "#")} {
		ch = dial()
		_ = change(ch)
		ch.closedWith(403, refusal("read", "#"))
	}
	dial().holds("q", "any")
}

func TestWarrenLimitsATenantOverAllItsVirtualHosts(t *testing.T) {
	w := startProcess(t)
	operator := asOperator(w.broker)
	putVHost := func(name string) error {
		return drop(call(operator, control.PutVirtualHost, control.VirtualHost{
			Name: name, ManagedBy: "VirtualHost/shop/" + name, Settings: &topology.VHostSettings{Tenant: "shop", Limits: topology.Limits{Queues: limit(100)}},
		}))
	}
	limits := topology.Limits{Queues: limit(2), Connections: limit(2), VirtualHosts: limit(2), Storage: limit(1 << 20)}
	check(t, drop(call(operator, control.PutTenant, control.Tenant{Name: "shop", Limits: limits})))
	check(t, errors.Join(putVHost("a"), putVHost("b")))
	if err := putVHost("c"); err == nil || reported(operator, control.ObjectID{Kind: control.KindVirtualHost, Name: "c"}).Name != "" {
		t.Errorf("a third virtual host: %v", err)
	}

	w.killAndRestart()
	a, b := w.dialAs("guest", "guest", "a").channel(), w.dialAs("guest", "guest", "b").channel()
	w.refusesLogin("guest", "a", "access to vhost 'a' refused for user 'guest': connection limit of tenant 'shop' (2) is reached")
	w.dialAs(control.OperatorUser, "secret", "a")
	a.queue("q", nil)
	b.queue("q", nil)
	_ = b.declare("more", nil)
	b.closedWith(406, "cannot declare queue 'more': queue limit of tenant 'shop' (2) is reached")
	if _, err := call(w.dial(), control.PutTenant, control.Tenant{Name: "shop"}); err == nil {
		t.Error("an administrator lifted a tenant's limits")
	}

	blocked := a.conn.NotifyBlocked(make(chan amqp.Blocking, 8))
	a.publish("", "q", text(string(make([]byte, 1<<20))))
	check(t, a.Publish("", "q", false, false, text("more")))
	equal(t, "the reason", receive(t, blocked).Reason, "at the storage limit of tenant 'shop' (1048576 bytes)")
	bystander := w.channel()
	bystander.queue("q", nil)
	bystander.send("q", "goes on")
	used := reported(bystander.conn, control.ObjectID{Kind: control.KindTenant, Name: "shop"}).Quota.Used
	if used.Queues != 2 || used.Connections != 2 || used.VirtualHosts != 2 || used.Storage < 1<<20 {
		t.Errorf("the tenant uses %+v", used)
	}
	check(t, drop(call(asOperator(w.broker), control.PutTenant, control.Tenant{Name: "shop"})))
	a.awaitReady("q", 2)
}
