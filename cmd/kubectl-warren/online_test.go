package main

import (
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/apply"
	"github.com/warren-mq/warren/plugin/graph"
	"github.com/warren-mq/warren/test/testbroker"
)

// openShop starts a broker for the plugin to use, and applies the shop to it.
func openShop(t *testing.T) *testbroker.Broker {
	broker := testbroker.Start(t)
	t.Setenv(uriVariable, broker.URL())
	plugin(t, "", "apply", "-f", shop).want(0, "Queue/billing applied")
	return broker
}

func peek(t *testing.T, queue string, flags ...string) control.Peeked {
	t.Helper()
	return decode[control.Peeked](plugin(t, "", append([]string{"peek", queue, "-o", "json"}, flags...)...).want(0))
}

func TestFilesAndTheBrokerAgree(t *testing.T) {
	broker := openShop(t)
	for _, args := range [][]string{{"orders", "order.cn.created"}, {"orders", "refund"}, {"amq.headers", "-H", "year:=2027"}} {
		live := plugin(t, "", append([]string{"route"}, args...)...).want(0)
		if offline := plugin(t, "", append([]string{"route", "-f", shop}, args...)...); live.out != offline.out {
			t.Errorf("the broker says\n%s\nand the files\n%s", live.out, offline.out)
		}
	}
	plugin(t, "", "graph").want(0, "order.cn.# ─▶ 订单 中国 (classic queue, 0 ready")
	plugin(t, "", "lint").want(0)
	plugin(t, "", "lint", "-A").want(2, "needs a Broker in Kubernetes")
	_, err := broker.Channel(t).QueueDeclare("stray", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "gone"})
	check(t, err)
	plugin(t, "", "lint").want(1, `queue "stray" in virtual host "/": there is no exchange "gone"`)
	plugin(t, "", "__complete", "peek", "p").want(0, "parked\n")
	plugin(t, "", "__complete", "publish", "o").want(0, "orders\n")

	conn, err := amqp.Dial("amqp://shop:sesame@" + broker.AMQP)
	check(t, err)
	check(t, conn.Close())
}

func TestApplyEditsInPlace(t *testing.T) {
	broker := openShop(t)
	plugin(t, "", "publish", "orders", "order.eu.created", "kept").want(0)
	edited := strings.NewReplacer("7d", "1h", "order.*.created", "invoice.#").Replace(read(t, shop))
	for range 2 {
		plugin(t, edited, "apply", "-f", "-").want(0)
	}

	plugin(t, "", "peek", "billing").want(0, "| kept")
	plugin(t, "", "route", "orders", "invoice.7").want(0, "1 queue: billing")
	plugin(t, "", "route", "orders", "order.eu.created").want(0, "1 queue: parked")
	topology := decode[[]graph.Subject](plugin(t, "", "graph", "-o", "json").want(0))[0]
	if ttl, _ := topology.Queues[0].Arguments.Get("x-message-ttl"); ttl.String() != "3600000" || len(topology.Bindings) != 4 {
		t.Errorf("the TTL is %s, and the bindings are %+v", ttl, topology.Bindings)
	}
	// As under the operator, an application may go on declaring it in its own way.
	_, err := broker.Channel(t).QueueDeclare("billing", true, false, false, false, nil)
	check(t, err)
}

func TestApplySaysWhatTheBrokerRefused(t *testing.T) {
	broker := openShop(t)
	manifests := resource("Exchange", "orders", "type: direct") + resource("Queue", "lost", "vhost: nowhere") +
		resource("Binding", "loose", "source: amq.topic, destination: gone") + resource("Queue", "fine", "")
	plugin(t, manifests, "apply", "-f", "-").want(1, "<stdin>:2: Exchange/orders", "Queue/lost: spec:", "no queue 'gone'", "Queue/fine applied")
	plugin(t, resource("User", "u", "passwordSecretRef: {name: absent}"), "apply", "-f", "-").want(2, "spec.passwordSecretRef", "absent")

	asShop := "amqp://shop:sesame@" + broker.AMQP
	plugin(t, resource("Queue", "billing", ""), "apply", "-f", "-", "--uri", asShop).want(1, "ACCESS_REFUSED")
	for _, uri := range []string{"amqp://shop:wrong-secret@" + broker.AMQP, "amqp://shop:wrong-secret%zz@" + broker.AMQP} {
		if failed := plugin(t, "", "apply", "-f", shop, "--uri", uri).want(2); strings.Contains(failed.err, "wrong-secret") {
			t.Errorf("the password is in %q", failed.err)
		}
	}
}

func TestApplyGeneratesAPasswordOnce(t *testing.T) {
	broker := openShop(t)
	user := resource("VirtualHost", "ems", "name: /ems") + resource("User", "app", "permissions: [{vhost: /ems}]")
	password := decode[[]apply.Outcome](plugin(t, user, "apply", "-f", "-", "-o", "json").want(0))[1].Password
	if again := plugin(t, user, "apply", "-f", "-").want(0); strings.Contains(again.out, "password") {
		t.Errorf("applied again: %s", again.out)
	}
	conn, err := amqp.Dial("amqp://app:" + password + "@" + broker.AMQP + "/%2Fems")
	check(t, err)
	check(t, conn.Close())
}

func TestImportedManifestsApply(t *testing.T) {
	openShop(t)
	imported := plugin(t, "", "import", "testdata/definitions.json").want(0)
	plugin(t, imported.out, "apply", "-f", "-").want(0)
	plugin(t, "", "route", "--vhost", "/ems", "later", "order.7").want(0, "订单")
}

