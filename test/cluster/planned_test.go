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
