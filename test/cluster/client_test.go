package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
)

// client is a connection with one channel.
type client struct {
	*amqp.Channel
	conn   *amqp.Connection
	socket net.Conn
	node   *node
	// closed delivers the reason for the connection's end.
	closed chan *amqp.Error
}

// drop ends the connection with no farewell.
func (c *client) drop() { _ = c.socket.Close() }

// dial connects to one of the nodes at random.
func dial(nodes []*node) (*client, error) {
	c := &client{node: nodes[rand.IntN(len(nodes))]}
	var err error
	c.conn, err = amqp.DialConfig("amqp://"+c.node.AMQP, amqp.Config{
		SASL: []amqp.Authentication{&amqp.PlainAuth{Username: username, Password: password}},
		Dial: func(network, address string) (_ net.Conn, err error) {
			c.socket, err = amqp.DefaultDial(5*time.Second)(network, address)
			return c.socket, err
		},
	})
	if err == nil {
		c.closed = c.conn.NotifyClose(make(chan *amqp.Error, 1))
		c.Channel, err = c.conn.Channel()
	}
	if err != nil && c.socket != nil {
		c.drop()
	}
	return c, err
}

// connect dials until it succeeds.
func connect(tb testing.TB, nodes ...*node) (c *client) {
	tb.Helper()
	poll.UntilOK(tb, "a client connects", func() (err error) {
		c, err = dial(nodes)
		return err
	})
	tb.Cleanup(c.drop)
	return c
}

// session runs steps on one connection, and returns it. A busy machine can cause an election at any
// time, which ends every connection, so they are then run again on a new one. Any other error fails the test.
func session(tb testing.TB, nodes []*node, steps func(*client) error) (c *client) {
	tb.Helper()
	poll.UntilOK(tb, "a client keeps its connection to the end", func() error {
		c = connect(tb, nodes...)
		err := steps(c)
		if err == nil {
			return nil
		}
		if _, lost := c.conn.Channel(); lost == nil {
			tb.Fatal(err)
		}
		c.drop()
		return err
	})
	return c
}

// confirmed publishes a persistent message and waits for its confirm.
func (c *client) confirmed(queue string, message amqp.Publishing) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := c.Confirm(false); err != nil {
		return err
	}
	message.DeliveryMode = amqp.Persistent
	confirm, err := c.PublishWithDeferredConfirm("", queue, false, false, message)
	if err != nil {
		return err
	}
	if acked, err := confirm.WaitContext(ctx); !acked {
		return errors.Join(errors.New("the message was not confirmed"), err)
	}
	return nil
}

func (c *client) declare(tb testing.TB, queue string, arguments amqp.Table) amqp.Queue {
	tb.Helper()
	declared, err := c.QueueDeclare(queue, true, false, false, false, arguments)
	must(tb, err)
	return declared
}

func call[Request, Response any](nodes []*node, call control.Call[Request, Response], request Request) (Response, error) {
	c, err := dial(nodes)
	if err != nil {
		return *new(Response), err
	}
	defer c.drop()
	return ask(c, call, request)
}

// ask makes a control call, once for each client.
func ask[Request, Response any](c *client, call control.Call[Request, Response], request Request) (Response, error) {
	var reply control.Reply[Response]
	defer time.AfterFunc(10*time.Second, c.drop).Stop()
	answers, err := c.Consume(control.ReplyQueue, "", true, false, false, false, nil)
	if err != nil {
		return reply.Result, err
	}
	body, _ := json.Marshal(request)
	if err := c.Publish(control.Exchange, call.Name, false, false, amqp.Publishing{ReplyTo: control.ReplyQueue, Body: body}); err != nil {
		return reply.Result, err
	}
	answer, ok := <-answers
	if !ok {
		return reply.Result, amqp.ErrClosed
	}
	if err := json.Unmarshal(answer.Body, &reply); err != nil || reply.Error == nil {
		return reply.Result, err
	}
	return reply.Result, reply.Error
}

// leaderOf names the member that serves a client. Unlike a member's own word, that holds for as long as the connection does.
func (c *cluster) leaderOf(client *client) (*node, error) {
	group, err := ask(client, control.GetGroup, control.None{})
	if err != nil {
		return nil, err
	}
	return c.nodes[slices.Index(addresses(c.nodes), leaderIn(group))], nil
}

func leaderIn(group control.Group) string {
	return group.Members[slices.IndexFunc(group.Members, func(m control.Member) bool { return m.Leader })].Address
}

// passedClient connects through a follower, and runs a session.
func (c *cluster) passedClient(steps func(*client) error) (passed *client, leader *node) {
	c.tb.Helper()
	poll.Until(c.tb, "a follower has the client", func() bool {
		if passed != nil {
			passed.drop()
		}
		passed = session(c.tb, c.members, func(client *client) (err error) {
			if leader, err = c.leaderOf(client); err != nil || leader == client.node {
				return err
			}
			return steps(client)
		})
		return leader != passed.node
	})
	return passed, leader
}

// expectFarewell waits for the connection's end. A broker that stalls may run out of time to give the reason.
func (c *client) expectFarewell() error {
	if reason := <-c.closed; reason.Code != amqp.ConnectionForced {
		return fmt.Errorf("a client was told %w", reason)
	}
	return nil
}

// takeMessage waits for a message, and leaves it unacknowledged.
func (c *client) takeMessage(tb testing.TB, queue string) (delivery amqp.Delivery, err error) {
	tb.Helper()
	poll.Until(tb, queue+" has a message", func() (found bool) {
		delivery, found, err = c.Get(queue, false)
		return found || err != nil
	})
	return delivery, err
}

func awaitMessage(tb testing.TB, nodes []*node, queue string) {
	tb.Helper()
	session(tb, nodes, func(c *client) error {
		_, err := c.takeMessage(tb, queue)
		return err
	})
}

// storeOnly leaves a queue with one confirmed message.
func (c *client) storeOnly(queue string, body []byte) error {
	if err := c.declareEmpty(queue, nil); err != nil {
		return err
	}
	return c.confirmed(queue, amqp.Publishing{Body: body})
}

// declareEmpty also clears away what an earlier session left.
func (c *client) declareEmpty(queue string, arguments amqp.Table) error {
	if _, err := c.QueueDelete(queue, false, false, false); err != nil {
		return err
	}
	_, err := c.QueueDeclare(queue, true, false, false, false, arguments)
	return err
}

// request calls the HTTP API until a leader answers, and expects success.
func (n *node) request(tb testing.TB, method, path, body string) {
	tb.Helper()
	poll.UntilOK(tb, "a leader answers", func() error {
		request, err := http.NewRequest(method, "http://"+n.HTTP+path, strings.NewReader(body))
		must(tb, err)
		request.SetBasicAuth(username, password)
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		must(tb, err)
		defer response.Body.Close()
		if response.StatusCode/100 == 2 {
			return nil
		}
		err = fmt.Errorf("%s %s: %s", method, path, response.Status)
		if response.StatusCode != http.StatusServiceUnavailable {
			tb.Fatal(err)
		}
		return err
	})
}
