package cluster

import (
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/rawclient"
	"github.com/warren-mq/warren/test/testcluster"
)

// dialRaw connects a client that reads only when it is told to.
func dialRaw(t *testing.T, n *testcluster.Node) *rawclient.Conn {
	options := rawclient.Guest("/")
	options.Login.Response = "\x00" + testcluster.Username + "\x00" + testcluster.Password
	return rawclient.Dial(t, n.AMQP, options)
}

func TestAPlannedChangeWaitsForALinkThatIsBroken(t *testing.T) {
	const count = 20
	for name, change := range map[string]func(*testing.T, *testcluster.Client){
		"a stop": func(t *testing.T, c *testcluster.Client) { c.Node.Terminate(t) },
		"a handover": func(t *testing.T, c *testcluster.Client) {
			_, err := testcluster.Ask(c, control.TransferLeadership, control.Transfer{})
			must(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Options{Size: 3})
			near, far := testcluster.Connect(t, c.Leader()), testcluster.Connect(t, c.Follower())
			far.Declare(t, "q", nil)
			deliveries := consume(t, far, "q", true)
			c.Network.BreakSessions(true)
			// Both these deliveries and these publishes are on their way when the change begins.
			publishNumbered(t, near, "q", 0, count, nil)
			for _, id := range numbers(count, 2*count, "") {
				must(t, far.Publish("", "q", false, false, amqp.Publishing{MessageId: id}))
			}
			change(t, near)
			for _, id := range numbers(0, 2*count, "") {
				if d := next(t, deliveries); d.MessageId != id || d.Redelivered {
					t.Fatalf("got message %s, redelivered: %t; want %s", d.MessageId, d.Redelivered, id)
				}
			}
		})
	}
}

func TestAPlannedChangeKeepsTheRepliesThatACallerHasYetToRead(t *testing.T) {
	t.Parallel()
	// Each round is more than a socket takes.
	const count, size = 1000, 16 << 10
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	caller, server := dialRaw(t, c.Leader()), testcluster.Connect(t, c.Follower())
	server.Declare(t, "requests", nil)
	caller.Call(1, &wire.BasicConsume{Queue: control.ReplyQueue, NoAck: true}, &wire.BasicConsumeOk{})
	caller.Publish(1, wire.Publish{Address: wire.NewAddress("", "requests")}, wire.NoProperties.With(wire.ReplyTo, []byte(control.ReplyQueue)), nil)
	request := next(t, consume(t, server, "requests", true))
	for round := range 2 {
		publishNumbered(t, server, request.ReplyTo, round*count, (round+1)*count, func(_ int, m *amqp.Publishing) { m.Body = make([]byte, size) })
		c.HandOver()
	}
	publishNumbered(t, server, request.ReplyTo, 2*count, 2*count+1, nil)
	for n := range 2*count + 1 {
		if id := string(caller.ExpectID(wire.IDBasicDeliver).Properties.Get(wire.MessageID)); id != strconv.Itoa(n) {
			t.Fatalf("reply %s came in place of %d", id, n)
		}
	}
	caller.Call(1, &wire.ChannelClose{Code: 200}, &wire.ChannelCloseOk{})
	c.HandOver()
	if _, err := server.QueueDeclarePassive(request.ReplyTo, false, false, false, false, nil); err == nil {
		t.Error("the address has outlived its consumer")
	}
}
