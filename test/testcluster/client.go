package testcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/test/poll"
)

// dialTimeout is longer than a node lets a client wait for an election.
const dialTimeout = 15 * time.Second

// Client is a connection with one channel.
type Client struct {
	*amqp.Channel
	Conn   *amqp.Connection
	Node   *Node
	socket net.Conn
	// These deliver the reasons for the end of the connection and of its first channel.
	closed, channelClosed chan *amqp.Error
}

// Drop ends the connection without the closing handshake.
func (c *Client) Drop() { _ = c.socket.Close() }

// unexpectedError waits for the connection's end. It returns what the broker has answered that
// no fault explains: anything but a forced close, or an exclusive consumer that came too soon.
func (c *Client) unexpectedError() error {
	for _, closed := range []chan *amqp.Error{c.closed, c.channelClosed} {
		reason := <-closed
		if reason == nil || !reason.Server || reason.Code == amqp.ConnectionForced || strings.Contains(reason.Reason, "in exclusive use") {
			continue
		}
		return reason
	}
	return nil
}

// Dial connects to one of the nodes at random.
func Dial(nodes []*Node) (*Client, error) {
	return nodes[rand.IntN(len(nodes))].DialAs(Username, Password, "/")
}

// DialAs connects with another login, or to another virtual host.
func (n *Node) DialAs(username, password, vhost string) (*Client, error) {
	return n.dial(username, password, vhost, 0)
}

// DialToBeBlocked is for a publisher that will be blocked for long. While a write waits,
// amqp091-go does not renew its read deadline, and hangs up after one and a half heartbeats.
func (n *Node) DialToBeBlocked(vhost string) (*Client, error) {
	return n.dial(Username, Password, vhost, time.Minute)
}

// dial takes the client's default for a heartbeat of 0.
func (n *Node) dial(username, password, vhost string, heartbeat time.Duration) (*Client, error) {
	c := &Client{Node: n}
	var err error
	c.Conn, err = amqp.DialConfig("amqp://"+c.Node.AMQP, amqp.Config{
		Vhost:     vhost,
		Heartbeat: heartbeat,
		SASL:      []amqp.Authentication{&amqp.PlainAuth{Username: username, Password: password}},
		Dial: func(network, address string) (_ net.Conn, err error) {
			c.socket, err = amqp.DefaultDial(dialTimeout)(network, address)
			return c.socket, err
		},
	})
	if err == nil {
		c.closed = c.Conn.NotifyClose(make(chan *amqp.Error, 1))
		c.Channel, err = c.Conn.Channel()
	}
	if err == nil {
		c.channelClosed = c.NotifyClose(make(chan *amqp.Error, 1))
	} else if c.socket != nil {
		c.Drop()
	}
	return c, err
}

// Connect dials until it succeeds.
func Connect(tb testing.TB, nodes ...*Node) (c *Client) {
	tb.Helper()
	poll.UntilOK(tb, "a client connects", func() (err error) {
		c, err = Dial(nodes)
		return err
	})
	tb.Cleanup(c.Drop)
	return c
}

// Session runs steps once, on a new connection, and returns it. Any error fails the test.
func Session(tb testing.TB, nodes []*Node, steps func(*Client) error) *Client {
	tb.Helper()
	c := Connect(tb, nodes...)
	must(tb, steps(c))
	return c
}

// AcrossLeaders is Session for a cluster whose leader may change at any time. It starts
// the steps again if that closed the connection or left a control call's outcome unknown, and for no other reason.
func AcrossLeaders(tb testing.TB, nodes []*Node, steps func(*Client) error) {
	tb.Helper()
	poll.UntilOK(tb, "one leader sees a client through", func() error {
		c := Connect(tb, nodes...)
		defer c.Drop()
		err := steps(c)
		if err == nil || errors.Is(err, control.ErrOutcomeUnknown) {
			return err
		}
		if _, lost := c.Conn.Channel(); lost == nil {
			tb.Fatal(err)
		}
		must(tb, c.ExpectForcedClose())
		return err
	})
}

// Confirmed publishes a persistent message to a queue and waits for its confirm.
func (c *Client) Confirmed(queue string, message amqp.Publishing) error {
	return c.ConfirmedTo("", queue, message)
}

