package protocol

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/rawclient"
	"github.com/warren-mq/warren/topology"
)

// patience is generous because only a failing test waits it out.
const patience = 30 * time.Second

// start makes the test parallel and gives it an empty virtual host on the broker under test.
var start = startWarren

type broker struct {
	t              *testing.T
	address, vhost string
	accounts
	// countsLate is set for RabbitMQ, which learns of new connections and channels through events.
	countsLate bool
}

type accounts interface {
	putVHost(name string)
	putUser(control.User)
	configureVHost(name string, settings topology.VHostSettings)
	putPolicy(topology.Policy)
	deletePolicy(topology.Policy)
}

func fullRights(vhost string) control.Permission {
	return control.Permission{VHost: vhost, Configure: ".*", Write: ".*", Read: ".*"}
}

// in is the same broker for a subtest.
func (b *broker) in(t *testing.T) *broker {
	return &broker{t: t, address: b.address, vhost: b.vhost, accounts: b.accounts}
}

func (b *broker) login(user, password, vhost string) (*connection, error) {
	conn, err := amqp.DialConfig("amqp://"+b.address, amqp.Config{
		SASL:  []amqp.Authentication{&amqp.PlainAuth{Username: user, Password: password}},
		Vhost: vhost, Heartbeat: time.Minute,
	})
	if err != nil {
		return nil, err
	}
	b.t.Cleanup(func() { conn.Close() })
	return &connection{conn, b}, nil
}

func (b *broker) dialAs(user, password, vhost string) *connection {
	b.t.Helper()
	conn, err := b.login(user, password, vhost)
	check(b.t, err)
	return conn
}

func (b *broker) dial() *connection { return b.dialAs("guest", "guest", b.vhost) }

// channel is on a connection of its own.
func (b *broker) channel() *channel { return b.dial().channel() }

func (b *broker) raw() *rawclient.Conn {
	return rawclient.Dial(b.t, b.address, rawclient.Guest(b.vhost))
}

type connection struct {
	*amqp.Connection
	b *broker
}

// channel is in confirm mode, so that what it has sent is known to be queued.
func (c *connection) channel() *channel {
	ch := c.plainChannel()
	check(ch.t, ch.Confirm(false))
	return ch
}

func (c *connection) plainChannel() *channel {
	c.b.t.Helper()
	ch, err := c.Channel()
	check(c.b.t, err)
	return &channel{ch, c.b.t, c, ch.NotifyClose(make(chan *amqp.Error, 1))}
}

// channel adds short forms of the usual calls, which end the test if they fail.
type channel struct {
	*amqp.Channel
	t      *testing.T
	conn   *connection
	closed chan *amqp.Error
}

type table = amqp.Table

// declare declares a durable queue.
func (ch *channel) declare(name string, args table) error {
	_, err := ch.QueueDeclare(name, true, false, false, false, args)
	return err
}

func (ch *channel) queue(name string, args table) {
	ch.t.Helper()
	check(ch.t, ch.declare(name, args))
}

// private declares an exclusive, server-named queue.
func (ch *channel) private() string {
	ch.t.Helper()
	q, err := ch.QueueDeclare("", false, true, true, false, nil)
	check(ch.t, err)
	return q.Name
}

func (ch *channel) exchange(name, kind string, args table) {
	ch.t.Helper()
	check(ch.t, ch.ExchangeDeclare(name, kind, true, false, false, false, args))
}

func (ch *channel) bind(queue, exchange string, keys ...string) {
	ch.t.Helper()
	for _, key := range keys {
		check(ch.t, ch.QueueBind(queue, key, exchange, false, nil))
	}
}

// bound declares a queue and binds it.
func (ch *channel) bound(queue, exchange string, keys ...string) {
	ch.t.Helper()
	ch.queue(queue, nil)
	ch.bind(queue, exchange, keys...)
}

// offer reports whether the broker took the message. Without confirms it does not wait.
func (ch *channel) offer(exchange, key string, m amqp.Publishing) bool {
	ch.t.Helper()
	confirmation, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
	check(ch.t, err)
	if confirmation == nil {
		return true
	}
	receive(ch.t, confirmation.Done())
	return confirmation.Acked()
}

func (ch *channel) publish(exchange, key string, m amqp.Publishing) {
	ch.t.Helper()
	if !ch.offer(exchange, key, m) {
		ch.t.Fatalf("%.40q was not confirmed (channel closed: %v)", m.Body, ch.IsClosed())
	}
}

func text(body string) amqp.Publishing {
	return amqp.Publishing{Body: []byte(body), DeliveryMode: amqp.Persistent}
}

func withHeaders(body string, headers table) amqp.Publishing {
	m := text(body)
	m.Headers = headers
	return m
}

