package backup_test

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

// The shop is a virtual host with one of each thing that a backup keeps.

// longDelay is the longest that there is: ten years, in milliseconds. The delays and ids of a fixture lapse then.
const longDelay = 315_360_000_000

func richMessage(n int) amqp.Publishing {
	m := numbered(n, 20)
	m.Headers = amqp.Table{"n": int32(n), "nested": amqp.Table{"list": []any{"一", 2.5, true}}, "bytes": []byte{0, 255}}
	m.ContentType, m.ContentEncoding, m.Type, m.AppId, m.UserId = "text/plain", "identity", "order", "shop", "guest"
	m.MessageId, m.CorrelationId, m.ReplyTo = fmt.Sprint("id-", n), "request", "replies"
	m.Priority, m.Timestamp, m.Expiration = uint8(n%4), time.Unix(1_800_000_000, 0), "86400000"
	return m
}

func shopChannel(tb testing.TB, e testbroker.Endpoints) *amqp.Channel {
	tb.Helper()
	conn, err := amqp.Dial("amqp://clerk:sesame@" + e.AMQP + "/shop")
	must(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	must(tb, err)
	must(tb, channel.Confirm(false))
	return channel
}

func confirmed(tb testing.TB, channel *amqp.Channel, exchange, key string, m amqp.Publishing) {
	tb.Helper()
	confirm, err := channel.PublishWithDeferredConfirm(exchange, key, false, false, m)
	must(tb, err)
	if !confirm.Wait() {
		tb.Fatal("a message was not confirmed")
	}
}

func identified(n int) amqp.Publishing {
	m := numbered(n, 10)
	m.MessageId = fmt.Sprint("payment-", n)
	return m
}

func fillShop(tb testing.TB, e testbroker.Endpoints) {
	admin := asGuest(e)
	api[any](tb, admin, http.MethodPut, "vhosts/shop", `{"description":"the shop"}`)
	api[any](tb, admin, http.MethodPut, "users/clerk", `{"password":"sesame","tags":"management"}`)
	api[any](tb, admin, http.MethodPut, "permissions/shop/clerk", `{"configure":".*","write":".*","read":".*"}`)
	api[any](tb, admin, http.MethodPut, "policies/shop/long", `{"pattern":"^orders$","definition":{"max-length":1000}}`)
	channel := shopChannel(tb, e)
	for name, arguments := range map[string]amqp.Table{
		"orders":   nil,
		"payments": {"x-queue-type": "quorum", "x-deduplication-window": int64(longDelay)},
		"failing":  {"x-queue-type": "quorum"},
		"retries":  {"x-queue-type": "quorum", "x-delayed-retry-type": "all", "x-delayed-retry-min": int64(longDelay), "x-delayed-retry-max": int64(longDelay)},
		"events":   {"x-queue-type": "stream"},
	} {
		_, err := channel.QueueDeclare(name, true, false, false, false, arguments)
		must(tb, err)
	}
	must(tb, errors.Join(
		channel.ExchangeDeclare("sales", amqp.ExchangeFanout, true, false, false, false, nil),
		channel.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}),
		channel.ExchangeBind("sales", "", "later", false, nil),
		channel.QueueBind("orders", "", "sales", false, nil),
		channel.QueueBind("events", "", "sales", false, nil),
	))
	for n := range 5 {
		confirmed(tb, channel, "sales", "", numbered(n, 10))
		confirmed(tb, channel, "", "payments", identified(n))
		confirmed(tb, channel, "", "failing", numbered(n, 10))
	}
	delayed := numbered(99, 10)
	delayed.Headers = amqp.Table{"x-delay": int64(longDelay)}
	confirmed(tb, channel, "later", "", delayed)
	confirmed(tb, channel, "", "retries", numbered(0, 10))
	for queue, requeue := range map[string]bool{"payments": false, "failing": true, "retries": true} {
		m, _, err := channel.Get(queue, false)
		must(tb, errors.Join(err, m.Reject(requeue)))
	}
	must(tb, channel.Close()) // That waits until the rejections are committed.
}

func checkShop(tb testing.TB, e testbroker.Endpoints) {
	tb.Helper()
	admin, channel := asGuest(e), shopChannel(tb, e)
	api[any](tb, admin, http.MethodGet, "policies/shop/long", "")
	if vhost := api[struct{ Description string }](tb, admin, http.MethodGet, "vhosts/shop", ""); vhost.Description != "the shop" {
		tb.Errorf("the virtual host is %+v", vhost)
	}
	confirmed(tb, channel, "later", "", numbered(5, 10))
	expectExactly(tb, channel, "orders", 0, 6)

	// The id of the payment that has gone is still known.
	confirmed(tb, channel, "", "payments", identified(0))
	confirmed(tb, channel, "", "payments", identified(5))
	expectExactly(tb, channel, "payments", 1, 6)

	poll.Until(tb, "the failed message is ready", func() bool { return count(tb, channel, "failing") == 5 })
	if failing := drain(tb, channel, "failing"); failing[0].Body[3] != 0 || !failing[0].Redelivered || fmt.Sprint(failing[0].Headers["x-delivery-count"]) != "1" {
		tb.Errorf("the message that failed is %+v", failing[0])
	}

	delayed := map[string]int64{}
	for _, object := range api[control.Report](tb, admin, http.MethodPost, "calls/"+control.GetReport.Name, "{}").Objects {
		if object.VHost == "shop" && object.Counts != nil && object.Counts.Delayed > 0 {
			delayed[object.Name] = object.Counts.Delayed
		}
	}
	if fmt.Sprint(delayed) != "map[later:1 retries:1]" {
		tb.Errorf("the delayed messages are %v", delayed)
	}

	must(tb, channel.Qos(10, 0, false))
	events, err := channel.Consume("events", "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
	must(tb, err)
	for n := range 6 {
		if m := <-events; m.Headers["x-stream-offset"] != int64(n) || m.Body[3] != byte(n) {
			tb.Errorf("the event at %d is %+v", n, m)
		}
	}
}

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of the current format, unless there is one")

// The fixture is two backups, of which the later builds on the earlier. Never rewrite one that has been released.
func TestABackupOfFormat1IsRestored(t *testing.T) {
	t.Parallel()
	if current := backup.Folder(fmt.Sprint("testdata/format-", backup.Format)); *writeFixture {
		must(t, os.Mkdir(string(current), 0o750))
		b := testbroker.Start(t)
		publish(t, b.Channel(t), "first", 0, 3, 10)
		take(t, asGuest(b.Endpoints), current, backup.Options{})
		fillShop(t, b.Endpoints)
		take(t, asGuest(b.Endpoints), current, backup.Options{})
	}
	const fixture = backup.Folder("testdata/format-1")
	whole := startRestored(t, fixture, backup.Latest)
	expectExactly(t, whole.Channel(t), "first", 0, 3)
	checkShop(t, whole.Endpoints)

	other := testbroker.Start(t)
	api[any](t, asGuest(other.Endpoints), http.MethodPut, "users/clerk", `{"password":"sesame","tags":""}`)
	_, err := restorePart(t, fixture, asGuest(other.Endpoints), control.Selection{VHost: "shop"})
	must(t, err)
	checkShop(t, other.Endpoints)
}