func TestPublishPeekAndPurge(t *testing.T) {
	openShop(t)
	plugin(t, "", "publish", "", "parked", "line\n\x1b[2J订单", "-H", "tries:=3", "--content-type", "text/plain").want(0, "Published")
	plugin(t, "\x00\xff"+strings.Repeat("x", 2000), "publish", "", "parked").want(0)
	plugin(t, "", "publish", "amq.topic", "nowhere", "body").want(1, "no queue")
	plugin(t, "", "publish", "absent", "key", "body").want(2, "absent")

	plugin(t, "", "peek", "parked").want(0, "| line\n  | \\x1b[2J订单\n", "header tries: 3", "text/plain", "00 ff 78", "978 B more", "2 of 2")
	if second := peek(t, "parked", "--offset", "1").Messages; len(second) != 1 || len(second[0].Body) != 2002 || second[0].Redelivered {
		t.Errorf("the second message is %+v", second)
	}
	plugin(t, "", "status").want(0, "2 ready", "parked")

	plugin(t, "", "purge", "parked").want(1, "Delete 2 messages", "Nothing was deleted")
	plugin(t, "no\n", "purge", "parked").want(1)
	plugin(t, "y\r\n", "purge", "parked").want(0, "Deleted 2 messages")
	plugin(t, "", "purge", "parked", "--yes").want(0, "Deleted 0 messages")
	plugin(t, "", "purge", "absent", "--yes").want(2, "absent")
}

func TestMoveReturnsDeadLettersInOrder(t *testing.T) {
	const count = control.PeekDepth + 100
	ch := openShop(t).Channel(t)
	_, err := ch.QueueDeclare("work", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "failed"})
	check(t, err)
	for i := range count {
		check(t, ch.Publish("", "work", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(strconv.Itoa(i))}))
	}
	failing, err := ch.Consume("work", "failing", false, false, false, false, nil)
	check(t, err)
	var last amqp.Delivery
	for range count {
		last = <-failing
	}
	check(t, ch.Cancel("failing", false))
	check(t, last.Nack(true, false))
	for deadline := time.Now().Add(time.Minute); peek(t, "parked", "--count", "1").Ready < count; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the dead letters do not arrive")
		}
	}

	plugin(t, "", "move", "parked", "--count", "5", "--to", "billing").want(0, "Moved 5 messages; 10095 left")
	plugin(t, "", "move", "parked").want(0, "100%  10095/10095", "Moved 10095 messages; 0 left")
	back := peek(t, "work", "--count", "20000").Messages
	for i := range control.PeekDepth {
		if len(back) != control.PeekDepth || string(back[i].Body) != strconv.Itoa(i+5) {
			t.Fatalf("of %d messages, number %d is out of place", len(back), i)
		}
	}

	plugin(t, "", "publish", "", "parked", "never died").want(0)
	plugin(t, "", "move", "parked").want(2, "after moving 0 messages")
}

func TestATenantNeedNotNameItsVirtualHost(t *testing.T) {
	broker := openShop(t)
	tenant := resource("VirtualHost", "own", "") + resource("Queue", "mine", "vhost: own") +
		resource("User", "app", "tags: [management], permissions: [{vhost: own, read: '.*'}]")
	password := decode[[]apply.Outcome](plugin(t, tenant, "apply", "-f", "-", "-o", "json").want(0))[2].Password
	t.Setenv(uriVariable, "amqp://app:"+password+"@"+broker.AMQP+"/own")
	plugin(t, "", "status").want(0, "mine")
	plugin(t, "", "graph").want(0, "mine")
	plugin(t, "", "lint").want(0, "No problems")
	plugin(t, "", "peek", "mine").want(0)
}

func TestPurgeAsksAboutDelayedMessagesToo(t *testing.T) {
	ch := openShop(t).Channel(t)
	plugin(t, resource("Queue", "later", "retry: {minDelay: 1h}"), "apply", "-f", "-").want(0)
	for range 2 {
		plugin(t, "", "publish", "", "later", "body").want(0)
	}
	failed, _, err := ch.Get("later", false)
	check(t, err)
	check(t, failed.Reject(true))
	check(t, ch.Close())
	plugin(t, "", "status").want(0, "1 ready, 0 unacked, 1 delayed")
	plugin(t, "y\n", "purge", "later").want(0, "Delete 2 messages", "Deleted 2 messages")
}

func TestPeekSaysWhenItCanReachNoFurther(t *testing.T) {
	openShop(t)
	for range 3 {
		plugin(t, strings.Repeat("x", 5<<20), "publish", "", "parked").want(0)
	}
	plugin(t, "", "peek", "parked").want(0, "2 of 3", "first 8 MiB")
}

func TestApplyMovesBetweenVirtualHosts(t *testing.T) {
	openShop(t)
	manifests := resource("VirtualHost", "a", "") + resource("VirtualHost", "b", "")
	for i, vhost := range []string{"a", "b", "absent", "a", "b"} {
		manifests += resource("Queue", "q"+strconv.Itoa(i), "vhost: "+vhost)
	}
	plugin(t, manifests, "apply", "-f", "-").want(1, "Queue/q2: spec:")
	plugin(t, "", "graph", "--vhost", "a").want(0, "q0", "q3")
	plugin(t, "", "graph", "--vhost", "b").want(0, "q1", "q4")
}

func TestAWrongAddressIsExplained(t *testing.T) {
	web, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer web.Close()
	go func() {
		if conn, err := web.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.CopyN(io.Discard, conn, 8) // the protocol header
			_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
		}
	}()
	address := web.Addr().String()
	plugin(t, "", "status", "--uri", "amqp://"+address).want(2, "check the port")
	plugin(t, "", "status", "--uri", address).want(2, "amqp://USER")
}