// send publishes persistent messages straight to a queue.
func (ch *channel) send(queue string, bodies ...string) {
	ch.t.Helper()
	for _, body := range bodies {
		ch.publish("", queue, text(body))
	}
}

// route publishes a message under each key, with the key as its body.
func (ch *channel) route(exchange string, keys ...string) {
	ch.t.Helper()
	for _, key := range keys {
		ch.publish(exchange, key, text(key))
	}
}

func (ch *channel) inspect(queue string) amqp.Queue {
	ch.t.Helper()
	q, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil)
	check(ch.t, err)
	return q
}

func (ch *channel) awaitReady(queue string, count int) {
	ch.t.Helper()
	poll.Within(ch.t, patience, func() error {
		if got := ch.inspect(queue).Messages; got != count {
			return fmt.Errorf("%s has %d messages ready, want %d", queue, got, count)
		}
		return nil
	})
}

// get waits for a message and leaves it unacknowledged.
func (ch *channel) get(queue string) (d amqp.Delivery) {
	ch.t.Helper()
	poll.Within(ch.t, patience, func() (err error) {
		var ok bool
		d, ok, err = ch.Get(queue, false)
		if check(ch.t, err); !ok {
			return fmt.Errorf("%s is empty", queue)
		}
		return nil
	})
	return d
}

// holds takes everything from a queue, and checks that it is just these bodies in this order.
func (ch *channel) holds(queue string, bodies ...string) {
	ch.t.Helper()
	ch.awaitReady(queue, len(bodies))
	var got []string
	for {
		d, ok, err := ch.Get(queue, true)
		if check(ch.t, err); !ok {
			break
		}
		got = append(got, string(d.Body))
	}
	equal(ch.t, "the content of "+queue, got, bodies)
}

// consume starts a consumer that acknowledges by hand.
func (ch *channel) consume(queue, tag string, args table) <-chan amqp.Delivery {
	ch.t.Helper()
	deliveries, err := ch.Consume(queue, tag, false, false, false, false, args)
	check(ch.t, err)
	return deliveries
}

func (ch *channel) consumeAutoAck(queue string) <-chan amqp.Delivery {
	ch.t.Helper()
	deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
	check(ch.t, err)
	return deliveries
}

func (ch *channel) prefetch(count int) {
	ch.t.Helper()
	check(ch.t, ch.Qos(count, 0, false))
}

// closedWith waits for the broker to close the channel or its connection. In want,
// as in all expected texts, vhost '/' stands for the test's own and … for any ending.
func (ch *channel) closedWith(code int, want string) {
	ch.t.Helper()
	got := receive(ch.t, ch.closed)
	if got == nil {
		ch.t.Fatalf("the channel closed without an error, want %d %s", code, want)
	}
	ch.conn.b.isRefusal(got.Code, got.Reason, code, want)
	if code >= 403 && code <= 406 {
		ch.conn.plainChannel() // fails if the connection went too
	}
}

func (b *broker) isRefusal(gotCode int, gotText string, code int, want string) {
	b.t.Helper()
	want, open := strings.CutSuffix(strings.ReplaceAll(want, "vhost '/'", "vhost '"+b.vhost+"'"), "…")
	_, detail, _ := strings.Cut(gotText, " - ")
	if gotCode != code || detail != want && (!open || !strings.HasPrefix(detail, want)) {
		b.t.Errorf("refused with %d %s\nwant %d … - %s", gotCode, gotText, code, want)
	}
}

// exists asks on a channel of its own, which a missing object closes.
func (c *connection) exists(ask func(*channel) error) bool {
	c.b.t.Helper()
	ch := c.plainChannel()
	defer ch.Close()
	err := ask(ch)
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound {
		return false
	}
	return true
}

func (c *connection) hasQueue(name string) bool {
	return c.exists(func(ch *channel) error { return drop(ch.QueueDeclarePassive(name, false, false, false, false, nil)) })
}

func (c *connection) hasExchange(name string) bool {
	return c.exists(func(ch *channel) error { return ch.ExchangeDeclarePassive(name, "", false, false, false, false, nil) })
}

func drop[T any](_ T, err error) error { return err }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func awaitGone(t *testing.T, name string, exists func(string) bool) {
	t.Helper()
	poll.Within(t, patience, func() error {
		if exists(name) {
			return fmt.Errorf("%s is still there", name)
		}
		return nil
	})
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("no %T came", value)
	}
	return value
}

// delivered checks that these bodies come next, and returns the last delivery.
func delivered(t *testing.T, from <-chan amqp.Delivery, bodies ...string) (last amqp.Delivery) {
	t.Helper()
	for _, body := range bodies {
		last = receive(t, from)
		equal(t, "the next delivery", string(last.Body), body)
	}
	return last
}

// numbers is "0", "1" and so on.
func numbers(count int) []string {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = strconv.Itoa(i)
	}
	return bodies
}
