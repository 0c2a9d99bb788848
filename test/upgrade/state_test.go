package upgrade

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/testcluster"
)

var hour = time.Hour.Milliseconds()

// state is one kind of thing that a broker stores. Its objects' names begin with the name that it is given.
type state struct {
	kind string
	// firstReleaseOnly marks what later releases store in another way, or refuse.
	firstReleaseOnly bool
	create           func(t *testing.T, c *testcluster.Client, name string)
	// check leaves the state as it found it.
	check func(c *testcluster.Client, name string) error
}

var states = []state{
	routing("direct", nil, "key", nil, "key", nil),
	routing("fanout", nil, "", nil, "any", nil),
	routing("topic", nil, "eu.*.#", nil, "eu.paris.new", nil),
	routing("headers", nil, "", amqp.Table{"x-match": "all", "size": int32(3), "at": time.Unix(1e9, 0)}, "", amqp.Table{"size": int64(3), "at": time.Unix(1e9, 0)}),
	routing("x-consistent-hash", amqp.Table{"hash-header": "customer"}, "2", nil, "", amqp.Table{"customer": "ada"}),
	routing("x-delayed-message", amqp.Table{"x-delayed-type": "direct"}, "key", nil, "key", nil),
	routing("x-message-deduplication", amqp.Table{"x-cache-size": 10}, "", nil, "", nil),
	{
		kind: "alternate-and-chained-exchanges",
		create: func(t *testing.T, c *testcluster.Client, name string) {
			must(t, c.ExchangeDeclare(name, "direct", true, false, false, false, amqp.Table{"alternate-exchange": name + "-alternate"}))
			must(t, c.ExchangeDeclare(name+"-alternate", "fanout", true, false, false, false, nil))
			bindNew(t, c, name+"-inner", "fanout", nil)
			must(t, c.ExchangeBind(name+"-inner", "", name+"-alternate", false, nil))
		},
		check: func(c *testcluster.Client, name string) error {
			return expectRouted(c, name, "nowhere", nil, name+"-inner", 1)
		},
	},
	{
		kind: "users-and-virtual-hosts",
		create: func(t *testing.T, c *testcluster.Client, name string) {
			c.Node.Request(t, "PUT", "/api/vhosts/"+name, "")
			c.Node.Request(t, "PUT", "/api/users/"+name, `{"password": "pässword", "tags": "monitoring"}`)
			c.Node.Request(t, "PUT", "/api/permissions/"+name+"/"+name, `{"configure": "^own$", "write": ".*", "read": ".*"}`)
			user, err := c.Node.DialAs(name, "pässword", name)
			must(t, err)
			defer user.Drop()
			user.Declare(t, "own", nil)
			must(t, user.Confirmed("own", amqp.Publishing{}))
		},
		check: func(c *testcluster.Client, name string) error {
			user, err := c.Node.DialAs(name, "pässword", name)
			if err != nil {
				return err
			}
			defer user.Drop()
			if err := expectReady(user, "own", 1); err != nil {
				return err
			}
			_, err = user.QueueDeclare("another", true, false, false, false, nil)
			return expectCode(err, amqp.AccessRefused)
		},
	},
	{
		kind: "priorities",
		create: func(t *testing.T, c *testcluster.Client, name string) {
			c.Declare(t, name, amqp.Table{"x-max-priority": 9})
			for _, priority := range []uint8{1, 9, 5} {
				must(t, c.Confirmed(name, amqp.Publishing{Priority: priority, Body: []byte{priority}}))
			}
		},
		check: func(c *testcluster.Client, name string) error {
			var order []byte
			for range 3 {
				delivery, _, err := c.Get(name, false)
				if err != nil {
					return err
				}
				order = append(order, delivery.Body...)
			}
			if !slices.Equal(order, []byte{9, 5, 1}) {
				return fmt.Errorf("the order is %v", order)
			}
			return c.Nack(0, true, true)
		},
	},
	{
		kind: "delays",
		create: func(t *testing.T, c *testcluster.Client, name string) {
			must(t, c.ExchangeDeclare(name, "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
			must(t, c.ConfirmedTo(name, "", amqp.Publishing{Headers: amqp.Table{"x-delay": hour}}))
		},
		check: func(c *testcluster.Client, name string) error { return expectDelayed(c, name, 1) },
	},
	{
		kind: "retries",
		create: func(t *testing.T, c *testcluster.Client, name string) {
			c.Declare(t, name, amqp.Table{"x-queue-type": "quorum", "x-delayed-retry-type": "all", "x-delayed-retry-min": hour, "x-delivery-limit": 3})
			must(t, c.Confirmed(name, amqp.Publishing{}))
			delivery, err := c.TakeMessage(t, name)
			must(t, errors.Join(err, delivery.Reject(true)))
		},
		check: func(c *testcluster.Client, name string) error { return expectDelayed(c, name, 1) },
	},
	{
		kind: "ids-in-a-window",
		create: func(t *testing.T, c *testcluster.Client, name string) {
			c.Declare(t, name, amqp.Table{"x-deduplication-window": hour})
			must(t, c.Confirmed(name, amqp.Publishing{MessageId: "seen"}))
			_, err := c.QueuePurge(name, false)
			must(t, err)
		},
		check: func(c *testcluster.Client, name string) error {
			return errors.Join(c.Confirmed(name, amqp.Publishing{MessageId: "seen"}), expectReady(c, name, 0))
		},
	},
	{
		kind: "ids-of-waiting-messages",
		create: func(t *testing.T, c *testcluster.Client, name string) {
			c.Declare(t, name, amqp.Table{"x-message-deduplication": true})
			must(t, c.Confirmed(name, amqp.Publishing{Headers: seenID}))
		},
		check: func(c *testcluster.Client, name string) error {
			return expectRefused(c, name, amqp.Publishing{Headers: seenID}, 1)
		},
	},
	{
		kind: "ids-in-an-exchange",
		create: func(t *testing.T, c *testcluster.Client, name string) {
			bindNew(t, c, name, "x-message-deduplication", amqp.Table{"x-cache-size": 10})
			must(t, expectRouted(c, name, "", seenID, name, 1))
		},
		check: func(c *testcluster.Client, name string) error { return expectRouted(c, name, "", seenID, name, 0) },
	},
	{
		kind: "managed-marks",
		create: func(t *testing.T, c *testcluster.Client, name string) {
			c.Declare(t, name, amqp.Table{control.ManagedBy: "Queue/shop/orders"})
		},
		check: func(c *testcluster.Client, name string) error {
			object, err := report(c, name)
			if err == nil && object.ManagedBy != "Queue/shop/orders" {
				return fmt.Errorf("it is managed by %q", object.ManagedBy)
			}
			return err
		},
	},
	{
		kind: "imported-policies", firstReleaseOnly: true,
		create: func(t *testing.T, c *testcluster.Client, name string) {
			c.Node.Request(t, "POST", "/api/definitions", fmt.Sprintf(`{
				"queues": [{"vhost": "/", "name": %q, "durable": true}],
				"policies": [{"vhost": "/", "name": "short", "pattern": "^%[2]s$", "definition": {"max-length": 1, "overflow": "reject-publish"}}]
			}`, name, name))
			must(t, c.Confirmed(name, amqp.Publishing{}))
		},
		check: func(c *testcluster.Client, name string) error { return expectRefused(c, name, amqp.Publishing{}, 1) },
	},
	{
		kind: "unread-queue-arguments", firstReleaseOnly: true,
		create: func(t *testing.T, c *testcluster.Client, name string) {
			c.Declare(t, name, unreadArguments)
			must(t, c.Confirmed(name, amqp.Publishing{}))
		},
		check: func(c *testcluster.Client, name string) error {
			// The application goes on declaring its queue as it always has.
			_, err := c.QueueDeclare(name, true, false, false, false, unreadArguments)
			return errors.Join(err, expectReady(c, name, 1))
		},
	},
	{
		kind: "unread-exchange-arguments", firstReleaseOnly: true,
		create: func(t *testing.T, c *testcluster.Client, name string) {
			bindNew(t, c, name, "x-delayed-message", amqp.Table{"x-delayed-type": "fanout", "x-max-length": 0, "x-max-length-bytes": "junk"})
		},
		check: func(c *testcluster.Client, name string) error {
			return c.ConfirmedTo(name, "", amqp.Publishing{Headers: amqp.Table{"x-delay": hour}}) // The limit meant nothing, and still does.
		},
	},
}

var (
	seenID = amqp.Table{"x-deduplication-header": "seen"}
	// The first release stored these without reading them.
	unreadArguments = amqp.Table{"x-max-age": "junk", "x-delayed-retry-multiplier": "junk", "x-delayed-retry-jitter": -7, "x-stream-max-segment-size-bytes": true}
)

// routing is an exchange of some type with one binding, and a message that matches it.
func routing(kind string, arguments amqp.Table, bindingKey string, bindingArguments amqp.Table, key string, headers amqp.Table) state {
	return state{
		kind: kind,
		create: func(t *testing.T, c *testcluster.Client, name string) {
			must(t, c.ExchangeDeclare(name, kind, true, false, false, false, arguments))
			c.Declare(t, name, nil)
			must(t, c.QueueBind(name, bindingKey, name, false, bindingArguments))
		},
		check: func(c *testcluster.Client, name string) error { return expectRouted(c, name, key, headers, name, 1) },
	}
}

// bindNew declares an exchange and a queue of one name, and binds them.
func bindNew(t *testing.T, c *testcluster.Client, name, kind string, arguments amqp.Table) {
	routing(kind, arguments, "", nil, "", nil).create(t, c, name)
}

func expectRouted(c *testcluster.Client, exchange, key string, headers amqp.Table, queue string, want int) error {
	_, err := c.QueuePurge(queue, false)
	return errors.Join(err, c.ConfirmedTo(exchange, key, amqp.Publishing{Headers: headers}), expectReady(c, queue, want))
}

func expectReady(c *testcluster.Client, queue string, want int) error {
	found, err := c.QueueDeclarePassive(queue, true, false, false, false, nil)
	if err == nil && found.Messages != want {
		return fmt.Errorf("%s has %d messages, not %d", queue, found.Messages, want)
	}
	return err
}

func expectRefused(c *testcluster.Client, queue string, message amqp.Publishing, holds int) error {
	if c.Confirmed(queue, message) == nil {
		return fmt.Errorf("%s took the message", queue)
	}
	return expectReady(c, queue, holds)
}

func expectDelayed(c *testcluster.Client, name string, want int64) error {
	object, err := report(c, name)
	if err == nil && (object.Counts == nil || object.Counts.Delayed != want || object.Counts.Ready != 0) {
		return fmt.Errorf("%s has %+v", name, object.Counts)
	}
	return err
}

func expectCode(err error, code int) error {
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Code != code {
		return errors.Join(fmt.Errorf("there was no refusal with code %d", code), err)
	}
	return nil
}

func report(c *testcluster.Client, name string) (control.Object, error) {
	all, err := testcluster.Ask(c, control.GetReport, control.ReportRequest{})
	i := slices.IndexFunc(all.Objects, func(object control.Object) bool { return object.Name == name })
	if i < 0 {
		return control.Object{}, errors.Join(fmt.Errorf("the report lacks %s", name), err)
	}
	return all.Objects[i], nil
}

// The releases that may have written some state.
const (
	byFirst = "first"
	byThis  = "this"
)

// fill creates every kind of state on a broker that has no peers, and so no elections.
func fill(t *testing.T, c *testcluster.Cluster, author string) {
	client := testcluster.Connect(t, c.Members...)
	for _, s := range states {
		if author == byFirst || !s.firstReleaseOnly {
			s.create(t, client, author+"-"+s.kind)
		}
	}
	must(t, client.Conn.Close())
}

// expectState checks all that fill created.
func expectState(t *testing.T, c *testcluster.Cluster, authors ...string) {
	t.Helper()
	for _, author := range authors {
		for _, s := range states {
			if author != byFirst && s.firstReleaseOnly {
				continue
			}
			testcluster.AcrossLeaders(t, c.Members, func(client *testcluster.Client) error {
				if err := s.check(client, author+"-"+s.kind); err != nil {
					return fmt.Errorf("the %s that the %s release stored: %w", s.kind, author, err)
				}
				return client.Conn.Close()
			})
		}
	}
}