// ConfirmedTo is Confirmed for any exchange.
func (c *Client) ConfirmedTo(exchange, key string, message amqp.Publishing) error {
	ctx, cancel := context.WithTimeout(context.Background(), poll.Patience)
	defer cancel()
	if err := c.Confirm(false); err != nil {
		return err
	}
	message.DeliveryMode = amqp.Persistent
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false, message)
	if err != nil {
		return err
	}
	if acked, err := confirm.WaitContext(ctx); !acked {
		return errors.Join(errors.New("the message was not confirmed"), err)
	}
	return nil
}

// Declare declares a durable queue.
func (c *Client) Declare(tb testing.TB, queue string, arguments amqp.Table) amqp.Queue {
	tb.Helper()
	declared, err := c.QueueDeclare(queue, true, false, false, false, arguments)
	must(tb, err)
	return declared
}

// Call makes a control call on a new connection.
func Call[Request, Response any](nodes []*Node, call control.Call[Request, Response], request Request) (Response, error) {
	c, err := Dial(nodes)
	if err != nil {
		return *new(Response), err
	}
	defer c.Drop()
	return Ask(c, call, request)
}

// Ask makes a control call on a client's connection.
func Ask[Request, Response any](c *Client, call control.Call[Request, Response], request Request) (Response, error) {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, c.Drop)()
	caller, err := client.New(c.Conn)
	if err != nil {
		return *new(Response), err
	}
	defer caller.Close()
	return client.Do(ctx, caller, call, request)
}

// Counts says what a queue or a delaying exchange of the default virtual host holds.
func Counts(nodes []*Node, name string) (control.Counts, error) {
	report, err := Call(nodes, control.GetReport, control.ReportRequest{})
	for _, object := range report.Objects {
		if object.VHost == "/" && object.Name == name && object.Counts != nil {
			return *object.Counts, nil
		}
	}
	return control.Counts{}, cmp.Or(err, fmt.Errorf("the report lacks %s", name))
}

func leaderIn(group control.Group) string {
	return group.Members[slices.IndexFunc(group.Members, func(m control.Member) bool { return m.Leader })].Address
}

// ExpectForcedClose waits for the connection's end, and fails unless the broker closed it with code 320.
func (c *Client) ExpectForcedClose() error {
	if reason := <-c.closed; reason == nil || reason.Code != amqp.ConnectionForced {
		return fmt.Errorf("a client was told %w", reason)
	}
	return nil
}

// TakeMessage waits for a message, and leaves it unacknowledged.
func (c *Client) TakeMessage(tb testing.TB, queue string) (delivery amqp.Delivery, err error) {
	tb.Helper()
	poll.Until(tb, queue+" has a message", func() (found bool) {
		delivery, found, err = c.Get(queue, false)
		return found || err != nil
	})
	return delivery, err
}

// AwaitMessage waits until a queue has a message ready.
func AwaitMessage(tb testing.TB, nodes []*Node, queue string) {
	tb.Helper()
	Session(tb, nodes, func(c *Client) error {
		_, err := c.TakeMessage(tb, queue)
		return err
	})
}

// StoreOnly leaves a queue with one confirmed message.
func (c *Client) StoreOnly(queue string, body []byte) error {
	if err := c.DeclareEmpty(queue, nil); err != nil {
		return err
	}
	return c.Confirmed(queue, amqp.Publishing{Body: body})
}

func (c *Client) declareBound(exchange, queue string, arguments amqp.Table) error {
	return errors.Join(c.DeclareEmpty(queue, arguments), c.QueueBind(queue, "", exchange, false, nil))
}

// DeclareEmpty declares a durable queue in place of any that has its name.
func (c *Client) DeclareEmpty(queue string, arguments amqp.Table) error {
	if _, err := c.QueueDelete(queue, false, false, false); err != nil {
		return err
	}
	_, err := c.QueueDeclare(queue, true, false, false, false, arguments)
	return err
}

// Request calls the HTTP API until a leader answers, expects success, and returns the answer.
func (n *Node) Request(tb testing.TB, method, path, body string) (answer []byte) {
	tb.Helper()
	poll.UntilOK(tb, "a leader answers", func() error {
		request, err := http.NewRequest(method, "http://"+n.HTTP+path, strings.NewReader(body))
		must(tb, err)
		request.SetBasicAuth(Username, Password)
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		must(tb, err)
		defer response.Body.Close()
		answer, err = io.ReadAll(response.Body)
		if response.StatusCode/100 == 2 {
			return err
		}
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
		if response.StatusCode != http.StatusServiceUnavailable {
			tb.Fatal(err)
		}
		return err
	})
	return answer
}
